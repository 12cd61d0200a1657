"""Gaussian noise that is correlated between rows, and the solvers that factorise it."""
