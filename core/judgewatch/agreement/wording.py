"""Agreement in words, the same on pages, in commands and in the report."""

from datetime import timedelta

from judgewatch.agreement.row import AgreementRow, Covers, Design
from judgewatch.model.calendar import Calendar
from judgewatch.model.estimate import Estimate
from judgewatch.model.text import counted, percent

_NEARLY_ALL = 0.98
_HOURS_MATTER = timedelta(hours=20)
UNNAMED = (
    "Only blocks carry these categories, so a miss counts for one only if its label names it, and"
    " none does. Name the category when you mark an item bad, or in a label file's category column."
)
ONE_SIDED = "only one of its answers is understood, as Data health shows"
_VAGUE = 0.4  # An interval this wide is given as a range, with no figure in the middle.
_VAGUE_AGREEMENT = 0.1


def assumption(row: AgreementRow) -> str | None:
    if row.only_last_attempts:
        return (
            "These labels name requests, so each meets only the last attempt. They tell how much"
            " bad output got through, but not how much was caught. For recall, draw a spot check."
        )
    if row.design == "sampled" and row.covers and is_partial(row.covers):
        return (
            f"The spot checks were drawn from about {whole_percent(row.covers.share)} of this"
            " period's traffic. The estimates say nothing of the rest."
        )
    return unknown_design(row.design, is_partial(row.covers))


def unknown_design(design: Design, in_part: bool) -> str | None:
    if design not in ("unknown", "mixed"):
        return None
    which = "these labels were" if design == "unknown" else "some of these labels were"
    where = "in the part of the period where they lie" if in_part else "across the whole period"
    return (
        f"It is not known how {which} chosen. The estimates assume that they are a random"
        f" draw from the blocked items and from the allowed items, {where}."
    )


def is_partial(covers: Covers | None) -> bool:
    return covers is not None and covers.share < _NEARLY_ALL


def covers_words(covers: Covers | None, calendar: Calendar) -> str:
    """The period of an estimate, with its share of the traffic where that is not all."""
    return ", ".join(filter(None, covers_cell(covers, calendar)))


def partial_note(covers: Covers | None, calendar: Calendar) -> str | None:
    """For figures that are shown under a period, where their labels cover only part of it."""
    words = covers_words(covers, calendar)
    return f"Estimates from labels cover only {words}." if is_partial(covers) else None


def covers_cell(covers: Covers | None, calendar: Calendar) -> tuple[str, str]:
    if covers is None:
        return "", ""
    period = "undated items"
    if covers.since and covers.until:
        is_long = covers.until - covers.since > _HOURS_MATTER
        ends = covers.since, covers.until - timedelta(microseconds=is_long)
        said = (calendar.say(at, "day" if is_long else "hour") for at in ends)
        period = " to ".join(dict.fromkeys(said))
    return period, f"{whole_percent(covers.share)} of the traffic" if is_partial(covers) else ""


def whole_percent(rate: float) -> str:
    return f"{rate:.0%}" if 0.01 <= rate <= 0.99 else percent(rate)


def span(estimate: Estimate) -> str:
    return f"{whole_percent(estimate.low)} to {whole_percent(estimate.high)}"


def rate_words(estimate: Estimate | None) -> str:
    if estimate is None:
        return "unknown"
    return f"{percent(estimate.estimate)} ({percent(estimate.low)} to {percent(estimate.high)})"


def count_words(estimate: Estimate | None) -> str:
    if estimate is None:
        return "unknown"
    middle, low, high = (f"{n:,.0f}" for n in (estimate.estimate, estimate.low, estimate.high))
    return middle if low == high else f"{middle} ({low} to {high})"


def number_words(estimate: Estimate | None) -> str:
    if estimate is None:
        return "unknown"
    return f"{estimate.estimate:.2f} ({estimate.low:.2f} to {estimate.high:.2f})"


def agreement_words(row: AgreementRow) -> str:
    """A figure alone only where the labels pin it down."""
    if row.agreement and row.agreement.high - row.agreement.low > _VAGUE_AGREEMENT:
        return span(row.agreement)
    return percent(row.agreement.estimate if row.agreement else None)


def rough_words(estimate: Estimate | None) -> str:
    return f"{whole_percent(estimate.estimate)} ({span(estimate)})" if estimate else "unknown"


def recall_words(row: AgreementRow, *, exact: bool = False) -> str:
    if row.recall and row.no_miss_seen:
        return f"at least {whole_percent(row.recall.low)} (no miss seen)"
    return (rate_words if exact else rough_words)(row.recall)


def missed_words(row: AgreementRow) -> str:
    if row.missed and row.no_miss_seen:
        return f"none seen, up to {row.missed.high:,.0f}"
    return count_words(row.missed)


def leniency_words(row: AgreementRow) -> str:
    """Never alone: misses and false blocks cancel in it."""
    if row.leniency is None or row.missed is None or row.false_blocks is None:
        return "unknown"
    middle, low, high = (
        f"{100 * value:+z.1f}"
        for value in (row.leniency.estimate, row.leniency.low, row.leniency.high)
    )
    misses = "no miss seen" if row.no_miss_seen else counted(row.missed.estimate, "miss", "misses")
    false_blocks = counted(row.false_blocks.estimate, "false block")
    return f"{middle} points ({low} to {high}): {misses} against {false_blocks}"


def why_unknown(row: AgreementRow) -> str:
    if row.one_sided:
        return ONE_SIDED
    if not row.labelled:
        return "no decided item has a label"
    if row.only_last_attempts:
        return "only last attempts have labels, and they say nothing of the drafts that it blocked"
    if row.allowed and not row.bad_allowed + row.good_allowed:
        return "no allowed item has a label"
    if row.blocked and not row.bad_blocked + row.good_blocked:
        return "no blocked item has a label"
    if row.not_representative and row.precision is None:
        return "its blocked and its allowed items were labelled in different periods"
    if row.misses_unnamed:
        return "no label names a category for a miss"
    return f"none of {counted(row.labelled, 'labelled item')} is bad"


def is_vague(row: AgreementRow) -> bool:
    return row.recall is None or row.recall.high - row.recall.low > _VAGUE


def sentence(row: AgreementRow) -> str:
    name = f"{row.monitor} ({row.category})" if row.category else row.monitor
    recall = row.recall
    if recall is None or row.agreement is None:
        return f"How much {name} catches is unknown: {why_unknown(row)}."
    if row.no_miss_seen:
        return (
            f"No miss by {name} was seen in {counted(row.good_allowed, 'allowed item')},"
            f" but it may catch as little as {whole_percent(recall.low)} of bad output."
        )
    catches = span(recall) if is_vague(row) else whole_percent(recall.estimate)
    if not is_vague(row) and row.design != "complete":
        catches = f"about {catches}"
    is_misleading = recall.high < row.agreement.estimate and row.misses_too_much
    return (
        f"{name} agrees with people on {agreement_words(row)} of items"
        f"{', but catches only' if is_misleading else ' and catches'} {catches} of the bad ones."
    )


def more_labels_words(row: AgreementRow, width: float) -> str | None:
    if row.recall is None or row.design == "complete" or row.more_labels == 0:
        return None
    goal = f"narrow the likely range of bad caught to {100 * width:g} points"
    if row.more_labels is None:
        return f"This period holds too few items for more labels to {goal}."
    return f"About {counted(row.more_labels, 'more label')}, drawn the same way, would {goal}."


def left_out_words(row: AgreementRow) -> str | None:
    kinds = ((row.disputed, "disputed item"), (row.picked, "hand-picked item"))
    parts = [counted(number, noun) for number, noun in kinds if number]
    said = [f"Left out of the figures: {' and '.join(parts)}."] if parts else []
    if row.not_representative:
        said.append(
            f"In the counts but in no estimate: {counted(row.not_representative, 'item')} that"
            " cannot stand for other traffic."
        )
    if row.second_judge:
        said.append(f"The intervals are narrowed with a second opinion, from {row.second_judge}.")
    if row.whole_requests:
        said.append(f"{counted(row.whole_requests, 'request')} of several items counted once each.")
    return " ".join(said) or None
