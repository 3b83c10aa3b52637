"""A cluster's receivers, and the server's work of counting what they ship."""
