"""Statistics for the bias checks."""
