"""Is an open incident happening now, or was it only found in loaded history?

History that ends in a fault leaves it open, and any history ends in silence. Neither is news.
"""

from datetime import datetime, timedelta

from judgewatch.alerts.queries import prompt_span
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.rates.rates import rates
from judgewatch.runtime.workspace import Workspace

_WEEK = timedelta(days=8)  # With a day to spare, for monitors that run weekly.
_ENOUGH_LIVE_TRAFFIC = timedelta(minutes=30)


def is_history(ws: Workspace, incident: Incident, at: datetime) -> bool:
    scope = Scope(
        monitor=(incident.monitor,), service=(incident.service,) if incident.service else ()
    )
    delay = timedelta(minutes=ws.settings.alerts.max_delay_minutes)
    if incident.traits.is_silence:
        # A file ends without anything having stopped, however recent it is.
        before = scope.during(incident.started_at - _WEEK, incident.detected_at)
        return prompt_span(ws.verdicts, before, delay, imported=False) is None
    if not incident.traits.is_of_traffic:
        # It rests on labels, which come days after their verdicts.
        lately = prompt_span(ws.verdicts, scope.during(at - _WEEK, None), delay, imported=True)
        return lately is None or at - incident.detected_at > _WEEK
    live = prompt_span(ws.verdicts, scope.during(incident.started_at, None), delay, imported=True)
    if live is None:
        return True
    first, last = live
    if first <= incident.detected_at:
        return False
    is_enough = last - first >= min(_ENOUGH_LIVE_TRAFFIC, delay / 2)
    return not (is_enough and _still_shows(ws, incident, scope.during(first, None)))


def _still_shows(ws: Workspace, incident: Incident, scope: Scope) -> bool:
    """Whether the rate in scope is nearer the incident's level than the usual one, or past it."""
    expected, observed = incident.expected_rate, incident.observed_rate
    if expected is None or observed is None:
        return True
    row = next((row for row in rates(ws, scope) if row.category == incident.category), None)
    if row is None:
        return False
    rate = row.block_rate if incident.traits.measure == "block_rate" else row.unchecked_rate
    return rate is not None and abs(rate - observed) <= abs(rate - expected)
