"""A first study for a table, for `occamflow init`."""
