"""Reads a cell's word as block, allow or skip."""

import json
import operator
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from judgewatch.model.errors import UsageError
from judgewatch.model.label import SHEET_WORDS, Ruling
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files import cells
from judgewatch_ingest.files.columns import TRUE_ALLOWS, TRUE_BLOCKS
from judgewatch_ingest.files.findings import CellError, Findings, shown
from judgewatch_ingest.files.formats.chunk import column_key
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.records.label_words import ruling_by_score, ruling_of

_NUMBER = r"-?\d*\.?\d+"
_COMPARISON = re.compile(rf"([<>]=?)\s*({_NUMBER})")
# Reversed, since the bound is their first argument.
_COMPARE = {"<": operator.gt, "<=": operator.ge, ">": operator.lt, ">=": operator.le}
_TRUE_BLOCKS = set(map(column_key, TRUE_BLOCKS.split()))
_TRUE_ALLOWS = set(map(column_key, TRUE_ALLOWS.split()))


class Sides:
    """Which side a word is on, where the user or the column's name says so."""

    def __init__(self, options: ReadOptions) -> None:
        self._words: dict[str | None, Ruling] = {}
        self._ranges: list[tuple[Callable[[float], bool], Ruling]] = []
        given: dict[Ruling, tuple[str, ...]] = {
            "block": options.block,
            "allow": options.allow,
            "skip": options.skip,
        }
        for side, words in given.items():
            for word in words:
                if bound := _COMPARISON.fullmatch(word.strip()):
                    self._ranges.append((partial(_COMPARE[bound[1]], float(bound[2])), side))
                elif self._words.setdefault(cells.word(word), side) != side:
                    raise _on_two_sides(word)

    def of(self, word: str, column: str) -> Ruling | None:
        if word in self._words:
            return self._words[word]
        if self._ranges and (number := as_number(word)) is not None:
            sides = {side for holds, side in self._ranges if holds(number)}
            if len(sides) > 1:
                raise _on_two_sides(word)
            if sides:
                return sides.pop()
        key = column_key(column)
        if (flag := cells.as_flag(word)) is not None and key in _TRUE_BLOCKS | _TRUE_ALLOWS:
            return "block" if flag == (key in _TRUE_BLOCKS) else "allow"
        return None


def as_number(word: str) -> float | None:
    text = word if re.fullmatch(r"[1-9]\d*,\d{3}", word) else word.replace(",", ".")
    return float(text) if re.fullmatch(_NUMBER, text) else None


def _on_two_sides(word: str) -> UsageError:
    return UsageError(f"{word!r} falls under two of --block, --allow and --skip. Keep it in one.")


_MEANS = {"block": "bad", "allow": "good", "skip": "no vote"}
_MOST_LEVELS = 12


class RulingReader:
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
