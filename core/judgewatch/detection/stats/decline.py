"""Declines that take weeks. A baseline follows them, so it must also remember where it was."""

from dataclasses import dataclass

import numpy as np

from judgewatch.detection.stats.arrays import DAY, Flags, Floats, median, shift_in_odds

_MOST_SAG = 0.15
_STEEP = 0.15  # In log-odds, from the former level to the last week's.
_FORMER_DAYS = 14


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
