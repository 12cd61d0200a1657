"""Evidence by mode search and adaptive importance sampling."""
