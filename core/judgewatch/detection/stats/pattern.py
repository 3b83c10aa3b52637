"""The usual rate for each hour of the week.

The pattern is built in layers: a level, the hours of the day, a weekend, and whatever else the
weeks have in common. Each layer is shrunk by how far it stands above the noise, so a flat series
pays little for the freedom that a series with sharp steps needs.
"""

from dataclasses import dataclass

import numpy as np

from judgewatch.detection.stats.arrays import (
    DAY,
    WEEK,
    Flags,
    Floats,
    Ints,
    effective_trials,
    expit,
    fold,
    log_odds,
    median,
    ratio,
    repeat,
    running_total,
    shift_in_odds,
    signed_deviance,
    sum_around,
)

WEEKLY_WIDTHS = (17, 5, 1)
_JOB_WIDTHS = np.array([1, 2, 3, 5, 8])
_WAVES = np.stack([f(2 * np.pi * np.arange(WEEK) / DAY) for f in (np.sin, np.cos)])
_WAVE_PRIOR = 1 / 0.2**2
_MOST_BLOCKS = 4
_WEEKEND_HOURS = 2 * DAY
# Hour 0 of Unix time was a Thursday, so noon to noon of a UTC weekend is centred on hour 72.
_WEEKEND_CENTRE = 72
_SURE = 4.5  # An effect this many standard errors from zero is not shrunk.


@dataclass(frozen=True)
class Pattern:
    odds: Floats
    weekly_trust: Floats  # The share kept of the weekly layer of each width.


@dataclass
class _Slots:
    """Counts summed by hour of the week, and the log-odds fitted so far."""

    trials: Floats
    hits: Floats
    odds: Floats

    def stacked(self) -> Floats:
        return np.stack([self.hits, self.trials * expit(self.odds), self.trials])


def fit_pattern(trials: Floats, hits: Floats, variance: Floats, first_hour: Ints) -> Pattern:
    """Fit whole weeks of counts. Column 0 is `first_hour`, counted from the Unix epoch."""
    level = log_odds(hits.sum(axis=1), trials.sum(axis=1))[:, None]
    rough = log_odds(fold(hits, WEEK).sum(axis=1), fold(trials, WEEK).sum(axis=1))
    worth = effective_trials(trials, repeat(expit((level + rough) / 2), trials.shape[1]), variance)
    weekly_trials, weekly_hits = fold(worth, WEEK), fold(worth * ratio(hits, trials), WEEK)
    slots = _Slots(weekly_trials.sum(axis=1), weekly_hits.sum(axis=1), np.zeros_like(rough))
    slots.odds += log_odds(slots.hits.sum(axis=1), slots.trials.sum(axis=1))[:, None]

    noise = _noise_between_weeks(weekly_trials, weekly_hits, ratio(slots.hits, slots.trials))
    repeated = (weekly_trials > 0).sum(axis=1) > 1
    everywhere = np.ones_like(rough)
    hourly_noise = noise[:, 2:]
    _add_wave(slots)
    smooth = slots.odds.copy()
    _add_daily(slots, everywhere, hourly_noise, 1)
    daily = slots.odds.copy()
    # A weekly job would otherwise be taken for the weekend, or smeared over its neighbours.
    _add_blocks(slots, noise, repeated, _JOB_WIDTHS, _SURE + 1)
    weekend = _find_weekend(slots, noise[:, :1], _quiet_days(trials), first_hour)
    _add_step(slots, weekend, noise[:, :1])
    slots.odds += smooth - daily
    _add_wave(slots)
    for where in (everywhere, weekend, 1 - weekend):
        _add_daily(slots, where, noise[:, 1:2], 5)
        _add_daily(slots, where, hourly_noise, 1)
    _add_blocks(slots, noise, repeated, np.append(_JOB_WIDTHS, DAY), _SURE - 0.2)
    trust = [
        _add_weekly(slots, noise[:, [index]], repeated, width)
        for index, width in enumerate(WEEKLY_WIDTHS)
    ]
    slots.odds += shift_in_odds(*slots.stacked().sum(axis=2))[:, None]
    return Pattern(slots.odds, np.concatenate(trust, axis=1))


def _add_wave(slots: _Slots) -> None:
    """One smooth cycle a day, the commonest shape and the cheapest to estimate."""
    hits, expected, trials = slots.stacked()
    information = expected * (1 - ratio(expected, trials))
    whole_day = fold(trials > 0, DAY).any(axis=1).sum(axis=1, keepdims=True) >= DAY - 4
    for wave in _WAVES:
        pull = (hits - expected) @ wave[:, None]
        weight = information @ wave[:, None] ** 2
        slots.odds += whole_day * np.clip(pull / (weight + _WAVE_PRIOR), -0.5, 0.5) * wave


def _add_daily(slots: _Slots, where: Floats, noise: Floats, width: int) -> None:
    by_hour = (slots.stacked() * where).reshape(3, -1, 7, DAY).sum(axis=2)
    sums = sum_around(by_hour, width)
    score = signed_deviance(*sums) / np.sqrt(noise)
    seen = by_hour[2] > 0
    slots.odds += where * repeat(_shrunk(sums, score, _trust(score, seen, width)) * seen, WEEK)


def _trust(score: Floats, known: Flags, width: int) -> Floats:
    """The share of a layer that is signal, if it clearly has more energy than noise would."""
    count = known.sum(axis=1, keepdims=True)
    energy = ratio((np.minimum(score**2, 25) * known).sum(axis=1, keepdims=True), count)
    return np.asarray(np.maximum(1 - ratio(1 + 1.5 * np.sqrt(width / (count + 1)), energy), 0))


def _quiet_days(trials: Floats) -> Floats:
    """For each hour of the week, the evidence that the two days around it have other volume."""
    seen = fold(trials > 0, WEEK)
    logs = fold(np.log1p(trials), WEEK)
    known = np.asarray(seen.any(axis=1))
    profile = ratio(logs.sum(axis=1), seen.sum(axis=1).astype(float))
    rest = (profile - repeat(median(fold(profile, DAY), fold(known, DAY)), WEEK)) * known
    variance = (np.diff(rest) ** 2).mean(axis=1, keepdims=True) + 1e-4
    return np.asarray(sum_around(rest, _WEEKEND_HOURS) ** 2 / (_WEEKEND_HOURS * variance))


def _find_weekend(slots: _Slots, noise: Floats, by_volume: Floats, first_hour: Ints) -> Floats:
    """The two days that differ most from the rest. They begin at another hour in every zone."""
    evidence = signed_deviance(*sum_around(slots.stacked(), _WEEKEND_HOURS)) ** 2 / noise
    # Volume shows the edges far more sharply than the rate does, but the rate can overrule it.
    evidence += np.maximum(by_volume - by_volume.max(axis=1, keepdims=True) + 12, 0)
    seen = (slots.trials > 0).astype(float)
    inside = sum_around(seen, _WEEKEND_HOURS)
    # A few hours on either side would set the level of days that have not been seen.
    judged = (inside >= DAY / 2) & (seen.sum(axis=1, keepdims=True) - inside >= _WEEKEND_HOURS)
    week = np.arange(WEEK)
    away = np.abs((week + first_hour - _WEEKEND_CENTRE + WEEK // 2) % WEEK - WEEK // 2)
    merit = np.where(judged, evidence - np.minimum(away / 4, 6) - (away > 0), -np.inf)
    centre = np.argmax(merit, axis=1)[:, None]
    is_weekend = (week - centre + _WEEKEND_HOURS // 2) % WEEK < _WEEKEND_HOURS
    return np.asarray(is_weekend & (merit.max(axis=1, keepdims=True) > 0), dtype=float)


def _add_step(slots: _Slots, where: Floats, noise: Floats) -> None:
    stacked = slots.stacked()
    inside, outside = (stacked * where).sum(axis=2), (stacked * (1 - where)).sum(axis=2)
    evidence = (signed_deviance(*inside) ** 2 + signed_deviance(*outside) ** 2)[:, None]
    step = where * shift_in_odds(*inside)[:, None] + (1 - where) * shift_in_odds(*outside)[:, None]
    slots.odds += evidence / (evidence + noise) * step


def _noise_between_weeks(trials: Floats, hits: Floats, rate: Floats) -> Floats:
    """For each weekly width, how much more the weeks differ than independent hours would."""
    noise = []
    hourly = np.stack([hits - trials * rate[:, None], trials * (rate * (1 - rate))[:, None]])
    for width in WEEKLY_WIDTHS:
        surplus, information = sum_around(hourly, width)
        information = np.abs(information)
        shared = ratio(surplus.sum(axis=1) ** 2, information.sum(axis=1))
        apart = np.maximum(ratio(surplus**2, information).sum(axis=1) - shared, 0)
        repeats = np.maximum((information > 1e-9).sum(axis=1) - 1, 0).sum(axis=1)
        noise.append((apart.sum(axis=1) + DAY * width**0.5) / (repeats + DAY))
    return np.asarray(np.maximum(np.stack(noise, axis=1), 0.5))


def _add_blocks(slots: _Slots, noise: Floats, repeated: Flags, widths: Ints, least: float) -> None:
    """Add the few runs of hours that stand out most, each as a step with sharp edges."""
    rows = np.arange(len(noise))
    scale = np.sqrt(noise[:, (widths[:, None] < np.array([12, 3])).sum(axis=1)])[..., None]
    starts = np.arange(WEEK)
    for _ in range(_MOST_BLOCKS):
        stacked = slots.stacked()[:, rows] * repeated[rows]
        total = running_total(np.concatenate([stacked, stacked[..., :DAY]], axis=-1))
        sums = np.maximum(total[..., starts + widths[:, None]] - total[..., None, starts], 0)
        score = np.abs(signed_deviance(*sums) / scale[rows]).reshape(len(rows), -1)
        found = np.flatnonzero(score.max(axis=1) > least)
        if not len(found):
            return
        width, start = np.divmod(score[found].argmax(axis=1), WEEK)
        rows = rows[found]
        inside = (starts - start[:, None]) % WEEK < widths[width, None]
        step = shift_in_odds(*sums[:, found, width, start])[:, None]
        slots.odds[rows] += inside * repeated[rows] * step


def _add_weekly(slots: _Slots, noise: Floats, repeated: Flags, width: int) -> Floats:
    """Add what the weeks agree on, judged against how much they differ from each other."""
    sums = sum_around(slots.stacked() * repeated, width)
    score = signed_deviance(*sums) / np.sqrt(noise) * repeated
    trust = _trust(score, repeated, width)
    slots.odds += _shrunk(sums, score, trust) * repeated
    return np.asarray(trust)


def _shrunk(sums: Floats, score: Floats, trust: Floats) -> Floats:
    sure = np.minimum(np.maximum(np.abs(score) - _SURE + 1, 0), 1)
    return np.asarray(shift_in_odds(*sums) * np.maximum(trust, sure))
