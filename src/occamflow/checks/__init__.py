"""Checks of a finished comparison: its priors, its sensitivity to them, and whether models fit."""
