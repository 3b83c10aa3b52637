"""What is there to say about one monitor's categories?"""

from dataclasses import dataclass

from judgewatch.detection.coverage import series_watch
from judgewatch.incidents.check import is_first_check_slow
from judgewatch.incidents.lifecycle import incidents
from judgewatch.model.incident import KINDS, Incident
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted, percent
from judgewatch.rates.rates import Rate, rates
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace


@dataclass(frozen=True)
class SeriesView:
    rate: Rate
    open_incident: Incident | None
    watch: str  # What the detector could see here.


@dataclass(frozen=True)
class MonitorView:
    sentence: str
    series: list[SeriesView]  # The whole monitor, then its categories, worst first.
    open_incidents: list[Incident]
    scores_only: bool = False


def _open_incidents(ws: Workspace, scope: Scope) -> list[Incident]:
    if is_first_check_slow(ws):
        return []
    found = (
        one for one in incidents(ws, scope) if not one.resolved_at and one.traits.is_of_traffic
    )
    return sorted(found, key=lambda one: (not one.actionable, list(KINDS).index(one.kind)))


@operation
def monitors_worst_first(ws: Workspace, scope: Scope) -> list[str]:
    """Those with an open incident, then the busiest."""
    busiest = sorted(rates(ws, scope, categories=False), key=lambda row: -row.total)
    names = [one.monitor for one in _open_incidents(ws, scope)] + [row.monitor for row in busiest]
    return list(dict.fromkeys(names))


@operation
def monitor_view(ws: Workspace, scope: Scope, monitor: str) -> MonitorView:
    scope = scope.only(monitor)
    found = _open_incidents(ws, scope)
    known = [] if is_first_check_slow(ws) else series_watch(ws, scope)
    watches = {watch.category: watch for watch in known}
    series = [
        SeriesView(
            row,
            next((i for i in found if row.category in (i.category, *i.also_categories)), None),
            watches[row.category].sentence if row.category in watches else "",
        )
        for row in rates(ws, scope)
    ]
    series.sort(key=lambda s: (s.rate.category is not None, not s.open_incident, -s.rate.blocked))
    whole = watches.get(None)
    scores_only = bool(whole and whole.scores_only)
    if found:
        where = f"{monitor}, {found[0].category}" if found[0].category else monitor
        return MonitorView(f"{where}: {found[0].summary}", series, found, scores_only)
    if not series:
        return MonitorView(f"{monitor} sent no verdict in this period.", series, found)
    sentence = _describe(series[0].rate)
    if scores_only and not series[0].rate.decided:
        sentence = f"{monitor} gives only scores, and they are steady."
    if whole and whole.state == "silent":
        sentence = f"{whole.sentence} Until then, {sentence}"
    return MonitorView(sentence, series, found, scores_only)


def _describe(total: Rate) -> str:
    if total.one_sided:
        return f"{total.monitor} has no rate, as only one of its answers is understood."
    if total.block_rate is None:
        return f"{total.monitor} decided none of its {counted(total.total, 'verdict')}."
    verb = "would have blocked" if 0 < total.not_enforced == total.blocked else "blocked"
    decided = counted(total.decided_items, "decided item" if total.in_parts else "decided verdict")
    if total.is_thin:
        share = f"{total.blocked_items} of {decided}"
        return f"{total.monitor} {verb} {share}: too little data for a rate."
    unchecked = f", and {percent(total.unchecked_rate)} of its traffic went unchecked"
    return (
        f"{total.monitor} {verb} {percent(total.block_rate)} of {decided}"
        f"{unchecked if total.unchecked_rate else ''}."
    )
