"""Finds and removes old verdicts and their text."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.calendar import now
from judgewatch.store.database import Session
from judgewatch.store.dialect import Expression, naive_utc
from judgewatch.store.engine import Engine, Queries
from judgewatch.store.expired import Span, during
from judgewatch.store.state import StateStore
from judgewatch.store.tables import HAS_TEXT, labels, parent_rulings, records, verdicts
from judgewatch.store.verdicts import VerdictStore
from judgewatch.store.writer import ALWAYS, STEP_ROWS

# Records of when a note left the tables but not yet the file, under each id that its label had.
OLD_COPIES = "old_copy"
_v = verdicts.c
_HAS_OWN_TIME = sa.not_(_v.clock_trouble)


@dataclass(frozen=True)
class Old:
    """Verdicts dated before a whole minute that arrived before a moment, except those `kept`."""

    dated_before: datetime
    arrived_before: datetime
    kept: Collection[str]

    @property
    def has_arrived(self) -> Expression:
        return _v.received_at < naive_utc(self.arrived_before)

    def among(self, kept: sa.TableClause) -> Expression:
        return self.has_arrived & _v.verdict_id.not_in(sa.select(kept))


def remove_some_verdicts(store: VerdictStore, old: Old) -> int:
    """Remove about `STEP_ROWS`, oldest first. 0: none is left.

    One with no time of its own stays, since only its id can show that it has been counted.
    """
    with store.amending() as (session, touched), session.bound("kept", _ids(old.kept)) as kept:
        if not (step := _next_step(store, session, old, kept, _HAS_OWN_TIME)):
            return 0
        touched.append(step[0])
        return store.expire(session, old.among(kept) & _HAS_OWN_TIME, step)


def remove_some_text(store: VerdictStore, old: Old) -> int:
    with store.amending() as (session, touched), session.bound("kept", _ids(old.kept)) as kept:
        due = old.among(kept) & HAS_TEXT
        if step := _next_step(store, session, old, kept, HAS_TEXT):
            due &= during(step)
        else:  # An undated verdict is as old as its arrival.
            due &= _v.time.is_(None) & (_v.received_at < naive_utc(old.dated_before))
            due &= _v.verdict_id.in_(sa.select(_v.verdict_id).where(due).limit(STEP_ROWS))
        if count := session.drop_text(due):
            touched.append(step[0] if step else ALWAYS)
        return count


def _next_step(
    store: VerdictStore, session: Queries, old: Old, kept: sa.TableClause, which: Expression
) -> Span | None:
    def ends(condition: Expression, rows: int) -> tuple[datetime | None, datetime | None]:
        time = sa.select(_v.time).where(condition).order_by(_v.time).limit(rows).subquery().c.time
        ((first, last),) = session.tuples(sa.select(sa.func.min(time), sa.func.max(time)))
        return first, last

    aged = which & old.has_arrived & (_v.time < naive_utc(old.dated_before))
    if store.expires_by_day:
        if (first := ends(aged & old.among(kept), 1)[0]) is None:
            return None
        day = _minute(first).replace(hour=0, minute=0)
        return day, min(day + timedelta(days=1), old.dated_before)
    # Narrowed by time first, since reading the ids of a whole backlog would hold up ingest.
    if (edge := ends(aged, STEP_ROWS + len(old.kept))[1]) is None:
        return None
    first, last = ends(aged & old.among(kept) & (_v.time <= naive_utc(edge)), STEP_ROWS)
    return (_minute(first), _minute(last) + timedelta(minutes=1)) if first and last else None


def _minute(moment: datetime) -> datetime:
    return moment.replace(second=0, microsecond=0, tzinfo=UTC)


def erase_text(store: VerdictStore, verdict_ids: Collection[str]) -> int:
    with (
        store.amending() as (session, touched),
        session.bound("erased", _ids(verdict_ids)) as erased,
    ):
        touched.append(ALWAYS)
        return session.drop_text(_v.verdict_id.in_(sa.select(erased)) & HAS_TEXT)


def erase_notes(state: StateStore, label_ids: Collection[str]) -> int:
    with state.changing() as session, session.bound("erased", _ids(label_ids)) as erased:
        noted = labels.c.label_id.in_(sa.select(erased)) & labels.c.note.is_not(None)
        note_old_copies(session, noted)
        return session.change(labels.update().where(noted).values(note=None))


def note_old_copies(session: Session, which: Expression) -> None:
    """Call it before these labels, or their notes, go: `forget` must know of the copies left."""
    ids = sa.func.list_value(*labels.c["label_id", "item_id", "span_id", "trace_id", "verdict_id"])
    noted = sa.select(sa.func.unnest(ids).label("id")).where(which, labels.c.note.is_not(None))
    key = noted.subquery().c.id
    keys = sa.select(key).where(key.is_not(None))
    session.execute(records.delete().where(records.c.kind == OLD_COPIES, records.c.key.in_(keys)))
    rows = keys.add_columns(sa.literal(OLD_COPIES), sa.literal(f'"{now().isoformat()}"'))
    session.execute(records.insert().from_select(["key", "kind", "body"], rows.distinct()))


def have_text(database: Engine, verdict_ids: Iterable[str]) -> dict[str, bool]:
    """For each of these verdicts that is stored, whether any of its text is."""
    with database.session() as session, session.bound("sought", _ids(verdict_ids)) as sought:
        query = sa.select(_v.verdict_id, HAS_TEXT).where(_v.verdict_id.in_(sa.select(sought)))
        return dict(session.tuples(query))


def items_with_content(database: Engine, hashes: Collection[str], limit: int) -> list[str]:
    item = sa.func.coalesce(_v.item_id, _v.verdict_id).label("item")
    query = sa.select(item).where(_v.content_hash.in_(hashes), _v.content.is_not(None)).distinct()
    return [row["item"] for row in database.rows(query.order_by(item).limit(limit))]


def remove_rulings(store: VerdictStore, arrived_before: datetime) -> int:
    with store.transaction() as (session, _):
        old = parent_rulings.c.received_at < naive_utc(arrived_before)
        return session.change(parent_rulings.delete().where(old))


def _ids(values: Iterable[str]) -> pa.Table:
    return pa.table({"id": pa.array(list(values), pa.string())})
