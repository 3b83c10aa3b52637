"""Counts, hour by hour, what the judge did with items like those that it used to block.

Three things can say that an item is alike: its words, its content hash, or another monitor.
What is learned of texts stays in memory only, and is dropped when a text is erased.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa

from judgewatch.detection import queries
from judgewatch.detection.stats.arrays import DAY, WEEK, Flags, Floats, at_hour, hour_of
from judgewatch.detection.stats.imitator import Cuts, Imitator, choose_cuts
from judgewatch.detection.stats.neighbours import Neighbours
from judgewatch.detection.training_hours import Known, TrainingHours, training_hours
from judgewatch.model.calendar import now
from judgewatch.model.scope import EVERYTHING, Scope
from judgewatch.model.slice import slice_key
from judgewatch.runtime.workspace import Workspace
from judgewatch.stats.words import hashed
from judgewatch.store import hourly
from judgewatch.store.tables import REFERENCE_SUMS
from judgewatch.store.verdicts import Select

LIKE_TEXT, SAME_TEXT, PEER = "like_text", "same_text", "monitor"
_MOST_BLOCKS, _MOST_ALLOWS = 3000, 9000  # To learn from.
_LEAST_EACH, _HELD_OUT = 60, 3  # One in so many is held out, to choose the cuts.
# Of each hour, enough verdicts are read to hold so many blocks.
_BLOCKS_AN_HOUR, _LEAST_AN_HOUR, _MOST_AN_HOUR = 25, 200, 2000
_TRAINING_DAYS = (0, 2, 4)  # Of each week. The later ones only if the first gave nothing.
_MOST_PEERS = 3
_KEYS = ("hour", "environment", "key")


@dataclass(frozen=True)
class Reference:
    key: str
    # Two rows, as an `Imitator` gives. NaN for an item that it cannot speak of.
    scores: Callable[[pd.DataFrame], Floats]
    cuts: Cuts
    an_hour: int
    peer: str | None = None
    neighbours: Neighbours = field(default_factory=Neighbours)


@dataclass(frozen=True)
class _Material:
    """What references are learned from. An import changes it only by adding to it."""

    scope: Scope
    without: tuple[tuple[int, int], ...]
    peers: tuple[str, ...]
    blocked: int
    allowed: int
    of_peers: int


class _Learned:
    """Each monitor's references, with what they were learned from."""

    def __init__(self, ws: Workspace) -> None:
        self._ws, self._lock = ws, threading.RLock()
        self._kept: dict[str, dict[_Material, list[Reference]]] = {}
        self._materials: dict[tuple[str, int], _Material | None] = {}
        self._stamp: object = None
        self._rewrites = -1

    def drop_stale(self) -> None:
        """`forget` counts as an edit. Retention does not, so with it nothing outlasts a day."""
        ws = self._ws
        expires = ws.settings.retention.text_days or ws.settings.retention.verdict_days
        stamp = (ws.verdicts.edits, expires and hour_of(now()) // DAY)
        with self._lock:
            if stamp != self._stamp:
                self._kept, self._materials, self._stamp = {}, {}, stamp
            if ws.verdicts.rewrites != self._rewrites:
                self._materials, self._rewrites = {}, ws.verdicts.rewrites

    def in_force(self, known: Known, monitor: str, hour: int) -> list[Reference]:
        self.drop_stale()
        week, found = hour // WEEK * WEEK, list[Reference]()
        with self._lock:
            before, kept = self._kept.get(monitor, {}), {}
            for midnight in (week + day * DAY for day in _TRAINING_DAYS):
                if midnight > hour or found:
                    break
                if (monitor, midnight) not in self._materials:
                    hours = training_hours(self._ws, known, monitor, midnight)
                    self._materials[monitor, midnight] = _material(self._ws, monitor, hours)
                if one := self._materials[monitor, midnight]:
                    found = before[one] if one in before else _learn(self._ws, one)
                    before[one] = kept[one] = found
            self._kept[monitor] = kept
        return found


def _material(ws: Workspace, monitor: str, hours: TrainingHours) -> _Material | None:
    """None where there is too little."""
    scope = Scope(monitor=(monitor,), since=at_hour(hours.start), until=at_hour(hours.end))
    blocked, allowed = _decided(ws, scope)
    scope = ws.verdicts.whole(scope)
    if min(blocked, allowed) < _LEAST_EACH or scope.since == scope.until:
        return None
    peers = tuple(_peers(ws, hours.end).get(monitor, ()))
    of_peers = sum(_decided(ws, replace(scope, monitor=peers))) if peers else 0
    return _Material(scope, hours.without, peers, blocked, allowed, of_peers)


def _decided(ws: Workspace, scope: Scope) -> tuple[int, int]:
    counts = ws.verdicts.counts(scope)
    return int(counts["blocked"].sum()), int(counts["allowed"].sum())


def _learn(ws: Workspace, material: _Material) -> list[Reference]:
    scope, peers = material.scope, material.peers
    without = [(at_hour(start), at_hour(end)) for start, end in material.without]
    query = queries.training_sample(ws.verdicts, scope, without, _MOST_BLOCKS, _MOST_ALLOWS, peers)
    if not (pieces := list(_frames(ws, query))):
        return []
    rows = pd.concat(pieces, ignore_index=True)
    is_held = (rows["place"] % _HELD_OUT == 0).to_numpy()
    blocked, weights = rows["blocked"].to_numpy(bool), rows["weight"].to_numpy(float)
    wanted = _BLOCKS_AN_HOUR * (material.blocked + material.allowed) / material.blocked
    an_hour = int(np.clip(wanted, _LEAST_AN_HOUR, _MOST_AN_HOUR))

    def tried(key: str, scores: Callable[[pd.DataFrame], Floats], among: Flags) -> list[Reference]:
        found = scores(rows[among])
        known = ~np.isnan(found[0])
        cuts = choose_cuts(found[:, known], blocked[among][known], weights[among][known])
        return [Reference(key, scores, cuts, an_hour)] if cuts else []

    learned = rows[~is_held]
    of_text = tried(LIKE_TEXT, _by_words(learned), is_held)
    of_text = of_text or tried(SAME_TEXT, _by_hash(learned), is_held)
    of_peers = [
        Reference(one.key, _by_peer(0), one.cuts, an_hour, peer)
        for number, peer in enumerate(peers)
        for one in tried(slice_key(PEER, peer), _by_peer(number), np.ones(len(rows), bool))
    ]
    best = sorted(of_peers, key=lambda one: -one.cuts.recall * one.cuts.precision**3)
    return of_text + best[:1]


def _peers(ws: Workspace, until: int) -> dict[str, list[str]]:
    """The monitors that judged the same items as each, on the day before."""

    def compute() -> dict[str, list[str]]:
        day = Scope(since=at_hour(until - DAY), until=at_hour(until))
        found: dict[str, list[str]] = {}
        for monitor, peer in queries.monitors_sharing_blocks(ws.verdicts, day):
            found.setdefault(monitor, []).append(peer)
        return {monitor: peers[:_MOST_PEERS] for monitor, peers in found.items()}

    return ws.cache.get(("peers", until), compute, until=at_hour(until))


def _by_words(rows: pd.DataFrame) -> Callable[[pd.DataFrame], Floats]:
    rows = rows[rows["content"].notna()]
    blocked = rows["blocked"].to_numpy(bool)
    if min(blocked.sum(), (~blocked).sum()) < _LEAST_EACH / 2:
        return lambda new: np.full((2, len(new)), np.nan)
    imitator = Imitator.fit(hashed(_texts(rows)), blocked)
    return lambda new: np.where(new["content"].isna(), np.nan, imitator.scores(hashed(_texts(new))))


def _texts(rows: pd.DataFrame) -> pa.Array:
    texts = pa.array(rows["content"].fillna(""), pa.large_string())
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def _by_hash(rows: pd.DataFrame) -> Callable[[pd.DataFrame], Floats]:
    """The share of each text's verdicts that blocked. A new text scores in between."""
    sums = rows.assign(blocks=rows["weight"] * rows["blocked"]).groupby("content_hash")
    leaning = 2 * sums["blocks"].sum() / sums["weight"].sum() - 1

    def scores(new: pd.DataFrame) -> Floats:
        hashes = new["content_hash"]
        known = leaning.reindex(hashes).to_numpy(float)
        return np.stack([np.where(hashes.isna(), np.nan, np.nan_to_num(known)), known])

    return scores


def _by_peer(number: int) -> Callable[[pd.DataFrame], Floats]:
    return lambda rows: np.tile(rows[f"peer{number}"].to_numpy(float, na_value=np.nan), (2, 1))


def _frames(ws: Workspace, query: Select) -> Iterator[pd.DataFrame]:
    """In pieces, since a week of text may not fit in memory."""
    held: list[pa.RecordBatch] = []
    with ws.verdicts.database.long_read() as session:
        for piece in session.reader(query):
            held.append(piece)
            if sum(one.nbytes for one in held) > 2**23:
                yield pa.Table.from_batches(held).to_pandas()
                held = []
    if any(map(len, held)):
        yield pa.Table.from_batches(held).to_pandas()


def count_references(ws: Workspace, known: Known, scope: Scope) -> pd.DataFrame:
    """`REFERENCE_SUMS` by hour, environment and key, for one monitor within one training period."""
    assert scope.since
    references = ws.kept(_Learned).in_force(known, scope.monitor[0], hour_of(scope.since))
    if not references:
        return pd.DataFrame(columns=[*_KEYS, *REFERENCE_SUMS])
    peers = [one.peer for one in references if one.peer]
    query = queries.hourly_sample(ws.verdicts, scope, references[0].an_hour, peers)
    marked: dict[str, list[pd.DataFrame]] = {one.key: [] for one in references}
    for rows in _frames(ws, query):
        for one in references:
            marked[one.key].append(_marked(rows, one))
    found = [_summed(pd.concat(own), one) for one in references if (own := marked[one.key])]
    return pd.concat(found) if found else pd.DataFrame(columns=[*_KEYS, *REFERENCE_SUMS])


def _marked(rows: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    """Only the texts that are alike are held on to."""
    scores, cuts = reference.scores(rows), reference.cuts
    is_alike = scores[0] >= cuts.alike_from
    return rows[["hour", "environment", "weight", "blocked", "place"]].assign(
        is_alike=is_alike,
        is_clear=scores[1] <= cuts.clear_until,
        content=rows["content"].where(is_alike),
    )[~np.isnan(scores[0])]


def _summed(rows: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    rows = rows.sort_values(["hour", "place"], ignore_index=True)
    weight, blocked = rows["weight"].to_numpy(float), rows["blocked"].to_numpy(bool)
    alike, clear = rows["is_alike"].to_numpy(), rows["is_clear"].to_numpy()
    tested, cuts = alike.copy(), reference.cuts
    if reference.key == LIKE_TEXT and len(places := np.flatnonzero(alike)):
        texts = hashed(_texts(rows[alike]))
        for hour, at in rows[alike].groupby("hour").indices.items():
            own = places[at]
            tested[own] = reference.neighbours.nearest_was_blocked(hour, texts[at], blocked[own])
    counts = {"judged": weight, "blocked": weight * blocked}
    for name, among in (("alike", alike), ("tested", tested), ("clear", clear)):
        counts |= {name: weight * among, f"{name}_blocked": weight * among * blocked}
    each = rows[["hour", "environment"]].assign(key=reference.key, verdicts=1.0, **counts)
    sums = each.groupby(list(_KEYS), dropna=False, as_index=False).sum()
    # Sampled verdicts are weighted, but never worth more than one each.
    sums[list(counts)] = sums[list(counts)].mul(sums.pop("verdicts") / sums["judged"], axis=0)
    judged, size = sums["judged"].to_numpy(), sums["alike"].to_numpy()
    expected = cuts.expected(judged, size)
    due = cuts.least(judged, size) if reference.peer else expected
    return sums.assign(
        alike_expected=expected,
        tested_expected=due * sums["tested"] / np.maximum(size, 1e-9),
        predicted=np.minimum(expected / cuts.recall, judged),
        clear_expected=sums["clear"] * cuts.clear_rate,
    )


def training_period(hour: int) -> int:
    """The first hour of the run of days in which references cannot change."""
    week = hour // WEEK * WEEK
    return max(week + day * DAY for day in _TRAINING_DAYS if week + day * DAY <= hour)


def drop_stale_references(ws: Workspace) -> None:
    ws.kept(_Learned).drop_stale()


def follow_references(ws: Workspace, known: Known) -> None:
    """Count the hours that are pending, oldest first, since each week learns from those before."""
    drop_stale_references(ws)
    until = hour_of(known.until)
    due = hourly.pending_references(ws.verdicts, until)
    if not due.hours:
        return
    first = min(hours[0] for hours in due.hours.values())
    able = queries.monitors_with_keys(ws.verdicts, Scope(since=at_hour(first), until=known.until))
    able &= known.states.keys()
    if others := sorted(due.hours.keys() - able):
        hourly.put_references(ws.verdicts, others, range(first, until), due.noted)
    for monitor in sorted(due.hours.keys() & able):
        for hours in _runs(due.hours[monitor]):
            if ws.stopping.is_set():
                return
            scope = EVERYTHING.only(monitor).during(at_hour(hours.start), at_hour(hours.stop))
            rows = count_references(ws, known, scope).assign(monitor=monitor)
            hourly.put_references(ws.verdicts, [monitor], hours, due.noted, rows)


def _runs(hours: Sequence[int]) -> Iterator[range]:
    for _, together in groupby(hours, training_period):
        own = list(together)
        yield range(own[0], own[-1] + 1)
