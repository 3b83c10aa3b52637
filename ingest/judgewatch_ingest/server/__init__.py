"""The process that owns a data folder."""
