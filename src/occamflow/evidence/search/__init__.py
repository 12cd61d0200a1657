"""What a model's formulas tell the search for modes: where to look, and where to start climbing."""
