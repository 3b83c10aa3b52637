"""The Monitors page."""
