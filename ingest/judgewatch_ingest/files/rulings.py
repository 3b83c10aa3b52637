"""Reads a cell as a person's ruling."""

import json
import shlex
from contextlib import suppress

from judgewatch.model.label import SHEET_WORDS, Ruling
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files import cells
from judgewatch_ingest.files.findings import CellError, Findings, shown
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.sides import Sides
from judgewatch_ingest.records.label_words import ruling_by_score, ruling_of

_MEANS = {"block": "bad", "allow": "good", "skip": "no vote"}
_MOST_LEVELS = 12


class Rulings:
    """The user's flags come first, then the monitor's own words, then the usual ones."""

    def __init__(self, options: ReadOptions, settings: Settings, findings: Findings) -> None:
        self._sides, self._settings, self._findings = Sides(options), settings, findings

    def of(
        self,
        cell: object,
        column: str,
        monitor: str | None,
        *,
        score: float | None = None,
        on_sheet: bool = False,
    ) -> Ruling | None:
        """None for a blank cell. A `score` must be on the monitor's own scale."""
        if not (words := words_in(cell)):
            return None
        name = self._settings.monitor_name(monitor or "")
        sides = (self._sides.of(w, column) or self._usual(w, name, on_sheet) for w in words)
        if len(rulings := {side for side in sides if side}) > 1:
            raise CellError(f"{shown(', '.join(words))} is on two sides", "Keep one of them.")
        if rulings:
            return rulings.pop()
        if ruling := ruling_by_score(words[0], score, self._settings.monitor(name)):
            self._findings.note(f"Scores for {shown(name)} were read by its threshold.")
            return ruling
        raise _unknown(words)

    def _usual(self, word: str, monitor: str, on_sheet: bool) -> Ruling | None:
        usual, own = ruling_of(word), ruling_of(word, self._settings.monitor(monitor))
        if not (usual and own) or usual == own:
            return own
        if not on_sheet:
            self._findings.note(
                f"{shown(word)} was read as {_MEANS[own]} for {shown(monitor)},"
                " as its settings say."
            )
            return own
        # A blind reviewer has not seen the judge's words, and may not mean them as it does.
        if word in SHEET_WORDS:
            return usual
        raise _unknown([word])


def words_in(cell: object, level: int = 0) -> list[str]:
    """One word or several, also as Label Studio nests its choices and taxonomies."""
    if isinstance(cell, str) and cell.startswith(('{"choices"', '{"taxonomy"')):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    if isinstance(cell, dict):
        cell = cell.get("choices") or cell.get("taxonomy") or cell
    words = []
    for part in cells.several(cell):
        if part is not cell and isinstance(part, list | dict) and level < _MOST_LEVELS:
            words += words_in(part, level + 1)
        elif word := cells.word(part):
            words.append(word)
    return words


def _unknown(words: list[str]) -> CellError:
    word = shlex.quote(words[0][:60]) if words[0].isprintable() else "WORD"
    return CellError(
        f"{shown(words[0])} could mean a bad item or a good one",
        f"Pass --block {word} if it means bad, --allow {word} if good, or --skip {word}.",
        "word",
        tuple(words),
    )
