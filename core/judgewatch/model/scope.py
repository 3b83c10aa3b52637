"""Which verdicts a question is about."""

from dataclasses import dataclass, fields, replace
from datetime import datetime

from judgewatch.model.errors import UsageError

ALL_ENVIRONMENTS = "all"
NOT_SET = "(not set)"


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

    def __post_init__(self) -> None:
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
    def filters(self) -> dict[str, tuple[str, ...]]:
        """The filters that are set, by field."""
        return {name: values for name in FILTERS if (values := getattr(self, name))}

    @property
    def narrowing(self) -> dict[str, tuple[str, ...]]:
        """The filters that keep only a part of a monitor's traffic in an environment."""
        return {name: values for name, values in self.filters.items() if name in NARROWING}

    def in_any_environment(self) -> "Scope":
        """With non-production verdicts too, unless it names environments."""
        return replace(self, environment=self.environment or (ALL_ENVIRONMENTS,))


EVERYTHING = Scope(environment=(ALL_ENVIRONMENTS,))
# Each has a flag, a route's parameter and a place in the filter bar.
FILTERS = tuple(one.name for one in fields(Scope) if one.name not in ("since", "until"))
NARROWING = tuple(name for name in FILTERS if name not in ("monitor", "environment"))
