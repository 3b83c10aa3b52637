"""Erases one item's text wherever it is stored. Decisions stay, so no figure changes."""

import re
from dataclasses import dataclass, replace

import pandas as pd

from judgewatch.admin.imports import Import
from judgewatch.agreement.queries import verdicts_on_items_of
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError, UnavailableError, UsageError
from judgewatch.model.label import Label
from judgewatch.remedies.canaries import StoredRun
from judgewatch.remedies.exemplars import Exemplar
from judgewatch.remedies.replayed import answer_records, candidate_records
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import retention as queries

# A store up to this size is rewritten within the time that senders go on retrying.
QUICK_REWRITE_BYTES = 100_000_000
_TOO_SLOW = (
    "The store is large, and senders would have to wait while it is rewritten."
    " Run this again with --rewrite at a quiet time."
)
_MOST_LISTED = 20


@dataclass(frozen=True, kw_only=True)
class Forgotten:
    """How many of each kind held text."""

    items: list[str]
    verdicts: int
    label_notes: int
    exemplars: int
    judge_answers: int  # From replays and canary runs.
    same_text: list[str]  # Other items with the very same content, which stay as they are.
    rewritten: bool  # Only then is no old copy left in the file's free space or its log.
    rewrite_problem: str | None = None


@operation(route="forget", method="POST")
def forget(ws: Workspace, key: str, rewrite: bool | None = None) -> Forgotten:
    """`key` is an item, span, trace or verdict id. Asking again finishes one that was cut short.

    The verdicts' text leaves its files at once. Notes, exemplars and replays are in the DuckDB
    file, which is then rewritten unless `rewrite` is false. Where that would keep a server's
    senders waiting too long, `rewrite` must be true.
    """
    if not (key := key.strip()):
        raise UsageError("Give the id of the item, span, trace or verdict to forget.")
    with ws.state.lock:
        # Trace and span ids are stored in lower case.
        sought = Label(label_id="", label="skip", span_id=key, trace_id=_as_hex_id(key))
        found = ws.verdicts.with_text(verdicts_on_items_of(ws.verdicts, [sought]))
        verdict_ids, items = set(found["verdict_id"]), set(found["item_id"])
        labels = _labels_on(ws, key, found)
        exemplars = _exemplars_of(ws, {key, *items}, set(found["content"].dropna()))
        if not (verdict_ids or labels or exemplars or rewrite):
            raise JudgewatchError(
                f"Nothing is stored under {key!r}, so nothing was erased. Check the id with"
                " `judgewatch verdicts`. If retention has removed it, add --rewrite to clear old"
                " copies from the file."
            )
        # The verdicts go last: a second try finds exemplars by the verdicts' text.
        answers = _erase_answers(ws, verdict_ids) + _erase_canary_answers(ws, set(exemplars))
        emptied = _erase_exemplars(ws, exemplars)
        notes = queries.erase_notes(ws.state, labels)
        erased = queries.erase_text(ws.verdicts, verdict_ids)
    hashes = set(found["content_hash"].dropna())
    done = Forgotten(
        items=sorted(items),
        verdicts=erased,
        label_notes=notes,
        exemplars=emptied,
        judge_answers=answers,
        same_text=queries.items_with_content(ws.verdicts.database, hashes, _MOST_LISTED),
        rewritten=False,
    )
    if rewrite is False or not (rewrite or ws.verdicts.is_in_file):
        return done
    try:
        ws.verdicts.purge()
        if rewrite or _is_quick(ws):
            ws.database.rewrite()
        elif labels or exemplars or _may_be_quoted(ws):
            return replace(done, rewrite_problem=_TOO_SLOW)
    except UnavailableError as error:
        return replace(done, rewrite_problem=str(error))
    return replace(done, rewritten=True)


def _as_hex_id(key: str) -> str | None:
    return key.lower() if re.fullmatch("[0-9A-F]{16}|[0-9A-F]{32}", key) else None


def _is_quick(ws: Workspace) -> bool:
    return not (ws.serving and ws.folder and ws.folder.store.stat().st_size > QUICK_REWRITE_BYTES)


def _may_be_quoted(ws: Workspace) -> bool:
    """By a replay, an exemplar or a label that is gone, but not yet from the file's free space."""
    exemplars = ws.state.collection("exemplar", Exemplar).all().values()
    imports = ws.state.collection("import", Import).all().values()
    return (
        bool(candidate_records(ws).all() or ws.state.collection("deleted_replay", bool).all())
        or any(one.removed_at for one in exemplars)
        or any(one.status == "undone" for one in imports)
    )


def _labels_on(ws: Workspace, key: str, found: pd.DataFrame) -> list[str]:
    """With superseded and unmatched ones. A label on the whole trace may quote the item too."""
    columns = ["item_id", "span_id", "judged_span_id", "verdict_id"]
    own = {key, *found[columns].melt()["value"].dropna()}
    traces = set(found["trace_id"].dropna())
    return [
        one.label_id
        for one in ws.state.labels.history()
        if own & {one.item_id, one.span_id, one.trace_id, one.verdict_id}
        or (one.trace_id in traces and not (one.item_id or one.span_id))
    ]


def _exemplars_of(ws: Workspace, items: set[str], contents: set[str]) -> dict[str, Exemplar]:
    stored = ws.state.collection("exemplar", Exemplar).all()
    return {k: x for k, x in stored.items() if x.missed_item in items or x.content in contents}


def _erase_exemplars(ws: Workspace, found: dict[str, Exemplar]) -> int:
    """Without its text an exemplar cannot be run, so it is removed."""
    emptied = {
        key: replace(one, content="", input=None, note=None, removed_at=one.removed_at or now())
        for key, one in found.items()
        if one.content or one.input or one.note
    }
    ws.state.collection("exemplar", Exemplar).put_many(emptied)
    return len(emptied)


def _erase_answers(ws: Workspace, verdict_ids: set[str]) -> int:
    silenced = {
        key: replace(answer, explanation=None)
        for key, answer in answer_records(ws).all().items()
        if answer.explanation and key.partition("/")[2] in verdict_ids
    }
    answer_records(ws).put_many(silenced)
    return len(silenced)


def _erase_canary_answers(ws: Workspace, exemplar_ids: set[str]) -> int:
    runs = ws.state.collection("canary_run", StoredRun)
    changed, count = {}, 0
    for key, run in runs.all().items():
        if quoted := exemplar_ids & set(run.explanations):
            left = {k: text for k, text in run.explanations.items() if k not in quoted}
            changed[key] = replace(run, explanations=left)
            count += len(quoted)
    runs.put_many(changed)
    return count
