"""What retention leaves of verdicts: how many of each kind there were in each minute.

The rollups always equal the verdicts plus these counts. So incidents found by the minute stay,
a corrected name or label still corrects old periods, and an old import can be undone. The table
grows with time and with the number of series, but not with traffic.
"""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from judgewatch.model.batch import Notice, Receipt
from judgewatch.model.scope import Scope
from judgewatch.settings.schema import Settings
from judgewatch.store import items, mapping
from judgewatch.store.database import Database, Session, pages
from judgewatch.store.dialect import (
    Expression,
    epoch_seconds,
    naive_utc,
    number,
    quotient,
)
from judgewatch.store.dialect import row_number_of as place_of
from judgewatch.store.duplicates import TWIN_WINDOW
from judgewatch.store.items import Select
from judgewatch.store.mapping import score_on, side_of, threshold_of
from judgewatch.store.rollups import (
    MEASURES,
    SLOT_SECONDS,
    RollupKeeper,
    measures_of,
    summed_by_step,
)
from judgewatch.store.tables import EXPIRED_KEYS, ROLLED_BY, import_claims, verdicts
from judgewatch.store.tables import expired_counts as counts

Span = tuple[datetime, datetime]
TOO_LATE = "verdict from a period that retention has emptied"
_REMEDY = "It was not stored, because it can no longer be told from one that is counted already."
_MINUTE = timedelta(minutes=1)
_REJUDGED_WITHIN = timedelta(hours=1)
_SECONDS = counts.c.minute * number(60)
_TIME = sa.func.make_timestamp(_SECONDS * number(1_000_000))
_v = verdicts.c
CLAIMED = sa.select(
    import_claims.c.row_id, sa.func.string_agg(import_claims.c.import_id, ",").label("ids")
).group_by(import_claims.c.row_id)


class ExpiredCounts:
    """Its changes run inside the verdict writer's transactions."""

    def __init__(self, database: Database, keeper: RollupKeeper) -> None:
        self._database, self._keeper = database, keeper
        self._emptied: dict[str, Span] = {}  # By the monitor's name as it was sent.
        self.reload()

    def reload(self) -> None:
        self._emptied = self._spans(counts.c.source_monitor, sa.true())

    @property
    def span(self) -> Span | None:
        """From the first minute in which verdicts were removed to the end of the last."""
        spans = self._emptied.values()
        return (min(s[0] for s in spans), max(s[1] for s in spans)) if spans else None

    def reach(self, scope: Scope) -> bool:
        return (span := self.span) is not None and overlaps(span, scope)

    def expire(self, session: Session, due: Expression, step: Span, settings: Settings) -> int:
        """Replace the verdicts `due` in a step of whole minutes by counts. No figure changes."""
        due &= during(step)
        tally = tallied(due, step, settings, CLAIMED.subquery())
        session.execute(counts.insert().from_select(tally.selected_columns.keys(), tally))
        # Before the commit: a span that is too wide is safe, and one that is too narrow is not.
        emptied = dict(self._emptied)
        ends = sa.select(_v.source_monitor, sa.func.min(_v.time), sa.func.max(_v.time))
        for name, *times in session.tuples(ends.where(due).group_by(_v.source_monitor)):
            first, last = (at.replace(second=0, microsecond=0, tzinfo=UTC) for at in times)
            known = emptied.get(name, (first, last))
            emptied[name] = (min(known[0], first), max(known[1], last + _MINUTE))
        self._emptied = emptied
        ids = sa.select(_v.verdict_id).where(due)
        session.change(import_claims.delete().where(import_claims.c.row_id.in_(ids)))
        return session.change(verdicts.delete().where(due))

    def without_possible_repeats(self, table: pa.Table, refused: list[pa.Table]) -> pa.Table:
        """No ids are left to compare, so all that falls in an emptied period goes to `refused`."""
        if not (span := self.span):
            return table
        time, earliest = table["time"], pc.min(table["time"]).as_py()
        if earliest is None or earliest >= naive_utc(span[1] + TWIN_WINDOW):
            return table
        is_late = pa.repeat(False, table.num_rows)
        for monitor in self._emptied.keys() & pc.unique(table["monitor"]).to_pylist():
            first, end = self._emptied[monitor]
            conditions = (
                pc.equal(table["monitor"], monitor),
                pc.greater_equal(time, naive_utc(first - TWIN_WINDOW)),
                pc.less(time, naive_utc(end + TWIN_WINDOW)),
            )
            is_late = pc.or_(is_late, pc.fill_null(reduce(pc.and_, conditions), False))
        refused.append(table.filter(is_late))
        return table.filter(pc.invert(is_late))

    def derive_again(self, session: Session, settings: Settings) -> None:
        """A score is known only by its side of the threshold, so a new threshold moves none."""
        given = {"score": score_on(counts.c.side), "time": _TIME, "row": place_of(counts)}
        names = ("row", *mapping.SOURCES, *mapping.DERIVED)
        needed = sa.select(*((dict(counts.c.items()) | given)[name].label(name) for name in names))
        for page in pages(session, counts) if self._emptied else ():
            stored = session.arrow(needed.where(page))
            derived = pa.table({"row": stored["row"], **mapping.derived(stored, settings)})
            with session.bound("renewed", derived) as new:
                differs = (counts.c[n].is_distinct_from(new.c[n]) for n in mapping.DERIVED)
                stale = page & (new.c.row == given["row"]) & sa.or_(*differs)
                rows = sa.select(given["row"].label("row")).select_from(counts).where(stale)
                changed = session.arrow(rows)
                if not changed.num_rows:
                    continue
                with session.bound("changed", changed) as those:
                    which = page & given["row"].in_(sa.select(those))
                    self._keeper.subtract(session, _as_rollups(session, which))
                    values = {name: new.c[name] for name in mapping.DERIVED}
                    session.execute(counts.update().where(stale).values(values))
                    self._keeper.add(session, _as_rollups(session, which))

    def under_other_thresholds(self, settings: Settings) -> dict[str, Span]:
        """By monitor, the scores that were removed before today's thresholds could be applied."""
        current = threshold_of(counts.c.monitor, _TIME, settings)
        is_stale = current.is_not(None) & current.is_distinct_from(counts.c.threshold)
        return self._spans(counts.c.monitor, counts.c.side.is_not(None) & is_stale)

    def remove_import(self, session: Session, import_id: str) -> int:
        """Take an import's counts out of every figure, except those that another import holds."""
        removed = 0
        holders = sa.select(counts.c.imports).where(counts.c.imports.is_not(None)).distinct()
        for held in session.execute(holders).scalars().all():
            if import_id not in (ids := held.split(",")):
                continue
            its = counts.c.imports == held
            if heirs := ",".join(one for one in ids if one != import_id):
                session.execute(counts.update().where(its).values(imports=heirs))
                continue
            total = sa.select(sa.func.sum(counts.c.verdicts)).where(its)
            removed += session.execute(total).scalar_one()
            for page in pages(session, counts, its):
                self._keeper.subtract(session, _as_rollups(session, page))
            session.execute(counts.delete().where(its))
        return removed

    def _spans(self, key: Expression, among: Expression) -> dict[str, Span]:
        ends = sa.select(key, sa.func.min(_SECONDS), sa.func.max(_SECONDS) + 60)
        with self._database.session() as session:
            return {
                name: (datetime.fromtimestamp(first, UTC), datetime.fromtimestamp(end, UTC))
                for name, first, end in session.execute(ends.where(among).group_by(key))
            }


def each_expired(scope: Scope, by: Sequence[str]) -> Select:
    """Rollup-shaped rows for a period. A verdict counts at the start of its minute."""
    measures = measures_of(counts)
    return sa.select(
        _SECONDS.label("slot"),
        *(counts.c.get(name, sa.null()).label(name) for name in by),
        *((measures[name] * counts.c.verdicts).label(name) for name in MEASURES),
    ).where(within(scope))


def _as_rollups(session: Session, which: Expression) -> pa.Table:
    rows = each_expired(Scope(), ROLLED_BY).where(which).subquery()
    return session.arrow(summed_by_step(rows, ROLLED_BY, SLOT_SECONDS))


def overlaps(span: Span, scope: Scope) -> bool:
    first, end = span
    return (not scope.since or scope.since < end) and (not scope.until or scope.until > first)


def within(scope: Scope) -> Expression:
    minute = counts.c.minute
    return sa.and_(
        minute >= math.ceil(scope.since.timestamp() / 60) if scope.since else sa.true(),
        minute < math.ceil(scope.until.timestamp() / 60) if scope.until else sa.true(),
    )


def during(span: Span) -> Expression:
    return (_v.time >= naive_utc(span[0])) & (_v.time < naive_utc(span[1]))


def tallied(due: Expression, step: Span, settings: Settings, claimed: sa.FromClause) -> Select:
    """The counts that stand for the verdicts `due`. `claimed` has the rows of `CLAIMED`."""
    threshold = threshold_of(_v.monitor, _v.time, settings)
    made = {
        "threshold": threshold,
        "side": side_of(threshold),
        "imports": sa.func.nullif(sa.func.concat_ws(",", _v.import_id, claimed.c.ids), ""),
        "minute": quotient(epoch_seconds(_v.time), 60),
    }
    read = _v[*dict.fromkeys((*EXPIRED_KEYS, *items.NEEDED))]
    verdicts_near = (
        sa.select(*read, *(value.label(name) for name, value in made.items()), due.label("due"))
        .select_from(verdicts.outerjoin(claimed, claimed.c.row_id == _v.verdict_id))
        .where(during((step[0], step[1] + _REJUDGED_WITHIN)))
    )
    placed = items.placed(verdicts_near, settings)
    c = placed.c
    flags = {
        "superseded": c.leads & items.is_superseded(placed),
        "superseded_in_version": c.leads & items.is_superseded(placed, c.judge_version),
        "is_part": ~c.leads,
    }
    rows = sa.select(placed, *(value.label(name) for name, value in flags.items())).subquery()
    keys = rows.c[*EXPIRED_KEYS, "threshold", "side", "imports", *flags, "minute"]
    # In this order all but the last two columns come in runs, which take next to no room.
    query = sa.select(*keys, sa.func.count().label("verdicts")).where(rows.c.due)
    return query.group_by(*keys).order_by(*keys)


def receipt_for(
    offered: pa.Table, stored: pa.Table, refused: list[pa.Table], notices: Counter[Notice]
) -> Receipt:
    """What was neither stored nor refused is a duplicate. A refused verdict's copy is refused."""
    rows: list[int] = []
    if any(map(len, refused)):
        ids, twins = (
            pa.concat_arrays([part[key].combine_chunks() for part in refused]).drop_null()
            for key in ("verdict_id", "twin_key")
        )
        late = pc.or_(pc.is_in(offered["verdict_id"], ids), pc.is_in(offered["twin_key"], twins))
        late = pc.and_not(late, pc.is_in(offered["verdict_id"], stored["verdict_id"]))
        rows = pc.indices_nonzero(late).to_pylist()
        monitors = offered["monitor"].filter(late).to_pylist()
        notices.update(Notice("rejected", TOO_LATE, monitor, _REMEDY) for monitor in monitors)
    return Receipt(len(stored), len(offered) - len(stored) - len(rows), len(rows), tuple(rows))
