"""Reads judgewatch.toml, and words what is wrong with it."""

import json
import re
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from judgewatch.model.errors import JudgewatchError
from judgewatch.settings.decide import Decisions
from judgewatch.settings.schema import Settings


def load_settings(path: Path, *, required: bool = False) -> Settings:
    try:
        raw = path.read_bytes()
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not required:
            return Settings()
        raise JudgewatchError(f"{path}: {error.strerror}. Check the path.") from None
    try:
        encoding = "utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        return parse_settings(raw.decode(encoding))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise JudgewatchError(f"{path}, line {line}: not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise JudgewatchError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    except ValidationError as error:
        problems = (f"{path}: {_explain(problem)}" for problem in error.errors())
        raise JudgewatchError("\n".join(problems)) from None
    except ValueError as error:
        raise JudgewatchError(f"{path}: {error}.") from None


def parse_settings(text: str) -> Settings:
    document = tomllib.loads(text)
    decisions = Decisions.model_validate({"decide": document.pop("decide", ())})
    return Settings.model_validate(decisions.added_to(document))


def toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_string(name)


def _explain(problem: ErrorDetails) -> str:
    key = ".".join(toml_key(str(part)) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        known = [
            k for kind in (Settings, Decisions) for k in _keys_beside(kind, problem["loc"][:-1])
        ]
        close = get_close_matches(str(problem["loc"][-1]), known, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(known)}."
        return f"unknown key {key}. {hint}"
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "zoneinfo_str":
        message += '; use a name such as "Europe/Berlin"'
    elif problem["loc"] == ("decide",):
        message = "write each one under [[decide]], with double brackets"
    elif problem["type"] == "tuple_type":
        message = 'it must be a list, as in ["one", "two"]'
    return f"{key}: {message}." if key else f"{message}."


def _keys_beside(kind: object, path: tuple[int | str, ...]) -> Iterator[str]:
    """The keys of the section that `path` leads to, through tables, lists and optionals."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        if not path:
            yield from sorted(kind.model_fields)
        elif field := kind.model_fields.get(str(path[0])):
            yield from _keys_beside(field.annotation, path[1:])
        return
    is_container = getattr(kind, "__origin__", None) in (dict, list, tuple)
    for inner in get_args(kind):
        yield from _keys_beside(inner, path[1:] if is_container else path)
