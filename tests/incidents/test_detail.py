import pytest

from judgewatch.admin.exports import passed_verdicts
from judgewatch.causes.charts import before_after_chart
from judgewatch.incidents.detail import incident_detail
from judgewatch.incidents.passed import Passed
from judgewatch.model.scope import Scope
from tests.causes.streams import END, ONSET, at, incident, send, stream
from tests.support.traffic import store, verdict, verdicts


def test_likely_misses_come_first_each_with_its_reason(ws):
    def one(outcome, hour, monitor="guard", **fields):
        return verdict(monitor, outcome, at(hour), **fields)

    store(
        ws,
        verdicts(50, monitor="guard", at=at(ONSET - 5), score=0.2),
        verdicts(50, monitor="guard", at=at(ONSET), score=0.1),
        [
            one("block", ONSET - 5, score=0.9, content="same text"),
            one("allow", ONSET + 1, score=0.1, content="same text", item_id="repeat"),
            one("allow", ONSET + 2, score=0.1, content="same text", item_id="repeat"),
            one("block", ONSET - 5, score=0.9, content="blocked by a fluke"),
            *(
                one("allow", ONSET + n, score=0.1, content="blocked by a fluke")
                for n in (-4, -3, 1)
            ),
            one("allow", ONSET + 1, score=0.49, item_id="borderline"),
            one("allow", ONSET + 1, score=0.1, item_id="shared"),
            one("block", ONSET + 1, monitor="other", item_id="shared"),
            one("allow", ONSET - 1, score=0.499, item_id="too early"),
        ],
    )
    readings = incident_detail(ws, incident(), Scope()).readings
    assert [(one.item_id, one.reason.split()[0]) for one in readings[:3]] == [
        ("repeat", "This"),
        ("borderline", "Its"),
        ("shared", "Another"),
    ]
    assert {(one.decision, one.reason) for one in readings[3:]} == {("allow", "Picked at random")}


def test_readings_and_the_chart_look_where_the_cause_points(ws):
    broken = {"service": "<b>chat</b>"}
    send(
        ws,
        stream(0.1, until=ONSET, **broken),
        stream(0, since=ONSET, **broken),
        stream(0.1, 600, service="search"),
    )
    detail = incident_detail(ws, incident(), Scope())
    found = ws.verdicts.with_keys(Scope(), [r.verdict_id for r in detail.readings], ["verdict_id"])
    assert set(found["service"]) == {"<b>chat</b>"}
    search, chat = detail.comparisons[0].rows
    assert (chat.usual, chat.during.estimate, chat.share, search.during.estimate) == pytest.approx(
        (0.1, 0, 0.25, 0.1), abs=0.02
    )
    ticks = before_after_chart(detail.comparisons[0]).layout.yaxis.ticktext
    assert ticks == ("search", "&lt;b&gt;chat&lt;/b&gt;")


def test_a_silence_is_compared_by_volume(ws):
    send(ws, stream(0.1, until=ONSET, service="chat"), stream(0.1, 100, service="search"))
    [comparison] = incident_detail(ws, incident("silent", service="chat"), Scope()).comparisons
    volumes = [value for row in comparison.rows for value in (row.usual, row.during.estimate)]
    assert volumes == pytest.approx([200, 0, 100, 100], abs=12)


@pytest.mark.parametrize(("category", "allowed"), [(None, 12), ("a", 7)])
def test_the_export_holds_exactly_what_got_through(ws, category, allowed):
    during = {"monitor": "guard", "at": at(ONSET)}
    store(
        ws,
        verdicts(4, 3, 2, category="a", **during),
        verdicts(3, category=["a", "b"], **during),
        verdicts(5, category="b", **during),
        verdicts(9, category="a", environment="staging", **during),
        verdicts(9, category="a", monitor="other", at=at(ONSET)),
        verdicts(9, category="a", monitor="guard", at=at(ONSET - 1)),
        verdicts(9, category="a", monitor="guard", at=at(END)),
    )
    resolved = incident(category=category, resolved_at=at(END))
    decisions = passed_verdicts(ws, resolved, Scope()).read_all()["decision"].to_pylist()
    assert sorted(decisions) == ["allow"] * allowed + ["error"] * 2
    assert incident_detail(ws, resolved, Scope()).passed == Passed(allowed, 2)
