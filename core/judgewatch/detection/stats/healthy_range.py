"""The range around its pattern in which a healthy series may lie.

The pattern is the best guess. An alarm must also clear whatever else the history makes plausible.
A baseline follows a decline that takes weeks, so it must also remember where it was.
"""

from dataclasses import dataclass

import numpy as np

from judgewatch.detection.stats.arrays import (
    DAY,
    WEEK,
    Flags,
    Floats,
    Ints,
    fold,
    median,
    middle_values,
    repeat,
    shift_in_odds,
    signed_deviance,
    sum_around,
)
from judgewatch.detection.stats.noise import WINDOWS

_MOST_SAG = 0.15
_STEEP = 0.15  # In log-odds, from the former level to the last week's.
_FORMER_DAYS = 14

# Room, in log-odds, for a pattern that could not have been learned yet.
_UNSEEN_WORKING_DAY = 0.12
_UNSEEN_DAY = 0.3
_UNSEEN_HOUR = 0.9
# Monday 08:00 to Friday 14:00 UTC is the working week nearly everywhere. Hour 0 was a Thursday.
_MONDAY_MORNING = 4 * DAY + 8
_MIDWEEK_HOURS = 4 * DAY + 6
_PRECEDENT = 3.0  # Standard deviations.
_DEEP_DIP = 0.8


@dataclass(frozen=True)
class Decline:
    """Columns, with one row a series."""

    # How far the usual day, or the last week's, clearly lies under the pattern. The pattern is a
    # mean over weeks, so it lags a gentle decline and is lifted by fading waves.
    sag: Floats
    is_steep: Flags
    former: Floats  # The odds of a lowish day of the oldest fortnight, over the pattern's; or 0.


def fit_decline(worth: Floats) -> Decline:
    """`worth` stacks the effective hits, expected hits and trials of the typical hours."""
    hits, expected, trials = worth.reshape(3, worth.shape[1], -1, DAY).sum(axis=3)
    shift, known = shift_in_odds(hits, expected, trials), expected > 10
    lately = median(shift[:, -8:], known[:, -8:]) * (known[:, -8:].sum(axis=1) > 3)

    oldest = known & (np.cumsum(known, axis=1) <= _FORMER_DAYS)
    lowish = np.sort(np.where(oldest, shift, np.inf), axis=1)[:, _FORMER_DAYS // 4]
    former = np.where(known.sum(axis=1) >= _FORMER_DAYS, lowish, -np.inf)

    pairs = known[:, 1:] & known[:, :-1]
    step = median(np.abs(np.diff(shift)), pairs)
    # This share of the step from day to day is about the standard error of a week's median.
    sag = np.clip(-np.minimum(lately, median(shift, known)) - 0.6 * step, 0, _MOST_SAG)
    is_steep = former - lately > _STEEP
    return Decline((sag * ~is_steep)[:, None], is_steep[:, None], np.exp(former)[:, None])


def healthy_range(
    odds: Floats,
    worth: Floats,
    typical: Flags,
    dispersion: Floats,
    decline: Decline,
    first_hour: Ints,
) -> tuple[Floats, Floats]:
    """The lowest and highest log-odds for each hour of the week.

    `worth` stacks the history's effective hits, expected hits and trials.
    """
    below, above = _precedents(worth, dispersion)
    # The last days of a steep decline are no precedent for more of it. A job's deep dip still is.
    below = below * (~decline.is_steep | (below < -_DEEP_DIP))
    seen = fold(typical, WEEK).any(axis=1)
    # A rise that came at this hour of another day may be how this day always goes.
    above = np.where(seen, above, repeat(fold(above, DAY).max(axis=1), WEEK))
    lowest, highest = _unseen(odds, typical, first_hour)
    # Waves can strike the same hours of two weeks, and a weekly rise that stays away is no drop.
    on_two_days = repeat(np.sort(fold(odds, DAY), axis=1)[:, -2], WEEK)
    floor = np.minimum.reduce([odds + below, lowest, odds - decline.sag, on_two_days])
    return floor, np.maximum(odds + above, highest)


def _unseen(odds: Floats, typical: Flags, first_hour: Ints) -> tuple[Floats, Floats]:
    """The range for the hours of the week that a young series has yet to meet."""
    seen = fold(typical, WEEK).any(axis=1)
    days = repeat(fold(typical, DAY).sum(axis=1), WEEK)
    midweek = (first_hour + np.arange(WEEK) - _MONDAY_MORNING) % WEEK < _MIDWEEK_HOURS
    # One working day is a fair guide to another, and a poor one to a weekend.
    is_alike = midweek & ((seen & midweek).sum(axis=1, keepdims=True) >= DAY)
    of_the_day = np.where(is_alike, _UNSEEN_WORKING_DAY, _UNSEEN_DAY)
    room = np.where(days == 0, _UNSEEN_HOUR, np.where(seen, 0, of_the_day))
    # A weekend's noon may be like a weekday's night.
    low = np.quantile(odds, 0.2, axis=1, keepdims=True)
    is_new_kind = ~seen & ~is_alike
    lowest = np.where(is_new_kind, np.minimum(odds, low + _UNSEEN_WORKING_DAY), odds)
    # A missed spike lets nothing through, so there is more room upwards.
    return lowest - room, np.where(is_new_kind, odds + _UNSEEN_HOUR, odds + room)


def _precedents(worth: Floats, dispersion: Floats) -> tuple[Floats, Floats]:
    """How far each hour of the week has been below and above the pattern, with no incident.

    This is the safety net for whatever the pattern missed.
    """
    floor, ceiling = np.zeros((2, worth.shape[1], WEEK))
    seen = fold(worth[2] > 0, WEEK)
    for width in (1, 4):
        sums = sum_around(worth, width, circular=False)
        scale = np.sqrt(dispersion[:, width == WINDOWS])
        clear = np.abs(signed_deviance(*sums)) > _PRECEDENT * scale
        shift = fold(shift_in_odds(*sums) * clear, WEEK) * seen
        lowest = shift.min(axis=1)
        if width > 1:
            lowest = np.minimum.reduce([np.roll(lowest, by, axis=1) for by in (-1, 0, 1)])
        floor = np.minimum(floor, lowest)
        ceiling = np.maximum(ceiling, middle_values(shift, seen)[1])
    return floor, ceiling
