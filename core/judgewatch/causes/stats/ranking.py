"""Ranks the suspects by likelihood, against one another and against a change everywhere.

Hits are Poisson, and all rows of an hour share a gamma-distributed factor. So two groups seen
in the same hour are compared sharply, and two different hours only as sharply as the series'
own noise allows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from judgewatch.causes.stats.baseline import (
    LEAD_HOURS,
    SLOTS_AN_HOUR,
    Floats,
    Mask,
    Rates,
    RowCounts,
    UsualCounts,
    sum_by,
)
from judgewatch.causes.stats.suspects import DeployMark, Suspect, places, rollouts

# Before looking, a change with no rollout behind it could have begun anywhere in this long.
_ONSET_SPREAD_HOURS = 96
_RAMP_HOURS = (2, 8, 32, 128)
_RAMP_PRIOR = 0.25
_LARGEST_LOG_FACTOR = 14.0

JUST_BEFORE = 6  # Hours.
_SURE_ENOUGH = 0.75
_RIVAL = 0.15
# Later hours say little about how a change began, and cost time.
_EVIDENCE_HOURS = 72
# A deploy is recorded by hand or by a pipeline, a little before or after it takes effect.
_DEPLOY_LAGS = np.array([-0.25, -0.1, 0, 0.1, 0.25, 0.5])
# A rollout often harms one category, and less often one service of those that it reached.
_NARROWED_PRIOR = 0.3
# The rest may show this much of a suspect's change and still count as spared.
_SPARED = 0.4
_SMALLEST_CHANGE = 0.1


@dataclass(frozen=True, kw_only=True)
class Likelihood:
    """How well "these rows changed by one factor, from this moment" fits the counts."""

    counts: RowCounts
    expected: Floats
    rows: Mask  # The rows that are evidence at all.
    noise: float  # The variance of the hourly factor.
    direction: int

    def always(self, group: Mask) -> float:
        """The log likelihood ratio that a group differs whenever it appears."""
        times = np.unique(self.counts.time[self.rows])
        return float(self._ratios(group, times, np.ones((1, len(times))))[0])

    def from_one_of(self, group: Mask, moments: Floats) -> float:
        """The same for a group that changed at one of these equally likely moments."""
        times = self._times_from(moments.min())
        shapes = np.clip((times - moments[:, None]) * SLOTS_AN_HOUR + 1, 0, 1)
        return float(logsumexp(self._ratios(group, times, shapes)) - np.log(len(moments)))

    def from_any_moment(self, group: Mask, earliest: float, latest: float) -> float:
        """The same for a group that changed, at once or gradually, at an unknown moment."""
        times = self._times_from(earliest)
        steps = times[times <= latest]
        starts = steps[::8]
        shapes = [times >= steps[:, None]]
        shapes += [np.clip((times - starts[:, None] + 0.25) / h, 0, 1) for h in _RAMP_HOURS]
        width = (np.ptp(steps) + 1 / SLOTS_AN_HOUR) / len(steps) / _ONSET_SPREAD_HOURS
        ramp_prior = width * 8 * _RAMP_PRIOR / len(_RAMP_HOURS)
        priors = np.repeat(
            [width * (1 - _RAMP_PRIOR), ramp_prior], [len(steps), len(starts) * len(_RAMP_HOURS)]
        )
        return float(logsumexp(self._ratios(group, times, np.vstack(shapes)), b=priors))

    def _times_from(self, earliest: float) -> Floats:
        time = self.counts.time[self.rows]
        return np.unique(time[time >= min(np.floor(earliest), time.max())])

    def _ratios(self, group: Mask, times: Floats, shapes: Floats) -> Floats:
        """For each shape (the share of the full effect at each time), fit the factor by Newton."""
        rows = self.rows & (self.counts.time >= times[0])
        slot = np.searchsorted(times, self.counts.time[rows])
        firsts = np.unique(np.floor(times), return_index=True)[1]
        hits, expected, inside = self.counts.hits[rows], self.expected[rows], group[rows]

        def by_hour(values: Floats) -> Floats:
            return np.add.reduceat(values, firsts, axis=-1)

        all_hits = by_hour(sum_by(slot, hits)) + 1 / self.noise
        all_expected = by_hour(sum_by(slot, expected)) + 1 / self.noise
        group_expected = sum_by(slot, expected * inside)
        exposed_hits = shapes @ sum_by(slot, hits * inside)
        low, high = sorted((0.0, self.direction * _LARGEST_LOG_FACTOR))
        effect = np.clip(np.log((exposed_hits + 0.1) / (shapes @ group_expected + 0.1)), low, high)
        best = np.zeros(len(shapes))
        for _ in range(5):
            changed = group_expected * np.exp(effect[:, None] * shapes)
            totals = all_expected + by_hour(changed - group_expected)
            best = np.maximum(
                best, effect * exposed_hits - np.log(totals / all_expected) @ all_hits
            )
            share = by_hour(changed * shapes) / totals
            curvature = (by_hour(changed * shapes**2) / totals - share**2) @ all_hits
            step = (exposed_hits - share @ all_hits) / (curvature + 1e-9)
            effect = np.clip(effect + np.clip(step, -2, 2), low, high)
        return best


@dataclass(frozen=True, kw_only=True)
class RankedSuspect:
    suspect: Suspect
    within: Suspect | None  # The place that a rollout's effect is confined to.
    inside: Rates
    outside: Rates  # The other traffic in the same period.
    just_before: Rates  # The other traffic in the hours before a rollout arrived.


@dataclass(frozen=True, kw_only=True)
class Ranking:
    best: RankedSuspect | None = None
    rivals: tuple[Suspect, ...] = ()  # They fit about as well.
    cleared: tuple[Suspect, ...] = ()  # Rolled out nearby, and the change does not follow them.


@dataclass(frozen=True)
class _Hypothesis:
    suspect: Suspect
    within: Suspect | None
    score: float


def rank(
    baseline: UsualCounts,
    known: Mask,
    direction: int,
    deploys: list[DeployMark],
    least_noise: float,
) -> Ranking:
    counts = baseline.counts
    start, last = _changed_period(baseline, known, direction)
    end = min(last, start + _EVIDENCE_HOURS)
    during = known & counts.between(start, end)
    # The variance over a few hours, scaled to one, allows for hours that stray together.
    noise = max(least_noise**2, baseline.wander(known, 1), 3 * baseline.wander(known, 3))
    likelihood = Likelihood(
        counts=counts,
        expected=_at_recent_level(baseline, known),
        rows=known & (counts.time < end),
        noise=noise,
        direction=direction,
    )
    onsets = max(baseline.lead_start, start - LEAD_HOURS), start + LEAD_HOURS
    spots = list(places(baseline, during, direction))
    arrivals = list(rollouts(baseline, during, deploys))
    stories = [
        _Hypothesis(spot, None, np.log(spot.prior) + likelihood.from_any_moment(spot.rows, *onsets))
        for spot in spots
    ]
    for arrival in arrivals:
        narrowings = [None, *(spot for spot in spots if spot.dimension != arrival.dimension)]
        told = [_rollout_story(likelihood, arrival, spot) for spot in narrowings]
        stories.append(max(told, key=lambda story: story.score))
    if not stories:
        return Ranking()
    unexplained = likelihood.from_any_moment(known, *onsets)
    chances = softmax([*(story.score for story in stories), unexplained])[:-1]
    nearby = [a for a in arrivals if len(a.values) == 1 and (a.arrived or 0) >= onsets[0]]
    changed = known & counts.between(start, last)
    return _verdict(baseline, changed, direction, stories, list(chances), nearby)


def _at_recent_level(baseline: UsualCounts, known: Mask) -> Floats:
    """A level that had drifted before the lead hours would read as a slide that began in them."""
    counts, since = baseline.counts, baseline.lead_start - LEAD_HOURS
    learnt = known & baseline.learnt[counts.hour]
    level = baseline.rates(learnt & (counts.time >= since)).ratio
    lead = baseline.rates(known & counts.between(baseline.lead_start, baseline.onset)).ratio
    # Only as much of the drift as both days show.
    shared = max(float(np.median([level, lead, 1])), 0.1)
    return baseline.adjusted * np.where(counts.time >= since, shared, 1)


def _rollout_story(likelihood: Likelihood, arrival: Suspect, within: Suspect | None) -> _Hypothesis:
    rows = arrival.rows & within.rows if within else arrival.rows
    prior = arrival.prior
    if within:
        prior *= within.prior * (1 if within.dimension == "category" else _NARROWED_PRIOR)
    if arrival.deployed and arrival.arrived is not None:
        moments = arrival.arrived + _DEPLOY_LAGS
        # On the grid too, or a causeless step there would fit a busy series better.
        on_grid = np.round(moments * SLOTS_AN_HOUR) / SLOTS_AN_HOUR
        fit = likelihood.from_one_of(rows, np.concatenate([moments, on_grid]))
    else:
        fit = likelihood.always(rows)
    return _Hypothesis(arrival, within, np.log(prior) + fit)


def _verdict(
    baseline: UsualCounts,
    during: Mask,
    direction: int,
    stories: list[_Hypothesis],
    chances: list[float],
    nearby: list[Suspect],
) -> Ranking:
    ranked = list(zip(stories, chances, strict=True))
    arrived = [(story, chance) for story, chance in ranked if story.suspect.arrived is not None]
    doubted = {v for story, chance in arrived if chance >= 0.02 for v in story.suspect.values}
    cleared = tuple(arrival for arrival in nearby if arrival.values[0] not in doubted)
    # Where a rollout is not sure enough, the place that it went to may still be.
    pool = arrived if sum(chance for _, chance in arrived) >= _SURE_ENOUGH else ranked
    top = max(chance for _, chance in pool)
    if pool is ranked:
        pool = [(story, chance) for story, chance in ranked if story.suspect.arrived is None]
        if sum(chances) < _SURE_ENOUGH or sum(chance for _, chance in pool) < 1 - _SURE_ENOUGH:
            rivals = tuple(story.suspect for story, chance in ranked if chance >= _RIVAL)
            return Ranking(rivals=rivals, cleared=cleared)
        top = max(chance for _, chance in pool)
    # Suspects that cover the same rows tie. They are listed with the more telling one first.
    best = next(story for story, chance in pool if chance >= top * 0.9)
    finding = _confirmed(baseline, during, direction, best)
    rivals = tuple(
        story.suspect
        for story, chance in ranked
        if chance >= _RIVAL and story.suspect.dimension != best.suspect.dimension
    )
    return Ranking(best=finding, rivals=rivals if finding else (), cleared=cleared)


def _confirmed(
    baseline: UsualCounts, during: Mask, direction: int, story: _Hypothesis
) -> RankedSuspect | None:
    """The best of several poor stories is still poor: the change must spare the rest."""
    suspect = story.suspect
    group = suspect.rows
    if suspect.deployed and suspect.arrived is not None:
        group = group & (baseline.counts.time + 0.5 / SLOTS_AN_HOUR >= suspect.arrived)
    place = story.within.rows if story.within else np.ones(len(group), bool)
    inside, outside = (baseline.rates(during & place & rows) for rows in (group, ~group))
    change = direction * (inside.ratio - 1)
    spread = direction * (outside.ratio - 1) > _SPARED * change
    if change < _SMALLEST_CHANGE or (
        spread and direction * baseline.surprise(place & ~group, during) > 3
    ):
        return None
    time = baseline.counts.time
    began = time[during & group].min()
    return RankedSuspect(
        suspect=suspect,
        within=story.within,
        inside=inside,
        outside=outside,
        just_before=baseline.rates(place & ~group & (time < began) & (time >= began - JUST_BEFORE)),
    )


def _changed_period(baseline: UsualCounts, known: Mask, direction: int) -> tuple[float, float]:
    """The run of hours that differs most. It is not always the whole incident."""
    counts = baseline.counts
    rows = known & (counts.time >= baseline.onset)
    times, slot = np.unique(counts.time[rows], return_inverse=True)
    hits, expected = (sum_by(slot, v[rows]) for v in (counts.hits, baseline.adjusted))
    halfway = (1 + hits.sum() / expected.sum()) / 2
    line = min(halfway, 0.9) if direction < 0 else max(halfway, 1.1)
    gained = np.concatenate([[0], np.cumsum(direction * (hits - line * expected))])
    last = int(np.argmax((gained - np.minimum.accumulate(gained))[1:]))
    first = int(np.argmin(gained[: last + 1]))
    # A last few ordinary-looking counts are more often chance than recovery.
    recovered = times[-1] - times[last] >= 2
    return float(times[first]), float(times[last if recovered else -1]) + 1 / SLOTS_AN_HOUR
