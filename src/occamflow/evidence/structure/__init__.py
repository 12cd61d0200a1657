"""Analyses of a model's formulas, which find the structure that makes its integral easier."""
