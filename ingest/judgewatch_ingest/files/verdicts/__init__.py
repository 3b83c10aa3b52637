"""Imports files of verdicts."""
