"""The commands, the gate, the band, and the loop under a real server."""

from datetime import timedelta

import numpy as np
import pytest

from judgewatch.detection.expected_band import expected_band
from judgewatch.incidents import check as status
from judgewatch.model.calendar import now
from judgewatch.model.scope import Scope
from judgewatch.rates.rates import rates
from tests.detection.simulated import DAY, WEEK, add, hour, levels, traffic
from tests.support.commands import eventually, run, run_json
from tests.support.traffic import HOUR, configure, opened


def fill_until_now(data, *streams):
    with opened(data) as ws:
        for rate, volume, fields in streams:
            add(ws, traffic(rate, volume, start=now() - len(rate) * HOUR, **fields))


def gate(data, *flags, expect):
    return run("incidents", "--data", data, "--fail-on-open", *flags, expect=expect).stderr


def test_incidents_prints_the_keys_that_scripts_rely_on(data):
    with opened(data) as ws:
        add(ws, traffic(levels((WEEK, 0.2), (6, 0))))
    [drop] = run_json("incidents", "--data", data)
    keys = "id kind monitor category started_at detected_at resolved_at expected_rate observed_rate"
    assert set(keys.split()) <= set(drop)
    assert {"kind", "summary"} <= set(drop["cause"])
    assert drop["id"] in run("incidents", "--data", data).stdout
    assert "stale" in gate(data, expect=1)


def test_the_gate_fails_on_an_empty_store(data):
    with opened(data):
        pass
    assert "no dated verdict" in gate(data, expect=1)


def test_the_gate_fails_only_for_the_monitor_with_an_open_incident(data):
    fill_until_now(
        data,
        (levels((WEEK, 0.2), (6, 0)), 100, {"monitor": "broken"}),
        (levels((WEEK, 0.2)), 100, {"monitor": "fine"}),
    )
    assert "Open drop incident" in gate(data, expect=1)
    assert "passed" in gate(data, "--monitor", "fine", expect=0)
    assert "no dated verdict from fien" in gate(data, "--monitor", "fien", expect=1)
    assert "as of now" in gate(data, "--until", "2026-01-01", expect=2)


def test_a_shift_in_the_mix_fails_no_gate(data):
    streams = [
        (
            levels((8 * DAY, rate)),
            levels((WEEK, 300), (DAY, later)),
            {"category": name, "seed": later},
        )
        for name, rate, later in (("risky", 0.1, 60), ("calm", 0.01, 540))
    ]
    fill_until_now(data, *streams)
    [mix] = run_json("incidents", "--data", data, "--fail-on-open")
    assert (mix["category"], mix["cause"]["kind"], mix["resolved_at"]) == (
        None,
        "traffic_mix",
        None,
    )


def test_backtest_shows_that_a_keener_setting_is_sooner(data):
    with opened(data) as ws:
        add(ws, traffic(levels((2 * WEEK, 0.2), (3 * DAY, 0.13)), 50))
    flags = ("--false-alarms", 0.001, "--false-alarms", 30)
    strict, usual, keen = run_json("backtest", "--data", data, *flags)
    assert [trial["in_force"] for trial in (strict, usual, keen)] == [False, True, False]
    assert keen["incidents"][-1]["detected_at"] < strict["incidents"][-1]["detected_at"]
    assert len({trial["incidents"][-1]["id"] for trial in (strict, usual, keen)}) == 1
    assert usual["incidents"] == run_json("incidents", "--data", data)
    assert usual["series_weeks"] == pytest.approx(16 / 7)
    assert (
        "from 0.001 to 100" in run("backtest", "--data", data, "--false-alarms", 0, expect=2).stderr
    )


def test_coverage_says_what_could_be_seen(data):
    with opened(data) as ws:
        add(ws, traffic(levels((9 * DAY, 0.2)), monitor="busy"))
        add(ws, traffic(levels((9 * DAY, 0.02)), 3, monitor="quiet"))
        add(ws, traffic(levels((2 * DAY, 0.2)), monitor="young", start=hour(WEEK)))
    busy, quiet, young = run_json("coverage", "--data", data)
    assert (
        busy["sentence"] == f"A halving would show in about {busy['hours_to_see_halving']} hours."
    )
    assert quiet["sentence"] == "Too little traffic to see a halving within a week."
    assert young["sentence"].startswith("Still learning")


def test_the_band_follows_the_day_and_holds_about_95_percent_of_healthy_hours(ws):
    configure(ws, 'timezone = "Asia/Kolkata"')
    add(ws, traffic(np.tile(levels((12, 0.1), (12, 0.3)), 28), 100))
    period = Scope(since=hour(2 * WEEK))
    days = expected_band(ws, period, "day")
    assert [day.bucket for day in days] == [row.bucket for row in rates(ws, period, "day")]
    configure(ws, 'timezone = "UTC"')
    band, seen = expected_band(ws, period), rates(ws, period, "hour")
    assert (band[0].rate, band[12].rate) == pytest.approx((0.1, 0.3), abs=0.025)
    inside = [b.low <= s.block_rate <= b.high for b, s in zip(band, seen, strict=True)]
    assert 0.92 < np.mean(inside) < 0.99


def test_a_loop_that_stops_shows_as_stale(ws, monkeypatch):
    ws.serving = True
    status.run_check(ws)
    assert not status.detection_status(ws).stale
    monkeypatch.setattr(status, "now", lambda: now() + timedelta(minutes=10))
    stopped = status.detection_status(ws)
    assert stopped.stale
    assert "stale" in stopped.sentence


def test_serve_checks_by_itself_and_judges_as_of_now(data, serve):
    with opened(data) as ws:
        add(ws, traffic(levels((3 * DAY, 0.2)), start=now() - (3 * DAY + 2) * HOUR))
    assert run_json("incidents", "--data", data) == []
    server = serve(data)
    eventually(lambda: server.api("detection")["last_check"])
    assert not server.api("detection")["stale"]
    assert [one["kind"] for one in server.api("incidents")] == ["silent"]
    assert [one["state"] for one in run_json("coverage", "--data", data)] == ["silent"]
