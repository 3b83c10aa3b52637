"""A sender's clock that is wrong, and which verdicts are taken to come from it.

Everything is in whole seconds, and moments count from the epoch. A verdict's lead is its time less
its arrival. Verdicts name no host, so the clocks of one service are told apart by their leads.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Seconds = NDArray[np.int64]
SLACK = 5 * 60  # Leads this near each other are one clock's, and a smaller lead is no fault.
LATE = 2 * SLACK  # A verdict that arrives sooner is from a right clock.
SPREAD = 30 * 60  # Verdicts from the future with no wider gap between them share a clock.
FURTHEST_BEHIND = 86_400 + SLACK  # What is older is history, however steadily it comes.
_LONGEST_PATIENCE = 6 * 3600
_LATELY = 3600


@dataclass(frozen=True, kw_only=True)
class WrongClock:
    service: str | None
    offset: int  # How far it is ahead. Its verdicts are stored so much earlier.
    first: int  # This and `last` bound the times that it gave, as they were sent.
    last: int
    began_at: int  # When its first verdict arrived. The other moments are arrivals too.
    heard_at: int
    verdicts: int = 0
    pause: int = 0  # The longest wait for it of late.
    service_heard_at: int = 0
    right_at: int = 0  # When the service last sent a verdict by a right clock.

    @property
    def is_over(self) -> bool:
        """Whether its service has carried on without it for longer than it pauses."""
        patience = min(max(3 * self.pause, SLACK), _LONGEST_PATIENCE)
        return self.service_heard_at - self.heard_at >= patience

    @property
    def is_shared(self) -> bool:
        """Whether its service has lately been heard by a right clock too."""
        return self.right_at > max(self.began_at + SLACK, self.heard_at - _LATELY)

    def claims(self, times: Seconds, arrival: int) -> NDArray[np.bool_]:
        """Which of its service's verdicts may be its own, come promptly or after a wait."""
        leads = times - arrival
        is_prompt = abs(leads - self.offset) <= SLACK
        if self.is_over:
            # Only a clock puts a verdict in the future, but a backlog passes through any lag.
            return is_prompt & (leads > SLACK)
        has_waited = (leads < self.offset) & (times >= self.first - SLACK)
        is_alone = self.heard_at - self.began_at >= SLACK and not self.is_shared
        return is_prompt | (has_waited & ((leads > SLACK) | is_alone))

    def continues(self, other: "WrongClock") -> bool:
        """Whether the other is this one, first seen in a backlog and so by too small a lead."""
        return (
            other.service == self.service
            and other.heard_at - SLACK <= self.began_at
            and -SLACK <= self.first - other.last <= SPREAD
        )

    def joined(self, other: "WrongClock") -> "WrongClock":
        """With more that is known of the same clock."""
        return replace(
            self,
            first=min(self.first, other.first),
            last=max(self.last, other.last),
            began_at=other.began_at if self.is_over else min(self.began_at, other.began_at),
            heard_at=max(self.heard_at, other.heard_at),
            verdicts=self.verdicts + other.verdicts,
            pause=max(other.pause, other.began_at - self.heard_at, self.pause * 9 // 10),
            service_heard_at=max(self.service_heard_at, other.service_heard_at),
            right_at=max(self.right_at, other.right_at),
        )


@dataclass(frozen=True, kw_only=True)
class Misdated:
    """A service's stored verdicts that came before their clock was known."""

    service: str | None
    leads: tuple[int, int]  # The least and the greatest, as they are stored.
    since: int  # The earliest arrival.
    by: int  # What must be added to their times.


def is_right(leads: Seconds) -> NDArray[np.bool_]:
    return (leads >= -LATE) & (leads <= SLACK)


def batches_ahead(leads: Seconds) -> list[NDArray[np.intp]]:
    """The places of each clock's verdicts, among some that came together from the future.

    A slow exporter's batch may begin in the past, and is moved as a whole.
    """
    order = np.argsort(leads)
    ordered = leads[order]
    is_gap = np.diff(ordered) > np.where(ordered[:-1] > SLACK, SPREAD, SLACK)
    return [run for run in np.split(order, np.flatnonzero(is_gap) + 1) if leads[run[-1]] > SLACK]
