"""Integrators. They take a `Problem`, return an `Integral`, and know nothing of models."""
