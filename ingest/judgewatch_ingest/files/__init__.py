"""Reads and writes files of verdicts and labels."""
