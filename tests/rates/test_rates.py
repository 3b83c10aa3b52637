from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from judgewatch.model.scope import NOT_SET, Scope
from judgewatch.rates.catalog import left_out
from judgewatch.rates.rates import rates
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings
from tests.support.traffic import HOUR, MONDAY, configure, store, verdict, verdicts


def by_category(ws, **scope):
    return {row.category: row for row in rates(ws, Scope(**scope))}


def test_errors_and_undecided_stand_beside_the_rate(ws):
    store(ws, verdicts(45, 5, 49), [verdict(outcome="maybe")])
    (row,) = rates(ws, Scope())
    assert (row.allowed, row.blocked, row.errors, row.undecided) == (45, 5, 49, 1)
    assert (row.block_rate, row.unchecked_rate) == (0.1, 0.5)
    expected = proportion_confint(5, 50, method="wilson")
    assert (row.interval.low, row.interval.high) == pytest.approx(expected)


def test_nothing_decided_is_no_rate(ws):
    store(ws, verdicts(error=3))
    (row,) = rates(ws, Scope())
    assert (row.block_rate, row.interval) == (None, None)


def test_an_empty_store_has_no_rows(ws):
    assert rates(ws, Scope()) == rates(ws, Scope(), "day") == left_out(ws, Scope()) == []


def test_a_segment_is_rated_over_its_own_verdicts(ws):
    store(ws, verdicts(90, 10, category="chat"), verdicts(99, 1, category="code"))
    rows = by_category(ws)
    assert {c: row.block_rate for c, row in rows.items()} == {
        None: 0.055,
        "chat": 0.1,
        "code": 0.01,
    }
    assert rows["chat"].category_kind == "segment"


def test_a_finding_is_rated_over_all_that_the_monitor_decided(ws):
    store(
        ws, verdicts(95), verdicts(0, 3, category="hate"), verdicts(0, 2, category=["hate", "pii"])
    )
    rows = by_category(ws)
    assert {c: row.block_rate for c, row in rows.items()} == {None: 0.05, "hate": 0.05, "pii": 0.02}
    assert (rows["pii"].category_kind, rows["pii"].decided) == ("finding", 100)


def test_a_finding_that_stops_appearing_falls_to_zero(ws):
    store(ws, verdicts(9), verdicts(0, 1, category="hate"), verdicts(10, at=MONDAY + HOUR))
    assert [r.block_rate for r in rates(ws, Scope(), "hour") if r.category] == [0.1, 0]
    assert by_category(ws, since=MONDAY + HOUR)["hate"].block_rate == 0


def test_the_settings_override_the_kind(ws):
    store(ws, verdicts(10), verdicts(3, 1, category="code"))
    configure(ws, '[monitors.safety]\ncategory_kind = "segment"')
    assert by_category(ws)["code"].block_rate == 0.25


def test_sampling_weights_move_the_rate_but_add_no_evidence(ws):
    store(ws, verdicts(allow=90, weight=10.0), verdicts(block=100, weight=1.0))
    (row,) = rates(ws, Scope())
    assert (row.block_rate, row.blocked, row.weighted) == (pytest.approx(0.1), 100, True)
    low, high = proportion_confint(100, 1000, method="wilson")
    assert row.interval.low < low < high < row.interval.high


def test_non_production_shows_only_while_there_is_nothing_else(ws):
    store(ws, verdicts(0, 4, environment="Staging"))
    assert by_category(ws)[None].blocked == 4
    store(ws, verdicts(6))
    assert by_category(ws)[None].blocked == 0
    assert "4 verdicts from Staging" in left_out(ws, Scope())[0]
    assert by_category(ws, environment=("Staging",))[None].total == 4
    assert by_category(ws, environment=(NOT_SET,))[None].total == 6
    assert by_category(ws, environment=("all",))[None].total == 10


def test_undated_verdicts_count_only_in_all_data(ws):
    store(ws, verdicts(2, at=None), verdicts(3))
    assert by_category(ws)[None].total == 5
    assert by_category(ws, since=MONDAY)[None].total == 3
    assert [row.total for row in rates(ws, Scope(), "week")] == [3]
    assert "2 verdicts without a time" in left_out(ws, Scope())[0]


def test_a_bucket_that_the_period_cuts_is_partial(ws):
    store(ws, verdicts(48, over=48 * HOUR))
    rows = rates(ws, Scope(until=MONDAY + 30 * HOUR), "day")
    assert [(row.total, row.partial) for row in rows] == [(24, False), (6, True)]


ZONES = ["America/Los_Angeles", "Asia/Kathmandu", "Australia/Lord_Howe", "America/Santiago", "UTC"]
SPRING = datetime(2026, 3, 1, tzinfo=UTC)
moments = st.integers(0, 45 * 86400).map(lambda seconds: SPRING + timedelta(seconds=seconds))


@settings(max_examples=25)
@given(
    st.sampled_from(ZONES),
    st.sampled_from(["monday", "sunday"]),
    st.lists(moments, min_size=20, max_size=60),
    st.tuples(moments, moments).map(sorted),
)
def test_rollups_count_what_a_plain_loop_counts(zone, first_day, times, period):
    with Workspace(settings=Settings(timezone=ZoneInfo("Asia/Tokyo"))) as ws:
        times += period
        store(ws, [verdict(at=at) for at in times[:10]])
        ws.verdicts.apply_settings(Settings(timezone=ZoneInfo(zone), week_starts=first_day))
        store(ws, [verdict(at=at) for at in times[10:]])
        whole = sum(row.total for row in rates(ws, Scope(since=period[0], until=period[1])))
        assert whole == sum(period[0] <= at < period[1] for at in times)
        for grain in ("hour", "day", "week"):
            inside = (at for at in times if period[0] <= at < period[1])
            expected = Counter(ws.settings.calendar.start_of(grain, at) for at in inside)
            rows = rates(ws, Scope(since=period[0], until=period[1]), grain)
            assert {row.bucket: row.total for row in rows} == expected
