"""The OTLP receiver, emitter adapters, file readers and HTTP API."""
