"""The Human agreement page."""
