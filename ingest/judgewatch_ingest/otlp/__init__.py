"""Receives and reads OTLP requests."""
