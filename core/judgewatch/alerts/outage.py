"""Detects a pipeline outage: all monitors go silent at once, and one alert covers them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.workspace import Workspace

_RECENT = timedelta(days=1)
_LEAST_PATIENCE = timedelta(minutes=5)


@dataclass(frozen=True)
class Outage:
    """A time in which no monitor reported."""

    last_heard_at: datetime
    monitors: tuple[str, ...]  # Those that reported in the day before.
    ended_at: datetime | None = None
    resumed: bool = False  # Otherwise it ended because its incidents did.

    @property
    def id(self) -> str:
        return f"pipeline-{stable_id(self.last_heard_at.timestamp())[:8]}"

    def covers(self, silence: Incident, at: datetime) -> bool:
        """Afterwards, a monitor gets as long to come back as it took to be missed."""
        if self.ended_at is None:
            return True
        patience = max(silence.detected_at - silence.started_at, _LEAST_PATIENCE)
        return self.resumed and silence.started_at < self.ended_at and at < self.ended_at + patience


def follow_outage(
    ws: Workspace, last: Outage | None, silences: Sequence[Incident], at: datetime
) -> Outage | None:
    """The outage that is going on, or else the latest one. `silences` are the open, live ones."""
    ongoing = last if last and last.ended_at is None else None
    if not (silences or ongoing):
        return last
    span = ws.verdicts.time_span(Scope(until=at))
    newest = span[1] if span else None
    if newest and any(_nothing_came(silence, newest) for silence in silences):
        if ongoing:
            return ongoing
        # Monitors are missed one by one, the busiest first, so the others count before they are.
        lately = Scope(since=newest - _RECENT, until=at)
        monitors = tuple(sorted(ws.verdicts.counts(lately)["monitor"]))
        return Outage(newest, monitors) if len(monitors) > 1 else last
    if ongoing:
        resumed = newest is not None and newest > ongoing.last_heard_at
        return replace(ongoing, ended_at=at, resumed=resumed)
    return last


def _nothing_came(silence: Incident, newest: datetime) -> bool:
    """No monitor at all has reported since halfway through the time it took to miss this one."""
    return newest <= silence.started_at + (silence.detected_at - silence.started_at) / 2
