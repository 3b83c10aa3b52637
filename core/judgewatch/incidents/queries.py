"""Finds the verdicts of a period that are likeliest to be misses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from judgewatch.model.decision import Decision
from judgewatch.model.incident import Dimension
from judgewatch.model.scope import Filter, Scope
from judgewatch.store.dialect import Expression, number
from judgewatch.store.filters import as_sql
from judgewatch.store.tables import verdicts
from judgewatch.store.verdicts import Select, VerdictStore, in_category

Rows = list[dict[str, Any]]
_SHOWN = ("verdict_id", "time", "decision", "score", "explanation", "content", "error_type")
_KEYS = ("item_id", "trace_id", "span_id")
_ROOM_FOR_REPEATS = 200  # The caller shows a few, and each text only once.
_IS_BLOCK = verdicts.c.decision == "block"


@dataclass(frozen=True, kw_only=True)
class Candidates:
    store: VerdictStore
    scope: Scope
    decisions: Sequence[Decision]
    categories: Sequence[str]  # Any of them; none means all.
    where: Mapping[Dimension, tuple[str, ...]]

    def blocked_before(self, before: Scope) -> Rows:
        """The monitor itself mostly blocked the very same text: any common text is blocked once."""
        text = verdicts.c.content_hash
        ever = self.store.select(before, text).where(_IS_BLOCK).correlate(None)
        mostly = (
            self.store.select(before, text)
            .where(text.in_(ever), verdicts.c.decision.in_(("block", "allow")))
            .group_by(text)
            .having(sa.func.sum(sa.case((_IS_BLOCK, number(1)), else_=number(-1))) > number(0))
        )
        return self._first(text.in_(mostly.correlate(None)))

    def blocked_by_others(self) -> Rows:
        others = self.store.select(replace(self.scope, monitor=()), verdicts.c.item_id).where(
            _IS_BLOCK, verdicts.c.monitor.not_in(self.scope.monitor)
        )
        return self._first(verdicts.c.item_id.in_(others.correlate(None)))

    def nearest_to_blocking(self, before: Scope) -> Rows:
        """Which end of the scale blocks is read from the monitor's earlier verdicts."""
        score = verdicts.c.score
        means = self.store.select(
            before,
            sa.func.avg(sa.case((_IS_BLOCK, score))).label("blocked"),
            sa.func.avg(sa.case((verdicts.c.decision == "allow", score))).label("allowed"),
        )
        blocked, allowed = self.store.database.rows(means)[0].values()
        if blocked is None or allowed is None or blocked == allowed:
            return []
        if blocked > allowed:
            return self._first(score > allowed, score.desc())
        return self._first(score < allowed, score.asc())

    def arbitrary(self) -> Rows:
        """Ids are hashes, so their order is a random one that stays the same."""
        return self._first(sa.true())

    def _first(self, condition: Expression, *order: Expression) -> Rows:
        query = self._select().where(condition)
        has_no_text = sa.func.coalesce(verdicts.c.content, verdicts.c.explanation).is_(None)
        query = query.order_by(*order, has_no_text, verdicts.c.verdict_id)
        return self.store.database.rows(query.limit(_ROOM_FOR_REPEATS))

    def _select(self) -> Select:
        query = self.store.select(self.scope, *(verdicts.c[name] for name in (*_SHOWN, *_KEYS)))
        query = query.where(verdicts.c.decision.in_(self.decisions))
        if self.categories:
            query = query.where(sa.or_(*map(in_category, self.categories)))
        for name, values in self.where.items():
            query = query.where(as_sql(Filter(name, values), verdicts))
        return query
