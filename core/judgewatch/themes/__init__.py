"""What sets misses, or an incident's traffic, apart from comparable items."""
