"""Whether a judge lets more through than people do."""

from dataclasses import dataclass

from judgewatch.bias.stats.shares import WeightedShare
from judgewatch.stats.means import Effect, Flags, Floats, usual_weight, weighted_mean


@dataclass(frozen=True)
class DecisionGap:
    leniency: Effect  # People's block rate minus the judge's.
    p_value: float


def decision_gap(bad: Flags, blocked: Flags, weights: Floats) -> DecisionGap:
    """Compare misses with false blocks. With equal weights the test is McNemar's exact one."""
    one_miss, one_false_block = usual_weight(weights, ~blocked), usual_weight(weights, blocked)
    errors = WeightedShare(
        weights[bad & ~blocked], weights[~bad & blocked], one_miss, one_false_block
    )
    unseen = [(1.0, one_miss), (-1.0, one_false_block)]
    return DecisionGap(
        leniency=weighted_mean(bad.astype(float) - blocked, weights, unseen),
        p_value=min(1.0, 2 * min(errors.p_above(0.5), errors.reversed().p_above(0.5))),
    )
