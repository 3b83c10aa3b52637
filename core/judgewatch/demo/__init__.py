"""Six weeks of simulated traffic, with faults to find."""
