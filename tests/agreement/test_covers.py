"""An estimate speaks only of the traffic that its labels could have come from."""

import random
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from judgewatch.agreement.figures import agreement
from judgewatch.agreement.stats.label_density import even_blocks
from judgewatch.bias.findings import bias
from judgewatch.incidents.lifecycle import open_agreement_incidents
from judgewatch.model.scope import Scope
from judgewatch.remedies.panel import panels
from judgewatch.spot_checks.drawing import sample
from tests.spot_checks.reviewing import ALL, label, row
from tests.support.traffic import HOUR, MONDAY, configure, store, verdict

DAY = timedelta(days=1)


def four_weeks(ws, faulty=range(8, 10), **fields):
    """96 items a day, 16 of them bad. One bad item in 8 is missed, or on a faulty day 7 in 8."""
    made = []
    for step in range(28 * 96):
        bad, turn = step % 6 == 0, step // 6 % 8
        is_missed = turn > 0 if step // 96 in faulty else turn == 0
        outcome = "block" if bad and not is_missed else "allow"
        name = f"{'bad' if bad else 'good'}-{step}"
        own = {key: values[step // 6 % len(values)] for key, values in fields.items()}
        made.append(verdict(outcome=outcome, at=MONDAY + step * DAY / 96, item_id=name, **own))
    store(ws, made)
    return made


def review(ws, items):
    def one(item):
        ruling = "block" if item.item_id.startswith("bad") else "allow"
        return label(item.item_id, ruling, batch_id=getattr(item, "batch_id", None))

    ws.add_labels(list(map(one, items)))


def days(first, end):
    return Scope(since=MONDAY + first * DAY, until=MONDAY + end * DAY)


def test_labels_of_unknown_design_cover_the_days_on_which_they_lie(ws):
    review(ws, four_weeks(ws)[8 * 96 : 10 * 96])
    found = row(ws)
    assert (found.missed.low, found.missed.high, found.design) == (28, 28, "complete")
    assert (found.covers.since, found.covers.until) == (MONDAY + 8 * DAY, MONDAY + 10 * DAY)
    assert found.covers.share == pytest.approx(2 / 28)
    weeks = [one.covers and one.covers.share for one in agreement(ws, ALL, "week")]
    assert weeks == [None, pytest.approx(2 / 7), None, None]
    configure(ws, "[spot_checks]\nrecall_target = 0.8")
    (incident,) = open_agreement_incidents(ws, ALL)
    assert incident.summary.endswith("Tue 10 Mar 2026 to Wed 11 Mar 2026, 29% of the traffic")


def test_bias_and_panels_say_what_their_labels_cover(ws):
    made = four_weeks(ws)
    store(ws, [replace(one, monitor="peer", verdict_id=f"{one.verdict_id}+") for one in made])
    review(ws, made[8 * 96 : 10 * 96])
    assert {report.covers for report in bias(ws, ALL)} == {row(ws).covers}
    (panel,) = panels(ws, ALL)
    assert any(note.endswith("7% of the traffic.") for note in panel.notes)


def test_labels_on_a_few_hours_cover_those(ws):
    review(ws, four_weeks(ws)[8 * 96 + 24 : 8 * 96 + 48])
    start = MONDAY + 8 * DAY + 6 * HOUR
    assert (row(ws).covers.since, row(ws).covers.until) == (start, start + 6 * HOUR)


def test_a_random_draw_covers_the_whole_period(ws):
    review(ws, random.Random(0).sample(four_weeks(ws), 60))
    assert (row(ws).covers.share, row(ws).covers.since) == (1, MONDAY)


@pytest.mark.parametrize(("days_a_week", "share"), [(1, 1 / 7), (3, 1)])
def test_a_weekly_routine_covers_its_weeks_unless_it_sees_little_of_them(ws, days_a_week, share):
    review(ws, [one for n, one in enumerate(four_weeks(ws)) if n // 96 % 7 < days_a_week])
    assert row(ws).covers.share == pytest.approx(share)


@pytest.mark.parametrize("drawn", [False, True])
def test_an_incidents_labels_on_top_of_thin_ones_do_not_bend_the_estimate(ws, drawn):
    made, truth = four_weeks(ws), 26 * 2 + 2 * 14
    if drawn:
        for week in range(4):
            review(ws, sample(ws, days(7 * week, 7 * week + 7), 100, seed=week))
        review(ws, sample(ws, days(8, 10), 200, seed=0))
    else:
        review(ws, {id(one): one for one in made[::7] + made[8 * 96 : 10 * 96]}.values())
    found = row(ws)
    assert found.covers.share == 1
    assert found.missed.low < truth < found.missed.high
    assert found.missed.estimate < 1.5 * truth < found.bad_allowed / found.labelled * len(made)


def test_one_stray_label_does_not_stretch_a_batch_over_the_period(ws):
    made = four_weeks(ws)
    review(ws, [*sample(ws, days(8, 10), 200, seed=0), made[1]])
    found = row(ws)
    assert (found.missed.estimate, found.not_representative) == (28, 1)


def test_a_batch_from_one_service_covers_that_service(ws):
    four_weeks(ws, faulty=(), service=("soft", *["strict"] * 7))
    review(ws, sample(ws, Scope(service=("soft",)), 1000))
    assert (row(ws).missed.estimate, row(ws).covers.share) == (56, 1 / 8)


def test_traffic_after_the_draw_is_not_covered(ws):
    store(ws, [verdict(at=None, item_id="bad-undated"), verdict(item_id="bad-dated")])
    review(ws, sample(ws, ALL, 10))
    store(ws, [verdict(at=MONDAY + HOUR), verdict(at=MONDAY + HOUR)])
    assert (row(ws).missed.high, row(ws).covers.share) == (2, 0.5)


def test_an_even_spread_is_seldom_cut_and_a_tenfold_one_nearly_always():
    rng = np.random.default_rng(0)
    items = rng.integers(200, 2000, 60).astype(float)
    crowded = np.where((np.arange(60) >= 20) & (np.arange(60) < 24), 10, 1)

    def cuts(density):
        return even_blocks(rng.poisson(0.003 * items * density).astype(float), items).tolist()

    assert sum(cuts(1) != [0] for _ in range(300)) <= 9
    assert sum(cuts(crowded) == [0, 20, 24] for _ in range(100)) >= 85
