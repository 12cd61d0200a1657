"""What is computed from a fit: its best point, warnings, predictions and coefficients."""
