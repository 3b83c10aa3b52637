"""Names the likeliest cause of a change in a rate, or declines to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from judgewatch.causes.stats.baseline import Mask, Rates, RowCounts, UsualCounts, learn_baseline
from judgewatch.causes.stats.mix import Split, added_traffic, split_change
from judgewatch.causes.stats.ranking import RankedSuspect, Ranking, rank
from judgewatch.causes.stats.suspects import JUDGE, DeployMark
from judgewatch.model.incident import CauseKind

DROP, RISE = -1, 1


@dataclass(frozen=True, kw_only=True)
class Attribution:
    kind: CauseKind
    baseline: UsualCounts | None = None  # None: nothing earlier to compare with.
    ranking: Ranking = field(default_factory=Ranking)
    split: Split | None = None
    unchecked: Rates | None = None  # Set when unchecked verdicts rose with the change.


def attribute(
    counts: RowCounts,
    onset: float,
    direction: int,
    deploys: Sequence[DeployMark] = (),
    *,
    least_noise: float = 0.04,
) -> Attribution:
    """Explain the rows from `onset` on by the rows before it.

    `least_noise` is the hour-to-hour spread, as a share of the rate, that is assumed even where
    the history shows less.
    """
    during = counts.time >= onset
    baseline = learn_baseline(counts, onset) if counts.trials[during].any() else None
    if baseline is None:
        return Attribution(kind="unexplained")
    added = added_traffic(baseline, during)
    split = split_change(baseline, during, added, direction)
    # Judged on the flat expectation: errors that fall on one segment look like a shift of mix.
    unadjusted = replace(baseline, adjusted=baseline.flat)
    unchecked = _unchecked_rise(unadjusted, during, direction)
    found = Attribution(kind="unexplained", baseline=baseline, split=split, unchecked=unchecked)

    if split.mix_alone and not unchecked:
        if split.shift and split.shift.dimension == "category":
            # A judge that names the categories can move them itself.
            judges = {name: column for name, column in counts.columns.items() if name in JUDGE}
            totals = replace(unadjusted, counts=replace(counts, columns=judges))
            ranking = rank(totals, np.ones_like(added), direction, list(deploys), least_noise)
            if _is_judge_rollout(ranking.best):
                return replace(found, kind=_kind_of(ranking.best), ranking=ranking)
        return replace(found, kind="traffic_mix")

    ranking = rank(baseline, ~added, direction, list(deploys), least_noise)
    if unchecked and not _is_judge_rollout(ranking.best):
        return replace(found, kind="errors", ranking=ranking)
    return replace(found, kind=_kind_of(ranking.best), ranking=ranking)


def _kind_of(finding: RankedSuspect | None) -> CauseKind:
    """A category is where a change lies, not why it happened."""
    if finding is None:
        return "unexplained"
    dimension = finding.suspect.dimension
    return "unexplained" if dimension == "category" or dimension == "caller" else dimension


def _is_judge_rollout(finding: RankedSuspect | None) -> bool:
    return bool(
        finding and finding.suspect.dimension in JUDGE and finding.suspect.arrived is not None
    )


def _unchecked_rise(baseline: UsualCounts, during: Mask, direction: int) -> Rates | None:
    """Unchecked verdicts, if there are enough new ones, in the right hours, to hide the change."""
    counts = baseline.counts
    verdicts = counts.trials + counts.unchecked
    learnt = baseline.learnt[counts.hour]
    usual_share = counts.unchecked[learnt].sum() / verdicts[learnt].sum()
    total, unchecked = float(verdicts[during].sum()), float(counts.unchecked[during].sum())
    usual = float(usual_share * total)
    changed = baseline.rates(during)
    # What would be unchecked had only the vanished side of the decision failed.
    hidden = abs(changed.hits - changed.expected)
    if unchecked - usual < max(0.5 * usual, 5 * np.sqrt(usual + 1), 0.6 * hidden):
        return None

    rise = (unchecked - usual) / total
    by_hour = counts.hourly(counts.unchecked) / np.maximum(counts.hourly(verdicts), 1)
    excess = (by_hour - usual_share)[counts.hour]
    everything = np.ones_like(during)
    halfway = abs(changed.ratio - 1) / 2

    calm = during & (excess < rise / 4)
    changed_without_errors = (
        direction * (baseline.rates(calm).ratio - 1) > halfway
        and direction * baseline.surprise(everything, calm) > 3
    )
    early = counts.between(baseline.lead_start, baseline.onset) & (excess > rise / 2)
    before = baseline.rates(early)
    errors_without_change = (
        len(np.unique(counts.hour[early])) >= 3
        and direction * (before.ratio - 1) < halfway
        and abs(before.ratio - changed.ratio) > 3 * np.sqrt(baseline.variance(everything, early))
        if before.expected
        else False
    )
    if changed_without_errors or errors_without_change:
        return None
    return Rates(total, unchecked, usual)
