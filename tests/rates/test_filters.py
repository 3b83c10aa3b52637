"""A filter keeps the same verdicts in a query, in the rollups and in rows that were read."""

from datetime import timedelta
from itertools import cycle, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgewatch.model.scope import EVERYTHING, NOT_SET, Scope
from judgewatch.model.verdict import pack_dimensions
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings
from tests.support.traffic import MONDAY, store, verdict

LATER = MONDAY + timedelta(hours=1)


@pytest.fixture(scope="module", params=[{}, {"non_production": []}])
def mixed(request):
    kinds = product(["a", "old"], [None, "x"], [None, "prod", "Dev"], [None, MONDAY, LATER])
    with Workspace(settings=Settings(monitors={"b": {"aliases": ["old"]}}, **request.param)) as ws:
        own = cycle(
            [None, *(pack_dimensions({"zone": z, "subzone": "b"}) for z in ("a", "b'", "a"))]
        )
        store(
            ws,
            [
                verdict(m, "allow", service=s, environment=e, at=t, stage=s, dimensions=next(own))
                for m, s, e, t in kinds
            ],
        )
        yield ws, ws.verdicts.database.frame(ws.verdicts.select(EVERYTHING))


def some(*values):
    return st.lists(st.sampled_from(values), max_size=2).map(tuple)


@settings(max_examples=30)
@given(
    st.builds(
        Scope,
        since=st.sampled_from([None, MONDAY, LATER]),
        until=st.sampled_from([None, LATER]),
        monitor=some("a", "b", "old"),
        service=some("x", NOT_SET),
        environment=some("all", "prod", "Dev", NOT_SET),
        where=some("zone=a", "zone=b'", "zone!=a", f"zone!={NOT_SET}", "stage=x", "service!=x"),
    )
)
def test_every_way_of_filtering_agrees(mixed, scope):
    ws, everything = mixed
    selected = ws.verdicts.database.frame(ws.verdicts.select(scope))
    assert set(ws.verdicts.in_scope(everything, scope).verdict_id) == set(selected.verdict_id)
    assert ws.verdicts.counts(scope).allowed.sum() == len(selected)
    times = selected.time.dropna()
    assert ws.verdicts.time_span(scope) == ((times.min(), times.max()) if len(times) else None)


def test_a_missing_environment_is_production(mixed):
    ws, everything = mixed
    kept = ws.verdicts.in_scope(everything, Scope(monitor=("old",), service=(NOT_SET,)))
    assert len(kept) == (6 if ws.settings.non_production else 9)
