from datetime import timedelta
from itertools import pairwise

import numpy as np
import pytest

from judgewatch.detection.coverage import series_watch
from judgewatch.detection.engine import Detector, detector_for
from judgewatch.incidents.detail import incident_detail
from judgewatch.incidents.triage import act_on_incident
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import pack_dimensions
from judgewatch.store import hourly
from judgewatch.store.retention import Old, remove_some_verdicts
from tests.detection.simulated import DAY, WEEK, add, between, found, hour, levels, traffic
from tests.support.traffic import configure

BEFORE = 8 * DAY


def within(incident, hours):
    return timedelta(0) < incident.detected_at - hour(BEFORE) <= timedelta(hours=hours)


def steady(hours, volume, seed=99, **fields):
    return traffic(levels((BEFORE + hours, 0.08)), volume, seed=seed, **fields)


def changing(*steps, volume=50, seed=0, **fields):
    return traffic(levels((BEFORE, 0.08), *steps), volume, seed=seed, **fields)


def locale(name, **others):
    return {"dimensions": pack_dimensions({"locale": name, **others})}


def test_one_service_of_twelve_stops_blocking(ws):
    others = (steady(30, 50, seed, service=f"service-{seed}") for seed in range(1, 12))
    add(ws, changing((30, 0), service="checkout"), *others)
    (drop,) = found(ws)
    assert (drop.kind, drop.slice, drop.level) == ("drop", {"service": "checkout"}, "page")
    assert (drop.service, drop.cause.kind) == ("checkout", "service") and within(drop, 12)
    assert drop.observed_rate < 0.01 and drop.expected_rate == pytest.approx(0.08, abs=0.01)
    assert drop.missing_blocks.low < 30 * 50 * 0.08 < drop.missing_blocks.high
    assert drop.cause.summary == "The fall lies in service checkout."
    assert found(ws, service=("service-1",)) == []
    assert series_watch(ws, Scope())[0].slices == 12


@pytest.mark.parametrize(("rate", "kind"), [(0.016, "drop"), (0.3, "spike")])
def test_a_new_version_is_compared_with_the_old_from_its_first_hour(ws, rate, kind):
    new = traffic(levels((20, rate)), 60, start=hour(BEFORE), judge_version="v2")
    add(ws, steady(20, 540, judge_version="v1"), new)
    (one,) = found(ws)
    assert (one.kind, one.slice, one.level) == (kind, {"judge_version": "v2"}, "page")
    assert one.cause.kind == "judge_version" and within(one, 12)


@pytest.mark.parametrize(("rate", "is_excused"), [(0.08, True), (0.02, False)])
def test_one_caller_s_burst_in_a_service_pages_only_if_others_fall_too(ws, rate, is_excused):
    burst = traffic(levels((12, 0.002)), 1500, start=hour(BEFORE), service="chat", caller="bot")
    chat = changing((12, rate), volume=300, service="chat")
    add(ws, chat, burst, steady(12, 200, service="docs"))
    (drop,) = found(ws)
    assert (drop.cause.kind == "traffic_mix", drop.level == "none") == (is_excused, is_excused)


def test_a_version_that_is_rolled_back_resolves(ws):
    new = traffic(levels((12, 0)), 60, start=hour(BEFORE), judge_version="v2")
    add(ws, steady(30, 300, judge_version="v1"), new)
    (drop,) = found(ws)
    assert drop.resolved_at == hour(BEFORE + 12 + 6)


def test_a_new_version_that_only_gets_harmless_traffic_pages_nobody(ws):
    def docs(hours, start, version):
        return traffic(
            levels((hours, 0.01)), 60, start=start, service="docs", judge_version=version
        )

    add(ws, steady(30, 300, service="chat", judge_version="v1"))
    add(ws, docs(BEFORE, hour(0), "v1"), docs(30, hour(BEFORE), "v2"))
    assert [(one.cause.kind, one.level) for one in found(ws)] == [("traffic_mix", "none")]


def test_review_takes_the_place_of_hard_blocks(ws):
    configure(ws, '[monitors.safety]\nblock_labels = ["review"]\n')
    later = traffic(levels((10, 0.054)), 300, start=hour(BEFORE), block="review")
    add(ws, traffic(levels((BEFORE, 0.054)), 300), later)
    (drop,) = found(ws)
    assert (drop.slice, drop.cause.kind) == ({"outcome": "block"}, "outcome") and within(drop, 3)


def test_one_fault_in_overlapping_slices_and_the_total_is_one_incident(ws):
    add(ws, changing((40, 0), volume=90, **locale("de", region="eu")))
    add(
        ws,
        steady(40, 60, 1, **locale("fr", region="eu")),
        steady(40, 150, **locale("en", region="us")),
    )
    (drop,) = found(ws)
    assert (drop.slice, drop.cause.kind) == ({"locale": "de"}, "dimension")
    assert "region=eu" in drop.flagged_slices
    detail = incident_detail(ws, drop, Scope())
    assert detail.comparisons[0].dimension == "locale"
    assert detail.passed.allowed == pytest.approx(40 * 90, rel=0.1)
    assert found(ws, where=("locale=fr",)) == []


def test_a_fault_where_two_slices_meet_is_named_for_both(ws):
    add(ws, changing((40, 0), volume=100, service="chat", **locale("de")))
    for seed, (service, name) in enumerate([("chat", "en"), ("docs", "de"), ("docs", "en")], 1):
        add(ws, steady(40, 100, seed, service=service, **locale(name)))
    assert [one.slice for one in found(ws)] == [{"locale": "de", "service": "chat"}]


def test_a_wave_in_one_slice_is_a_ticket_and_no_drop_in_the_others(ws):
    others = (steady(12, 50, seed, **locale(f"l{seed}")) for seed in range(1, 9))
    add(ws, changing((12, 0.8), volume=100, **locale("xx")), *others)
    assert [(x.kind, x.slice, x.level) for x in found(ws)] == [
        ("spike", {"locale": "xx"}, "ticket")
    ]


def test_a_slice_recovers_and_an_accepted_one_hides_no_other(ws):
    add(
        ws, changing((20, 0), (40, 0.08), **locale("de")), changing((60, 0), seed=1, **locale("fr"))
    )
    add(ws, changing((45, 0.08), (15, 0), seed=2, **locale("es")), steady(60, 1000, **locale("en")))
    open_ones = [one for one in found(ws) if not one.resolved_at]
    assert sorted(one.slice["locale"] for one in open_ones) == ["es", "fr"]
    french = next(one for one in open_ones if one.slice == {"locale": "fr"})
    act_on_incident(ws, french.id, "accept", text="It is checked elsewhere now.")
    assert [one.slice for one in found(ws) if not one.resolved_at] == [{"locale": "es"}]


def test_a_dimension_of_ids_keeps_its_busiest_values(ws):
    rng, verdicts = np.random.default_rng(0), steady(0, 300)
    users = np.where(rng.random(len(verdicts)) < 0.2, 0, rng.integers(10**6, size=len(verdicts)))
    packed = [[pack_dimensions({"user": str(one)}) for one in users]]
    add(ws, verdicts.set_column(verdicts.column_names.index("dimensions"), "dimensions", packed))
    assert found(ws) == []
    keys = hourly.slices_by_hour(ws.verdicts, Scope(), 0, 10**7)["key"].to_pylist()
    assert len(keys) < 4 * BEFORE and sum(key.endswith("user\x1d0") for key in keys) == BEFORE


def test_hour_by_hour_late_data_and_a_replay_agree(ws):
    parts = changing((20, 0), (20, 0.08), **locale("de")), steady(40, 300, **locale("en"))
    late = between(parts[0], hour(BEFORE + 2), hour(BEFORE + 4))
    edges = [0, *range(BEFORE - 10, BEFORE + 41, 5)]
    for start, end in pairwise(edges):
        tables = (between(one, hour(start), hour(end)) for one in parts)
        add(ws, *(x.filter(~np.isin(x["verdict_id"], late["verdict_id"])) for x in tables))
        found(ws)
    add(ws, late)
    live = detector_for(ws, Scope()).check(hour(BEFORE + 40)).shifts["safety"]
    again = Detector(ws, Scope(), ws.settings).check(hour(BEFORE + 40)).shifts["safety"]
    assert live.watches["slices"].shifts == again.watches["slices"].shifts != {}
    sums = hourly.slices_by_hour(ws.verdicts, Scope(), 0, 10**7).to_pandas()
    assert sums.loc[sums["key"] == "", "trials"].sum() == sum(map(len, parts))


def test_a_slices_incident_outlasts_retention(ws):
    add(ws, changing((20, 0), (20, 0.08), **locale("de")), steady(40, 200, **locale("en")))
    (before,) = found(ws)
    while remove_some_verdicts(ws.verdicts, Old(hour(BEFORE + DAY + 6), hour(10**5), ())):
        pass
    configure(ws, "[detection]\nsilence_minutes = 20\n")  # This replays all history.
    (after,) = found(ws)
    assert (after.id, after.slice, after.summary) == (before.id, before.slice, before.summary)


def pods(days, lifetime, replicas=6):
    for first in range(0, days * DAY, lifetime):
        for replica in range(replicas):
            rate, name = (
                levels((min(lifetime, days * DAY - first), 0.08)),
                f"chat-{first}-{replica}",
            )
            yield traffic(rate, 20, start=hour(first), seed=first + replica, service=name)


@pytest.mark.parametrize("lifetime", [20, 77])
def test_pods_that_others_replace_are_not_silent_but_a_service_beside_them_is(ws, lifetime):
    add(ws, *pods(16, lifetime), traffic(levels((15 * DAY - 9, 0.08)), 20, service="billing"))
    assert [(one.kind, one.slice) for one in found(ws)] == [("silent", {"service": "billing"})]
    heartbeats = detector_for(ws, Scope()).latest.states["safety"].liveness.heartbeats
    assert len(heartbeats) <= 8


def test_a_service_whose_traffic_an_old_one_took_is_not_silent(ws):
    volume = levels((BEFORE, 100), (12, 200))
    add(ws, steady(0, 100, service="blue"), traffic(volume * 0 + 0.08, volume, service="green"))
    assert found(ws) == []


def test_coverage_tells_noise_from_thin_traffic(ws):
    wild = np.repeat(np.random.default_rng(1).lognormal(np.log(0.05), 0.9, 42), 12).clip(0, 0.9)
    add(
        ws,
        traffic(wild, 150, monitor="noisy"),
        traffic(levels((3 * WEEK, 0.05)), 2, monitor="thin"),
    )
    noisy, thin = series_watch(ws, Scope())
    assert (noisy.state, thin.state) == ("too_noisy", "too_little_traffic")
    assert "send the judged text" in noisy.sentence
