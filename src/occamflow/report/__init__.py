"""Figures and summaries, drawn from stored results only."""
