"""What differs between the measures that are watched from hourly sums."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from judgewatch.detection.hourly_sums import HourlySums
from judgewatch.detection.state import Measure, Watch
from judgewatch.detection.stats.arrays import DAY, Floats, Ints
from judgewatch.detection.stats.means import Means, learn_means
from judgewatch.detection.stats.reference_rates import ReferenceRates, learn_references
from judgewatch.detection.stats.scan import DOWN, UP, threshold
from judgewatch.detection.stats.shifts import WINDOWS, Evidence, Usual
from judgewatch.detection.stats.slice_rates import NEW_WANDER, SliceRates, learn_slices
from judgewatch.model.incident import IncidentKind
from judgewatch.model.slice import ALL_TRAFFIC, JUDGE_FIELDS, field_of, slice_key, value_of

MOST_SLICES = 300  # Of one monitor.
_MOST_JUDGES = 20
_REST = ""  # The value of a field's row for all that its other rows leave.
# Counts are whole, and a change must also be large, so half of a plain allowance would go unused.
_SLICE_ALLOWANCE = 2


class Watched(ABC):
    columns: tuple[str, ...]  # The first says how much there was.
    kinds: dict[int, IncidentKind]  # By direction.

    def keys(self, sums: HourlySums, start: int, end: int, kept: Sequence[str]) -> list[str]:
        """The rows to learn: the whole monitor, then its judges."""
        sizes = sums.totals(self.columns[0], start, end)
        judges = _busiest(sizes, _judges(sizes), _MOST_JUDGES)
        return [*dict.fromkeys([ALL_TRAFFIC, *kept, *judges])] if sizes or kept else []

    def layers(self, sums: HourlySums, keys: Sequence[str], start: int, end: int) -> Floats:
        return sums.dense(self.columns, keys, start, end)

    def is_slice(self, key: str) -> bool:
        return key != ALL_TRAFFIC

    def for_new_judge(self, usual: Usual) -> Usual:
        return usual.take([0])

    def with_arrivals(self, watch: Watch, sums: HourlySums, hours: range) -> Watch:
        """A new judge is held to the monitor's level from its first hour."""
        sizes = sums.totals(self.columns[0], hours.start, hours.stop)
        new = _busiest(
            sizes, [key for key in _judges(sizes) if key not in watch.keys], _MOST_JUDGES
        )
        if not (new and watch.keys):
            return watch
        usual = watch.usual.plus(self.for_new_judge(watch.usual).take([0] * len(new)))
        return replace(watch, keys=(*watch.keys, *new), usual=usual, young=(*watch.young, *new))

    @abstractmethod
    def learn(self, layers: Floats, keys: Sequence[str]) -> Usual: ...

    @abstractmethod
    def evidence(self, layers: Floats, watch: Watch) -> Evidence: ...

    def limits(self, watch: Watch, judged: int, false_alarms: float) -> dict[int, Floats]:
        """By direction, each row's z-score for an alarm."""
        return dict.fromkeys(self.kinds, np.full(len(watch.keys), threshold(false_alarms / 10)))


def _judges(keys: dict[str, float]) -> list[str]:
    return [key for key in keys if field_of(key) in JUDGE_FIELDS]


def _busiest(sizes: dict[str, float], keys: Sequence[str], most: int) -> list[str]:
    return sorted(keys, key=lambda key: (-sizes[key], key))[:most]


class _Slices(Watched):
    columns, kinds = ("trials", "hits"), {DOWN: "drop", UP: "spike"}

    def keys(self, sums: HourlySums, start: int, end: int, kept: Sequence[str]) -> list[str]:
        sizes = sums.totals("trials", start, end)
        lately = sums.totals("trials", end - 8 * DAY, end)  # What has stopped needs no place.
        keys = [*super().keys(sums, start, end, kept), *_busiest(sizes, [*lately], MOST_SLICES)]
        fields = sorted({*map(field_of, keys), *JUDGE_FIELDS} - {ALL_TRAFFIC}) if keys else ()
        return [*dict.fromkeys([*keys, *(slice_key(field, _REST) for field in fields)])]

    def layers(self, sums: HourlySums, keys: Sequence[str], start: int, end: int) -> Floats:
        layers, field = super().layers(sums, keys, start, end), _fields(keys)
        for row, key in enumerate(keys):
            if row and value_of(key) == _REST:
                named = layers[:, field == field[row]].sum(axis=1)
                layers[:, row] = np.maximum(layers[:, 0] - named, 0)
        # Any decided item could have had any outcome.
        layers[0, [field_of(key) == "outcome" for key in keys]] = layers[0, 0]
        layers[1] = np.minimum(layers[1], layers[0])
        return layers

    def learn(self, layers: Floats, keys: Sequence[str]) -> Usual:
        usual = learn_slices(layers[0], layers[1], _fields(keys))
        usual.wander[[value_of(key) == _REST for key in keys]] = np.nan
        return usual

    def for_new_judge(self, usual: Usual) -> Usual:
        blocks = usual.scale[0, 0]  # An hour, which is 0 until the monitor has a usual rate.
        wander = np.full((1, len(WINDOWS)), NEW_WANDER if blocks else np.nan)
        return replace(usual.take([0]), wander=wander)

    def evidence(self, layers: Floats, watch: Watch) -> Evidence:
        return SliceRates(layers[0], layers[1], _fields(watch.keys), watch.usual)

    def limits(self, watch: Watch, judged: int, false_alarms: float) -> dict[int, Floats]:
        """All slices share one allowance. A new judge, the likeliest to fail, has its own."""
        is_young = np.isin(watch.keys, watch.young)
        shared = _SLICE_ALLOWANCE * false_alarms / max(judged - is_young.sum(), _SLICE_ALLOWANCE)
        down = np.where(is_young, threshold(false_alarms), threshold(shared))
        # A wave in one slice is an attack, not a fault. One judge that blocks more may be a fault.
        return {DOWN: down, UP: np.where(is_young, down + 0.6, np.inf)}


def _fields(keys: Sequence[str]) -> Ints:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(field_of(key), len(numbers)) for key in keys])


class _Scores(Watched):
    columns = ("scores", "score_sum", "score_squares")
    kinds = {DOWN: "score", UP: "score"}
    is_latency = False

    def learn(self, layers: Floats, keys: Sequence[str]) -> Usual:
        return learn_means(*layers)

    def evidence(self, layers: Floats, watch: Watch) -> Evidence:
        return Means(layers[0], layers[1], layers[2], watch.usual, self.is_latency)


class _Latency(_Scores):
    columns = ("latencies", "latency_sum", "latency_squares")
    kinds = {UP: "slow"}
    is_latency = True


class _References(Watched):
    """Each row speaks for the whole monitor."""

    columns, kinds = ("tested", "tested_blocked", "tested_expected"), {DOWN: "drop"}

    def keys(self, sums: HourlySums, start: int, end: int, kept: Sequence[str]) -> list[str]:
        return sorted({*kept, *sums.totals("judged", start, end)})

    def is_slice(self, key: str) -> bool:
        return False

    def learn(self, layers: Floats, keys: Sequence[str]) -> Usual:
        return learn_references(*layers)

    def evidence(self, layers: Floats, watch: Watch) -> Evidence:
        return ReferenceRates(layers[0], layers[1], layers[2], watch.usual)

    def limits(self, watch: Watch, judged: int, false_alarms: float) -> dict[int, Floats]:
        return {DOWN: np.full(len(watch.keys), threshold(false_alarms / judged))}


MEASURES: dict[Measure, Watched] = {
    "slices": _Slices(),
    "score": _Scores(),
    "slow": _Latency(),
    "references": _References(),
}
