"""One study at many settings, or on many simulated data sets."""
