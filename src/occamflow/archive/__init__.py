"""Packing finished results into a zip with all that made them, and verifying such a zip."""
