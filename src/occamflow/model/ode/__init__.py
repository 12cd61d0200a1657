"""Differential equations, whose states enter formulas as ordinary calls."""
