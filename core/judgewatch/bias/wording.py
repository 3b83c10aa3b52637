"""Sizes in words, and the remedies that several checks share."""

from judgewatch.agreement.wording import ONE_SIDED
from judgewatch.bias.results import Unit
from judgewatch.model.estimate import Estimate
from judgewatch.model.judging import Direction
from judgewatch.model.text import percent

SEPARATE_JUDGE = (
    "Use a separate judge from another model family. Try it first with `judgewatch replay`."
)
GRADED_EXAMPLES = "Put examples that people graded into the judge's prompt, its misses among them."
WEAKNESSES_FIRST = (
    "Have the judge list weaknesses, each with a quotation, before any praise or score."
)
OBJECTIVE_CHECK = "Where a test, a schema or a look-up can decide, use that in place of the judge."
SEND_LABELS = "Label a batch on the Spot checks page, or run `judgewatch import labels`."
NO_RATES = f"Its labels cannot be used: {ONE_SIDED}."
SEND_SCORES = "Send `gen_ai.evaluation.score.value`, or a `score` column."
SEND_MODELS = (
    "Send `judgewatch.judge_model` and `judgewatch.generator_model`, or the columns"
    " `judge_model` and `generator_model`."
)
SET_DIRECTION = (
    "Its decisions do not show which end of its scores is good."
    ' Set `direction = "higher_is_better"` or `"higher_is_worse"` for it in the settings.'
)

_SUFFIX: dict[Unit, str] = {"share": "", "share_gap": " points", "score_gap": " of 10", "auc": ""}


def points(gap: float) -> str:
    """The size of a gap between two shares, without its sign."""
    return _number(abs(gap), "share_gap").lstrip("+") + " points"


def tenths(gap: float) -> str:
    """The size of a gap between two scores, without its sign."""
    return f"{abs(gap):.1f} points of 10"


def size_text(size: Estimate | None, unit: Unit | None) -> str:
    """As in "+12.0 points (+4.1 to +19.9)". A count of all traffic has no interval."""
    if size is None or unit is None:
        return ""
    value, low, high = (_number(end, unit) for end in (size.estimate, size.low, size.high))
    interval = "" if size.low == size.high else f" ({low} to {high})"
    return f"{'AUC ' if unit == 'auc' else ''}{value}{_SUFFIX[unit]}{interval}"


def _number(value: float, unit: Unit) -> str:
    if unit == "share":
        return percent(value)
    if unit == "auc":
        return f"{value:.2f}"
    shown = 100 * value if unit == "share_gap" else value
    return f"{shown:+.{2 if 0 < abs(shown) < 1 else 1}f}".replace("-", "−")


def direction_sentence(direction: Direction | None, inferred: bool) -> str:
    if direction is None:
        return "Which end is good is unknown."
    source = " (inferred from the monitor's own decisions)" if inferred else ""
    return f"{direction.replace('_', ' ').capitalize()}{source}."
