"""Compares verdicts with reviewers' labels."""
