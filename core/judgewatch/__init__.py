"""Tells reliability engineers whether their LLM judges and guardrails still work.

The public names are `judgewatch.emit` and `judgewatch.detect_drops`; the rest is internal.
They load lazily, so a service that imports `emit` loads nothing but OpenTelemetry.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from judgewatch import emit
    from judgewatch.detection.stats.drops import detect_drops

__all__ = ["detect_drops", "emit"]


def __getattr__(name: str) -> Any:
    if name == "detect_drops":
        return import_module("judgewatch.detection.stats.drops").detect_drops
    if name == "emit":
        return import_module("judgewatch.emit")
    raise AttributeError(f"module 'judgewatch' has no attribute {name!r}")
