"""The product's drop detector, for one series in a data frame."""

import numpy as np
import pandas as pd

from judgewatch.detection.stats.scan import DOWN
from judgewatch.detection.stats.tracker import Counts, Tracker
from judgewatch.model.errors import UsageError
from judgewatch.settings.detection import DEFAULT_FALSE_ALARMS

_EPOCH = pd.Timestamp(0, tz="UTC")
_HOUR = pd.Timedelta(hours=1)
_LONGEST_SPAN_YEARS = 20


def detect_drops(counts: pd.DataFrame, false_alarms: float = DEFAULT_FALSE_ALARMS) -> pd.DataFrame:
    """Find the drops in the block rate of one series, as if watching it hour by hour.

    `counts` has the columns `time` (the start of an hour), `total` and `blocked`, in any order of
    rows. Hours may be missing, and rows of one hour are added. Times without a zone are UTC.
    `false_alarms` is the number to expect in 100 healthy series-weeks.

    The result has one row a drop: `started_at`, `detected_at` (the end of the last hour that the
    decision used), `resolved_at` (NaT while it lasts), `expected_rate` and `observed_rate`. Its
    times are in the zone of the input.
    """
    if not 0 < false_alarms <= 100:
        raise UsageError(f"false_alarms is {false_alarms}. Give a number above 0, up to 100.")
    times, total, blocked = _checked(counts)
    drops, offset = [], pd.Timedelta(0)
    if len(times):
        elapsed = (times.tz_localize("UTC") if times.tz is None else times) - _EPOCH
        # Hours of a zone such as India's begin at half past the UTC hour.
        past_the_hour = (elapsed % _HOUR).unique()
        offset = past_the_hour[0] if len(past_the_hour) == 1 else offset
        hourly = _hourly(np.asarray(elapsed // _HOUR, dtype=np.int64), total, blocked)
        tracker = Tracker.starting(hourly.first_hour, 1)
        tracker.false_alarms = false_alarms
        tracker.advance(hourly, hourly.first_hour + hourly.trials.shape[1])
        drops = [episode for episode in tracker.episodes[0] if episode.direction == DOWN]

    def moments(hours: list[int | None]) -> pd.DatetimeIndex:
        found = [pd.NaT if hour is None else _EPOCH + hour * _HOUR + offset for hour in hours]
        return pd.DatetimeIndex(found, dtype="datetime64[us, UTC]").tz_convert(times.tz)

    hits, expected, trials = np.array([drop.totals for drop in drops]).reshape(-1, 3).T
    return pd.DataFrame(
        {
            "started_at": moments([drop.began for drop in drops]),
            "detected_at": moments([drop.detected for drop in drops]),
            "resolved_at": moments([drop.resolved for drop in drops]),
            "expected_rate": expected / trials,
            "observed_rate": hits / trials,
        }
    )


def _checked(counts: pd.DataFrame) -> tuple[pd.DatetimeIndex, np.ndarray, np.ndarray]:
    if "time" not in counts and isinstance(counts.index, pd.DatetimeIndex):
        counts = counts.assign(time=counts.index)
    if missing := [name for name in ("time", "total", "blocked") if name not in counts]:
        raise UsageError(f"counts has no column {missing[0]!r}. It needs time, total and blocked.")
    try:
        column = counts["time"]
        if pd.api.types.is_numeric_dtype(column) and len(column):
            raise ValueError("time holds plain numbers")
        is_time = pd.api.types.is_datetime64_any_dtype(column)
        times = pd.DatetimeIndex(column if is_time else pd.to_datetime(column, utc=True))
        total, blocked = (
            counts[name].to_numpy(dtype=float, na_value=np.nan) for name in ("total", "blocked")
        )
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"counts needs times in time, and numbers in total and blocked: {error}"
        ) from error
    known = ~(times.isna() | np.isnan(total) | np.isnan(blocked))  # A blank is a missing hour.
    wrong = known & ~((blocked >= 0) & (blocked <= total) & np.isfinite(total))
    if wrong.any():
        row = int(wrong.argmax())
        raise UsageError(
            f"counts has {blocked[row]:g} blocked of {total[row]:g} at {times[row]}."
            " blocked must lie between 0 and total."
        )
    return times[known], total[known], blocked[known]


def _hourly(hours: np.ndarray, total: np.ndarray, blocked: np.ndarray) -> Counts:
    first = int(hours.min())
    if hours.max() - first > _LONGEST_SPAN_YEARS * 8766:
        raise UsageError(
            f"counts spans more than {_LONGEST_SPAN_YEARS} years, from {_EPOCH + first * _HOUR}."
            " Remove the rows whose time is wrong."
        )
    trials, hits = (np.bincount(hours - first, values)[None] for values in (total, blocked))
    return Counts(first, trials.astype(float), hits.astype(float))
