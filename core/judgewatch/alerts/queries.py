"""Finds verdicts that arrived soon after they were given, as opposed to loaded history."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from judgewatch.model.scope import Scope
from judgewatch.store.dialect import epoch_seconds
from judgewatch.store.tables import verdicts
from judgewatch.store.verdicts import VerdictStore


def on_time_span(
    store: VerdictStore, scope: Scope, max_delay: timedelta, *, imported: bool
) -> tuple[datetime, datetime] | None:
    """The first and last time among verdicts stored within `max_delay` of their own time."""
    delay = epoch_seconds(verdicts.c.received_at) - epoch_seconds(verdicts.c.time)
    query = store.select(scope, sa.func.min(verdicts.c.time), sa.func.max(verdicts.c.time)).where(
        delay <= int(max_delay.total_seconds()),
        sa.true() if imported else verdicts.c.import_id.is_(None),
    )
    first, last = store.database.rows(query)[0].values()
    return None if first is None else (first, last)
