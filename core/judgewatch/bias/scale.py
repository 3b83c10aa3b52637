"""What a monitor's scores mean: the ends of its scale, and which end is good."""

from dataclasses import dataclass

import numpy as np

from judgewatch.bias.wording import direction_sentence
from judgewatch.model.judging import Direction
from judgewatch.stats.means import Effect, Flags, Floats, weighted_gap

USUAL_TOPS = (1, 5, 10, 100)
TOP = 9.0  # On the 10-point scale, so the top tenth.
_STRAY_SHARE = 0.001  # Judges sometimes answer off their scale.


@dataclass(frozen=True, kw_only=True)
class Scale:
    low: float
    high: float
    direction: Direction | None
    ends_inferred: bool
    direction_inferred: bool
    in_steps: bool = False

    def kindness(self, scores: Floats) -> Floats:
        """Scores from 0 to 10, with the good end high. Only for a known direction."""
        along = 10 * (scores - self.low) / (self.high - self.low)
        return 10 - along if self.direction == "higher_is_worse" else along

    def risk(self, scores: Floats) -> Floats:
        """Scores with the bad end high, exactly reversible."""
        return scores if self.direction == "higher_is_worse" else -scores

    @property
    def top(self) -> tuple[float, float]:
        """The tenth of the scale at the good end, widened past rounding errors."""
        tenth = (self.high - self.low) * (0.1 + 1e-9)
        if self.direction == "higher_is_worse":
            return -np.inf, self.low + tenth
        return self.high - tenth, np.inf

    def reading(self) -> str:
        ends = f"Scores run from {self.low:g} to {self.high:g}"
        if self.ends_inferred:
            ends += " (inferred from the scores; set `score_scale` if not)"
        return f"{ends}. {direction_sentence(self.direction, self.direction_inferred)}"


def usual_ends(lowest: float, highest: float, above: list[float]) -> tuple[float, float]:
    """The smallest usual scale that fits. `above` is the share above each of `USUAL_TOPS`."""
    fitting = [top for top, share in zip(USUAL_TOPS, above, strict=True) if share <= _STRAY_SHARE]
    if lowest < 0 or not fitting:
        return lowest, max(highest, lowest + 1) if highest == lowest else highest
    return (1.0, 5.0) if fitting[0] == 5 and lowest >= 1 else (0.0, float(fitting[0]))


def direction_of(allowed_minus_blocked: Effect) -> Direction | None:
    if allowed_minus_blocked.p_differs() > 0.05:
        return None
    return "higher_is_better" if allowed_minus_blocked.value > 0 else "higher_is_worse"


def scale_of(scores: Floats, allowed: Flags, blocked: Flags) -> Scale:
    """Infer a scale from scores in hand and the decisions that went with them."""
    above = [float((scores > top).mean()) for top in USUAL_TOPS]
    low, high = usual_ends(float(scores.min()), float(scores.max()), above)
    decided, direction = allowed | blocked, None
    if min(allowed.sum(), blocked.sum()) >= 2:
        gap = weighted_gap(scores[decided], allowed[decided], np.ones(decided.sum()))
        direction = direction_of(gap)
    return Scale(
        low=low, high=high, direction=direction, ends_inferred=True, direction_inferred=True
    )
