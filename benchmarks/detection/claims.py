"""Checks what the detector says about itself: python -m benchmarks.detection.claims

Is the sensitivity the number of false alarms? Does a halving show when it says it would? Does the
band hold 95% of healthy buckets, and the interval 95% of the true missing blocks? Is a monitor
called silent only when it is?
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.detection import harder, scenarios
from benchmarks.detection.scenarios import HOURS, START, WARM_UP
from judgewatch.detection.stats.arrays import DAY, WEEK
from judgewatch.detection.stats.day_forecast import (
    DayForecast,
    expected_interval,
    expected_total,
    forecast_day,
)
from judgewatch.detection.stats.liveness import WHOLE, Hours, Liveness, Policy, Services
from judgewatch.detection.stats.scan import DOWN, threshold
from judgewatch.detection.stats.tracker import HISTORY, Counts, Tracker
from judgewatch.settings.detection import DEFAULT_FALSE_ALARMS

FIRST = int(START.timestamp() // 3600)
LIMIT = threshold(DEFAULT_FALSE_ALARMS)


def healthy(module, seed: int, each: int) -> Counts:
    cases = [case for case in module.scenarios(seed, each) if case.onset is None]
    trials, hits = np.zeros((2, len(cases), HOURS))
    for row, case in enumerate(cases):
        hours = (case.counts.time - START) // pd.Timedelta(hours=1)
        trials[row, hours], hits[row, hours] = case.counts.total, case.counts.blocked
    return Counts(FIRST, trials, hits)


def run(counts: Counts, false_alarms: float) -> tuple[Tracker, list[DayForecast]]:
    tracker = Tracker.starting(FIRST, len(counts.trials))
    tracker.false_alarms = false_alarms
    rows, forecasts = np.arange(len(counts.trials)), []
    for day in range(FIRST, FIRST + HOURS, DAY):
        tracker.refit(counts)
        trials = counts.between(rows, day - WEEK, day + DAY)[0]
        forecasts.append(forecast_day(tracker.baseline, trials, day, LIMIT))
        tracker.advance(counts, day + DAY)
    return tracker, forecasts


def expected(counts: Counts, forecasts: list[DayForecast], row: int, start: int, end: int):
    rate, variance = (
        np.concatenate([getattr(day, name)[row] for day in forecasts])[start:end].astype(float)
        for name in ("rate", "variance")
    )
    dispersion = forecasts[start // DAY].dispersion[row]
    return expected_total(counts.trials[row, start:end], rate, variance, dispersion)


def sensitivity(counts: Counts) -> None:
    weeks = len(counts.trials) * (HOURS - WARM_UP) / WEEK
    for setting in (DEFAULT_FALSE_ALARMS, 5, 20):
        episodes = [e for past in run(counts, setting)[0].episodes for e in past]
        drops = sum(e.direction == DOWN and e.detected > FIRST + WARM_UP for e in episodes)
        print(f"false_alarms = {setting:g}: {100 * drops / weeks:.2f} in 100 series-weeks")


def band(counts: Counts, rng: np.random.Generator) -> None:
    tracker, forecasts = run(counts, DEFAULT_FALSE_ALARMS)
    no_wave = [
        r for r, past in enumerate(tracker.episodes) if all(e.direction == DOWN for e in past)
    ]
    for name, length in (("hours", 1), ("days", DAY), ("weeks", WEEK)):
        inside = []
        for row in no_wave:
            for start in WARM_UP + length * rng.choice(
                (HOURS - WARM_UP) // length, 2, replace=False
            ):
                if trials := counts.trials[row, start : start + length].sum():
                    total = expected(counts, forecasts, row, start, start + length)
                    low, high = expected_interval(*total, trials)
                    inside.append(
                        low <= counts.hits[row, start : start + length].sum() / trials <= high
                    )
        print(f"healthy {name} inside the band: {np.mean(inside):.1%}")


def halving(counts: Counts, rng: np.random.Generator) -> None:
    onsets = rng.integers(WARM_UP, HOURS - WEEK, len(counts.trials))
    after = np.arange(HOURS) >= onsets[:, None]
    left = np.where(after, rng.binomial(counts.hits.astype(int), 0.5), counts.hits)
    tracker, forecasts = run(Counts(FIRST, counts.trials, left), DEFAULT_FALSE_ALARMS)
    stated, taken, covered = [], [], []
    for row, onset in enumerate(onsets):
        drops = [e for e in tracker.episodes[row] if e.direction == DOWN]
        drop = min(
            (e for e in drops if e.detected > FIRST + onset), key=lambda e: e.detected, default=None
        )
        stated.append(forecasts[onset // DAY].halving[row])
        taken.append(drop.detected - FIRST - onset if drop else np.inf)
        if drop:
            hours = slice(drop.began - FIRST, min(drop.detected - FIRST + DAY, HOURS))
            mean, variance = expected(counts, forecasts, row, hours.start, hours.stop)
            covered.append(abs(counts.hits[row, hours].sum() - mean) <= 1.96 * variance**0.5)
    table = pd.DataFrame({"stated": stated, "taken": taken})
    table["within twice that"] = table.taken <= 2 * table.stated.clip(upper=WEEK / 2)
    groups = table.groupby(
        pd.cut(table.stated.clip(upper=999), [0, 2, 6, 24, WEEK, 999]), observed=True
    )
    summary = groups[["stated", "taken"]].median().assign(series=groups.size())
    print(summary.assign(within_twice_or_a_week=groups["within twice that"].mean()).round(2))
    print(f"true missing blocks inside the interval: {np.mean(covered):.1%} of {len(covered)}")


_NO_SERVICES = Services((), np.zeros(0, int), np.zeros(0, int), np.zeros(0))


def silence(counts: Counts, rng: np.random.Generator) -> None:
    policy = Policy(false_alarms=DEFAULT_FALSE_ALARMS, silence_minutes=15)
    false, delays = 0, []
    for volume in counts.trials:
        stop = int(rng.integers(HOURS - 4 * DAY, HOURS - 3 * DAY))
        volume = volume * (np.arange(HOURS) < stop)
        hours = Hours(
            first=FIRST, verdicts=volume, volume=volume, services=_NO_SERVICES, failures={},
            trials=volume, hits=volume, weight=volume,
        )  # fmt: skip
        liveness = Liveness()
        for day in range(FIRST, FIRST + HOURS, DAY):
            liveness.refit(hours, day - HISTORY, day, policy)
            liveness.judge_hours(hours, day, day + DAY, policy)
        seen = [e.detected - FIRST for e in liveness.heartbeats[WHOLE].episodes]
        false += sum(WARM_UP < at <= stop for at in seen)
        delays.append(min((at - stop for at in seen if at > stop), default=np.inf))
    weeks = len(counts.trials) * (HOURS - 3.5 * DAY - WARM_UP) / WEEK
    print(f"false silences: {100 * false / weeks:.2f} in 100 series-weeks")
    print(f"real ones caught in 3 days: {np.mean(np.array(delays) <= 3 * DAY):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=50)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    standard = healthy(scenarios, args.seed, args.each)
    sensitivity(standard)
    band(standard, rng)
    halving(standard, rng)
    silence(healthy(harder, args.seed, args.each // 5), rng)


if __name__ == "__main__":
    main()
