"""The sentence that sums up an incident."""

import math
from dataclasses import replace

from judgewatch.model.estimate import Estimate
from judgewatch.model.incident import Incident
from judgewatch.model.text import percent
from judgewatch.runtime.workspace import Workspace

_Z_95 = 1.96


def period_words(ws: Workspace, incident: Incident) -> str:
    say = ws.settings.calendar.say
    if incident.ended_at is None:
        return f"since {say(incident.started_at)}"
    start, end = say(incident.started_at), say(incident.ended_at)
    day, _, time = end.rpartition(" ")
    return f"from {start} to {time if start.startswith(day) else end}"


def blocks_summary(
    incident: Incident, decided: float, blocked: float, expected: float, variance: float, when: str
) -> Incident:
    gap, margin = expected - blocked, _Z_95 * math.sqrt(variance)
    blocks = f"{about(abs(gap))} {'fewer' if gap > 0 else 'more'} blocks than expected"
    missing = Estimate(max(gap, 0), max(gap - margin, 0), max(gap + margin, 0))
    usual, observed = expected / decided, blocked / decided
    return replace(
        incident,
        expected_rate=usual,
        observed_rate=observed,
        missing_blocks=None if incident.traits.rises else missing,
        summary=f"{percent(usual)} → {percent(observed)} {when}, about {blocks}",
    )


def about(number: float) -> str:
    """Two significant digits: the rest would be noise."""
    return f"{round(float(f'{number:.2g}')):,}"
