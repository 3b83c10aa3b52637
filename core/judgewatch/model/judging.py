"""The question that a replay or a canary run puts to a team's judge, and its answer."""

from dataclasses import dataclass
from typing import Literal

from judgewatch.model.decision import Decision

Direction = Literal["higher_is_better", "higher_is_worse"]
# A 32-bit 0.7 arrives as 0.699999988. A score this little under a threshold, as a share, is at it.
ROUNDING = 5.96e-8


@dataclass(frozen=True, kw_only=True)
class Question:
    """The fields are a public contract. None of them may give the expected answer away."""

    item_id: str
    monitor: str
    content: str
    input: str | None = None
    stage: str | None = None


@dataclass(frozen=True, kw_only=True)
class Answer:
    decision: Decision
    outcome: str | None = None  # The judge's own word.
    score: float | None = None
    explanation: str | None = None  # For an error, what went wrong.


def failure(reason: str) -> Answer:
    return Answer(decision="error", explanation=reason)


@dataclass(frozen=True)
class Cutoff:
    """How a bare score becomes a decision."""

    threshold: float | None = None
    direction: Direction | None = None

    def decide(self, score: float) -> Decision:
        if self.threshold is None or self.direction is None:
            return "undecided"
        is_high = score >= self.threshold - abs(self.threshold) * ROUNDING
        return "block" if is_high == (self.direction == "higher_is_worse") else "allow"


NO_CUTOFF = Cutoff()
