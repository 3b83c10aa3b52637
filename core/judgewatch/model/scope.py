"""Which verdicts a question is about."""

from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any, NamedTuple

from judgewatch.model.errors import UsageError
from judgewatch.model.verdict import BUILT_IN_DIMENSIONS, DIMENSION_COLUMN

ALL_ENVIRONMENTS = "all"
NOT_SET = "(not set)"


class Filter(NamedTuple):
    """A test of one field, or of a team's own dimension as `dimension.NAME`."""

    field: str
    values: tuple[str, ...]  # `NOT_SET` stands for a missing value.
    excludes: bool = False  # Keep all but the values.
    any_case: bool = False  # The values are in lower case, and match in any.

    def keeps(self, value: str | None) -> bool:
        name = NOT_SET if value is None else value.lower() if self.any_case else value
        return (name in self.values) != self.excludes

    @property
    def column(self) -> str:
        """The stored column that it reads."""
        return "dimensions" if self.field.startswith(DIMENSION_COLUMN) else self.field

    def __str__(self) -> str:
        is_own = self.field.startswith(DIMENSION_COLUMN)
        name = self.field.removeprefix(DIMENSION_COLUMN) if is_own else self.field.replace("_", " ")
        return f"{name} {'other than ' * self.excludes}{', '.join(self.values)}"


def field_named(name: str) -> str:
    """The field that `--where` or `--split` means. A built-in one goes before a team's own."""
    name = name.lower()
    is_field = name in (*BUILT_IN_DIMENSIONS, *FILTER_FIELDS) or name.startswith(DIMENSION_COLUMN)
    return name if is_field else DIMENSION_COLUMN + name


def _condition(text: str) -> Filter:
    name, _, value = map(str.strip, text.partition("="))
    field, excludes = field_named(name.removesuffix("!").strip()), name.endswith("!")
    if field == DIMENSION_COLUMN or not value:
        raise UsageError(f"where {text!r}: write NAME=VALUE or NAME!=VALUE, as in tenant=acme.")
    if excludes and field in ("monitor", "environment"):
        raise UsageError(f"where {text!r}: name each {field} that you want instead.")
    return Filter(field, (value,), excludes)


@dataclass(frozen=True, kw_only=True)
class Scope:
    """A period and filters. An empty filter keeps everything; `NOT_SET` matches a missing value.

    With no `environment`, non-production verdicts are left out, unless there are no others.
    Undated verdicts count only where the period has neither end.
    """

    since: datetime | None = None
    until: datetime | None = None  # Exclusive.
    monitor: tuple[str, ...] = ()
    service: tuple[str, ...] = ()
    environment: tuple[str, ...] = ()
    judge_version: tuple[str, ...] = ()
    generator_model: tuple[str, ...] = ()
    where: tuple[str, ...] = ()  # NAME=VALUE or NAME!=VALUE. Of one name's values, any will do.

    def __post_init__(self) -> None:
        for text in self.where:
            # One spelling for each scope, so that whoever reads `service` finds all of it.
            if (one := _condition(text)).field in FILTER_FIELDS and not one.excludes:
                object.__setattr__(self, one.field, getattr(self, one.field) + one.values)
                object.__setattr__(self, "where", tuple(x for x in self.where if x != text))
        if any(end and end.tzinfo is None for end in (self.since, self.until)):
            raise UsageError("since and until need an offset, as in 2026-03-09T06:30:00+00:00.")
        if self.since and self.until and self.since > self.until:
            raise UsageError(
                f"since ({self.since.isoformat()}) is after until ({self.until.isoformat()})."
                " Swap them."
            )

    def during(self, since: datetime | None, until: datetime | None) -> "Scope":
        return replace(self, since=since, until=until)

    def only(self, *monitors: str) -> "Scope":
        return replace(self, monitor=monitors)

    @property
    def filters(self) -> tuple[Filter, ...]:
        found = {(name, False): getattr(self, name) for name in FILTER_FIELDS}
        for field, values, excludes, _ in map(_condition, self.where):
            found[field, excludes] = found.get((field, excludes), ()) + values
        return tuple(
            Filter(field, values, excludes) for (field, excludes), values in found.items() if values
        )

    @property
    def narrowing(self) -> tuple[Filter, ...]:
        """The filters that keep only a part of a monitor's traffic in an environment."""
        return tuple(one for one in self.filters if one.field not in ("monitor", "environment"))

    def without(self, *fields: str) -> "Scope":
        """With no filter on these fields."""
        cleared: dict[str, Any] = {name: () for name in fields if name in FILTER_FIELDS}
        kept = tuple(text for text in self.where if _condition(text).field not in fields)
        return replace(self, where=kept, **cleared)

    def in_any_environment(self) -> "Scope":
        """With non-production verdicts too, unless it names environments."""
        return replace(self, environment=self.environment or (ALL_ENVIRONMENTS,))


# Each has a flag, a route's parameter and a place in the filter bar.
FILTERS = tuple(one.name for one in fields(Scope) if one.name not in ("since", "until"))
FILTER_FIELDS = tuple(name for name in FILTERS if name != "where")
FILTERED_COLUMNS = (*dict.fromkeys((*FILTER_FIELDS, *BUILT_IN_DIMENSIONS)), "dimensions")
EVERYTHING = Scope(environment=(ALL_ENVIRONMENTS,))
