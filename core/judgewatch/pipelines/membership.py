"""Which monitors make a pipeline: those that the settings name, or that judge the same requests."""

import math
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
from scipy.sparse.csgraph import connected_components

from judgewatch.agreement.joined import joined
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import Scope
from judgewatch.pipelines.queries import shared_requests
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

_READ_OF_EACH = 500
_LEAST_SHARED = 0.2  # Of a monitor's requests. Less may be ids that happen to be alike.
_NAMED = 3


@dataclass(frozen=True)
class Pipeline:
    name: str
    monitors: tuple[str, ...]
    objective: float | None = None


@operation(route="pipelines")
def pipelines(ws: Workspace, scope: Scope) -> list[Pipeline]:
    """Those that have a monitor in scope: first those of the settings, then the busiest."""
    anytime = Scope(environment=scope.environment)
    found = ws.cache.get(("pipelines", anytime), lambda: _found(ws, anytime), QUARTER_HOUR)
    return [one for one in (*configured(ws), *found) if _is_wanted(ws, scope, one)]


def worth_reporting(ws: Workspace, scope: Scope, others: int) -> list[Pipeline]:
    """Those of the settings, or without any, so many of the busiest that have labels."""
    if ws.settings.pipelines:
        return [one for one in configured(ws) if _is_wanted(ws, scope, one)]
    labelled = set(joined(ws).frame["monitor"].unique())
    found = pipelines(ws, scope) if labelled else []
    return [one for one in found if labelled & set(one.monitors)][:others]


def _is_wanted(ws: Workspace, scope: Scope, pipeline: Pipeline) -> bool:
    wanted = set(map(ws.settings.monitor_name, scope.monitor))
    return not wanted or not wanted.isdisjoint(pipeline.monitors)


def configured(ws: Workspace) -> list[Pipeline]:
    known = ws.settings.pipelines.items()
    return [Pipeline(name, ws.settings.members_of(name), one.objective) for name, one in known]


def pipeline_named(ws: Workspace, scope: Scope, name: str) -> Pipeline:
    """By its name, or by that of a monitor which is in no other."""
    known = configured(ws) if name in ws.settings.pipelines else pipelines(ws, scope.only())
    fitting = [one for one in known if one.name == name]
    fitting = fitting or [one for one in known if ws.settings.monitor_name(name) in one.monitors]
    if len(fitting) == 1:
        return fitting[0]
    close = get_close_matches(name, [one.name for one in known], n=1)
    hint = f"Is it {close[0]}?" if close else "`judgewatch delivered` lists them."
    raise UsageError(f"No pipeline is called {name}. {hint}")


def _found(ws: Workspace, scope: Scope) -> list[Pipeline]:
    counts = ws.verdicts.counts(scope).set_index("monitor").sort_index()
    taken = [name for one in configured(ws) for name in one.monitors]
    sizes = (counts["blocked"] + counts["allowed"]).drop(taken, errors="ignore")
    sizes = sizes[sizes > 0].sort_values(ascending=False, kind="stable")
    links = np.eye(len(sizes), dtype=bool)
    if len(sizes) > 1:
        one_in = {str(name): math.ceil(size / _READ_OF_EACH) for name, size in sizes.items()}
        pairs = shared_requests(ws.verdicts, scope.only(*one_in), one_in)
        shared = pairs.pivot(index="monitor", columns="other", values="requests")
        table = shared.reindex(index=sizes.index, columns=sizes.index).to_numpy(float)
        links |= table >= _LEAST_SHARED * table.diagonal()[:, None]
    groups = connected_components(links, directed=False)[1] if len(sizes) else np.zeros(0)
    members = (tuple(sorted(sizes.index[groups == group])) for group in np.unique(groups))
    return [Pipeline(_name(monitors), monitors) for monitors in members]


def _name(monitors: tuple[str, ...]) -> str:
    if len(monitors) > _NAMED:
        return f"{' + '.join(monitors[: _NAMED - 1])} + {len(monitors) - _NAMED + 1} more"
    return " + ".join(monitors)
