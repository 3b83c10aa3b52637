"""Records what a computation reads, so that the cache knows which changes end its answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


class Changes:
    """Counts the changes to one thing, such as the labels or the records of one kind."""

    def __init__(self) -> None:
        self.count = 0

    def add(self) -> None:
        """Call after the change, under the writer's lock."""
        self.count += 1

    def read(self) -> int:
        """Call before reading the thing. Any later change ends the answer being computed."""
        count = self.count
        if reads := current_reads():
            reads.add(self, count)
        return count


@dataclass(frozen=True)
class Seen:
    """Every verdict that was stored by the time `at` was seen."""

    revision: int | None  # None where the answer may be out of date with no further write.
    at: float

    def oldest(self, other: "Seen") -> "Seen":
        revision = None
        if self.revision is not None and other.revision is not None:
            revision = min(self.revision, other.revision)
        return Seen(revision, min(self.at, other.at))


@dataclass
class Reads:
    """What one computation has read, directly or through other cached answers."""

    asked_at: float
    renewing: float = 0  # The `max_age` whose answers are being renewed ahead of time.
    counts: dict[Changes, int] = field(default_factory=dict)
    verdicts: dict[float, Seen] = field(default_factory=dict)  # By how old they may get.
    lag: Seen | None = None  # `at` counts from the computation's start, so it is not above 0.

    def add(self, changes: Changes, count: int) -> None:
        self.counts[changes] = min(count, self.counts.get(changes, count))

    def add_verdicts(self, max_age: float, seen: Seen) -> None:
        self.verdicts[max_age] = seen.oldest(self.verdicts.get(max_age, seen))


_READS: ContextVar[Reads | None] = ContextVar("reads", default=None)


def current_reads() -> Reads | None:
    return _READS.get()


@contextmanager
def recording(reads: Reads) -> Iterator[Reads]:
    token = _READS.set(reads)
    try:
        yield reads
    finally:
        _READS.reset(token)


def note_lag(seconds: float = 0, revision: int | None = None) -> None:
    """The computation read something that was so many seconds behind, at a revision.

    Without one, such as for the clock, its answer expires even if no verdict arrives.
    """
    if reads := current_reads():
        lag = Seen(revision, -seconds)
        reads.lag = lag.oldest(reads.lag or lag)
