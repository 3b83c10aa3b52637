"""Decides the verdicts that wait for a parent span."""

from collections.abc import Sequence
from datetime import datetime

import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.batch import STOPPED, ParentRuling
from judgewatch.store.database import Session
from judgewatch.store.dialect import Expression, naive_utc
from judgewatch.store.tables import parent_rulings

_ruling = parent_rulings.c


def keep_rulings(session: Session, rulings: Sequence[ParentRuling], arrival: datetime) -> None:
    if rulings:
        names = ("trace_id", "span_id", "tripped")
        new = {name: pa.array([getattr(r, name) for r in rulings], "str") for name in names}
        new["received_at"] = pa.repeat(naive_utc(arrival), len(rulings))
        session.append(parent_rulings, pa.table(new))


def is_awaiting(children: sa.FromClause) -> Expression:
    outcome = sa.func.coalesce(children.c.outcome, STOPPED)
    return children.c.awaits_span_id.is_not(None) & (outcome == STOPPED)


def has_ruling(children: sa.FromClause) -> Expression:
    return sa.exists().where(_is_parent(children))


def ruled(children: sa.FromClause) -> dict[str, Expression]:
    """The source values that its parent's ruling gives a verdict."""
    tripped = sa.exists().where(_is_parent(children), _ruling.tripped == children.c.source_monitor)
    failed = children.c.outcome == STOPPED
    return {
        "outcome": sa.case((failed, "judge failed"), (tripped, "tripped"), else_="not tripped"),
        "stated": sa.case((failed, "error"), (tripped, "block"), else_="allow"),
    }


def _is_parent(children: sa.FromClause) -> Expression:
    child = children.c
    return (_ruling.trace_id == child.trace_id) & (_ruling.span_id == child.awaits_span_id)
