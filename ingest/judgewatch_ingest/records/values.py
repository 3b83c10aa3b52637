"""Reads attribute values whose type the sender may have got wrong."""

import json
import math
from typing import Any

_FLAGS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


def text(value: object) -> str | None:
    """Any value as text; None if it is missing or empty."""
    if isinstance(value, str):
        return value or None
    if value is None:
        return None
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def word(value: object) -> str | None:
    """A name, label or id: one scalar, trimmed. 7.0 is 7, as JavaScript cannot tell them apart."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, list):
        return word(value[0]) if len(value) == 1 else None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if isinstance(value, dict) else text(value)


def words(value: object) -> list[str]:
    """One word, a list of them, or such a list as JSON."""
    if isinstance(value, str) and value.startswith("["):
        inner = parsed(value)
        value = value if inner is None else inner
    return [name for name in map(word, value if isinstance(value, list) else [value]) if name]


def number(value: object) -> float | None:
    """A finite number, also from text."""
    if not isinstance(value, float | int | str):
        return None
    try:
        result = float(value)
    except (ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def flag(value: object) -> bool | None:
    return value if isinstance(value, bool) else _FLAGS.get(str(value).strip().lower())


def parsed(value: object) -> Any:
    """The value of JSON inside a string; None if it is broken, as when a length limit cut it."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value, strict=False)
    except (ValueError, RecursionError):
        return None


def dig(value: object, *path: str) -> Any:
    """Follow keys and list positions through nested values, and through JSON inside strings."""
    for step in path:
        value = parsed(value)
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def objects(value: object) -> list[dict[str, Any]]:
    """One object or a list of them, also as JSON."""
    value = parsed(value)
    return [v for v in (value if isinstance(value, list) else [value]) if isinstance(v, dict)]
