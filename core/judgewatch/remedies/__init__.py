"""Remedies that can be tried before they ship: panels, replays and canaries."""
