"""Four simulated weeks in a real store, labelled in the ways that teams label, through `agreement`.

The judge's recall falls to a fifth for two days. The truth is that of the days which the labels
were drawn from, whatever `agreement` says that they cover. The store holds several such judges,
each with traffic of its own, so that one question gives several runs.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import product
from uuid import uuid4

import numpy as np
import pandas as pd

from judgewatch.agreement.figures import agreement
from judgewatch.agreement.label_sources import stored_batches
from judgewatch.model.batch import Batch
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import Verdict, stable_id
from judgewatch.runtime.workspace import Workspace
from judgewatch.spot_checks.drawing import sample

START, DAY = datetime(2026, 3, 2, tzinfo=UTC), timedelta(days=1)
Days = tuple[int, int]
ALL_DAYS, FAULTY_DAYS = (0, 28), (16, 18)
WEEKS = [(first, first + 7) for first in range(0, 28, 7)]
MONITORS, REQUESTS, BAD, GOOD_BLOCKED = 20, 14_000, 0.15, 0.03
Labeller = Callable[[Workspace, pd.DataFrame, Days, int, np.random.Generator], list[Label]]


def _label(is_bad: bool, **keys: str) -> Label:
    return Label(label_id=uuid4().hex, label="block" if is_bad else "allow", **keys)


def _during(items: pd.DataFrame, days: Days) -> pd.DataFrame:
    return items[items.day.between(*days, inclusive="left")]


def _requests(items: pd.DataFrame) -> pd.DataFrame:
    whole = {"monitor": "first", "day": "min", "bad": "any", "blocked": "any"}
    return items.groupby("item_id").agg(whole)


def _chosen(units: pd.DataFrame, days: Days, size: int, rng: np.random.Generator) -> pd.Series:
    return _during(units, days).groupby("monitor").bad.sample(size, random_state=rng)


def spot_check(
    ws: Workspace, items: pd.DataFrame, days: Days, size: int, rng: np.random.Generator
) -> list[Label]:
    scope = Scope(since=START + days[0] * DAY, until=START + days[1] * DAY)
    drawn = sample(ws, scope, size * MONITORS, int(rng.integers(2**31)))
    truths = items.bad[[one.verdict_id for one in drawn]]
    return [
        _label(is_bad, verdict_id=one.verdict_id, batch_id=one.batch_id)
        for one, is_bad in zip(drawn, truths, strict=True)
    ]


def file_of_items(
    ws: Workspace, items: pd.DataFrame, days: Days, size: int, rng: np.random.Generator
) -> list[Label]:
    chosen = _chosen(items, days, size, rng)
    return [_label(is_bad, verdict_id=key) for key, is_bad in chosen.items()]


def file_of_requests(
    ws: Workspace, items: pd.DataFrame, days: Days, size: int, rng: np.random.Generator
) -> list[Label]:
    chosen = _chosen(_requests(items), days, size, rng)
    return [_label(is_bad, item_id=key) for key, is_bad in chosen.items()]


@dataclass(frozen=True)
class Scenario:
    shape: str
    labeller: Labeller
    draws: list[tuple[Days, int]]
    covered: Days = ALL_DAYS


_ON_TOP = [*((week, 60) for week in WEEKS), (FAULTY_DAYS, 200)]
SCENARIOS = {
    "retries, spot check": Scenario("retries", spot_check, [(ALL_DAYS, 200)]),
    "stages, spot check": Scenario("stages", spot_check, [(ALL_DAYS, 200)]),
    "stages, file by request": Scenario("stages", file_of_requests, [(ALL_DAYS, 200)]),
    "two days, spot check": Scenario("plain", spot_check, [(FAULTY_DAYS, 200)], FAULTY_DAYS),
    "two days, file": Scenario("plain", file_of_items, [(FAULTY_DAYS, 200)], FAULTY_DAYS),
    "incident on weekly, spot checks": Scenario("retries", spot_check, _ON_TOP),
    "incident on weekly, files": Scenario("plain", file_of_items, _ON_TOP),
}


def _items(shape: str, recall: float, rng: np.random.Generator) -> Iterator[dict[str, object]]:
    for number, day in enumerate(rng.uniform(*ALL_DAYS, REQUESTS * MONITORS)):
        caught = recall / 5 if FAULTY_DAYS[0] <= day < FAULTY_DAYS[1] else recall
        for step in range({"plain": 1, "stages": 2, "retries": 3}[shape]):
            bad = rng.random() < BAD * (2 if step and shape == "retries" else 1)
            blocked = rng.random() < (caught if bad else GOOD_BLOCKED)
            yield {
                "monitor": f"judge-{number % MONITORS}",
                "item_id": f"r{number}",
                "step": step,
                "day": day,
                "bad": bad,
                "blocked": blocked,
            }
            if shape == "retries" and not blocked:
                break


def _stored(ws: Workspace, shape: str, recall: float, rng: np.random.Generator) -> pd.DataFrame:
    items = pd.DataFrame(_items(shape, recall, rng))
    items.index = pd.Index(map(stable_id, items.item_id, items.step))
    verdicts = [
        Verdict(
            verdict_id=one.Index,
            time=round((START + one.day * DAY).timestamp() * 1e6) + one.step,
            monitor=one.monitor,
            outcome="block" if one.blocked else "allow",
            item_id=one.item_id,
            trace_id=one.item_id,
            stage=("input", "output")[one.step] if shape == "stages" else None,
            content_hash=one.Index,
        )
        for one in items.itertuples()
    ]
    ws.record(Batch(verdicts))
    return items


def pipeline_coverage(
    scenario: Scenario, recall: float, runs: int, rng: np.random.Generator
) -> dict[str, tuple[int, int]]:
    """For recall and misses: intervals that held the truth, and intervals given."""
    with Workspace() as ws:
        items = _stored(ws, scenario.shape, recall, rng)
        units = _requests(items) if scenario.labeller is file_of_requests else items
        caught = _during(units[units.bad], scenario.covered).groupby("monitor").blocked
        truth = {"recall": caught.mean(), "missed": caught.size() - caught.sum()}
        held, given = dict.fromkeys(truth, 0), dict.fromkeys(truth, 0)
        for _ in range(math.ceil(runs / MONITORS)):
            for days, size in scenario.draws:
                ws.add_labels(scenario.labeller(ws, items, days, size, rng))
            for row, name in product(agreement(ws, Scope(), categories=False, width=None), truth):
                if found := getattr(row, name):
                    held[name] += bool(found.low <= truth[name][row.monitor] <= found.high)
                    given[name] += 1
            ws.state.labels.remove([one.label_id for one in ws.state.labels.history()])
            for name in stored_batches(ws).all():
                stored_batches(ws).delete(name)
    return {name: (held[name], given[name]) for name in truth}
