"""Maximum entropy, and the entropic prior on models. No I/O."""
