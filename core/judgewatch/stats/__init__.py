"""Statistics that several features share. No clock, store or user interface."""
