"""The weekly review, on a page and as a file."""
