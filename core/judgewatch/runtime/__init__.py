"""An open data folder, and the one way to ask it things, here or through a server."""
