"""Removes what is too old to keep, and what someone asks to have erased."""
