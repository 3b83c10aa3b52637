"""One module for each emitter of verdicts, listed in `registry`."""
