"""Thresholds in SQL, so that verdicts can be grouped by their score's side of one."""

import sqlalchemy as sa

from judgewatch.model.judging import ROUNDING
from judgewatch.settings.schema import Settings
from judgewatch.store.dialect import Expression, naive_utc, number
from judgewatch.store.tables import verdicts

_FAR_SCORE = 1e300  # On the same side of every threshold.


def threshold_of(monitor: Expression, time: Expression, settings: Settings) -> Expression:
    """The threshold that the settings give a monitor at a time."""
    cases: list[tuple[Expression, float]] = []
    for name, rules in settings.monitors.items():
        changes = [(settings.in_zone(c.since), c.threshold) for c in rules.threshold_changes]
        for since, value in sorted(changes, reverse=True):
            cases.append(((monitor == name) & (time >= naive_utc(since)), value))
        if rules.threshold is not None:
            cases.append((monitor == name, rules.threshold))
    return sa.cast(sa.case(*cases) if cases else sa.null(), sa.Double)


def side_of(threshold: Expression) -> Expression:
    """Of a verdict's score: 1 at or over, -1 under, 0 with no threshold, null with no score."""
    score = verdicts.c.score
    lowest = threshold - sa.func.abs(threshold) * sa.cast(ROUNDING, sa.Double)
    return sa.case(
        (score.is_(None), sa.null()), (score >= lowest, 1), (score < lowest, -1), else_=0
    )


def score_on(side: Expression) -> Expression:
    """A score that is read as all those on its side are."""
    return sa.func.nullif(side, number(0)) * sa.literal(_FAR_SCORE, sa.Double)
