"""Attributes a change in a rate to what changed in the traffic or in the judge."""
