"""The This week page."""
