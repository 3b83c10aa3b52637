"""Incidents from every source: their lifecycle, and what people do about them."""
