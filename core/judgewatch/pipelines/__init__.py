"""Follows requests through their monitors, to tell how much bad output was delivered."""
