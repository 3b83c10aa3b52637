"""How far below and above its pattern a healthy series may lie.

The pattern is the best guess. An alarm must also clear whatever else the history makes believable.
"""

import numpy as np

from judgewatch.detection.stats.arrays import (
    DAY,
    WEEK,
    Flags,
    Floats,
    Ints,
    fold,
    middle_values,
    repeat,
    shift_in_odds,
    signed_deviance,
    sum_around,
)
from judgewatch.detection.stats.decline import Decline
from judgewatch.detection.stats.noise import WINDOWS

# Room, in log-odds, for a pattern that could not have been learned yet.
_UNSEEN_WORKING_DAY = 0.12
_UNSEEN_DAY = 0.3
_UNSEEN_HOUR = 0.9
# Monday 08:00 to Friday 14:00 UTC is the working week nearly everywhere. Hour 0 was a Thursday.
_MONDAY_MORNING = 4 * DAY + 8
_MIDWEEK_HOURS = 4 * DAY + 6
_PRECEDENT = 3.0  # Standard deviations.
_DEEP_DIP = 0.8


def believable_range(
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
