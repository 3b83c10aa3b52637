"""The remedies' answers as worded tables, the same in a terminal and on a page."""

from collections.abc import Sequence
from dataclasses import dataclass

from judgewatch.model.estimate import Estimate
from judgewatch.model.text import counted, percent, percent_range
from judgewatch.remedies.canaries import CanaryRun, Fault
from judgewatch.remedies.compare import LEVEL, Comparison
from judgewatch.remedies.generators import Regression
from judgewatch.remedies.panel import Panel
from judgewatch.remedies.split import TrafficSplit
from judgewatch.remedies.stats.paired import PairedGap
from judgewatch.remedies.stats.panel import Quality

_EXCERPT = 70
_QUALITY = ("Bad items caught", "False block rate", "Bad blocked", "Bad allowed", "Good blocked")
_FAULTS: dict[Fault, str] = {
    "missed": "Known-bad allowed",
    "false_block": "Known-good blocked",
    "unchecked": "No decision",
    "known_miss": "Known miss",
}
_TRUTHS = {"block": "bad", "allow": "good"}


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def excerpt(text: str | None) -> str:
    line = " ".join((text or "–").split())
    return line if len(line) <= _EXCERPT else line[: _EXCERPT - 1] + "…"


def _with_range(estimate: Estimate | None) -> str:
    return f"{percent(estimate.estimate)} ({percent_range(estimate)})" if estimate else "–"


def _points(gap: float | None) -> str:
    return "–" if gap is None else f"{100 * gap:+.1f}".replace("-", "−")


def _quality(row: Quality) -> list[str]:
    counts = (row.bad_blocked, row.bad_allowed, row.good_blocked, row.good_allowed)
    return [_with_range(row.recall), _with_range(row.false_block_rate), *map("{:,}".format, counts)]


def judge_table(panel: Panel) -> Table:
    return Table(
        "Each judge alone",
        ("Judge", *_QUALITY, "Good allowed", "Missing"),
        [(row.judge, *_quality(row), f"{row.missing:,}") for row in panel.judges],
    )


def rule_table(panel: Panel) -> Table:
    return Table(
        "Voting rules",
        ("Rule", *_QUALITY, "Good allowed"),
        [(row.title, *_quality(row)) for row in panel.rules],
    )


def generator_table(regression: Regression) -> Table:
    errors = ("Held-out error, points", "Guess's error, points")
    return Table(
        "Each generator's share of good output",
        ("Generator", "Judges pass", "Labels", "Good, by labels", *errors, "Good, estimated"),
        [
            (
                *(row.generator_model, percent(row.pass_rate), f"{row.labels:,}"),
                _with_range(row.labelled_good_share),
                *(_points(row.held_out_error), _points(row.baseline_error)),
                percent(row.estimated_good_share) if regression.status == "shown" else "withheld",
            )
            for row in regression.generators
        ],
    )


def _split_table(found: Comparison, split: TrafficSplit) -> Table:
    rows = [("Items", *map("{:,}".format, split.items), "")]
    for name, gap in (("Block rate", split.block_rate), ("Unchecked", split.unchecked_rate)):
        if gap:
            times = f"{gap.ratio.estimate:.2f} ({gap.ratio.low:.2f} to {gap.ratio.high:.2f})"
            rows.append(
                (name, percent(gap.first), percent(gap.second), times if gap.first else "–")
            )
    for name, pair in (("Bad items caught", split.recall), ("Good passed", split.good_pass_rate)):
        if any(pair):
            rows.append((name, *map(_with_range, pair), ""))
    header = ("Figure", found.first.judge, found.second.judge, "Ratio")
    return Table("The two versions side by side", header, rows)


def comparison_table(found: Comparison) -> Table:
    if found.split:
        return _split_table(found, found.split)
    gaps = {
        "Bad items caught": found.recall,
        "False block rate": found.false_block_rate,
        f"Block rate, from {found.block_rate_from}": found.block_rate,
    }
    return Table(
        "The two judges side by side",
        ("Figure", found.first.judge, found.second.judge, "Difference, points", "Paired p"),
        [(name, *_gap(gap)) for name, gap in gaps.items() if gap],
    )


def _gap(gap: PairedGap) -> list[str]:
    change = gap.difference
    return [
        percent(gap.first),
        percent(gap.second),
        f"{_points(change.estimate)} ({_points(change.low)} to {_points(change.high)})",
        "<0.001" if gap.p_value < 0.001 else f"{gap.p_value:.3f}",
    ]


def comparison_counts(found: Comparison) -> list[str]:
    if found.split:
        return []
    first, second = found.first, found.second
    lines = [
        f"Of {counted(found.items, 'shared item')}, both block {found.both_block:,}, only"
        f" {first.judge} blocks {found.only_first_blocks:,}, only {second.judge} blocks"
        f" {found.only_second_blocks:,}, and both allow {found.both_allow:,}."
    ]
    if found.labelled:
        bad = first.bad_blocked + first.bad_allowed
        lines.append(
            f"Of {counted(bad, 'labelled bad item')}, they block {first.bad_blocked:,} and"
            f" {second.bad_blocked:,}; of {found.labelled - bad:,} good ones,"
            f" {first.good_blocked:,} and {second.good_blocked:,}. Percentages estimate the"
            " traffic, weighted for how items were sampled."
        )
    return [*lines, f"Intervals are 95%. A difference counts as clear when p is under {LEVEL}."]


def difference_table(found: Comparison) -> Table:
    return Table(
        "Items on which the judges differ",
        ("Item", "People", found.first.judge, found.second.judge, "Text"),
        [
            (d.item_id, _TRUTHS.get(d.truth or "", "–"), d.first, d.second, excerpt(d.content))
            for d in found.differences
        ],
    )


def failure_table(run: CanaryRun) -> Table:
    worst_first = sorted(run.failures, key=lambda one: list(_FAULTS).index(one.fault))
    return Table(
        "Exemplars that the judge got wrong",
        ("Exemplar", "Fault", "Text", "Reason"),
        [
            (one.exemplar_id, _FAULTS[one.fault], excerpt(one.content), one.explanation or "–")
            for one in worst_first
        ],
    )
