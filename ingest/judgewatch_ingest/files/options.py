"""What the user can say about a file that the file itself leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args
from zoneinfo import ZoneInfo

from judgewatch.model.errors import UsageError

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each import keeps them as JSON, so a new field needs a default, and none may be renamed."""

    columns: Mapping[str, str] = field(default_factory=dict)  # Field: column, or "" for none.
    values: Mapping[str, str] = field(default_factory=dict)  # Field: its value on every row.
    human: tuple[str, ...] = ()  # Columns of a verdict file that hold people's labels.
    dimensions: tuple[str, ...] = ()  # Columns that hold a team's own.
    block: tuple[str, ...] = ()  # Words, or comparisons such as "<0.5".
    allow: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    timezone: ZoneInfo | None = None  # Of times without an offset; None: the review zone.
    encoding: str | None = None
    sheet: str | None = None
    category_separator: str | None = None
    monitor: str | None = None  # For rows that name none.
    reviewer: str | None = None
    picked: bool = False
    questions: Mapping[str, str] = field(default_factory=dict)  # Question: monitor, or "".
    sources: tuple[str, ...] = ()  # Which of another tool's sources are people.
    max_unzipped: int | None = None  # Bytes.
    keep_earlier: bool = False  # These verdicts are not those of any earlier file.
    as_table: bool = False  # As format 1 read it: no other tool's export, and no dimensions.


_SHARED_FLAGS = (
    *("map", "monitor", "block", "allow", "date_order", "decimal", "timezone"),
    *("encoding", "sheet", "max_unzipped"),
)
FLAGS = {
    "verdicts": (
        *_SHARED_FLAGS,
        *("category_separator", "human", "dimension", "skip", "set", "keep_earlier"),
    ),
    "labels": (*_SHARED_FLAGS, "reviewer", "skip", "picked", "question", "source"),
}


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    """From a command's flags or a request's parameters, which have the same names."""
    size = _last(given, "max_unzipped")
    if size and not (size.isdecimal() and len(size) < 10):
        raise UsageError(f"--max-unzipped {size}: give a whole number of MiB.")
    if malformed := [pair for pair in _all(given, "map") if "=" not in pair]:
        raise UsageError(f"--map {malformed[0]}: write FIELD=COLUMN, as in --map monitor=Guard.")
    if malformed := [pair for pair in _all(given, "set") if not pair.partition("=")[2].strip()]:
        raise UsageError(f"--set {malformed[0]}: write FIELD=VALUE, as in --set stage=input.")
    return ReadOptions(
        columns={name.lower(): column for name, column in _pairs(given, "map").items()},
        values={name.lower(): value for name, value in _pairs(given, "set").items()},
        human=_all(given, "human"),
        dimensions=_all(given, "dimension"),
        keep_earlier=is_set(given, "keep_earlier"),
        block=_all(given, "block"),
        allow=_all(given, "allow"),
        skip=_all(given, "skip"),
        date_order=_choice(given, "date_order", DateOrder),
        decimal=_choice(given, "decimal", DecimalMark),
        timezone=_zone(_last(given, "timezone")),
        encoding=_last(given, "encoding"),
        sheet=_last(given, "sheet"),
        category_separator=_last(given, "category_separator"),
        monitor=_last(given, "monitor"),
        reviewer=_last(given, "reviewer"),
        picked=is_set(given, "picked"),
        questions=_pairs(given, "question"),
        sources=_all(given, "source"),
        max_unzipped=int(size) * 2**20 if size else None,
    )


def is_set(given: Mapping[str, Any], name: str) -> bool:
    word = ("false", *_all(given, name))[-1].lower()
    if word not in ("", "true", "1", "false", "0"):
        raise UsageError(f"{name}: write true or false.")
    return word not in ("false", "0")


def _all(given: Mapping[str, Any], name: str) -> tuple[str, ...]:
    if (value := given.get(name)) is None:
        return ()
    return tuple(map(str, value if isinstance(value, list | tuple) else [value]))


def _last(given: Mapping[str, Any], name: str) -> str | None:
    return ("", *_all(given, name))[-1] or None


def _pairs(given: Mapping[str, Any], name: str) -> dict[str, str]:
    parts = (pair.partition("=") for pair in _all(given, name))
    return {left.strip(): right.strip() for left, _, right in parts}


def _choice(given: Mapping[str, Any], name: str, choices: object) -> Any:
    if (value := _last(given, name)) not in (None, *get_args(choices)):
        raise UsageError(f"{name}: use one of {', '.join(get_args(choices))}.")
    return value


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise UsageError(f"{name!r} is no time zone. Use a name such as Europe/Berlin.") from None
