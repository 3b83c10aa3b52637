"""Lists the verdicts behind a figure, or those with an id."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal

import pandas as pd

from judgewatch.model.calendar import Grain
from judgewatch.model.decision import DECISIONS, Decision
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import unpack_categories, unpacked
from judgewatch.rates.queries import count_matching, newest_matching, with_decision, with_key
from judgewatch.rates.series import monitor_categories
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.rollups import SLOT_SECONDS
from judgewatch.store.tables import MEASURE_OF
from judgewatch.store.verdicts import in_category

DecisionFilter = Literal[Decision, "decided", "unchecked"]
MOST_ROWS = 1000
_GROUPS = {"decided": ("block", "allow"), "unchecked": ("error", "undecided")}


@dataclass(frozen=True, kw_only=True)
class VerdictRow:
    verdict_id: str
    time: datetime | None
    monitor: str
    decision: Decision
    outcome: str | None
    error_type: str | None
    score: float | None
    categories: tuple[str, ...]
    explanation: str | None
    item_id: str | None
    stage: str | None
    enforced: bool | None
    judge_model: str | None
    judge_version: str | None
    generator_model: str | None
    service: str | None
    environment: str | None
    trace_id: str | None
    span_id: str | None
    latency_ms: float | None
    cost_usd: float | None
    dimensions: dict[str, str]
    user_input: str | None
    content: str | None


@dataclass(frozen=True)
class Found:
    total: int
    rows: list[VerdictRow]  # The newest, up to the limit.


@operation
def browse(
    ws: Workspace,
    scope: Scope,
    category: str | None = None,
    decision: DecisionFilter | None = None,
    search: str | None = None,
    limit: int = MOST_ROWS,
) -> Found:
    """A search for an id looks in every environment, unless one is asked for."""
    if not 1 <= limit <= MOST_ROWS:
        raise UsageError(f"limit must be from 1 to {MOST_ROWS}. For more, use export.")
    decisions = _GROUPS.get(decision, (decision,)) if decision else DECISIONS
    conditions = [with_decision(decisions)] if decision else []
    if category and _is_denominator(ws, scope, decision):
        category = None
    if category:
        conditions.append(in_category(category))
    if search := (search or "").strip():
        conditions.append(with_key(search))
        scope = scope.in_any_environment()

    def matching(part: Scope, grain: Grain | int | None = None) -> pd.DataFrame:
        counts = ws.verdicts.counts(part, ("categories",), grain)
        if category and len(counts):
            counts = counts[[category in unpack_categories(one) for one in counts["categories"]]]
        return counts.assign(matching=counts[[MEASURE_OF[one] for one in decisions]].sum(axis=1))

    must_narrow = ws.verdicts.scans_slowly and not search
    newest = _holding_the_newest(scope, matching, limit) if must_narrow else scope
    columns = [field.name for field in fields(VerdictRow)]
    rows = newest_matching(ws.verdicts, newest, conditions, columns, limit)
    if len(rows) < limit and newest != scope:  # Retention has removed what the rollups count.
        rows = newest_matching(ws.verdicts, scope, conditions, columns, limit)
    if len(rows) < limit:
        total = len(rows)
    elif search or ws.verdicts.expired.reach(scope):
        total = count_matching(ws.verdicts, scope, conditions)
    else:
        total = int(matching(scope)["matching"].sum())
    return Found(total, [VerdictRow(**unpacked(row)) for row in rows])


def _holding_the_newest(
    scope: Scope, matching: Callable[[Scope, Grain | int], pd.DataFrame], least: int
) -> Scope:
    grains: tuple[Grain | int, ...] = ("day", SLOT_SECONDS)
    for grain in grains:
        held = matching(scope, grain).groupby("bucket")["matching"].sum().iloc[::-1].cumsum()
        if (enough := held[held >= least]).empty:
            break
        since = enough.index[0].to_pydatetime()
        scope = scope.during(max(since, scope.since or since), scope.until)
    return scope


def _is_denominator(ws: Workspace, scope: Scope, decision: DecisionFilter | None) -> bool:
    """Only blocks carry a finding; its other counts are the whole monitor's."""
    known = monitor_categories(ws)
    kinds = {known[name].kind for name in scope.monitor if name in known}
    return kinds == {"finding"} and decision not in (None, "block")


@operation(route="verdicts")
def verdicts(
    ws: Workspace,
    scope: Scope,
    category: str | None = None,
    decision: DecisionFilter | None = None,
    search: str | None = None,
    limit: int = 100,
) -> list[VerdictRow]:
    return browse(ws, scope, category, decision, search, limit).rows


@operation
def category_names(ws: Workspace, monitor: str) -> list[str]:
    known = monitor_categories(ws).get(monitor)
    return list(known.names) if known else []
