"""Estimates from sampled labels. No clock, store or user interface."""
