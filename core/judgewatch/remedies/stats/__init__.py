"""Voting rules, paired tests and regressions. No clock, store or user interface."""
