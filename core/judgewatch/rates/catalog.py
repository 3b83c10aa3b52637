"""Lists what the store holds, and says which verdicts a question leaves out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from difflib import get_close_matches

from judgewatch.model.calendar import now
from judgewatch.model.scope import ALL_ENVIRONMENTS, EVERYTHING, FILTER_FIELDS, NOT_SET, Scope
from judgewatch.model.text import counted
from judgewatch.model.verdict import OTHER
from judgewatch.rates.slices import MOST_SLICES, slices, unknown_dimensions
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.expired import overlaps
from judgewatch.store.tables import DECISION_COUNTS

_SLICES_START = (
    "Retention has removed verdicts up to {}, and its counts have no stage or dimension. Figures"
    " that are filtered or split by those start after that."
)


@dataclass(frozen=True)
class Catalog:
    verdicts: int
    undated: int
    first: datetime | None
    last: datetime | None
    choices: dict[str, list[str]]  # The values that each filter can take.


@operation
def catalog(ws: Workspace) -> Catalog:
    def compute() -> Catalog:
        counts = ws.verdicts.counts(EVERYTHING, FILTER_FIELDS)
        first, last = ws.verdicts.time_span(EVERYTHING) or (None, None)
        return Catalog(
            verdicts=int(counts[list(DECISION_COUNTS)].to_numpy().sum()),
            undated=ws.verdicts.undated(EVERYTHING),
            first=first,
            last=last,
            choices={name: sorted(counts[name].fillna(NOT_SET).unique()) for name in FILTER_FIELDS},
        )

    return ws.cache.get("catalog", compute, MINUTE)


@operation
def left_out(ws: Workspace, scope: Scope) -> list[str]:
    """Sentences on the verdicts that a question does not count, though one might expect it to."""
    return list(ws.cache.get(("left_out", scope), lambda: _left_out(ws, scope), MINUTE))


@operation
def notes_on_split(ws: Workspace, scope: Scope, split: str) -> list[str]:
    parts, notes = list(slices(ws, scope, split).values()), []
    if len(parts) > MOST_SLICES:
        notes.append(f"Past its {MOST_SLICES} busiest values, {split} is summed as {OTHER}.")
    if (span := ws.verdicts.expired.span) and any(ws.verdicts.countable(x) != x for x in parts):
        notes.append(_SLICES_START.format(_day(ws, span[1])))
    return notes


def _left_out(ws: Workspace, scope: Scope) -> list[str]:
    notes = list(_unknown_monitors(ws, scope.monitor)) if scope.monitor else []
    notes += unknown_dimensions(ws, scope)
    if not scope.environment:
        counts = ws.verdicts.counts(
            replace(scope, environment=(ALL_ENVIRONMENTS,)), ["environment"]
        )
        others = counts[counts["environment"].str.lower().isin(ws.settings.non_production)]
        if number := int(others[list(DECISION_COUNTS)].to_numpy().sum()):
            which = f"{counted(number, 'verdict')} from {', '.join(sorted(others['environment']))}"
            notes.append(
                f"Left out as non-production: {which}. Filter by environment to see them."
                if ws.verdicts.holds_production()
                else f"Showing {which}, since the store holds no production traffic."
            )
    if undated := ws.verdicts.undated(scope):
        notes.append(
            f"{counted(undated, 'verdict')} without a time: in all-time figures, but in no period,"
            " time chart or detection."
        )
    return notes + _retention_notes(ws, scope)


def _unknown_monitors(ws: Workspace, names: tuple[str, ...]) -> Iterator[str]:
    monitors = set(ws.verdicts.counts(EVERYTHING)["monitor"]) | set(ws.settings.monitors)
    for name in names:
        if ws.settings.monitor_name(name) not in monitors:
            close = get_close_matches(name, monitors, n=1)
            yield f"No monitor is called {name}." + (f" Is it {close[0]}?" if close else "")


def _retention_notes(ws: Workspace, scope: Scope) -> list[str]:
    """What a question about an old period lacks."""
    notes = []
    if (span := ws.verdicts.expired.span) and ws.verdicts.countable(scope) != scope:
        notes.append(_SLICES_START.format(_day(ws, span[1])))
    elif span and overlaps(span, scope):
        notes.append(
            f"Retention has removed verdicts up to {_day(ws, span[1])}. Rates, incidents and"
            " agreement still count them; lists, exports, new spot checks and whatever reads"
            " single unlabelled verdicts do not."
        )
        notes += _threshold_notes(ws, scope)
    days = ws.settings.retention.text_days
    if days and (not scope.since or scope.since < now() - timedelta(days=days)):
        notes.append(f"Text is kept for {counted(days, 'day')}, except on labelled items.")
    return notes


def _threshold_notes(ws: Workspace, scope: Scope) -> list[str]:
    store, wanted = ws.verdicts, set(map(ws.settings.monitor_name, scope.monitor))
    stale = ws.cache.get(
        "other_thresholds", lambda: store.expired.under_other_thresholds(ws.settings), MINUTE
    )
    return [
        f"The threshold now set for {monitor} cannot reach the scores removed up to"
        f" {_day(ws, span[1])}. They keep their earlier decisions, so its rate may step there."
        for monitor, span in sorted(stale.items())
        if overlaps(span, scope) and (not wanted or monitor in wanted)
    ]


def _day(ws: Workspace, end: datetime) -> str:
    return f"{(end - timedelta(seconds=1)).astimezone(ws.settings.timezone):%Y-%m-%d}"
