import sqlalchemy as sa

from judgewatch.model.scope import Scope
from judgewatch.model.verdict import pack_dimensions, unpack_dimensions
from judgewatch.store.dialect import dimension
from judgewatch.store.tables import verdicts
from tests.support.traffic import store, verdict


def test_packing_is_canonical():
    packed = pack_dimensions({"tenant": " a\x1fb ", "région": "eu", "blank": ""})
    assert packed == pack_dimensions({"région": "eu", "tenant": "a b"})
    assert unpack_dimensions(packed) == {"région": "eu", "tenant": "a b"}
    assert pack_dimensions({"blank": " "}) is None


def test_verdicts_are_grouped_by_a_dimension(ws):
    given = [
        {"tenant": "a"},
        {"tenant": "a", "zone": "x"},
        {"tenant": "b'"},
        {"subtenant": "a"},
        {},
    ]
    store(ws, [verdict(dimensions=pack_dimensions(one), cost_usd=0.5) for one in given])
    tenant = dimension(verdicts.c.dimensions, "tenant").label("tenant")
    rows = ws.verdicts.select(Scope(), tenant, verdicts.c.cost_usd).subquery().c
    with ws.verdicts.database.session() as session:
        found = session.tuples(
            sa.select(rows.tenant, sa.func.sum(rows.cost_usd)).group_by(rows.tenant)
        )
    assert dict(found) == {"a": 1.0, "b'": 0.5, None: 1.0}
