"""The items on which two judges differ, with what each said."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pandas as pd

from judgewatch.agreement.candidates import answers_of
from judgewatch.agreement.joined import with_text
from judgewatch.model.decision import Decision
from judgewatch.model.text import clean_text
from judgewatch.rates.recent import around, widened
from judgewatch.remedies.contenders import Contender, among
from judgewatch.remedies.queries import verdicts_by
from judgewatch.remedies.replayed import verdicts_on_labelled_items
from judgewatch.runtime.workspace import Workspace

_SHOWN_CHARS = 1000
_SAID = ("verdict_id", "score", "explanation", "content")


@dataclass(frozen=True, kw_only=True)
class Difference:
    item_id: str
    time: datetime | None
    truth: Decision | None
    content: str | None
    first: Decision
    first_score: float | None
    first_explanation: str | None
    second: Decision
    second_score: float | None
    second_explanation: str | None


def differences(
    ws: Workspace, first: Contender, second: Contender, pairs: pd.DataFrame
) -> tuple[Difference, ...]:
    """`pairs` has `PAIR_COLUMNS` and `truth`."""
    firsts, seconds = (
        _said(ws, judge, pairs[column], pairs["time"])
        for judge, column in ((first, "first_id"), (second, "second_id"))
    )
    found = []
    for pair in _records(pairs):
        one, other = firsts.get(pair["first_id"], {}), seconds.get(pair["second_id"], {})
        found.append(
            Difference(
                item_id=pair["item_id"],
                time=pair["time"] and pair["time"].to_pydatetime(),
                truth=pair["truth"],
                content=_short(one.get("content") or other.get("content")),
                first=pair["first"],
                first_score=one.get("score"),
                first_explanation=_short(one.get("explanation")),
                second=pair["second"],
                second_score=other.get("score"),
                second_explanation=_short(other.get("explanation")),
            )
        )
    return tuple(found)


def _said(
    ws: Workspace, judge: Contender, ids: pd.Series, times: pd.Series
) -> dict[str, dict[str, Any]]:
    """Sought among the labelled verdicts, then near the items' times, and only then everywhere."""
    labelled = verdicts_on_labelled_items(ws, judge.scope)
    found = with_text(ws, labelled[among(labelled["verdict_id"], ids)])[list(_SAID)]
    said = {row["verdict_id"]: row for row in _records(found)}
    near = widened(judge.scope, around(judge.scope, times[~among(ids, said)]))
    for scope in (near, judge.scope):
        if wanted := set(ids.dropna()) - said.keys():
            found = verdicts_by(ws.verdicts, scope, "verdict_id", wanted, _SAID)
            said |= {row["verdict_id"]: row for row in _records(found)}
    if judge.candidate:
        for key, answer in answers_of(ws, judge.candidate).items():
            if key in said:
                said[key] |= {"score": answer.score, "explanation": answer.explanation}
    return said


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def _short(text: str | None) -> str | None:
    return text and clean_text(text, _SHOWN_CHARS)
