"""A zip that holds finished results with all that made them, and its verification."""
