"""The detectors. Arrays hold one series a row and one period of time a column."""
