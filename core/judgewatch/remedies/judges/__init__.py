"""Calls a team's own judge. Only commands do so, in their own process, never the server."""
