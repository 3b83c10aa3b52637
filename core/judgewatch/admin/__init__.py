"""Import, export, backup and retention."""
