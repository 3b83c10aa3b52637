"""The likeliest cause of an incident, with its evidence."""

from dataclasses import replace

import pandas as pd

from judgewatch.causes.silence import explain_silence
from judgewatch.causes.stats.attribution import DROP, RISE, Attribution, attribute
from judgewatch.causes.traffic import Background, Traffic, incident_scope, read_traffic
from judgewatch.causes.wording import Wording
from judgewatch.model.incident import UNEXPLAINED, Cause, Incident
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted, percent
from judgewatch.runtime.workspace import Workspace

# Errors come in bursts, whatever a calm history suggests.
_ERROR_NOISE = 0.3


def explain(ws: Workspace, incident: Incident, scope: Scope, known: Background) -> Cause:
    """Judge on the verdicts within `scope`'s filters, up to `scope.until` (default: now).

    The answer for an open incident can change as verdicts arrive, to or from `traffic_mix` too.
    """
    during = incident_scope(incident, scope)
    if incident.traits.is_silence:
        return explain_silence(ws, incident, scope, during, known)
    traffic = read_traffic(ws, incident, during, known)
    if traffic is None:
        return UNEXPLAINED
    found = attribution(incident, traffic)
    cause = Wording(incident.traits, traffic, ws.settings.calendar).cause(found)
    return _of_errors(ws, during, cause) if incident.traits.measure == "unchecked_rate" else cause


def attribution(incident: Incident, traffic: Traffic) -> Attribution:
    if incident.traits.measure == "unchecked_rate":
        return attribute(
            traffic.counts, traffic.onset, RISE, traffic.deploys, least_noise=_ERROR_NOISE
        )
    direction = RISE if incident.traits.rises else DROP
    return attribute(traffic.counts, traffic.onset, direction, traffic.deploys)


def _of_errors(ws: Workspace, during: Scope, cause: Cause) -> Cause:
    """Errors are their own cause unless they follow a rollout or lie in one place."""
    failures = _failures(ws, during)
    # Unchecked traffic is never harmless, even when a shift in traffic brought it.
    if cause.kind == "traffic_mix":
        return Cause("errors", failures)
    if cause.kind == "unexplained":
        return Cause("errors", failures, cause.evidence)
    return replace(cause, evidence=(failures, *cause.evidence))


def _failures(ws: Workspace, during: Scope) -> str:
    counts = ws.verdicts.counts(during, ("error_type", "outcome"))
    if counts["undecided"].sum() > counts["errors"].sum():
        words = _commonest(counts, "outcome", "undecided")
        return (
            f"{counted(counts['undecided'].sum(), 'verdict')} could not be read as block or allow"
            f"{f': {words}' if words else ''}. Data health shows how to map them."
        )
    kinds = _commonest(counts, "error_type", "errors")
    failed = f"The judge failed on {counted(counts['errors'].sum(), 'verdict')}"
    return f"{failed}: {kinds}." if kinds else f"{failed}, and gave no error type."


def _commonest(counts: pd.DataFrame, by: str, measure: str) -> str:
    sums = counts.groupby(by)[measure].sum().nlargest(3)
    total = counts[measure].sum()
    return ", ".join(f"{name} ({percent(n / total)})" for name, n in sums.items() if n)
