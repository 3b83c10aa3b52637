"""Copies a data folder into one file, and back."""
