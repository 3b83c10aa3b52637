"""The counts that detection reads, as Arrow tables: a replay reads millions of rows."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.calendar import Grain
from judgewatch.model.scope import Scope
from judgewatch.store.dialect import Expression, floor_to, number, whole_sum
from judgewatch.store.rollups import SLOT_SECONDS, in_slots, summed
from judgewatch.store.tables import DECISION_COUNTS, rollups
from judgewatch.store.verdicts import Select, VerdictStore

_DAY = 86_400
_STREAMS = ("monitor", "categories", "service")


def hourly_counts(store: VerdictStore, scope: Scope, since: datetime, until: datetime) -> pa.Table:
    """By monitor, categories, service and `hour` (epoch seconds). The ends are whole hours."""
    rows = _with_corrections(store, scope.during(since, until), _STREAMS)
    hour = floor_to(rows.c.slot, 3600).label("hour")
    return store.tally(summed(rows, [*rows.c[*_STREAMS, "is_correction"], hour]))


def minute_counts(store: VerdictStore, scope: Scope) -> pa.Table:
    """By monitor and `minute` (epoch seconds), from the verdicts and what retention has left.

    `decided` and `blocked` count judgings.
    """
    plain, corrections = (
        store.each(scope, ["monitor"], 60),
        store.corrections(scope, ["monitor"], 60),
    )
    each = _marked(plain, corrections).c
    minute = floor_to(each.slot, 60).label("minute")

    def of_verdicts(count: Expression) -> Expression:
        return whole_sum(sa.case((each.is_correction, number(0)), else_=count))

    query = sa.select(
        each.monitor,
        minute,
        of_verdicts(each.allowed + each.blocked + each.errors + each.undecided).label("verdicts"),
        of_verdicts(each.errors).label("errors"),
        sa.func.sum(each.weighted_blocked + each.weighted_allowed).label("decided"),
        sa.func.sum(each.weighted_blocked).label("blocked"),
    )
    return store.tally(query.group_by(each.monitor, minute))


def daily_checksums(store: VerdictStore, scope: Scope, since: int) -> pa.Table:
    """For each stream and UTC `day` (epoch seconds), sums that change if any of its counts do."""
    store.parts.fold()
    period = scope.during(datetime.fromtimestamp(since, UTC), None)
    rows = _with_corrections(store, period, _STREAMS).c
    position: Expression = rows.slot % number(_DAY) + number(1)
    keys = [*rows[*_STREAMS, "is_correction"], floor_to(rows.slot, _DAY).label("day")]
    sums = [whole_sum(rows[name] * position).label(name) for name in DECISION_COUNTS]
    volume = sum((rows[name] for name in DECISION_COUNTS), number(0))
    query = sa.select(*keys, *sums).group_by(*keys).having(sa.func.sum(volume) != number(0))
    return store.tally(query)


def _with_corrections(store: VerdictStore, scope: Scope, by: Sequence[str]) -> sa.Subquery:
    """The rollups of a period of whole slots."""
    plain = in_slots(rollups, scope, by).where(store.filters(rollups, scope))
    return _marked(plain, store.corrections(scope, by, SLOT_SECONDS, [rollups]))


def _marked(plain: Select, corrections: Iterable[Select]) -> sa.Subquery:
    """Volume and failures are watched in verdicts. Only the block rate takes the corrections."""
    marked = (one.add_columns(sa.true().label("is_correction")) for one in corrections)
    return sa.union_all(plain.add_columns(sa.false().label("is_correction")), *marked).subquery()


def newest_times(store: VerdictStore, scope: Scope) -> dict[str, datetime]:
    """The time of each monitor's newest verdict: its day, then its quarter hour, then itself."""
    days = _newest_buckets(store, scope, "day")
    found: dict[str, datetime] = {}
    # Day by day, so that a monitor that stopped long ago costs no scan of all since.
    for day in set(days.values()):
        end = store.settings.calendar.end_of("day", day)
        own = scope.only(*(name for name, last in days.items() if last == day))
        period = own.during(day, min(end, scope.until or end))
        # Where the verdicts themselves have been deleted, the start of their quarter hour must do.
        slots = _newest_buckets(store, period, SLOT_SECONDS)
        found |= slots
        lately = period.during(min(slots.values(), default=day), period.until)
        for row in store.ends(lately, ["monitor"]):
            time = row["last"].astimezone(UTC)
            found[row["monitor"]] = max(time, slots.get(row["monitor"], time))
    return found


def _newest_buckets(store: VerdictStore, scope: Scope, grain: Grain | int) -> dict[str, datetime]:
    newest = store.counts(scope, ("monitor",), grain).groupby("monitor")["bucket"].max()
    return {str(name): at.to_pydatetime().astimezone(UTC) for name, at in newest.items()}
