"""The Verdicts page."""
