"""Tells apart files that use the same ids for different texts, as one file a model does.

Left alone, such rows would count as one item that was judged again. Each file's first rows are
enough to see it.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import PurePath
from typing import Any

from judgewatch.admin.imports import list_imports
from judgewatch.admin.rereading import imported_on
from judgewatch.model.calendar import now
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.client import Client
from judgewatch.settings.schema import Settings
from judgewatch.store.prepare import prepared
from judgewatch_ingest.files.findings import UnsettledError, shown
from judgewatch_ingest.files.verdicts.reader import VerdictRows

_KEY = (
    *("item_id", "monitor", "stage", "attempt", "pair_order"),
    *("generator_model", "judge_model", "judge_version"),
)
_FIELDS = [*_KEY, "time", "trace_id", "span_id", "content_hash", "outcome", "score"]
_ENDINGS = {".gz", ".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx"}

Row = dict[str, Any]


class Items:
    """What a file says of each item. A trace or span id is never reused, so those are left out."""

    def __init__(self, rows: Sequence[Row], *, has_labels: bool) -> None:
        self.rows: dict[tuple[object, ...], list[Row]] = defaultdict(list)
        for row in rows:
            # Without labels beside them, dated rows on one item are simply its history.
            is_history = row["time"] and not has_labels
            if row["item_id"] and not (row["trace_id"] or row["span_id"] or is_history):
                self.rows[tuple(row[name] for name in _KEY)].append(row)

    @classmethod
    def of(cls, head: VerdictRows | None, settings: Settings) -> "Items":
        if head is None:
            return cls([], has_labels=False)
        said = defaultdict(set)
        for label in head.labels:
            said[label.verdict_id].add((label.reviewer, label.ruling))
        table = prepared(head.table, settings.content, now()).select([*_FIELDS, "verdict_id"])
        rows = [row | {"labels": frozenset(said[row["verdict_id"]])} for row in table.to_pylist()]
        return cls(
            [row for row in rows if not row["generator_model"]], has_labels=bool(head.labels)
        )

    def clash(self, other: "Items", *signs: str) -> tuple[str, bool] | None:
        """An id that stands for two things, and whether their texts show it or only the `signs`."""
        for key, ours in self.rows.items():
            if theirs := other.rows.get(key):
                has_texts = all(row["content_hash"] for row in (*ours, *theirs))
                names = ("content_hash",) if has_texts else signs
                one, two = ({tuple(map(row.get, names)) for row in side} for side in (ours, theirs))
                if one.isdisjoint(two):
                    return str(key[0]), has_texts
        return None


def refuse_repeated_ids(name: str, parts: Iterable[VerdictRows]) -> None:
    """People who answer differently on two rows of one file saw two texts, whatever the id says."""
    answers: dict[tuple[object, ...], str] = {}
    for part in parts:
        rows = part.table.select([*_KEY, "content", "content_hash", "verdict_id"]).to_pylist()
        items = {row.pop("verdict_id"): row for row in rows if row["item_id"]}
        for label in part.labels:
            if row := items.get(label.verdict_id):
                key = (stable_id(*row.values()), label.reviewer)
                if answers.setdefault(key, label.ruling) != label.ruling:
                    raise UnsettledError(
                        f"{name} has the id {shown(label.item_id)} on several rows, with different"
                        f" labels in {shown(label.reviewer)}. Say which column tells them apart,"
                        " such as the generator_model, content or attempt, with --map FIELD=COLUMN."
                        " Or read no item_id, with --map item_id=, and each row is its own item.",
                        "columns",
                        (),
                    )


def clashing(files: Sequence[Items]) -> set[int]:
    """The positions of the files that give an id another meaning than one of the others does."""
    apart: set[int] = set()
    for pair in combinations([at for at, items in enumerate(files) if items.rows], 2):
        one, other = (files[at] for at in pair)
        if not apart.issuperset(pair) and one.clash(other, "outcome", "score", "labels"):
            apart.update(pair)
    return apart


def clashes_with_stored(client: Client, name: str, items: Items, *, has_labels: bool) -> list[str]:
    """The files of an import that this one is to be kept apart from. A true doubt is refused."""
    if not items.rows:
        return []
    by_import = defaultdict(list)
    ids = list({str(key[0]) for key in items.rows})
    for row in client.call(imported_on, ids, _FIELDS).to_pylist():
        by_import[row["import_id"]].append(row)
    for past in client.call(list_imports) if by_import else ():
        stored = Items(by_import[past.id], has_labels=has_labels)
        if not (clash := items.clash(stored, "outcome", "score")):
            continue
        item, has_texts = clash
        is_namesake = PurePath(name) in map(PurePath, past.files)
        if has_labels and not is_namesake:
            return list(past.files)
        if has_texts or (is_namesake and not has_labels):
            continue
        raise UnsettledError(
            f"{name} rules otherwise than import {past.id} on the id {shown(item)}, and nothing"
            " says whether the text is the same. If it is another model's, pass --set"
            " generator_model=NAME. If it was judged again, pass --set judge_version=NAME, or"
            f" --keep-earlier. If this file corrects the other, undo import {past.id} first.",
            "earlier",
            (past.id,),
        )
    return []


def generator_name(name: str, others: Sequence[str]) -> str:
    """The file's name, with its folder if the name alone is another file's too."""
    return name if _stem(name) in map(_stem, others) else _stem(name)


def _stem(name: str) -> str:
    path = PurePath(name)
    while path.suffix.lower() in _ENDINGS:
        path = path.with_suffix("")
    return path.name
