"""The record of each import, what it stored, and its undoing.

An undo is decided by one commit, which marks the import. The steps that follow are short, so that
ingest goes on, and can be repeated, so that whoever next opens the store finishes them.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

import pyarrow as pa
import sqlalchemy as sa

from judgewatch.store import claims, rereading
from judgewatch.store.engine import Engine
from judgewatch.store.retention import note_old_copies
from judgewatch.store.state import Collection, StateStore
from judgewatch.store.tables import import_claims, labels, verdicts
from judgewatch.store.verdicts import VerdictStore

READINGS = "import_readings"


@dataclass(frozen=True, kw_only=True)
class Import:
    id: str
    kind: Literal["verdicts", "labels"]
    files: tuple[str, ...]
    started_at: datetime
    status: Literal["unfinished", "done", "undone"] = "unfinished"
    removing: bool = False  # It is undone, and some of its rows are still to go.
    stored: int = 0  # With the rows that it inherited from an import that was undone.
    duplicates: int = 0
    rejected: int = 0
    replaced: int = 0  # Verdicts of earlier imports that took this one's reading of their rows.

    @property
    def file_names(self) -> str:
        more = f" and {len(self.files) - 3:,} more" if len(self.files) > 3 else ""
        return ", ".join(self.files[:3]) + more


def import_records(state: StateStore) -> Collection[Import]:
    return state.collection("import", Import)


def newest_first(state: StateStore) -> list[Import]:
    return sorted(import_records(state).all().values(), key=lambda one: -int(one.id))


def claim_labels(store: VerdictStore, ids: Sequence[str], import_id: str) -> None:
    with store.local.session() as session, session.bound("held", pa.table({"id": ids})) as held:
        stored = sa.select(labels.c.label_id, labels.c.import_id)
        repeated = session.arrow(stored.where(labels.c.label_id.in_(sa.select(held))))
        claims.claim(session, [repeated], import_id)


def begin_undoing(store: VerdictStore, state: StateStore, undone: Import) -> Counter[str]:
    """Mark the import, and count the rows that each other import, or `LIVE`, inherits."""
    if undone.kind == "verdicts":
        rereading.finish_rewriting(store)
    kept: Counter[str] = Counter()
    for heir, ids in claims.heirs(store.local, undone.id).items():
        for engine, key in (
            (store.local, labels.c.label_id),
            (store.database, verdicts.c.verdict_id),
        ):
            with engine.session() as session:
                its = key.table.c.import_id == undone.id
                kept[heir] += claims.count_claimed(session, key, its, ids)
    changed = {
        key: replace(one, stored=one.stored + kept[key], duplicates=one.duplicates - kept[key])
        for key, one in import_records(state).all().items()
        if kept[key]
    }
    changed[undone.id] = replace(undone, status="undone", removing=True)
    import_records(state).put_many(changed)
    return +kept


def finish_undoing(store: VerdictStore, state: StateStore) -> tuple[int, int]:
    """Carry out an undo that has begun. Counts the rows removed, and the readings restored."""
    removed = restored = 0
    for one in newest_first(state):
        if not one.removing:
            continue
        removed += _remove_labels(state, one.id)  # Saved traces may hold labels too.
        if one.kind == "verdicts":
            rereading.finish_rewriting(store)
            removed += store.remove_import(one.id)
        restored += _restore_readings(store, state)
        state.collection(READINGS, object).delete(one.id)
        import_records(state).put(one.id, replace(one, removing=False))
    return removed, restored


def _remove_labels(state: StateStore, import_id: str) -> int:
    its, heirs = labels.c.import_id == import_id, claims.heirs(state.database, import_id)
    with state.changing() as session:
        session.execute(import_claims.delete().where(import_claims.c.import_id == import_id))
        claims.hand_over(session, labels.c.label_id, its, heirs)
        note_old_copies(session, its)
        return session.change(labels.delete().where(its))


def _restore_readings(store: VerdictStore, state: StateStore) -> int:
    """Newest first. A reading that a later import relies on waits until that one is undone too."""
    changed, restored = rereading.imports_to_take_back(store), 0
    later: list[str] = []
    for one in newest_first(state):
        if one.status != "undone":
            later.append(one.id)
        elif one.id in changed:
            restored += rereading.take_back(store, state, one.id, later)
    return restored


def undecided_words(database: Engine, import_id: str, limit: int) -> list[dict[str, Any]]:
    count = sa.func.count().label("count")
    query = (
        sa.select(verdicts.c.monitor, verdicts.c.outcome, count)
        .where(verdicts.c.import_id == import_id, verdicts.c.decision == "undecided")
        .where(verdicts.c.outcome.is_not(None) | verdicts.c.score.is_not(None))
        .group_by(verdicts.c.monitor, verdicts.c.outcome)
    )
    return database.rows(query.order_by(count.desc(), "monitor", "outcome").limit(limit))


def set_apart(database: Engine, import_id: str, non_production: Sequence[str]) -> tuple[int, int]:
    """How many of an import's verdicts have clock trouble, and how many are not production."""
    conditions = {
        "clock": verdicts.c.clock_trouble,
        "environment": sa.func.lower(verdicts.c.environment).in_(non_production or [""]),
    }
    counts = (sa.func.count().filter(holds).label(name) for name, holds in conditions.items())
    (row,) = database.rows(sa.select(*counts).where(verdicts.c.import_id == import_id))
    return row["clock"], row["environment"]
