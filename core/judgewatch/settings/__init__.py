"""Judgewatch.toml, one module a section."""
