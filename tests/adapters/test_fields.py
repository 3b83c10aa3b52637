"""Dimensions and cost on the wire, and `emit` held to the one table of fields."""

import pytest

from judgewatch import emit
from judgewatch.model.verdict import FIELDS, MOST_DIMENSIONS, unpack_dimensions
from tests.adapters.sending import LABEL, NAME, event, log, received, request, settings_from, span

TENANT = settings_from('dimensions.tenant = "app.tenant"')
RULING = {NAME: "m", LABEL: "block"}


def dimensions_in(message, settings=TENANT):
    table, _ = received(message, settings)
    return list(map(unpack_dimensions, table["dimensions"].to_pylist()))


@pytest.mark.parametrize("count", [1, 20], ids=["one by one", "by column"])
def test_the_nearest_value_of_a_dimension_wins(count):
    resource = {"app.tenant": "of all", "judgewatch.dimension.region": "eu"}
    around = {"app.tenant": "acme", "judgewatch.dimension.plan": "free"}
    own = RULING | {"judgewatch.dimension.plan": 2, "judgewatch.dimension.region": " "}
    spans = [span(around, number=n + 1, events=[event(own)]) for n in range(count)]
    expected = {"tenant": "acme", "plan": "2", "region": "eu"}
    assert dimensions_in(request(*spans, resource=resource)) == [expected] * count


def test_an_event_does_not_take_its_spans_cost():
    cost = {"judgewatch.cost_usd": 0.5}
    table, _ = received(request(span(cost, events=[event(RULING)]), span(RULING | cost, number=2)))
    assert sorted(table["cost_usd"].to_pylist(), key=bool) == [None, 0.5]


@pytest.mark.parametrize("count", [1, 20])
def test_too_many_dimensions_cost_no_verdict_and_are_reported(count):
    many = {f"judgewatch.dimension.d{n:02}": "x" for n in range(50)}
    message = request(*(log(RULING | many, number=n + 1) for n in range(count)))
    assert list(map(len, dimensions_in(message))) == [MOST_DIMENSIONS] * count
    assert [n for one, n in received(message)[1].notices.items() if "dim" in one.cause] == [count]


def test_a_dimension_cannot_take_a_built_in_name():
    with pytest.raises(ValueError, match="'service' cannot name a dimension"):
        settings_from('dimensions.service = "app.name"')


def test_emit_can_send_every_field_that_a_sender_may_give():
    sent = {*emit._KEYS.values(), LABEL}
    given = {name: one for name, one in FIELDS.items() if one.owner not in (None, "resource")}
    assert [name for name, one in given.items() if sent.isdisjoint(one.attributes.split())] == []
