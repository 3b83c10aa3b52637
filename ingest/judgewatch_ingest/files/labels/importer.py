"""Reads an import's label files, and says what each would do to the labels that are stored."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgewatch.admin import imports
from judgewatch.agreement.label_intake import (
    Effects,
    categories_to_name,
    draws_of_batch,
    effects_of_labels,
)
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.label import ANONYMOUS, KEYS, Label
from judgewatch.model.text import counted
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.client import Client
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files.findings import Findings, shown
from judgewatch_ingest.files.labels.reader import LabelReader
from judgewatch_ingest.files.labels.returned_sheet import SheetRows
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.source import Source

_PIECE_LABELS = 100_000
_PIECE_NOTES = 20_000_000  # Characters.
_GIVE_A_NAME = "Give the name with --reviewer NAME."


def pieces(labels: Sequence[Label]) -> Iterator[list[Label]]:
    """As few as fit a call each, since the store tells a correction by a call's last word."""
    piece: list[Label] = []
    notes = 0
    for label in labels:
        piece.append(label)
        notes += len(label.note or "")
        if len(piece) >= _PIECE_LABELS or notes >= _PIECE_NOTES:
            yield piece
            piece, notes = [], 0
    if piece:
        yield piece


class LabelImport:
    def __init__(self, client: Client, settings: Settings, options: ReadOptions) -> None:
        self._client, self._settings, self._options = client, settings, options
        self._earlier: list[Label] = []
        self._sheets = SheetRows(
            settings,
            lambda batch_id: client.call(draws_of_batch, batch_id),
            lambda monitor: client.call(categories_to_name, monitor),
        )

    def read(self, source: Source, findings: Findings) -> Iterator[tuple[list[Label], float]]:
        """Gives the share of the file read, and last its labels: they are vetted as a whole."""
        reader = LabelReader(
            source,
            self._options,
            self._settings,
            findings,
            self._client.call(imports.monitor_names),
            lambda ids: self._client.call(imports.verdict_keys, ids),
            self._sheets,
        )
        labels: list[Label] = []
        damage = None
        try:
            for some, share in reader.batches():
                labels += some
                yield [], share
        except JudgewatchError as error:
            damage = error  # The rows before it are still good.
        yield self._vetted(labels, findings), 1.0
        if damage:
            raise damage

    def _vetted(self, labels: list[Label], findings: Findings) -> list[Label]:
        if self._options.reviewer is None:
            labels = _signed_once(labels, findings)
        for piece in pieces(labels):
            keys = {getattr(label, key) for label in piece for key in KEYS} - {None}
            earlier = [x for x in self._earlier if any(getattr(x, key) in keys for key in KEYS)]
            effects = self._client.call(effects_of_labels, piece, earlier[-_PIECE_LABELS:])
            if self._options.reviewer is None and any(map(_is_an_unnamed_sheets, piece)):
                _require_a_name(effects, findings)
            for sentence in _sentences(effects):
                findings.note(sentence)
        self._earlier += labels
        return labels


def _is_from_a_sheet(label: Label) -> bool:
    return label.batch_id is not None and label.received_at is None  # An export has both.


def _is_an_unnamed_sheets(label: Label) -> bool:
    return label.reviewer == ANONYMOUS and _is_from_a_sheet(label)


def _signed_once(labels: list[Label], findings: Findings) -> list[Label]:
    """People write their name in one row of a sheet, and not in every one."""
    names = {label.reviewer for label in labels} - {ANONYMOUS}
    if len(names) != 1 or not all(map(_is_from_a_sheet, labels)):
        return labels
    (name,) = names
    blank = sum(label.reviewer == ANONYMOUS for label in labels)
    findings.note(f"with no reviewer: read as by {shown(name)}, the one name in the sheet.", blank)
    return [
        x if x.reviewer == name else replace(x, reviewer=name, label_id=stable_id(x.label_id, name))
        for x in labels
    ]


def _require_a_name(effects: Effects, findings: Findings) -> None:
    """One sheet goes to several people, so an unnamed one may be anybody's."""
    if lost := [old for old, new in effects.replaced if _is_an_unnamed_sheets(new)]:
        undo = f" If it corrects {_imports(lost)}, undo that first." if _imports(lost) else ""
        raise JudgewatchError(
            f"{findings.file} names no reviewer, and would replace"
            f" {counted(len(lost), 'answer')} that may be someone else's.{undo} {_GIVE_A_NAME}"
        )
    if effects.copy_of:
        raise JudgewatchError(
            f"{findings.file} names no reviewer, and has the very answers that"
            f" {shown(effects.copy_of)} gave. {_GIVE_A_NAME}"
        )
    findings.note(
        f"It names no reviewer, and all such sheets count as one person's, {shown(ANONYMOUS)}."
    )


def _sentences(effects: Effects) -> Iterator[str]:
    for reviewer, count in Counter(new.reviewer for _, new in effects.replaced).most_common(20):
        if reviewer == ANONYMOUS:
            yield (
                f"It replaces {counted(count, 'earlier answer')} with no reviewer. If those were"
                " someone else's, this file needs its reviewer's name."
            )
        else:
            yield f"It replaces {counted(count, 'earlier answer')} of {shown(reviewer)}."
    for reviewer in dict.fromkeys(new.reviewer for _, new in effects.named):
        unnamed = [old for old, new in effects.named if new.reviewer == reviewer]
        yield (
            f"It repeats the {counted(len(unnamed), 'label')} of {_imports(unnamed)}, which had no"
            f" name, so they become those of {shown(reviewer)}. If they were someone else's,"
            " import that file again under that person's name."
        )
    if others := effects.unnamed_too:
        yield (
            f"On its items, {counted(len(others), 'label')} with no name from {_imports(others)}"
            " count as another person's. If the reviewer is the same, undo that."
        )


def _imports(labels: Sequence[Label]) -> str:
    ids = sorted({label.import_id for label in labels if label.import_id})
    return f"import{'s' * (len(ids) > 1)} {', '.join(ids[:10])}" if ids else ""
