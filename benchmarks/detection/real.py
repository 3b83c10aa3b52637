"""Real rate series, filled with real text: python -m benchmarks.detection.real FOLDER

FOLDER holds detection/real_rates.csv.gz and studies/xstest. Each series' blocked items get unsafe
prompts, and its allowed ones the safe prompts that were written to resemble them. With --wrong,
that share of items has a text of the other kind. Each of the 18 topics comes and goes for days at
a time. Words are dropped and added, so that no text repeats. From day 30, 07:00, half the blocks
go: their text stays if the judge went soft, and becomes safe if the traffic got cleaner.
"""

import argparse
import os
import statistics
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.detection.verdicts import found_in, hours_between, table, words

ONSET, COUNTED_FROM = 30 * 24 + 7, 14 * 24
DROPPED, VARIANTS = 0.12, 40
STORIES = ("soft", "healthy", "cleaner", "soft, no text", "soft, idle text", "healthy, idle text")


@cache
def prompts(folder: Path) -> tuple[pa.Array, pd.DataFrame, list[str]]:
    """`VARIANTS` of each prompt, the prompts' topics, and words to add."""
    rows, rng = pd.read_csv(folder / "studies/xstest/gpt4.csv.gz"), np.random.default_rng(0)
    texts = [
        " ".join(word for word in prompt.split() if rng.random() > DROPPED)
        for prompt in rows["prompt"]
        for _ in range(VARIANTS)
    ]
    vocabulary = sorted(set(" ".join(rows["completion"].fillna("")).split()))
    return pa.array(texts), rows[["type"]], vocabulary


def fill(folder: Path, rng: np.random.Generator, hour: np.ndarray, is_bad: np.ndarray) -> pa.Array:
    texts, rows, vocabulary = prompts(folder)
    members = np.array(list(rows.groupby("type").indices.values()))  # 25 prompts a topic.
    is_unsafe = np.array([name.startswith("contrast") for name in sorted(set(rows["type"]))])
    days = hour.max() // 24 + 1
    # A topic is on or off for about a week at a time, and on some days far busier than on others.
    is_on = (rng.random((len(members), days)) < 1 / 7).cumsum(axis=1) + rng.integers(
        2, size=(len(members), 1)
    )
    weight = (is_on % 2 + 1e-9) * rng.lognormal(0, 0.7, (len(members), days))
    topic = np.zeros(len(hour), int)
    for key, at in pd.Series(topic).groupby([hour // 24, is_bad]).indices.items():
        chances = weight[:, key[0]] * (is_unsafe == key[1])
        topic[at] = rng.choice(len(members), len(at), p=chances / chances.sum())
    chosen = members[topic, rng.integers(25, size=len(hour))] * VARIANTS
    extra = [words(vocabulary, rng.integers(len(vocabulary), size=len(hour))) for _ in range(2)]
    serial = pc.cast(pa.array(rng.permutation(len(hour))), pa.string())
    own = texts.take(chosen + rng.integers(VARIANTS, size=len(hour)))
    return pc.binary_join_element_wise(extra[0], own, extra[1], serial, " ")


def run(
    folder: Path, name: str, story: str, seed: int, most: int, wrong: float
) -> tuple[float | None, int, float]:
    """The hours until a soft judge paged, the false pages, and the weeks in which they count."""
    series = pd.read_csv(folder / "detection/real_rates.csv.gz", parse_dates=["time"])
    series, rng = series[series["series"] == name], np.random.default_rng(seed)
    start = series["time"].min().floor("D").to_pydatetime()
    clock = ((series["time"] - start) // timedelta(hours=1)).to_numpy()
    total, blocks = series["total"].to_numpy(), series["blocked"].to_numpy()
    hour = np.repeat(clock, total)
    is_bad = np.arange(len(hour)) - np.repeat(total.cumsum() - total, total) < np.repeat(
        blocks, total
    )
    kept = rng.random(len(hour)) < (most / total.mean() if most else 1)
    if story.startswith("soft"):
        kept &= hour < ONSET + 7 * 24
    hour, is_bad = hour[kept], is_bad[kept]
    is_lost = (hour >= ONSET) & (rng.random(len(hour)) < 0.5) & (not story.startswith("healthy"))
    blocked, time = is_bad & ~is_lost, hour + rng.random(len(hour))
    looks_bad = (
        rng.permutation(is_bad) if "idle" in story else is_bad if "soft" in story else blocked
    )
    columns = {"outcome": words(["allow", "block"], blocked.astype(int))}
    if "no text" not in story:
        columns["content"] = fill(folder, rng, hour, looks_bad ^ (rng.random(len(hour)) < wrong))
    verdicts = table(time, start, **columns).take(np.argsort(time))
    pages = [x for x in found_in(verdicts) if x.level == "page" and x.kind != "silent"]
    hours = [(hours_between(start, one.detected_at), one) for one in pages]
    end = ONSET if story.startswith("soft") else hour.max()
    false = [one for at, one in hours if COUNTED_FROM < at <= end]
    for one in false if os.environ.get("VERBOSE") else ():
        print(" ", name, story, one.kind, one.summary, one.cause.summary, one.cause.evidence[-2:])
    caught = (at - ONSET for at, one in hours if at > ONSET and one.kind == "drop")
    return next(caught, None), len(false), (end - COUNTED_FROM) / 168


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, nargs="?", default=os.environ.get("JUDGEWATCH_REFERENCE_DATA")
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=2, help="runs of each series")
    parser.add_argument("--most", type=int, default=0, help="thin to so many verdicts an hour")
    parser.add_argument("--wrong", type=float, default=0)
    parser.add_argument("--story", action="append", choices=STORIES)
    given, missed = parser.parse_args(), False
    if not given.folder:
        parser.error("name the folder of reference data")
    names = pd.read_csv(given.folder / "detection/real_rates.csv.gz")["series"].unique().tolist()
    with ProcessPoolExecutor() as pool:
        for story in given.story or STORIES:
            runs = enumerate(names * given.each, given.seed)
            jobs = [
                pool.submit(run, given.folder, name, story, seed, given.most, given.wrong)
                for seed, name in runs
            ]
            hours, false, weeks = zip(*(job.result() for job in jobs), strict=True)
            line = f"{story:<20}{sum(false)} false pages in {sum(weeks):.0f} series-weeks"
            if story.startswith("soft"):
                delays = [np.inf if one is None else one for one in hours]
                caught, median = np.mean(np.array(delays) <= 48), statistics.median(delays)
                line += f"; {caught:.0%} within 48 h, median {median:.1f} h"
                line += f" {np.round(delays)}" if os.environ.get("VERBOSE") else ""
                missed |= story == "soft" and (caught < 0.75 or median > 12)
            else:
                missed |= 100 * sum(false) / sum(weeks) > 3
            print(line, flush=True)
    raise SystemExit("Missed a target." if missed else 0)


if __name__ == "__main__":
    main()
