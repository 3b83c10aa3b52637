"""Finds drops, spikes, silences and errors in the stored verdicts."""
