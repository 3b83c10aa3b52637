"""Corrects the times of live verdicts whose sender's clock is wrong, as they are stored."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import TypeAdapter

from judgewatch.model.sender_clock import (
    FURTHEST_BEHIND,
    LATE,
    SLACK,
    Misdated,
    Seconds,
    WrongClock,
    batches_ahead,
    is_right,
)
from judgewatch.store.database import Database, Session
from judgewatch.store.duplicates import TWIN_WINDOW, without_duplicates
from judgewatch.store.engine import Queries
from judgewatch.store.expired import ExpiredCounts
from judgewatch.store.lags import Lags
from judgewatch.store.migrations import read_fact, write_fact
from judgewatch.store.prepare import TELEMETRY
from judgewatch.store.recent_ids import RecentIds

_FACT = "clocks"
_MOST_CLOCKS = 1000
_MICROS = 10**6
# A saved clock's bounds may be `SLACK` short, so that not every commit has to save it.
_MARGIN = SLACK + int(TWIN_WINDOW.total_seconds())
Places = NDArray[np.intp]


@dataclass(frozen=True)
class Known:
    """Clocks that are over stay, since a retry finds its first copy by their offsets."""

    clocks: tuple[WrongClock, ...] = ()
    misdated: tuple[Misdated, ...] = ()  # Still to be moved.
    has_searched: bool = False  # For verdicts that an earlier release stored in the future.


_KNOWN = TypeAdapter(Known)


class Clocks:
    """Changed only under the writer's lock. `known` is replaced whole, so anyone may read it."""

    def __init__(self, local: Database, expired: ExpiredCounts) -> None:
        self._expired = expired
        with local.session() as session:
            self.known = self.saved = _KNOWN.validate_json(read_fact(session, _FACT) or "{}")
        self.lags = Lags()

    def save(self, session: Session) -> None:
        """Set `saved` once the transaction has been committed."""
        write_fact(session, _FACT, _KNOWN.dump_json(self.known).decode())

    def learn(self, news: WrongClock) -> WrongClock:
        """Gives the clock as it is now known. One that was known keeps its offset."""
        clocks = list(self.known.clocks)
        like = [
            one
            for one in clocks
            if one.service == news.service and abs(one.offset - news.offset) <= SLACK
        ]
        if like:
            clocks.remove(old := min(like, key=lambda one: abs(one.offset - news.offset)))
            news = old.joined(news)
        self.known = replace(self.known, clocks=(*clocks, news)[-_MOST_CLOCKS:])
        return news

    def without_repeats(
        self,
        session: Queries,
        table: pa.Table,
        repeated: list[pa.Table],
        refused: list[pa.Table],
        recent: RecentIds | None = None,
    ) -> pa.Table:
        """Drop the verdicts that are stored already, or whose twins are, at a corrected time."""
        if not (self.known.clocks and table.num_rows):
            return table
        times, is_new = _seconds(table["time"]), np.ones(table.num_rows, bool)
        earliest, latest = int(times.min()) - _MARGIN, int(times.max()) + _MARGIN
        clocks = defaultdict(list)
        for one in self.known.clocks:
            if one.first <= latest and earliest <= one.last:
                clocks[one.service].append(one)
        searches: list[Seconds] = []  # Each has one offset for a verdict, or 0.
        for service, places in _by_service(table, clocks):
            for nth, clock in enumerate(clocks[service]):
                if nth == len(searches):
                    searches.append(np.zeros(table.num_rows, np.int64))
                own = times[places]
                is_its = (own >= clock.first - _MARGIN) & (own <= clock.last + _MARGIN)
                searches[nth][places[is_its]] = clock.offset
        for offsets in searches:
            moved, is_sought = _shifted(table, -offsets), offsets != 0
            if recent:
                is_sought &= ~recent.are_new(moved) | pc.is_valid(table["twin_key"]).to_numpy()
            if is_sought.any():
                sought = moved.filter(is_sought)
                unknown = without_duplicates(session, sought, repeated, anywhere=False)
                unknown = self._expired.without_possible_repeats(unknown, refused)
                ids = sought["verdict_id"], unknown["verdict_id"]
                is_new[is_sought] &= pc.is_in(*ids).to_numpy()
        return table if is_new.all() else table.filter(is_new)

    def corrected(self, session: Session, table: pa.Table, arrival: datetime) -> pa.Table:
        """For new verdicts that are not imported. A `received_at` column overrules `arrival`."""
        times, offsets = _seconds(table["time"]), np.zeros(table.num_rows, np.int64)
        arrivals = np.full(table.num_rows, int(arrival.timestamp()))
        if "received_at" in table.column_names:
            arrivals = _seconds(table["received_at"])
        leads = times - arrivals
        is_odd = ~is_right(leads) & (leads >= -FURTHEST_BEHIND)
        watched = {one.service for one in self.known.clocks if not one.is_over}
        if is_odd.any():
            watched.update(pc.unique(table["service"].filter(is_odd)).to_pylist())
        if not watched:
            return table
        for service, places in _by_service(table, watched):
            for at, together in _groups(arrivals, places):
                offsets[together] = self._offsets(service, times[together], at)
        if self._has_outgrown_the_saved():
            self.save(session)
        return _shifted(table, -offsets) if offsets.any() else table

    def _offsets(self, service: str | None, times: Seconds, arrival: int) -> Seconds:
        """Of two clocks that could have given a verdict, the one that means less of a wait did."""
        leads, offsets = times - arrival, np.zeros(len(times), np.int64)
        is_by_right_clock = is_right(leads)
        own = [one for one in self.known.clocks if one.service == service]
        for clock in sorted(own, key=lambda one: -one.offset):
            offsets[clock.claims(times, arrival) & ~is_by_right_clock] = clock.offset
        if ((offsets == 0) & (leads > SLACK)).any():
            unexplained = np.flatnonzero(offsets == 0)
            for batch in batches_ahead(leads[unexplained]):
                offsets[unexplained[batch]] = leads[unexplained[batch]].max()
        for offset, places in _groups(offsets, np.arange(len(times))):
            if offset:
                news = WrongClock(
                    service=service,
                    offset=offset,
                    first=int(times[places].min()),
                    last=int(times[places].max()),
                    began_at=arrival,
                    heard_at=arrival,
                    verdicts=len(places),
                )
                offsets[places] = offset = self.learn(news).offset
            lags = offset - leads[places]
            is_late = (lags > LATE) & (leads[places] >= -FURTHEST_BEHIND)
            self.lags.note(service, offset, arrival, lags[is_late])
        if own or offsets.any():
            self._note_arrival(service, arrival, (is_by_right_clock & (offsets == 0)).any())
        return offsets

    def _note_arrival(self, service: str | None, arrival: int, by_right_clock: np.bool_) -> None:
        clocks = (
            replace(
                one,
                service_heard_at=max(one.service_heard_at, arrival),
                right_at=max(one.right_at, arrival * bool(by_right_clock)),
            )
            if one.service == service and not one.is_over
            else one
            for one in self.known.clocks
        )
        self.known = replace(self.known, clocks=tuple(clocks))

    def _has_outgrown_the_saved(self) -> bool:
        saved = {(one.service, one.offset): one for one in self.saved.clocks}
        return any(
            (old := saved.get((one.service, one.offset))) is None
            or max(old.first - one.first, one.last - old.last) > SLACK
            for one in self.known.clocks
        )


def _shifted(table: pa.Table, seconds: Seconds) -> pa.Table:
    later = pc.add(table["time"], pa.array(seconds * _MICROS, pa.duration("us")))
    return table.set_column(table.schema.get_field_index("time"), "time", later)


def _seconds(moments: pa.ChunkedArray) -> Seconds:
    return np.asarray(pc.fill_null(moments.cast(pa.int64()), 0).to_numpy() // _MICROS)


def _by_service(
    table: pa.Table, services: Collection[str | None]
) -> Iterator[tuple[str | None, Places]]:
    """For each of these services, the places of its telemetry that has a time of its own."""
    if not (names := list(services)):
        return
    codes = pc.fill_null(pc.index_in(table["service"], pa.array(names, pa.string())), -1).to_numpy()
    is_live = pc.and_not(pc.is_in(table["carrier"], pa.array(TELEMETRY)), table["clock_trouble"])
    for code, places in _groups(codes, np.flatnonzero(is_live.to_numpy() & (codes >= 0))):
        yield names[code], places


def _groups(values: Seconds, places: Places) -> Iterator[tuple[int, Places]]:
    """The places that share each value, least first."""
    places = places[np.argsort(values[places], kind="stable")]
    for alike in np.split(places, np.flatnonzero(np.diff(values[places])) + 1):
        if len(alike):
            yield int(values[alike[0]]), alike
