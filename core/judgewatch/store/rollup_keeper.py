"""Writes the rollup tables, inside the transaction that changes the verdicts."""

from collections import Counter
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from judgewatch.model.calendar import Calendar
from judgewatch.store.database import Session
from judgewatch.store.migrations import read_fact, write_fact
from judgewatch.store.paging import pages
from judgewatch.store.rollups import merged, negated, summed
from judgewatch.store.tables import ROLLED_BY, day_rollups, rollups, unfolded_rollups

_MOST_UNMERGED_ROWS = 250_000
_PILE = 3  # A slot with two appends is usually just where two pieces of an import meet.


class RollupKeeper:
    """Each commit appends its changes, and rows that pile up in a slot are merged later."""

    def __init__(self, calendar: Calendar) -> None:
        self.calendar = calendar
        # Only hints for `compact`: the sums are right whether or not rows are merged.
        self._appends: dict[sa.Table, Counter[int | None]] = {
            rollups: Counter(),
            day_rollups: Counter(),
        }
        self._unmerged_rows = 0

    def add(self, session: Session, changes: pa.Table) -> None:
        self._append_to_all(session, changes, 1)
        if self._unmerged_rows > _MOST_UNMERGED_ROWS:
            self.compact(session)

    def subtract(self, session: Session, counts: pa.Table) -> None:
        self._append_to_all(session, negated(counts), _PILE)

    def form_days(self, session: Session, calendar: Calendar) -> None:
        """Count the days anew if they were formed in another zone."""
        if read_fact(session, "zone") != (zone := str(calendar.zone)):
            session.execute(day_rollups.delete())
            for page in pages(session, rollups):
                changes = session.arrow(sa.select(rollups).where(page))
                session.append(day_rollups, by_day := _by_day(changes, calendar))
                self._note(day_rollups, by_day, 1)
            write_fact(session, "zone", zone)

    def compact(self, session: Session) -> None:
        for table, appends in self._appends.items():
            if not (slots := [slot for slot, times in appends.items() if times >= _PILE]):
                continue
            dated = [slot for slot in slots if slot is not None]
            piled = sa.or_(
                sa.and_(table.c.slot.between(min(dated), max(dated)), table.c.slot.in_(dated))
                if dated
                else sa.false(),
                table.c.slot.is_(None) if None in slots else sa.false(),
            )
            sums = summed(table, table.c["slot", *ROLLED_BY]).where(piled)
            rows = session.arrow(sums.order_by(table.c.slot, table.c.monitor))
            session.execute(table.delete().where(piled))
            session.append(table, rows)
            for slot in slots:
                appends[slot] = 1
        self._unmerged_rows = 0

    def _append_to_all(self, session: Session, changes: pa.Table, times: int) -> None:
        by_day = _by_day(changes, self.calendar)
        if len(pc.unique(changes["slot"])) == 1:
            # As live traffic nearly always is. Each statement saved is a tenth of a small commit.
            session.insert("one_slot", changes.append_column("day", by_day["slot"]), _into_all)
        else:
            session.append(rollups, changes)
            session.append(unfolded_rollups, changes)
            session.append(day_rollups, by_day)
        self._note(rollups, changes, times)
        self._note(day_rollups, by_day, times)

    def _note(self, table: sa.Table, changes: pa.Table, times: int) -> None:
        self._appends[table].update(dict.fromkeys(pc.unique(changes["slot"]).to_pylist(), times))
        self._unmerged_rows += changes.num_rows


def _into_all(view: sa.TableClause) -> sa.Insert:
    rows = sa.select(view).cte("changes").prefix_with("MATERIALIZED")
    names = [name for name in view.c.keys() if name not in ("slot", "day")]  # noqa: SIM118

    def into(table: sa.Table, slot: str) -> sa.Insert:
        return table.insert().from_select(["slot", *names], sa.select(*rows.c[slot, *names]))

    others = (
        into(table, "slot").cte(f"into_{table.name}") for table in (rollups, unfolded_rollups)
    )
    return into(day_rollups, "day").add_cte(*others)


def _by_day(changes: pa.Table, calendar: Calendar) -> pa.Table:
    slots = changes["slot"].combine_chunks().dictionary_encode()
    moments = (datetime.fromtimestamp(slot, UTC) for slot in slots.dictionary.to_pylist())
    days = pa.array([int(calendar.start_of("day", at).timestamp()) for at in moments], pa.int64())
    dated = changes.drop_columns("slot").append_column("slot", days.take(slots.indices))
    return merged(dated) if len(days) > 1 else dated
