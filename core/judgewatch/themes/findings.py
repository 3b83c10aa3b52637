"""What do the misses share, and what is new in an incident's traffic?"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import pandas as pd

from judgewatch.agreement.joined import joined, with_text
from judgewatch.agreement.labelled import reviewed_verdicts
from judgewatch.causes.traffic import BASELINE, incident_scope
from judgewatch.incidents.passed import incident_segments
from judgewatch.model.errors import UsageError
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted, percent
from judgewatch.pipelines.membership import pipeline_named
from judgewatch.pipelines.traffic import DELIVERED, Traffic
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.themes.queries import MOST_READ, at_random
from judgewatch.themes.traits import FEWEST_COMPARABLE, Theme, themes_of

_FEWEST = 5
Groups = tuple[pd.DataFrame, dict[str, pd.DataFrame]]


@dataclass(frozen=True)
class Themes:
    of: str  # What the items are, in the plural.
    items: int
    sentence: str
    themes: list[Theme]


@operation(route="misses")
def miss_themes(ws: Workspace, scope: Scope, pipeline: str | None = None) -> Themes:
    """Of one monitor, or of a pipeline.

    What all bad items share is no news, nor is what all allowed ones do. So a theme must set the
    misses apart from both.
    """
    known = joined(ws)
    if pipeline:
        chosen = pipeline_named(ws, scope, pipeline)
        scope = scope.only(*chosen.monitors)
    elif len(scope.monitor) != 1:
        raise UsageError("Name one monitor, or a pipeline.")

    def groups() -> Groups:
        if pipeline:
            rows = Traffic.of(ws, scope, chosen).where("fate", *DELIVERED).labelled.rows
            allowed = known.judged.merge(rows[["verdict_id", "bad"]], on="verdict_id")
        else:
            rows = reviewed_verdicts(ws, scope)
            allowed = rows[(rows["status"] == "counted") & (rows["side"] == "allow")]
        missed, passed = (
            with_text(ws, allowed[allowed["bad"] == bad].sort_values("verdict_id").head(MOST_READ))
            for bad in (True, False)
        )
        blocked = at_random(ws.verdicts, scope, ["block"])
        return missed, {"good items that passed": passed, "blocked items": blocked}

    return _themes(ws, (scope, pipeline), "confirmed misses", groups)


@operation
def incident_themes(ws: Workspace, incident: Incident, scope: Scope) -> Themes | None:
    """None for a kind that is not about decisions."""
    during, kind = incident_scope(incident, scope), incident.traits
    if kind.measure == "bad_output":
        return miss_themes(ws, during, incident.monitor)
    if not kind.is_of_traffic:
        return miss_themes(ws, during)
    if not (side := kind.to_read):
        return None
    word = {"allow": "allowed", "block": "blocked", "unchecked": "unchecked"}[side]

    def groups() -> Groups:
        store, segments = ws.verdicts, incident_segments(ws, incident)
        if side == "unchecked":
            decided = at_random(store, during, ["block", "allow"], segments)
            own = at_random(store, during, ["error", "undecided"], segments)
            return own, {"items that were decided": decided}
        before = during.during(incident.started_at - BASELINE, incident.started_at)
        own, usual = (at_random(store, period, [side], segments) for period in (during, before))
        return own, {f"items {word} before": usual}

    key = incident.id, incident.started_at, incident.ended_at, scope
    return _themes(ws, key, f"{word} items", groups)


def _themes(ws: Workspace, key: Hashable, of: str, groups: Callable[[], Groups]) -> Themes:
    def compute() -> Themes:
        own, others = groups()
        others = {name: rows for name, rows in others.items() if len(rows) >= FEWEST_COMPARABLE}
        if len(own) < _FEWEST:
            return Themes(of, len(own), f"There are too few {of} to compare: {len(own)}.", [])
        if not others:
            return Themes(of, len(own), f"There is too little to compare the {of} with.", [])
        found = themes_of(own, others)
        how = f"Set apart by {counted(len(found), 'thing')}" if found else "Nothing stands out"
        said = f"{how}, in {len(own):,} {of} compared with {' and with '.join(others)}."
        return Themes(of, len(own), said, found)

    return ws.cache.get(("themes", key), compute, QUARTER_HOUR)


def theme_cells(theme: Theme) -> dict[str, str]:
    terms = (f"“{one}”" if theme.kind == "text" else one for one in theme.terms)
    return {
        "What": f"{next(terms)}{', with ' * (len(theme.terms) > 1)}{', '.join(terms)}",
        "Share": f"{percent(theme.share)} ({theme.items:,})",
        "Elsewhere": f"{percent(theme.comparable_share)} of {theme.compared_with}",
        "Lift": f"{theme.lift:.1f}×" if theme.lift else "only here",
    }
