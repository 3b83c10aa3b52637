"""One monitor's rates beside what was expected of it, and their charts."""
