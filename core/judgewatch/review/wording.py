"""A review's figures in words, the same on the page, in the report and on the command line."""

from datetime import timedelta

from judgewatch.agreement import wording
from judgewatch.model.calendar import Calendar
from judgewatch.model.estimate import Estimate
from judgewatch.model.text import percent
from judgewatch.review.shapes import BadOutput, Note, Review, ScoreRow, Week, WeekState

Cell = tuple[str, str]  # A figure, and the small print under it.
NO_BAD_OUTPUT = "How much bad output reached customers is unknown until people label some of it."
WEEK_STATES: dict[WeekState, str] = {
    "alarm": "Needed attention",
    "quiet": "No incident",
    "thin": "Too little data",
    "empty": "No verdicts",
}


def week_words(week: Week, calendar: Calendar) -> str:
    last = week.end - timedelta(seconds=1)
    return f"{calendar.say(week.start, 'day')} to {calendar.say(last, 'day')}"


def period_caption(review: Review, calendar: Calendar) -> str:
    week = review.week
    parts = [f"{week.name}, {week_words(week, calendar)}, in {review.zone} time."]
    if week.has_begun and not week.is_over:
        parts.append(
            f"Figures up to {calendar.say(week.until)}, against the same part of last week."
        )
    if review.closed_at:
        parts.append(f"Closed by {review.closed_by} on {calendar.say(review.closed_at)}.")
    return " ".join(parts)


def scorecard_note(review: Review, calendar: Calendar) -> str:
    return (
        "Bad caught (recall), bad missed and good blocked are estimates, each with its likely range"
        " (a 95% interval), from people's labels on traffic since"
        f" {calendar.say(review.labels_since, 'day')}. Lines show the daily block rate over four"
        " weeks. Labels this week:"
        f" {review.labels_done:,} of a budget of {review.label_budget:,}."
    )


def recall_words(row: ScoreRow) -> str:
    figure, interval = _recall(row)
    return f"{figure} ({interval})" if interval else figure


def _recall(row: ScoreRow) -> Cell:
    if row.recall is None:
        return "unknown", ""
    if row.no_miss_seen:
        return f"at least {wording.whole_percent(row.recall.low)}", "no miss seen"
    return wording.whole_percent(row.recall.estimate), wording.span(row.recall)


def _count(estimate: Estimate | None, *, none_seen: bool = False) -> Cell:
    if estimate is None:
        return "unknown", ""
    if none_seen:
        return "none seen", f"up to {estimate.high:,.0f}"
    low, high = f"{estimate.low:,.0f}", f"{estimate.high:,.0f}"
    return f"{estimate.estimate:,.0f}", "" if low == high else f"{low} to {high}"


def _change(row: ScoreRow) -> Cell:
    words = {"up": "▲ up", "down": "▼ down", "within_noise": "within noise"}
    words["incident"] = "see the incident"
    if row.scores_only and row.block_rate is None:
        return "–", ""
    if row.change == "unknown":
        earlier = row.previous_rate
        return "too little data", "" if earlier is None else f"from {percent(earlier)}"
    return words[row.change], f"from {percent(row.previous_rate)}"


def score_cells(row: ScoreRow, calendar: Calendar) -> dict[str, Cell]:
    """The scorecard's columns, in order."""
    unchecked = f"{percent(row.unchecked_rate)} unchecked" if row.unchecked_rate else ""
    thin = "too little data" if row.is_thin else ""
    if row.scores_only and row.block_rate is None:
        unchecked, thin = "", "gives only scores"
    return {
        "Monitor": (row.monitor, row.owner or "no owner"),
        "State": (row.state, row.mode or "mode unknown"),
        "Verdicts": (f"{row.verdicts:,}", unchecked),
        "Block rate": (percent(row.block_rate), thin),
        "On last week": _change(row),
        "Bad caught": _recall(row),
        "Bad missed": _count(row.missed, none_seen=row.no_miss_seen),
        "Good blocked": _count(row.false_blocks),
        "Estimates cover": wording.covers_cell(row.covers, calendar),
        "Labels": (f"{row.labels:,}", ""),
    }


def view_words(review: Review, owner: str | None) -> str:
    team = f"the team {owner}" if owner else "all teams"
    return f"{review.week.name} for {team}, " + (
        f"with only {review.view}" if review.view else "with no filter"
    )


def score_table(review: Review, calendar: Calendar) -> list[dict[str, str]]:
    return [
        {name: f"{big} ({small})" if small else big for name, (big, small) in cells.items()}
        for cells in (score_cells(row, calendar) for row in review.scorecard)
    ]


def bad_output_table(bad: BadOutput, calendar: Calendar) -> list[dict[str, str]]:
    return [
        {
            "Week from": calendar.say(one.bucket, "day"),
            "Bad share (likely range)": wording.rate_words(one.bad_delivered_rate),
        }
        for one in bad.weeks
        if one.bucket
    ]


def states_table(review: Review, calendar: Calendar) -> list[dict[str, str]]:
    names = list(map(calendar.week_name, review.weeks))
    return [
        {"Monitor": row.monitor}
        | {name: WEEK_STATES[state] for name, state in zip(names, row.weeks, strict=True)}
        for row in review.scorecard
    ]


def closure_table(review: Review) -> list[dict[str, str]]:
    return [
        {
            "Detected in": one.week,
            "Real": str(one.real),
            "Expected": str(one.expected),
            "False alarm": str(one.false_alarm),
            "Not closed": str(one.not_closed),
        }
        for one in review.closures
    ]


def note_status(note: Note, review: Review, calendar: Calendar) -> str:
    if not note.is_open:
        return "Decision" if note.kind == "decision" else "Done"
    today = review.made_at.astimezone(calendar.zone).date()
    return "Overdue" if note.due and note.due < today else "Action"


def note_words(note: Note, review: Review, calendar: Calendar) -> str:
    parts = (
        note.owner and f"owner {note.owner}",
        note.due and f"due {calendar.say(calendar.midnight(note.due), 'day')}",
        note.item_title and f"on “{note.item_title}”",
        note.week != review.week.name and f"from {note.week}",
        f"recorded by {note.by}",
    )
    return " · ".join(part for part in parts if part)
