"""Weighs the suspects against one another, and against "it changed everywhere by itself"."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from judgewatch.causes.stats.baseline import LEAD_HOURS, Baseline
from judgewatch.causes.stats.counts import SLOTS_AN_HOUR, Floats, Mask, Rates, sum_by
from judgewatch.causes.stats.likelihood import Likelihood
from judgewatch.causes.stats.suspects import Deploy, Suspect, places, rollouts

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
class Finding:
    suspect: Suspect
    within: Suspect | None  # The place that a rollout's effect is confined to.
    inside: Rates
    outside: Rates  # The other traffic in the same period.
    just_before: Rates  # The other traffic in the hours before a rollout arrived.


@dataclass(frozen=True, kw_only=True)
class Ranking:
    best: Finding | None = None
    rivals: tuple[Suspect, ...] = ()  # They fit about as well.
    cleared: tuple[Suspect, ...] = ()  # Rolled out nearby, and the change does not follow them.


@dataclass(frozen=True)
class _Story:
    suspect: Suspect
    within: Suspect | None
    score: float


def rank(
    baseline: Baseline, known: Mask, direction: int, deploys: list[Deploy], least_noise: float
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
        _Story(spot, None, np.log(spot.prior) + likelihood.from_any_moment(spot.rows, *onsets))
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


def _at_recent_level(baseline: Baseline, known: Mask) -> Floats:
    """A level that had drifted before the lead hours would read as a slide that began in them."""
    counts, since = baseline.counts, baseline.lead_start - LEAD_HOURS
    learnt = known & baseline.learnt[counts.hour]
    level = baseline.rates(learnt & (counts.time >= since)).ratio
    lead = baseline.rates(known & counts.between(baseline.lead_start, baseline.onset)).ratio
    # Only as much of the drift as both days show.
    shared = max(float(np.median([level, lead, 1])), 0.1)
    return baseline.adjusted * np.where(counts.time >= since, shared, 1)


def _rollout_story(likelihood: Likelihood, arrival: Suspect, within: Suspect | None) -> _Story:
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
    return _Story(arrival, within, np.log(prior) + fit)


def _verdict(
    baseline: Baseline,
    during: Mask,
    direction: int,
    stories: list[_Story],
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


def _confirmed(baseline: Baseline, during: Mask, direction: int, story: _Story) -> Finding | None:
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
    return Finding(
        suspect=suspect,
        within=story.within,
        inside=inside,
        outside=outside,
        just_before=baseline.rates(place & ~group & (time < began) & (time >= began - JUST_BEFORE)),
    )


def _changed_period(baseline: Baseline, known: Mask, direction: int) -> tuple[float, float]:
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
