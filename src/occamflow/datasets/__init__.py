"""Computes what a result holds: posterior summaries, prediction bands and fitted distributions.

Each module turns a model and its posterior draws into xarray datasets. Writing those to files, and
reading them back, is left to `occamflow.store`.
"""
