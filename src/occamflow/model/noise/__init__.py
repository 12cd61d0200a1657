"""Gaussian noise that is correlated between rows: its kernels, and the solvers that factorise it."""
