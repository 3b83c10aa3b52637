"""Stores what the file readers send, remembers each import, and undoes one."""

from __future__ import annotations

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace
from threading import RLock
from typing import Any, Literal

import pyarrow as pa

from judgewatch.agreement.joined import joined
from judgewatch.agreement.label_intake import take_in
from judgewatch.model.batch import Notice, ParentRuling, Receipt
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError, UnavailableError, UsageError
from judgewatch.model.label import Label
from judgewatch.model.scope import EVERYTHING
from judgewatch.model.text import clean_name
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import imports as queries
from judgewatch.store import rereading
from judgewatch.store.claims import LIVE
from judgewatch.store.imports import Import
from judgewatch.store.migrations import small_cache
from judgewatch.store.state import Collection

Kind = Literal["verdicts", "labels"]
_LISTED_WORDS = 40


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How an import read one file of verdicts."""

    import_id: str = ""
    name: str
    digest: str
    options: dict[str, Any]
    zone: str  # The review zone at the time.
    generator: str | None  # Given to its rows to tell them from another file's.
    ruled_by: list[str]  # The columns of the judge's ruling.
    rows: int


@dataclass(frozen=True)
class Undone:
    id: str
    removed: int
    kept: dict[str, int]  # Rows that stay, by the other import that holds them.
    restored: int = 0  # Verdicts that have their earlier reading again.
    live: int = 0  # Verdicts that stay because they also arrived over OTLP.


@dataclass(frozen=True)
class Undecided:
    monitor: str
    outcome: str | None  # None: a bare score.
    count: int


@dataclass(frozen=True)
class Aftermath:
    """What the store made of an import's new verdicts."""

    undecided: list[Undecided]
    clock_trouble: int
    non_production: int  # Left out of the figures.


@dataclass(frozen=True)
class Reach:
    """Which verdicts an import's labels speak of. A label that was replaced speaks of none."""

    monitors: list[str]
    for_all: int  # Labels that name no monitor and count for several.
    unmatched: int
    ambiguous: int


@dataclass(frozen=True)
class VerdictKey:
    monitor: str
    item_id: str | None
    content_hash: str | None


def _imports(ws: Workspace) -> Collection[Import]:
    return queries.import_records(ws.state)


def readings(ws: Workspace) -> Collection[list[Reading]]:
    """By import."""
    return ws.state.collection(queries.READINGS, list[Reading])


def _find(ws: Workspace, import_id: str) -> Import:
    if found := _imports(ws).get(import_id):
        return found
    raise UsageError(f"There is no import {import_id!r}. `judgewatch import list` shows them.")


def _running(ws: Workspace, import_id: str) -> Import:
    finish_undo(ws)
    if (found := _find(ws, import_id)).status == "undone":
        raise JudgewatchError(f"Import {import_id} was undone while it ran. Start it again.")
    return found


def _count(ws: Workspace, found: Import, receipt: Receipt) -> None:
    stored, duplicates = found.stored + receipt.stored, found.duplicates + receipt.duplicates
    _imports(ws).put(found.id, replace(found, stored=stored, duplicates=duplicates))


def _turn(ws: Workspace) -> RLock:
    """Storing a chunk and undoing take turns, without holding up other changes of state."""
    return ws.kept(_new_lock)


def _new_lock(_: Workspace) -> RLock:
    return RLock()


@operation(route="imports")
def list_imports(ws: Workspace) -> list[Import]:
    """Newest first."""
    return queries.newest_first(ws.state)


@operation
def begin_import(ws: Workspace, kind: Kind, files: list[str]) -> str:
    with _turn(ws):
        finish_undo(ws)
        if any(one.status == "unfinished" for one in _imports(ws).all().values()):
            rereading.finish_rewriting(ws.verdicts)
        import_id = str(max(map(int, _imports(ws).all()), default=0) + 1)
        names = tuple(map(clean_name, files))
        _imports(ws).put(import_id, Import(id=import_id, kind=kind, files=names, started_at=now()))
    return import_id


@operation
def store_verdicts(
    ws: Workspace,
    import_id: str,
    table: pa.Table,
    rulings: list[ParentRuling],
    notices: list[tuple[Notice, int]],
) -> tuple[Receipt, int]:
    """Also counts the verdicts that were read again: those that a column `earlier_id` names."""
    # A server's cache also serves its pages, so it keeps its size.
    with _turn(ws), nullcontext() if ws.serving else small_cache(ws.database):
        found = _running(ws, import_id)
        earlier, replaced = table["earlier_id"], 0
        if earlier.null_count < len(table):
            ids = earlier.to_pylist()
            replaced = rereading.read_again(ws.verdicts, ws.state, import_id, table, ids)
        table = _under_stored_ids(ws, table.drop_columns("earlier_id"))
        receipt = ws.add_verdicts(table, import_id, rulings)
        receipt = replace(receipt, duplicates=receipt.duplicates - replaced)
        _count(ws, replace(found, replaced=found.replaced + replaced), receipt)
    ws.notices.add(Counter(dict(notices)))
    return receipt, replaced


def _under_stored_ids(ws: Workspace, table: pa.Table) -> pa.Table:
    ids = table["verdict_id"].to_pylist()
    if not (known := rereading.stored_ids(ws.verdicts, ids)):
        return table
    place = table.column_names.index("verdict_id")
    return table.set_column(place, "verdict_id", pa.array([known.get(one, one) for one in ids]))


@operation
def store_labels(ws: Workspace, import_id: str, labels: list[Label]) -> tuple[Receipt, list[str]]:
    """Also lists the ids under which the labels are stored."""
    with _turn(ws):
        found = _running(ws, import_id)
        receipt, ids = take_in(ws, [replace(label, import_id=import_id) for label in labels])
        if receipt.duplicates:
            queries.claim_labels(ws.verdicts, ids, import_id)
        _count(ws, found, receipt)
    return receipt, ids


@operation
def finish_import(ws: Workspace, import_id: str, rejected: int, read: list[Reading]) -> Aftermath:
    with _turn(ws):
        found = _running(ws, import_id)
        if found.kind == "verdicts":
            readings(ws).put(import_id, [replace(one, import_id=import_id) for one in read])
        _imports(ws).put(import_id, replace(found, status="done", rejected=rejected))
    if found.kind == "labels":
        return Aftermath([], 0, 0)
    words = queries.undecided_words(ws.verdicts.database, import_id, _LISTED_WORDS)
    clock, non_production = queries.set_apart(
        ws.verdicts.database, import_id, ws.settings.non_production
    )
    left_out = non_production if non_production and ws.verdicts.holds_production() else 0
    return Aftermath([Undecided(**row) for row in words], clock, left_out)


@operation
def reach_of_import(ws: Workspace, import_id: str, label_ids: list[str]) -> Reach:
    """`label_ids` are all that the files held, since a duplicate does not carry this import."""
    held, known = set(label_ids), joined(ws)
    reach = known.reach[
        known.reach["label_id"].isin(held) | (known.reach["import_id"] == import_id)
    ]
    strays = Counter(
        stray.problem
        for stray in known.strays
        if stray.label.label_id in held or stray.label.import_id == import_id
    )
    return Reach(
        monitors=sorted(reach["monitor"].unique()),
        for_all=int((reach["label_id"][reach["for_all"]].value_counts() > 1).sum()),
        unmatched=strays["unmatched"],
        ambiguous=strays["ambiguous"],
    )


@operation(route="imports/undo", method="POST")
def undo_import(ws: Workspace, id: str) -> Undone:
    """Remove what an import added, except rows that another import or live traffic sent too.

    Verdicts that it read again get their earlier reading back.
    """
    with _turn(ws):
        finish_undo(ws)
        kept = queries.begin_undoing(ws.verdicts, ws.state, _find(ws, id))
        try:
            removed, restored = queries.finish_undoing(ws.verdicts, ws.state)
        except UnavailableError as error:
            raise UnavailableError(
                f"{error} The undo of import {id} is on record, and ends once the store works."
            ) from error
    live = kept.pop(LIVE, 0)
    return Undone(id, removed, dict(kept), restored, live)


def finish_undo(ws: Workspace) -> None:
    """Of one that a fault has cut short, if there is any."""
    with _turn(ws):
        queries.finish_undoing(ws.verdicts, ws.state)


@operation
def monitor_names(ws: Workspace) -> list[str]:
    return sorted(ws.verdicts.counts(EVERYTHING)["monitor"])


@operation
def verdict_keys(ws: Workspace, verdict_ids: list[str]) -> dict[str, VerdictKey]:
    """The item behind each verdict, for labels that name only the verdict."""
    found = ws.verdicts.with_keys(EVERYTHING, verdict_ids, among=("verdict_id",))
    found = found.fillna({"item_id": "", "content_hash": ""})
    return {
        row.verdict_id: VerdictKey(row.monitor, row.item_id or None, row.content_hash or None)
        for row in found.itertuples()
    }
