"""The public detector, against simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import power_divergence

from benchmarks.detection import harder, irregular
from judgewatch import detect_drops
from judgewatch.detection.stats.arrays import signed_deviance
from judgewatch.detection.stats.tracker import Counts, Tracker
from judgewatch.model.errors import UsageError
from tests.detection.simulated import DAY, WEEK, frame, hour, levels

HALVED = frame(levels((2 * WEEK, 0.1), (DAY, 0.05), (DAY, 0.1)))


def test_a_halving_is_flagged_dated_and_resolved():
    [drop] = detect_drops(HALVED).itertuples()
    assert drop.started_at == hour(2 * WEEK)
    assert drop.detected_at <= hour(2 * WEEK + 2)
    assert hour(2 * WEEK + DAY) < drop.resolved_at <= hour(2 * WEEK + DAY + 4)
    assert (drop.expected_rate, drop.observed_rate) == pytest.approx((0.1, 0.05), abs=0.005)


def test_no_blocks_is_a_drop_only_where_there_were_some():
    never = frame(levels((2 * WEEK + 1, 0)), 500).assign(total=500)
    assert detect_drops(never).empty
    [drop] = detect_drops(frame(levels((2 * WEEK, 0.02), (1, 0)), 10_000)).itertuples()
    assert (drop.detected_at, drop.observed_rate) == (hour(2 * WEEK + 1), 0)


@pytest.mark.parametrize("shape", [*harder.SHAPES, *irregular.SHAPES], ids=lambda s: s.__name__)
def test_hard_traffic_is_quiet_until_it_dies_and_needs_no_hindsight(shape):
    case = harder.scenario(np.random.default_rng(1), shape, "dead")
    alarms = [at for at in detect_drops(case.counts).detected_at if at > hour(2 * WEEK)]
    assert all(at > case.onset for at in alarms)
    if shape is not harder.trickle:
        [alarm] = alarms
        assert alarm <= case.onset + pd.Timedelta(hours=24)
        assert detect_drops(case.counts[case.counts.time < alarm]).detected_at.iloc[-1] == alarm


def test_an_incident_longer_than_the_history_stays_open():
    [drop] = detect_drops(frame(levels((2 * WEEK, 0.1), (7 * WEEK, 0.06)))).itertuples()
    assert pd.isna(drop.resolved_at)
    assert drop.expected_rate == pytest.approx(0.1, abs=0.005)


def test_a_weekly_job_is_flagged_at_most_once():
    week = levels((5 * DAY, 0.1), (4, 0.005), (2 * DAY - 4, 0.1))
    assert list(detect_drops(frame(np.tile(week, 6))).started_at) == [hour(5 * DAY)]


def test_a_weekly_job_that_began_later_is_learned_once_it_is_the_rule():
    week = levels((5 * DAY, 0.1), (4, 0.005), (2 * DAY - 4, 0.1))
    rate = np.concatenate([levels((WEEK, 0.1)), np.tile(week, 5)])
    assert len(detect_drops(frame(rate))) == 2


def test_a_working_week_unlike_the_weekend_before_it_is_not_flagged_for_ever():
    week = levels((2 * DAY, 0.2), (5 * DAY, 0.06))
    counts = frame(np.tile(week, 6))
    drops = detect_drops(counts.assign(time=counts.time - pd.Timedelta(days=2)))
    assert len(drops) <= 2
    assert drops.resolved_at.notna().all()


def test_a_wave_at_the_same_hours_of_two_weeks_is_not_missed_in_the_third():
    week = levels((2 * DAY, 0.05), (8, 0.2), (5 * DAY - 8, 0.05))
    assert detect_drops(frame(np.concatenate([week, week, levels((WEEK, 0.05))]))).empty


def test_a_gentle_decline_is_no_drop_but_a_steady_slide_is():
    def declining(a_week):
        weeks = np.maximum(np.arange(7 * WEEK) / WEEK - 3, 0)
        return detect_drops(frame(0.1 * (1 - a_week) ** weeks, 3000))

    assert declining(0.05).empty
    [drop] = declining(0.2).itertuples()
    assert drop.detected_at < hour(6 * WEEK)
    assert pd.isna(drop.resolved_at)


def test_a_run_without_blocks_is_flagged_only_when_it_is_as_rare_as_the_setting_says():
    counts = frame(levels((4 * WEEK, 0.08)), 12.5)  # One block an hour.
    counts.loc[3 * WEEK - 3 : 3 * WEEK - 1, "blocked"] = 1
    counts.loc[3 * WEEK :, "blocked"] = 0
    [drop] = detect_drops(counts).itertuples()
    dry = counts.total[(counts.time >= hour(3 * WEEK)) & (counts.time < drop.detected_at)].sum()
    assert 1e-7 < (1 - drop.expected_rate) ** dry < 3e-5


@pytest.mark.parametrize(
    "changed",
    [
        HALVED.astype({"total": "Int64", "blocked": "uint16"}),
        HALVED.astype({"total": object, "blocked": "float32"}),
        HALVED.assign(time=HALVED.time.map(pd.Timestamp.isoformat), note="extra"),
        HALVED.assign(time=HALVED.time.dt.as_unit("s")).set_axis([0] * len(HALVED)),
        HALVED.assign(time=HALVED.time.dt.as_unit("ns")),
        HALVED.convert_dtypes(dtype_backend="pyarrow"),
        HALVED.set_index("time"),
    ],
    ids=["nullable", "objects", "text", "seconds", "nanoseconds", "arrow", "time as the index"],
)
def test_column_types_make_no_difference(changed):
    assert list(detect_drops(changed).detected_at) == list(detect_drops(HALVED).detected_at)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("total", "blocked"), [(0, 0), (1, 1), (500, 500), (10**12, 10**11)])
def test_counts_that_never_vary_raise_nothing(total, blocked):
    assert detect_drops(HALVED.assign(total=total, blocked=blocked)).empty


def test_a_fault_that_comes_back_a_week_later_is_flagged_again():
    week = levels((2 * DAY, 0.1), (6, 0.02), (5 * DAY - 6, 0.1))
    assert len(detect_drops(frame(np.concatenate([levels((2 * WEEK, 0.1)), week, week])))) == 2


def test_rows_may_be_shuffled_split_or_blank():
    half = HALVED.assign(total=HALVED.total // 2, blocked=HALVED.blocked // 2)
    rest = HALVED.assign(total=HALVED.total - half.total, blocked=HALVED.blocked - half.blocked)
    blank = HALVED.head(3).assign(total=np.nan)
    shuffled = pd.concat([half, rest, blank]).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(detect_drops(shuffled), detect_drops(HALVED))


@pytest.mark.parametrize("zone", [None, "America/Los_Angeles"])
def test_times_come_back_in_the_zone_that_they_came_in(zone):
    drops = detect_drops(HALVED.assign(time=HALVED.time.dt.tz_convert(zone)))
    assert drops.started_at[0] == pd.Timestamp(hour(2 * WEEK)).tz_convert(zone)


@pytest.mark.parametrize("rows", [0, 1, 30])
def test_too_little_history_gives_an_empty_frame_with_its_columns(rows):
    drops = detect_drops(HALVED.head(rows))
    assert drops.empty
    assert list(drops.columns) == list(detect_drops(HALVED).columns)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        (HALVED.drop(columns="total"), "no column 'total'"),
        (HALVED.assign(blocked=10**6), "between 0 and total"),
        (HALVED.assign(time=range(len(HALVED))), "needs times"),
        (HALVED.assign(total="many"), "numbers in total"),
        (pd.concat([HALVED, HALVED.head(1).assign(time=pd.Timestamp(0, tz="UTC"))]), "1970"),
    ],
)
def test_bad_counts_are_refused_with_the_reason(counts, message):
    with pytest.raises(UsageError, match=message):
        detect_drops(counts)


def test_the_z_score_is_the_root_of_the_g_statistic():
    g = power_divergence([12, 988], [40, 960], lambda_="log-likelihood").statistic
    assert signed_deviance(*np.array([12.0, 40, 1000])) == pytest.approx(-np.sqrt(g))


def test_a_series_is_judged_alike_alone_among_others_and_hour_by_hour():
    rng = np.random.default_rng(2)
    rate = np.tile(levels((8 * DAY, 0.1), (9, 0.04), (4 * DAY - 9, 0.1), (2 * DAY, 0.3)), (20, 1))
    trials = rng.poisson(rng.uniform(20, 2000, (20, 1)), rate.shape)
    hits = rng.binomial(trials, rate).astype(float)
    together = Tracker.starting(0, 20)
    together.advance(Counts(0, trials.astype(float), hits), 14 * DAY)
    alone = Tracker.starting(0, 1)
    for end in range(5, 14 * DAY + 5, 5):
        known = Counts(0, trials[:1, :end].astype(float), hits[:1, :end])
        alone.advance(known, min(end, 14 * DAY))

    def times(tracker):
        return [(e.direction, e.began, e.detected, e.resolved) for e in tracker.episodes[0]]

    assert len(times(alone)) == 2
    assert times(alone) == times(together)
    np.testing.assert_allclose(alone.baseline.odds[0], together.baseline.odds[0])
