"""Lets checks other than the rate detector, such as agreement and canaries, raise incidents."""

from collections.abc import Callable
from datetime import datetime
from importlib import import_module

from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.runtime.workspace import Workspace

Source = Callable[[Workspace, Scope, datetime], list[Incident]]
_SOURCES: list[Source] = []


def incident_source(source: Source) -> Source:
    """Register `source(ws, scope, as_of)`. It is asked often, so it must cache its work."""
    _SOURCES.append(source)
    return source


def contributed_incidents(ws: Workspace, scope: Scope, as_of: datetime) -> list[Incident]:
    import_module("judgewatch.agreement.incidents")
    import_module("judgewatch.remedies.canary_incidents")
    return [incident for source in _SOURCES for incident in source(ws, scope, as_of)]
