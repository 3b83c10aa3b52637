"""Erases one item's text wherever it is stored. Decisions stay, so no figure changes."""

import re
from dataclasses import dataclass, replace
from datetime import datetime

import pandas as pd

from judgewatch.agreement.candidates import answer_records
from judgewatch.agreement.queries import verdicts_on_items_of
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError, UnavailableError, UsageError
from judgewatch.model.label import Label
from judgewatch.remedies.canaries import StoredRun
from judgewatch.remedies.exemplars import Exemplar
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import retention as queries
from judgewatch.store.state import Collection

# A file up to this size, with its log, is rewritten within two seconds.
QUICK_REWRITE_BYTES = 20_000_000
_TOO_SLOW = (
    "It may hold an old copy of a note, an exemplar or a replay's answer that quotes the text,"
    " and it is so large that senders would have to wait."
    " Run this again with --rewrite at a quiet time."
)
_MOST_LISTED = 20
_ANY_ITEM = ""
_OWN_IDS = ["item_id", "span_id", "judged_span_id", "verdict_id"]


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
    file, which is then rewritten unless `rewrite` is false. A server rewrites it only if it may
    quote the text, and where that would keep senders waiting too long, only if `rewrite` is true.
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
        if any(one.content or one.input or one.note for one in exemplars.values()):
            _old_copies(ws).put_many(dict.fromkeys({key, *items}, now()))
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
        if rewrite or not ws.serving:
            _rewrite(ws)
        elif _may_be_quoted(ws, {key, *labels}, found):
            if not _is_quick(ws):
                return replace(done, rewrite_problem=_TOO_SLOW)
            _rewrite(ws)
    except UnavailableError as error:
        return replace(done, rewrite_problem=str(error))
    if copies := sorted(ws.folder.path.glob("damaged-*") if ws.folder else ()):
        kept = f"The copy of a damaged log in {copies[0].name} may hold it. Delete that folder."
        return replace(done, rewrite_problem=kept)
    return replace(done, rewritten=True)


def _as_hex_id(key: str) -> str | None:
    return key.lower() if re.fullmatch("[0-9A-F]{16}|[0-9A-F]{32}", key) else None


def _is_quick(ws: Workspace) -> bool:
    files = ws.folder.path.glob(f"{ws.folder.store.name}*") if ws.folder else ()
    return sum(file.stat().st_size for file in files) <= QUICK_REWRITE_BYTES


def _old_copies(ws: Workspace) -> Collection[datetime]:
    """When something that may quote an item last left the tables, by the item's ids."""
    copies = ws.state.collection(queries.OLD_COPIES, datetime)
    with ws.state.lock:
        if (deleted := ws.state.collection("deleted_replay", bool)).get("any"):
            copies.put(_ANY_ITEM, now())
            deleted.delete("any")
    return copies


def _rewrites(ws: Workspace) -> Collection[datetime]:
    return ws.state.collection("rewrite", datetime)


def _rewrite(ws: Workspace) -> None:
    with ws.state.lock:
        copies, began = _old_copies(ws), now()
    ws.database.rewrite()
    with ws.state.lock:
        _rewrites(ws).put("last", began)
        copies.delete(*(key for key, at in copies.all().items() if at <= began))


def _may_be_quoted(ws: Workspace, keys: set[str], found: pd.DataFrame) -> bool:
    """By a note, an exemplar or a replay's answer that is gone, but not yet from the file."""
    ids = {*keys, *found[[*_OWN_IDS, "trace_id"]].melt()["value"].dropna()}
    last = _rewrites(ws).get("last")
    return (
        not _old_copies(ws).all().keys().isdisjoint({*ids, _ANY_ITEM})
        or any(key.partition("/")[2] in ids for key in answer_records(ws).all())
        or any(
            one.removed_at and not (last and one.removed_at < last)
            for one in ws.state.collection("exemplar", Exemplar).all().values()
            if one.missed_item is None or one.missed_item in ids
        )
    )


def _labels_on(ws: Workspace, key: str, found: pd.DataFrame) -> list[str]:
    """With superseded and unmatched ones. A label on the whole trace may quote the item too."""
    own = {key, *found[_OWN_IDS].melt()["value"].dropna()}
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
