"""Tables, writes and rollups. A feature keeps its own queries."""
