"""Imports files of human labels."""
