"""Finds the likeliest cause of a change in a rate."""
