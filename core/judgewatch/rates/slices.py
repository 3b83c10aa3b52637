"""Cuts traffic by a dimension: a built-in one, or a team's own."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches

from judgewatch.model.errors import UsageError
from judgewatch.model.scope import EVERYTHING, NOT_SET, Scope, field_named
from judgewatch.model.verdict import BUILT_IN_DIMENSIONS, DIMENSION_COLUMN, OTHER, unpack_dimensions
from judgewatch.rates.queries import busiest
from judgewatch.rates.recent import newest_of_all
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

MOST_SLICES = 20
_NEWEST_VERDICTS, _MOST_SETS, _MOST_NAMES = 20_000, 5000, 500


@operation
def slices(ws: Workspace, scope: Scope, name: str) -> dict[str, Scope]:
    """The scope of each of a dimension's busiest values, and as `OTHER`, that of all the rest."""
    field = field_named(name.strip())
    if field in ("monitor", "environment"):
        raise UsageError(f"split: {field} cannot be split by. Filter by it instead.")
    if problem := _unknown(ws, field):
        raise UsageError(f"split: {problem}")

    def compute() -> list[str]:
        found = busiest(ws.verdicts, scope, [field], MOST_SLICES + 1)
        return [value or NOT_SET for value, _ in found]

    values = ws.cache.get(("slices", scope, field), compute, MINUTE)
    # The field's own filters go: beside the new one, any of their values would do.
    bare = scope.without(field)
    found = {v: replace(bare, where=(*bare.where, f"{field}={v}")) for v in values[:MOST_SLICES]}
    if len(values) > MOST_SLICES:
        found.pop(OTHER, None)  # A value of that very name joins the rest.
        rest = (f"{field}!={value}" for value in found)
        found[OTHER] = replace(scope, where=(*scope.where, *rest))
    return found


def unknown_dimensions(ws: Workspace, scope: Scope) -> Iterator[str]:
    """A misspelt name would otherwise only give an empty answer."""
    return filter(None, (_unknown(ws, one.field) for one in scope.narrowing))


def _unknown(ws: Workspace, field: str) -> str | None:
    if not field.startswith(DIMENSION_COLUMN):
        return None
    name = field.removeprefix(DIMENSION_COLUMN)
    if name in slice_choices(ws):
        return None
    known = ws.cache.get(
        "dimension names", lambda: ws.verdicts.dimension_names(EVERYTHING, _MOST_NAMES), MINUTE
    )
    if name in known or len(known) >= _MOST_NAMES:
        return None
    names = [*known, *BUILT_IN_DIMENSIONS]
    close = get_close_matches(name, names, n=1)
    hint = f"Is it {close[0]}?" if close else f"Use one of {', '.join(names[-30:])}."
    return f"No verdict has a dimension called {name}. {hint}"


@operation
def slice_choices(ws: Workspace) -> dict[str, list[str]]:
    """The dimensions of the newest verdicts, the team's own first, with their busiest values."""

    def compute() -> dict[str, list[str]]:
        newest = newest_of_all(ws, EVERYTHING, _NEWEST_VERDICTS)
        sizes: dict[str, Counter[str]] = defaultdict(Counter)
        fields = ["dimensions", *BUILT_IN_DIMENSIONS]
        for packed, *values, size in busiest(ws.verdicts, newest, fields, _MOST_SETS):
            named = unpack_dimensions(packed) | dict(zip(BUILT_IN_DIMENSIONS, values, strict=True))
            for name, value in named.items():
                if value:
                    sizes[name][value] += size
        names = sorted(sizes, key=lambda name: (name in BUILT_IN_DIMENSIONS, name))
        return {name: [one for one, _ in sizes[name].most_common(MOST_SLICES)] for name in names}

    return ws.cache.get("slice choices", compute, MINUTE)
