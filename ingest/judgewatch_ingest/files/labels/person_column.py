"""Asks which column is the person's, where the one that looks like the label may be the judge's."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from judgewatch_ingest.files import cells
from judgewatch_ingest.files.columns import TRUE_ALLOWS, TRUE_BLOCKS
from judgewatch_ingest.files.findings import CellError, UnsettledError, shown
from judgewatch_ingest.files.formats.chunk import Chunk, column_key, is_blank
from judgewatch_ingest.records.label_words import ruling_of

_JUDGES_NAMES = "decision verdict ruling judgment judgement result"
_OF_A_JUDGE = set(map(column_key, f"{_JUDGES_NAMES} {TRUE_BLOCKS} {TRUE_ALLOWS}".split()))
_OF_A_PERSON = re.compile("human|review|manual|gold|truth|expert|annot|correct|agree|actual|^my")
_PLAINLY_THE_JUDGES = re.compile(
    "^(judge(?!ment)|model|llm|auto|guard|predict)(?!.*(correct|agree|right))"
)
_NO_ANSWER = re.compile(r"(^|[\W_]|(?=[A-Z]))(?i:id|at|by|date|time|name|notes?|comments?)\s*$")


def require_a_persons_column(file: str, chunk: Chunk, found: Mapping[str, str]) -> None:
    """Were the judge's decisions taken for labels, it would agree with itself every time."""
    taken = column_key(found["label"])
    if taken != "label" and taken not in _OF_A_JUDGE:
        return
    rivals = [
        column
        for column, values in chunk.columns.items()
        if column not in found.values() and _is_a_rival(column, values, taken)
    ]
    if rivals:
        choices = " or ".join(map(shown, [found["label"], *rivals[:10]]))
        raise UnsettledError(
            f"{file}: {shown(found['label'])} may hold the judge's decisions. Which column holds"
            f" the person's answers, {choices}? Name it with --map label=COLUMN.",
            "columns",
            tuple(chunk.columns),
        )


def _is_a_rival(column: str, values: Sequence[object], taken: str) -> bool:
    key = column_key(column)
    if _NO_ANSWER.search(column) or _PLAINLY_THE_JUDGES.search(key):
        return False
    if taken == "label":  # The field's own name yields only to a clear claim.
        return bool(_OF_A_PERSON.search(key)) and _holds_answers(values)
    return bool(_OF_A_PERSON.search(key)) or _holds_answers(values)


def _holds_answers(values: Sequence[object]) -> bool:
    filled, answers = [value for value in values if not is_blank(value)], 0
    for value in filled:
        with suppress(CellError):
            word = cells.word(value) or ""
            answers += bool(ruling_of(word)) or cells.as_flag(word) is not None
    return 2 * answers > len(filled)
