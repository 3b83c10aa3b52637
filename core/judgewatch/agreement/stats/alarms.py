"""When a figure of agreement has really fallen, or is credibly under its target.

Labels are looked at again and again, over several windows, so each single look is much stricter
than the 95% intervals on the page.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from judgewatch.agreement.stats.estimates import Evidence, Figure, chance_of_no_fall

Weeks = tuple[int, ...]

WINDOWS = (1, 2, 4, 8)  # In weeks that have labels.
BASELINE_WEEKS = 12
FALL_TAIL = 0.001
TARGET_TAIL = 0.001
LEAST_FALL: dict[Figure, float] = {"recall": 0.05, "good_pass_rate": 0.005}


@dataclass(frozen=True)
class Alarm:
    reason: Literal["fall", "target"]
    weeks: Weeks  # Whose labels raised it.
    expected: float
    observed: float
    resolved_week: int | None = None


def find_alarms(
    figure: Figure,
    weeks: Sequence[int],
    evidence_of: Callable[[Weeks], Evidence],
    target: float | None,
) -> list[Alarm]:
    """Replay the weeks that have labels, oldest first."""
    alarms: list[Alarm] = []
    healthy: Weeks = ()  # Before the last alarm.
    recent: Weeks = ()  # Since the last alarm opened or closed.
    for week in weeks:
        recent = (*recent, week)
        if alarms and alarms[-1].resolved_week is None:
            if _has_recovered(figure, alarms[-1], recent, evidence_of):
                alarms[-1] = replace(alarms[-1], resolved_week=week)
                recent = (week,)
            continue
        for size in sorted({min(size, len(recent)) for size in WINDOWS}):
            earlier, window = healthy + recent[:-size], recent[-size:]
            if alarm := _look(figure, earlier[-BASELINE_WEEKS:], window, evidence_of, target):
                alarms.append(alarm)
                healthy, recent = earlier, ()
                break
    return alarms


def _look(
    figure: Figure,
    baseline: Weeks,
    window: Weeks,
    evidence_of: Callable[[Weeks], Evidence],
    target: float | None,
) -> Alarm | None:
    after = evidence_of(window)
    caught, missed = after.in_blocked, after.in_allowed
    # With no mistake seen, the figure's interval reaches 1, so there is no need to look further.
    mistakes = missed.bad if figure == "recall" else caught.labels - caught.bad
    if not mistakes or (observed := after.point(figure)) is None:
        return None
    margin = LEAST_FALL[figure]
    expected = evidence_of(baseline).point(figure) if baseline else None
    if (
        expected is not None
        and observed < expected - margin
        and chance_of_no_fall(figure, evidence_of(baseline), after, margin) < FALL_TAIL
    ):
        return Alarm("fall", window, expected, observed)
    if target is not None and observed < target:
        strict = after.estimate(figure, TARGET_TAIL)
        if strict and strict.high < target:
            return Alarm("target", window, target, observed)
    return None


def _has_recovered(
    figure: Figure, alarm: Alarm, since: Weeks, evidence_of: Callable[[Weeks], Evidence]
) -> bool:
    """Near the expected level again, and credibly above the level that raised the alarm."""
    halfway = (alarm.expected + alarm.observed) / 2
    level = alarm.expected if alarm.reason == "target" else halfway
    estimates = (evidence_of(since[-size:]).estimate(figure) for size in WINDOWS)
    return any(e and e.estimate >= level and e.low > alarm.observed for e in estimates)
