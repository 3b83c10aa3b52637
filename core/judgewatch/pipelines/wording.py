"""What was delivered, in words that are the same on the page and in the terminal."""

from judgewatch.agreement.wording import count_words, rate_words, rough_words
from judgewatch.model.text import counted, percent, percent_range
from judgewatch.pipelines.delivered import Delivered

STATUSES = {"met": "Met", "missed": "Missed", "cannot_tell": "Cannot tell yet"}
_VAGUE = 5  # An interval whose ends are so many times apart is given with no figure in the middle.


def objective_words(objective: float) -> str:
    return f"an objective of {100 * objective:g}%"


def sentence(row: Delivered) -> str:
    bad, rate = row.bad_delivered, row.bad_delivered_rate
    if not row.delivered:
        return f"{row.pipeline} delivered none of its {counted(row.requests, 'request')}."
    if not (bad and rate):
        why = "most of it has no label that stands for it" if row.labelled else "none has a label"
        return f"How much of what {row.pipeline} delivered was bad is unknown: {why}."
    if bad.low == bad.high:
        amount = f"{counted(bad.estimate, 'bad output')}, {percent(rate.estimate)} of all"
    elif not row.labelled_bad:
        amount = f"up to {counted(bad.high, 'bad output')}, though no label has found one"
    elif bad.high > _VAGUE * bad.low:
        amount = f"{bad.low:,.0f} to {bad.high:,.0f} bad outputs, {percent_range(rate)} of all"
    else:
        amount = f"about {counted(bad.estimate, 'bad output')}, {percent(rate.estimate)} of all"
    said = f"{row.pipeline} delivered {amount}"
    if row.objective is None or row.status == "cannot_tell":
        return f"{said}."
    verb = "meets" if row.status == "met" else "misses"
    return f"{said}. That {verb} {objective_words(row.objective)}."


def status_words(row: Delivered) -> str | None:
    return None if row.objective is None else STATUSES[row.status]


def budget_words(row: Delivered) -> str | None:
    if row.budget is None or (left := row.budget_left) is None:
        return None
    allows = f"The objective allows {counted(row.budget, 'bad output')}."
    if row.status == "met":
        return f"{allows} At least {left.low:,.0f} of that budget is left."
    if row.status == "missed":
        return f"{allows} That budget is overspent by at least {-left.high:,.0f}."
    settle = (
        f"About {counted(row.more_labels, 'more label')} would settle it."
        if row.more_labels
        else "The estimate is too near the objective for labels to settle it."
    )
    return f"{allows} Up to {left.high:,.0f} may be left, or none. {settle}"


def figures(row: Delivered) -> dict[str, str]:
    return {
        "Delivered": f"{row.delivered:,}",
        "Labelled": f"{row.labelled:,}",
        "Bad delivered": count_words(row.bad_delivered),
        "Share": rate_words(row.bad_delivered_rate),
        "Bad caught": rough_words(row.recall),
    }


def part_rows(row: Delivered) -> list[dict[str, str]]:
    """A column in which every monitor has 0 is left out."""
    columns = {
        "Judged": "judged",
        "Stopped": "stopped",
        "Stopped by it alone": "stopped_alone",
        "Sent back": "redrafted",
        "Would also stop, if enforced": "would_stop",
        "Failed on": "failed",
    }
    used = {title: n for title, n in columns.items() if any(getattr(p, n) for p in row.parts)}
    return [
        {"Monitor": part.monitor} | {title: f"{getattr(part, n):,}" for title, n in used.items()}
        for part in row.parts
    ]
