"""Counts slots anew on Trino, and finds the verdicts that new settings read differently."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from judgewatch.model.calendar import now
from judgewatch.model.scope import Scope
from judgewatch.settings.schema import Settings
from judgewatch.store import mapping
from judgewatch.store.cluster.journal import Slots
from judgewatch.store.database import Session
from judgewatch.store.dialect import Expression, epoch_seconds, floor_to, looked_up
from judgewatch.store.engine import Engine
from judgewatch.store.expired import during, each_expired
from judgewatch.store.mapping import score_on, side_of, threshold_of
from judgewatch.store.rollups import SLOT_SECONDS, measured, merged, negated, summed_by_step
from judgewatch.store.tables import COUNTS, ROLLED_BY, ROLLUP_SCHEMA, WEIGHTS, rollups, verdicts
from judgewatch.store.writer import VerdictWriter

_DAY = 86_400
_LONGEST_RUN = 7 * _DAY
_ROUNDING = 1e-6
Run = tuple[int, int] | None  # From a slot's start to a slot's end; None for the undated.
Detail = tuple[Sequence[str], int]  # Counted by these columns, and by so many seconds.
_FULL_DETAIL = (ROLLED_BY, SLOT_SECONDS)


def slots_of(engine: Engine, which: Expression) -> set[int | None]:
    slot = floor_to(epoch_seconds(verdicts.c.time), SLOT_SECONDS).label("slot")
    return {row["slot"] for row in engine.rows(sa.select(slot).where(which).distinct())}


def all_slots(local: Engine, lake: Engine) -> set[int | None]:
    counted = local.rows(sa.select(rollups.c.slot).distinct())
    return slots_of(lake, sa.true()) | {row["slot"] for row in counted}


def recount(store: VerdictWriter, slots: Slots) -> None:
    """Doing it twice does no harm, so one that was cut short is simply done again."""
    for run in runs_of(slots):
        found = counted_in_lake(store.database, run)
        with store.transaction() as (session, touched):
            if (changes := miscounted(session, found, run)).num_rows:
                store.keeper.subtract(session, negated(changes))
                first = pc.min(changes["slot"]).as_py()
                touched.append(datetime.fromtimestamp(first, UTC) if run else now())


def counted_in_lake(engine: Engine, run: Run, detail: Detail = _FULL_DETAIL) -> pa.Table:
    among: Expression = verdicts.c.time.is_(None)
    if run:
        among = during(_span(run))
    rows = sa.select(*measured(detail[0])).where(among).subquery()
    with engine.session() as session:
        return session.arrow(summed_by_step(rows, *detail))


def miscounted(
    session: Session, in_lake: pa.Table, run: Run, detail: Detail = _FULL_DETAIL
) -> pa.Table:
    """What the rollups lack to equal the lake's counts and those that retention has left."""
    among = rollups.c.slot.between(run[0], run[1] - 1) if run else rollups.c.slot.is_(None)
    kept = session.arrow(summed_by_step(sa.select(rollups).where(among).subquery(), *detail))
    parts = [in_lake, negated(kept)]
    if run:
        period = Scope().during(*_span(run))
        parts.append(
            session.arrow(summed_by_step(each_expired(period, detail[0]).subquery(), *detail))
        )
    schema = pa.schema(map(ROLLUP_SCHEMA.field, in_lake.column_names))
    total = merged(pa.concat_tables(part.cast(schema) for part in parts))
    differs = (pc.greater(pc.abs(total[name]), _ROUNDING) for name in (*COUNTS, *WEIGHTS))
    return total.filter(reduce(pc.or_, differs))


def _span(run: tuple[int, int]) -> tuple[datetime, datetime]:
    return datetime.fromtimestamp(run[0], UTC), datetime.fromtimestamp(run[1], UTC)


def runs_of(slots: Slots) -> Iterator[Run]:
    """Near slots share a query."""
    if None in slots:
        yield None
    run: Run = None
    for slot in sorted(one for one in slots if one is not None):
        if run and (slot - run[1] > _DAY or slot - run[0] >= _LONGEST_RUN):
            yield run
            run = None
        run = (run[0] if run else slot, slot + SLOT_SECONDS)
    if run:
        yield run


_v = verdicts.c
_TEXTS = [name for name in mapping.SOURCES if name not in ("score", "time")]
_BETWEEN = "\x1e"  # No stored name holds it.
_CHARACTERS_AT_ONCE = 50_000  # Each key stands four times in a statement, escaped.

Update = tuple[Expression, dict[str, Expression]]


def stale_kinds(engine: Engine, settings: Settings) -> Iterator[Update]:
    """Conditions, each with the new values of the verdicts that meet it.

    Python reads one verdict of each kind, by the code that reads new ones. Trino changes the rest.
    """
    renames = {old: new for new, one in settings.monitors.items() for old in one.aliases}
    # Some emitters send a name in JSON's quotes.
    names = {name: name for name in settings.monitors} | renames
    renames = {json.dumps(old, ensure_ascii=False): new for old, new in names.items()} | names
    name = sa.func.coalesce(looked_up(_v.source_monitor, renames), _v.source_monitor)
    side = side_of(threshold_of(name, _v.time, settings))
    known = (*_v[*_TEXTS, *mapping.DERIVED], sa.cast(side, sa.String))
    kind = sa.func.concat_ws(_BETWEEN, *(sa.func.coalesce(part, "") for part in known))
    rows = sa.select(kind.label("kind"), side.label("side"), verdicts).subquery().c
    keys = rows["kind", *_TEXTS, *mapping.DERIVED]
    examples = (
        score_on(sa.func.min(rows.side)).label("score"),
        sa.func.min(rows.time).label("time"),
    )
    with engine.session() as session:
        stored = session.arrow(sa.select(*keys, *examples).group_by(*keys))
    if not stored.num_rows:
        return
    derived = pa.table(mapping.derived(stored, settings)).to_pylist()
    stale = [
        old | new for old, new in zip(stored.to_pylist(), derived, strict=True) if old | new != old
    ]
    for some in _in_lots(stale):
        values = {
            n: looked_up(kind, {row["kind"]: row[n] for row in some}) for n in mapping.DERIVED
        }
        monitors = sorted({row["source_monitor"] for row in some})
        yield _v.source_monitor.in_(monitors) & values["decision"].is_not(None), values


def _in_lots(rows: list[dict[str, str]]) -> Iterator[list[dict[str, str]]]:
    lot, size = [], 0
    for row in rows:
        lot.append(row)
        if (size := size + len(ascii(row["kind"]))) > _CHARACTERS_AT_ONCE:
            yield lot
            lot, size = [], 0
    if lot:
        yield lot
