"""The bad output that the review opens with."""

from judgewatch.agreement.wording import covers_words
from judgewatch.model.scope import Scope
from judgewatch.pipelines import wording
from judgewatch.pipelines.delivered import Delivered, delivered
from judgewatch.pipelines.membership import worth_reporting
from judgewatch.review.facts import Facts
from judgewatch.review.shapes import BadOutput, Tone, WeeklyShare
from judgewatch.runtime.workspace import Workspace

_MOST_FOUND = 3
_TONES: dict[str, Tone] = {"missed": "alarm", "cannot_tell": "unsure", "met": "fine"}


def bad_output(ws: Workspace, facts: Facts) -> BadOutput | None:
    labelled = facts.history.during(facts.labels_since, facts.history.until)
    chosen = worth_reporting(ws, labelled, _MOST_FOUND)
    rows = [row for one in chosen for row in delivered(ws, labelled, one.name)]
    if not rows:
        return None
    worst = min(rows, key=_rank)
    period = covers_words(worst.covers, ws.settings.calendar)
    return BadOutput(
        pipeline=worst.pipeline,
        sentence=wording.sentence(worst) + (period and f" That is for {period}."),
        status=wording.status_words(worst),
        tone=_TONES[worst.status],
        objective=worst.objective,
        weeks=weekly_shares(ws, facts.history, worst.pipeline),
        other_pipelines=len(rows) - 1,
    )


def _rank(row: Delivered) -> tuple[bool, bool, float]:
    least = row.bad_delivered.low if row.bad_delivered else -1
    return row.status != "missed", row.objective is None or not row.bad_delivered, -least


def weekly_shares(ws: Workspace, scope: Scope, pipeline: str) -> list[WeeklyShare]:
    weeks = delivered(ws, scope, pipeline, "week")
    return [WeeklyShare(row.bucket, row.bad_delivered_rate) for row in weeks]
