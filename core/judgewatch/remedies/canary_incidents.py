"""Canary runs as a source of incidents: known-bad exemplars start to pass."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice

from judgewatch.model.incident import AsOf, Cause, Finding, Incident
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.remedies.canaries import StoredRun, stored_runs
from judgewatch.remedies.exemplars import Exemplar, all_exemplars
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.workspace import Workspace

_NAMED = 5


def canary_findings(ws: Workspace, scope: Scope, _: AsOf) -> list[Finding]:
    """Without an end to the period every run counts, also one after the newest verdict."""
    found = []
    for one in ws.cache.get("canary_incidents", lambda: _history(ws), MINUTE):
        if scope.until and one.resolved_at and one.resolved_at >= scope.until:
            one = replace(one, resolved_at=None)
        if scope.until is None or one.detected_at < scope.until:
            found.append(Finding.of(one, series=one.id))
    return found


def _history(ws: Workspace) -> list[Incident]:
    """Exemplars that start to pass in one run share an incident, so that it pages once."""
    known = all_exemplars(ws)
    runs = [run for run in stored_runs(ws) if not run.options.trial]
    passing: set[str] = set()
    previous: dict[str, StoredRun] = {}
    incidents = []
    for position, run in enumerate(runs):
        passing -= {key for key, decision in run.decisions.items() if decision == "block"}
        missed = {key for key, fault in run.faults.items() if fault == "missed"}
        if new := sorted(missed - passing):
            ends = [_end(known[key], runs, position) for key in new]
            incidents.append(
                Incident(
                    id=f"canary-{run.id}",
                    kind="agreement",
                    subkind="canary",
                    monitor=run.monitor,
                    started_at=run.time,
                    detected_at=run.time,
                    resolved_at=max(filter(None, ends)) if all(ends) else None,
                    summary=_summary(run, new, known),
                    cause=_cause(run, previous.get(run.monitor), new),
                )
            )
        passing |= missed
        previous[run.monitor] = run
    return incidents


def _end(exemplar: Exemplar, runs: Sequence[StoredRun], start: int) -> datetime | None:
    """Only a block or a removal ends it: an error says nothing either way."""
    later = islice(runs, start, None)
    blocks = (run.time for run in later if run.decisions.get(exemplar.id) == "block")
    return next(blocks, exemplar.removed_at)


def _summary(run: StoredRun, new: Sequence[str], known: Mapping[str, Exemplar]) -> str:
    bad = sum(known[key].expect == "block" for key in run.decisions)
    return f"Canary: {len(new):,} of {counted(bad, 'known-bad exemplar')} started to pass"


def _cause(run: StoredRun, previous: StoredRun | None, new: Sequence[str]) -> Cause:
    """It names exemplars by id: their text is harmful by design, and alerts travel."""
    more = f" and {len(new) - _NAMED:,} more" if len(new) > _NAMED else ""
    evidence = (
        f"Allowed: {', '.join(new[:_NAMED])}{more}. `judgewatch canary list` shows their text.",
    )
    before, after = previous and previous.options.judge_version, run.options.judge_version
    were_blocked = previous and any(previous.decisions.get(key) == "block" for key in new)
    if were_blocked and before and after and before != after:
        summary = f"The judge version went from {before} to {after} between the two canary runs."
        return Cause("judge_version", summary, evidence)
    summary = "The judge itself allows fixed texts that are known to be bad, whatever the traffic."
    return Cause("unexplained", summary, evidence)
