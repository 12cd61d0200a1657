"""Running one study at many settings (a sweep), or on many simulated data sets (a recovery)."""
