"""The reductions that take indexed parameters, or effects, out of a model."""
