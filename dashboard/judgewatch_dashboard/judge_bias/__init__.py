"""The Judge bias page."""
