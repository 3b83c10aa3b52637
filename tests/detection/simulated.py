"""Simulated verdicts, many at a time, from hourly counts."""

import itertools
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from judgewatch.incidents.lifecycle import incidents
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import VERDICT_SCHEMA, pack_categories
from tests.support.traffic import HOUR, MONDAY

DAY, WEEK = 24, 7 * 24
MINUTE = timedelta(minutes=1)
_serial = itertools.count()


def hour(number):
    return MONDAY + number * HOUR


def levels(*steps):
    """levels((24, 0.1), (3, 0)) is a day at 0.1 and then three hours at 0."""
    return np.concatenate([np.full(hours, value, dtype=float) for hours, value in steps])


def frame(rate, volume=1000, seed=0):
    rng = np.random.default_rng(seed)
    total = rng.poisson(volume, len(rate))
    times = pd.date_range(MONDAY, periods=len(rate), freq="h")
    return pd.DataFrame({"time": times, "total": total, "blocked": rng.binomial(total, rate)})


def traffic(rate, volume=100, *, errors=0.0, start=MONDAY, step=HOUR, seed=0, **fields):
    """A table of verdicts at random moments. `rate` has a value for each step."""
    rng = np.random.default_rng(seed)
    period = np.repeat(np.arange(len(rate)), rng.poisson(volume, len(rate)))
    draw = rng.random((3, len(period)))
    outcome = np.where(draw[0] < rate[period], fields.pop("block", "block"), "allow")
    outcome = np.where(draw[1] < np.broadcast_to(errors, len(rate))[period], "error", outcome)
    seconds = start.timestamp() + (period + draw[2]) * step.total_seconds()
    return table(seconds, outcome, **fields)


def table(seconds, outcome, monitor="safety", category=None, finding=None, **fields):
    size, batch = len(outcome), next(_serial)
    columns = {
        "verdict_id": [f"{batch}-{index}" for index in range(size)],
        "time": (np.asarray(seconds) * 1e6).astype("int64"),
        "monitor": [monitor] * size,
        "outcome": outcome,
        "categories": [pack_categories([category] if category else [])] * size,
        **{name: np.broadcast_to(value, size) for name, value in fields.items()},
    }
    if finding:
        columns["categories"] = np.where(outcome == "block", pack_categories([finding]), None)
    arrays = [
        pa.array(columns[f.name], f.type) if f.name in columns else pa.nulls(size, f.type)
        for f in VERDICT_SCHEMA
    ]
    return pa.Table.from_arrays(arrays, schema=VERDICT_SCHEMA)


def between(verdicts, since, until):
    times = verdicts["time"].cast(pa.int64()).to_numpy() / 1e6
    return verdicts.filter((times >= since.timestamp()) & (times < until.timestamp()))


def add(ws, *tables):
    ws.add_verdicts(pa.concat_tables(tables))


def found(ws, **scope):
    return incidents(ws, Scope(**scope))


def kinds(ws, **scope):
    return [(one.kind, one.monitor, one.category) for one in found(ws, **scope)]
