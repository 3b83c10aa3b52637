"""The traffic that a monitor's labels could have come from.

A batch says which that is. For other labels it is read from where they lie: they count as a
random draw within each stretch of time over which they are evenly spread.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from judgewatch.agreement.joined import Joined
from judgewatch.agreement.stats.label_density import even_blocks, without_routine_pauses
from judgewatch.agreement.stats.sampled_share import Floats
from judgewatch.agreement.units import BESIDE
from judgewatch.agreement.weights import Mask
from judgewatch.model.scope import Filter, Scope
from judgewatch.model.spot_check import SIDES, Side, SpotCheck
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.filters import passing

Moments = NDArray[np.int64]  # Microseconds since the epoch.
UNDATED, DATED, END = 0, 1, 2**62  # Undated verdicts come before all others.
_EPOCH, _INSTANT = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_DAY = timedelta(days=1)
# So many days are read by the hour, if they hold that many times their share of the labels.
_BUSY_DAYS, _BUSY = 4, 3
_MOST_MISSING = 6  # With more labels expected, finding none is no chance.


class Window(NamedTuple):
    start: int
    end: int
    filters: frozenset[tuple[Filter, ...]] = frozenset({()})  # Traffic must pass one batch's.

    def spans(self, at: Moments) -> Mask:
        return (at >= self.start) & (at < self.end)

    def lets_in(self, rows: pd.DataFrame) -> Mask:
        passes = np.zeros(len(rows), dtype=bool)
        for one in self.filters:
            passes |= passing(rows, one)
        return passes


ALWAYS = Window(UNDATED, END)


@dataclass(frozen=True)
class Cover:
    windows: tuple[Window, ...] = (ALWAYS,)
    # For each side, where its stretches start, and the chance in each of a label from no batch.
    stretches: Mapping[Side, tuple[Moments, Floats]] = field(default_factory=dict)
    since: int = UNDATED  # No older label stands for traffic.

    def weighed(self, labelled: pd.DataFrame) -> tuple[Floats, Mask]:
        """Each unit's chance of any label, and whether it stands for traffic."""
        at, side = moments_of(labelled["time"]), labelled["side"].to_numpy()
        chance, inside = (
            labelled["chance"].to_numpy(copy=True),
            labelled["drawn"].to_numpy(copy=True),
        )
        for name, (starts, chances) in self.stretches.items():
            its = side == name
            chance[its] += (1 - chance[its]) * chances[starts.searchsorted(at[its], "right") - 1]
        for window in self.windows:
            inside |= window.spans(at) & window.lets_in(labelled)
        return chance, inside & (at >= self.since) & (chance > 0) & is_fair(labelled)


def is_fair(labelled: pd.DataFrame) -> Mask:
    """Where a label on a request can only meet its last attempt, its blocks are no fair sample."""
    if not labelled["hides_drafts"].any():
        return np.ones(len(labelled), dtype=bool)
    return np.asarray((labelled["side"] != "block") | labelled["names_item"])


def moments_of(times: pd.Series) -> Moments:
    return np.asarray(times.to_numpy(dtype="datetime64[us]").astype(np.int64).clip(UNDATED))


def moment_of(time: datetime) -> int:
    return (time - _EPOCH) // _INSTANT


def time_of(moment: int) -> datetime:
    return _EPOCH + _INSTANT * int(moment)


def covers_of(
    ws: Workspace, scope: Scope, known: Joined, counted: pd.DataFrame, days: pd.DataFrame
) -> dict[str, Cover]:
    """For each monitor that has units among those `counted`. `days` has the scope's counts."""
    drawn_from = {batch.id: window_of(batch, scope) for batch in known.batches}
    since_of = {batch.id: _countable_since(ws, batch) for batch in known.batches}
    by_monitor = {str(name): rows[is_fair(rows)] for name, rows in counted.groupby("monitor")}
    loose = {name: rows for name, rows in by_monitor.items() if not rows["in_batch"].all()}
    steps = _traffic_by_step(ws, scope, loose, days)
    found = {}
    for monitor in by_monitor:
        spread = _spread(loose[monitor], steps[monitor]) if monitor in loose else Cover(())
        own = known.batches_by_monitor.get(monitor, ())
        since = max((since_of[name] for name in own), default=UNDATED)
        windows = [*(drawn_from[name] for name in own), *spread.windows]
        joined = _joined([one._replace(start=max(one.start, since)) for one in windows], scope)
        found[monitor] = replace(spread, windows=joined or (ALWAYS,), since=since)
    return found


def _countable_since(ws: Workspace, batch: SpotCheck) -> int:
    """After retention, a slice's traffic is unknown, and so are its labels' weights."""
    drawn = batch.scope.during(batch.first_verdict, None)
    since = ws.verdicts.countable(drawn).since
    return moment_of(since) if since and since != drawn.since else UNDATED


def window_of(batch: SpotCheck, asked: Scope) -> Window:
    """From its first verdict to its last, or to its period's ends, so that weekly batches meet."""
    own, first, last = batch.scope, batch.first_verdict, batch.last_verdict
    start, end = UNDATED, DATED
    if first and last:
        if own.since or own.until:
            start = moment_of(own.since if own.since and first - own.since < _DAY else first)
        has_ended = own.until and own.until - last < _DAY and own.until <= batch.created_at
        end = moment_of(own.until) if own.until and has_ended else moment_of(last) + 1
    narrowed = own.narrowing
    if own.environment != asked.environment and batch.environments:
        narrowed += (Filter("environment", batch.environments),)
    return Window(start, end, frozenset({narrowed}))


def _joined(windows: list[Window], scope: Scope) -> tuple[Window, ...]:
    """The same traffic within the scope, in as few windows as possible, in order and apart."""
    first = moment_of(scope.since) if scope.since else UNDATED
    last = moment_of(scope.until) if scope.until else END
    edges = {min(max(edge, first), last) for w in windows for edge in (w.start, w.end)}
    found: list[Window] = []
    for start, end in pairwise(sorted(edges)):
        filters = frozenset(
            f for one in windows if one.start <= start < one.end for f in one.filters
        )
        filters = ALWAYS.filters if () in filters else filters
        if found and found[-1][1:] == (start, filters):
            start = found.pop().start
        if filters:
            found.append(Window(start, end, filters))
    # Open ends, so that monitors that are covered throughout share one count.
    return tuple(
        Window(UNDATED if start == first else start, END if end == last else end, filters)
        for start, end, filters in found
    )


def _spread(labelled: pd.DataFrame, steps: pd.DataFrame) -> Cover:
    """The cover of labels that came from no stored batch."""
    starts = steps.index.to_numpy()
    step = np.maximum(starts.searchsorted(moments_of(labelled["time"]), "right") - 1, 0)
    is_drawn, is_loose = labelled["drawn"].to_numpy(), ~labelled["in_batch"].to_numpy()
    days = np.minimum(np.diff(starts, append=END) / (_DAY // _INSTANT), 1)
    stretches, has_labels = {}, {}
    has_loose = np.zeros(len(starts), dtype=bool)
    for side in SIDES:
        if not (its := (labelled["side"] == side).to_numpy()).any():
            continue
        items = its * (1 + labelled[BESIDE[side]].to_numpy())
        labels, loose, drawn, unknown = (
            np.bincount(step, amount, len(starts))
            for amount in (its, its & is_loose, items * is_drawn, items * ~is_drawn)
        )
        counts = labels.astype(float), steps[side].to_numpy(float)
        blocks = without_routine_pauses(even_blocks(*counts), *counts, days)
        labels, loose, drawn, unknown, traffic = (
            np.add.reduceat(one, blocks)
            for one in (labels, loose, drawn, unknown, steps[side].to_numpy(float))
        )
        chances = unknown / np.maximum(traffic - drawn, np.maximum(unknown, 1))
        stretches[side] = np.concatenate([[UNDATED], starts[blocks[1:]]]), chances
        lengths = np.diff([*blocks, len(starts)])
        has_labels[side] = np.repeat(labels > 0, lengths)
        has_loose |= np.repeat(loose > 0, lengths)
    covered = has_loose.copy()
    for side in ("allow", "block"):
        if side in has_labels:
            its_labels = int((labelled["side"] == side).sum())
            absent = _plainly_absent(
                has_labels[side], its_labels, steps[side].to_numpy(), has_loose
            )
            # Recall needs both sides. Where they never meet, the misses can still be told.
            if (covered & ~absent).any() or not is_loose.all():
                covered &= ~absent
    edges = pairwise([UNDATED, *starts[1:].tolist(), END])
    windows = (Window(*ends) for ends, is_in in zip(edges, covered, strict=True) if is_in)
    return Cover(tuple(windows), stretches)


def _plainly_absent(has_labels: Mask, labels: int, items: Floats, among: Mask) -> Mask:
    """The runs of steps `among` some in which a side lacks labels by more than chance."""
    lacking = among & ~has_labels
    run = np.cumsum(lacking & ~np.concatenate([[False], lacking[:-1]]))
    expected = np.bincount(run, items * lacking) * labels / max(items[has_labels].sum(), labels)
    return np.asarray(lacking & (expected[run] > _MOST_MISSING))


def _traffic_by_step(
    ws: Workspace, scope: Scope, labelled: Mapping[str, pd.DataFrame], days: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """Each monitor's items by side, in days from each `start`, and in hours where labels crowd."""
    if not labelled:
        return {}
    calendar, own = ws.settings.calendar, scope.only(*labelled)
    days = _by_side(days[days["monitor"].isin(labelled)])
    found, busy = [days], defaultdict(list)
    if not (scope.since or scope.until) and ws.verdicts.undated(own):
        whole = _by_side(ws.verdicts.counts(own, folded=True)).set_index("monitor")
        dated = days.groupby("monitor").sum().reindex(whole.index, fill_value=0)
        found.append((whole - dated).assign(start=UNDATED).reset_index())
    for monitor, starts in days.groupby("monitor")["start"]:
        for start in _busy_days(starts.to_numpy(), moments_of(labelled[monitor]["time"])):
            busy[start].append(monitor)
    for start, monitors in busy.items():
        since, until = time_of(start), calendar.end_of("day", time_of(start))
        day = scope.during(max(since, scope.since or since), min(until, scope.until or until))
        hours = _by_side(ws.verdicts.counts(day.only(*monitors), ("monitor",), "hour", folded=True))
        found[0] = found[0][(found[0]["start"] != start) | ~found[0]["monitor"].isin(monitors)]
        found.append(hours)
    steps = pd.concat(found).set_index("start").sort_index()
    steps = steps[steps[list(SIDES)].sum(axis=1) > 0]
    nothing = pd.DataFrame(0, [UNDATED], SIDES)
    return dict.fromkeys(labelled, nothing) | dict(iter(steps.groupby("monitor")))


def _by_side(counts: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "monitor": counts["monitor"],
            "start": moments_of(counts["bucket"]) if "bucket" in counts else UNDATED,
            "block": counts["blocked"],
            "allow": counts["allowed"],
            "unchecked": counts["errors"] + counts["undecided"],
        }
    )


def _busy_days(starts: Moments, labels: Moments) -> Iterator[int]:
    dated = labels[labels >= starts[0]]
    counts = np.bincount(starts.searchsorted(dated, "right") - 1, minlength=len(starts))
    days = np.count_nonzero(counts)
    least = 1 if days < _BUSY_DAYS else _BUSY * counts.sum() / days
    busiest: Iterable[int] = np.argsort(-counts, kind="stable")[:_BUSY_DAYS]
    return (int(starts[day]) for day in busiest if counts[day] >= least)
