"""Draws the figures and writes the summaries, from stored results only."""
