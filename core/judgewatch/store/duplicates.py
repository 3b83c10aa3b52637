"""Drops verdicts that are stored already, or that repeat within a batch."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from judgewatch.store.dialect import Expression
from judgewatch.store.engine import Queries
from judgewatch.store.recent_ids import RecentIds
from judgewatch.store.tables import verdicts

TWIN_WINDOW = timedelta(seconds=60)
_CLUSTER_GAP = np.timedelta64(10, "m")
_MOST_CLUSTERS = 8


def without_duplicates(
    session: Queries,
    table: pa.Table,
    repeated: list[pa.Table],
    *,
    anywhere: bool,
    recent: RecentIds | None = None,
) -> pa.Table:
    """Search near the batch's own times, or `anywhere` for ids whose time may have changed.

    `repeated` gets the `verdict_id` and `import_id` of the stored verdicts that were found.
    """
    table = _first_of_each_id(table)
    doubtful = table
    if recent and anywhere:
        recent.note(table["verdict_id"])
    elif recent:
        doubtful = recent.screen(session, table)
    if doubtful.num_rows:
        places: list[Expression] = [sa.true()] if anywhere else _places(table, timedelta(0))
        known = _stored(session, doubtful, "verdict_id", places, "import_id")
        if known.num_rows:
            repeated.append(known)
            table = table.filter(pc.invert(pc.is_in(table["verdict_id"], known["verdict_id"])))
    if table["twin_key"].null_count < table.num_rows:
        table = _without_twins(session, table, repeated)
    return table


def _first_of_each_id(table: pa.Table) -> pa.Table:
    ids = table["verdict_id"]
    distinct = pc.unique(ids)
    return table if len(distinct) == len(ids) else table.take(pc.index_in(distinct, ids))


def _places(table: pa.Table, margin: timedelta) -> list[Expression]:
    """One late verdict must not widen the search to all the time in between."""
    steady = table["time"].filter(pc.invert(table["clock_trouble"])).drop_null()
    places: list[Expression] = []
    if len(steady) < table.num_rows:
        places += [verdicts.c.clock_trouble, verdicts.c.time.is_(None)]
    times = np.sort(steady.to_numpy())
    gaps = np.diff(times)
    widest = np.argsort(gaps)[-(_MOST_CLUSTERS - 1) :]
    for cluster in np.split(times, np.sort(widest[gaps[widest] > _CLUSTER_GAP]) + 1):
        if len(cluster):
            first, last = cluster[0].item(), cluster[-1].item()
            places.append(verdicts.c.time.between(first - margin, last + margin))
    return places


def _stored(
    session: Queries, table: pa.Table, key: str, places: list[Expression], *more: str
) -> pa.Table:
    with session.bound("sought", table.select([key])) as sought:
        columns = (verdicts.c[name] for name in (key, *more))
        found = sa.select(*columns).where(verdicts.c[key].in_(sa.select(sought)))
        return session.arrow(sa.union_all(*(found.where(place) for place in places)))


def _without_twins(session: Queries, table: pa.Table, repeated: list[pa.Table]) -> pa.Table:
    """Whichever carrier brings a verdict first keeps it, so a retry changes nothing."""
    keyed = table.filter(pc.is_valid(table["twin_key"]))
    carriers = pc.unique(keyed["carrier"]).to_pylist()
    places = _places(keyed, TWIN_WINDOW)
    if len(carriers) == 1:
        places = [place & (verdicts.c.carrier != carriers[0]) for place in places]
    stored = _stored(
        session, keyed, "twin_key", places, "carrier", "time", "verdict_id", "import_id"
    )
    if len(carriers) == 1 and not stored.num_rows:
        return table

    def sightings(rows: pa.Table) -> Iterator[tuple[int | None, str, datetime | None]]:
        columns = (rows[name].to_pylist() for name in ("twin_key", "carrier", "time"))
        return zip(*columns, strict=True)

    # Each sighting has its place in `stored`, or None if it is in the batch.
    seen: dict[int | None, list[tuple[str, datetime | None, int | None]]] = defaultdict(list)
    for place, (key, carrier, time) in enumerate(sightings(stored)):
        seen[key].append((carrier, time, place))
    keep, found = [], []
    for key, carrier, time in sightings(table):
        twins = [
            at
            for other, then, at in seen[key]
            if other != carrier and time and then and abs(time - then) <= TWIN_WINDOW
        ]
        keep.append(not twins)
        found += twins
        if key is not None and not twins:
            seen[key].append((carrier, time, None))
    in_store = pa.array(found, pa.int64()).drop_null()
    repeated.append(stored.select(["verdict_id", "import_id"]).take(in_store))
    return table.filter(pa.array(keep, pa.bool_()))
