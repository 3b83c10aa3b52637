"""Local faults, and false pages among many slices: python -m benchmarks.detection.slices

Every run stores simulated verdicts and asks for the incidents, with default settings. A monitor
gets 600 verdicts an hour, from 12 services, 30 tenants and 8 locales. Each of those 50 slices has
a rate of its own, which wanders. So do the whole monitor's rate, score and latency.
"""

import argparse
import statistics
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta

import numpy as np
import pyarrow as pa
from scipy.signal import lfilter
from scipy.special import expit, logit

from benchmarks.detection.verdicts import START, found_in, hours_between, table, words
from judgewatch.model.incident import Incident
from judgewatch.model.verdict import pack_dimensions

DAY, WEEK = 24, 168
AN_HOUR, RATE = 600, 0.08
LOCALE_SHARES = np.array([0.08, 0.4, 0.15, 0.12, 0.1, 0.07, 0.05, 0.03])
TENANT_SHARES = 1 / np.arange(2, 32) / (1 / np.arange(2, 32)).sum()
# Each fault's kind of incident, and the slice that it must name.
FAULTS = {
    "one service of 12 stops blocking": ("drop", {"service": "service-0"}),
    "a new version on 10% blocks a fifth": ("drop", {"judge_version": "v2"}),
    "a slice of 8% loses four fifths": ("drop", {"locale": "locale-0"}),
    "review takes the place of block": ("drop", {"outcome": "block"}),
    "only scores, 8.5 to 6.0": ("score", None),
    "only scores, 7 to 9": ("score", None),
    "ten times slower": ("slow", None),
}


def wandering(rng: np.random.Generator, series: int, hours: int, spread: float) -> np.ndarray:
    """Noise that lingers for about ten hours."""
    return lfilter([spread * 0.19**0.5], [1, -0.9], rng.standard_normal((series, hours)))


def simulate(seed: int, hours: int, fault: str = "", onset: int = 0) -> pa.Table:
    rng, clock = np.random.default_rng(seed), np.arange(hours)
    daily = np.sin(2 * np.pi * (clock / DAY + rng.random()))
    hour = np.repeat(clock, rng.poisson(AN_HOUR * (1 + 0.3 * daily)))
    size, is_late = len(hour), hour >= (onset or hours)
    service = rng.integers(12, size=size)
    tenant, locale = (rng.choice(len(p), size, p=p) for p in (TENANT_SHARES, LOCALE_SHARES))
    odds = logit(RATE) + (0.15 * daily + wandering(rng, 1, hours, 0.08)[0])[hour]
    for values, count in ((service, 12), (tenant, 30), (locale, 8)):
        own = rng.normal(0, 0.25, count) * (np.arange(count) > 0)  # The first is at the usual rate.
        odds += own[values] + wandering(rng, count, hours, 0.05)[values, hour]
    is_new = is_late & (rng.random(size) < 0.1) & ("version" in fault)
    kept = np.where(is_new | (is_late & (locale == 0) & ("8%" in fault)), 0.2, 1.0)
    kept[is_late & (service == 0) & ("service" in fault)] = 0
    blocked = rng.random(size) < expit(odds) * kept
    is_review = (rng.random(size) < 0.33) | (is_late & ("review" in fault))
    before, after = {"6.0": (8.5, 6.0), "9": (7, 9)}.get(fault.rpartition(" ")[2], (8, 8))
    mean = (
        np.where(is_late, after, before) + (0.15 * daily + wandering(rng, 1, hours, 0.1)[0])[hour]
    )
    slowness = (0.2 * daily + wandering(rng, 1, hours, 0.15)[0])[hour] + rng.normal(0, 0.5, size)
    pairs = [
        {"tenant": f"tenant-{t}", "locale": f"locale-{n}"} for t in range(30) for n in range(8)
    ]
    columns = {
        "service": words([f"service-{n}" for n in range(12)], service),
        "dimensions": words([str(pack_dimensions(one)) for one in pairs], tenant * 8 + locale),
        "judge_version": words(["v1", "v2"], is_new.astype(int)),
        "score": np.clip(np.round(rng.normal(mean, 1.5)), 0, 10),
        "latency_ms": 400 * np.exp(slowness) * np.where(is_late & ("slower" in fault), 10, 1),
    }
    if "only scores" not in fault:
        columns["outcome"] = words(["allow", "block", "review"], blocked * (1 + is_review))
        columns["stated"] = words(["allow", "block"], blocked.astype(int))
    return table(hour + np.sort(rng.random(size))[rng.permutation(size)], **columns)


def delay(seed: int, fault: str) -> tuple[float | None, int]:
    """The hours until the right incident, and how many paged."""
    onset = 2 * WEEK + seed % WEEK
    began, (kind, part) = START + timedelta(hours=onset), FAULTS[fault]
    after = [
        one for one in found_in(simulate(seed, onset + 48, fault, onset)) if one.detected_at > began
    ]
    right = (one for one in after if (one.kind, one.slice, one.level) == (kind, part, "page"))
    hours = next((hours_between(began, one.detected_at) for one in right), None)
    return hours, sum(one.level == "page" for one in after)


def false_pages(seed: int, weeks: int) -> list[Incident]:
    found = found_in(simulate(seed, (2 + weeks) * WEEK))
    return [x for x in found if x.level == "page" and x.detected_at > START + timedelta(weeks=2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=20, help="runs of each fault")
    parser.add_argument("--healthy", type=int, default=25, help="monitors, of 8 counted weeks each")
    given, missed = parser.parse_args(), False
    with ProcessPoolExecutor() as pool:
        for number, fault in enumerate(FAULTS if given.each else ()):
            seeds = given.seed + 1000 * number + 11 * np.arange(given.each)
            hours, pages = zip(*pool.map(delay, seeds.tolist(), [fault] * given.each), strict=True)
            caught = sum(one is not None for one in hours) / given.each
            median = statistics.median(np.inf if one is None else one for one in hours)
            print(
                f"{fault:<38}{caught:5.0%} caught, in {median:4.1f} h, {np.mean(pages):.2f} pages",
                flush=True,
            )
            missed |= caught < 0.9 or median > 8
        seeds = range(given.seed + 50_000, given.seed + 50_000 + given.healthy)
        paged = [one for some in pool.map(false_pages, seeds, [8] * given.healthy) for one in some]
    for one in paged:
        print(f"  {one.kind}: {one.summary}")
    if given.healthy:
        rate, kinds = (
            100 * len(paged) / (8 * given.healthy),
            Counter((x.kind, bool(x.slice)) for x in paged),
        )
        print(
            f"False pages: {rate:.1f} in 100 monitor-weeks, of {8 * given.healthy}: {dict(kinds)}"
        )
        missed |= rate > 2
    raise SystemExit("Missed a target." if missed else 0)


if __name__ == "__main__":
    main()
