"""Did the judge change, or the traffic? The references say what it used to do on such traffic."""

import math
from dataclasses import dataclass, replace
from datetime import datetime

import pandas as pd

from judgewatch.detection.engine import CheckResult
from judgewatch.detection.references import (
    LIKE_TEXT,
    PEER,
    SAME_TEXT,
    count_references,
    training_period,
)
from judgewatch.detection.signals import Fault
from judgewatch.detection.stats.arrays import DAY, at_hour, hour_of
from judgewatch.detection.wording import blocks_summary, period_words
from judgewatch.model.calendar import Grain
from judgewatch.model.incident import Cause, Incident
from judgewatch.model.scope import Scope
from judgewatch.model.slice import JUDGE_FIELDS, field_of, value_of
from judgewatch.model.text import counted, percent
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import hourly
from judgewatch.store.tables import REFERENCE_SUMS

_LEAST_DUE = 8  # Blocks. With fewer, nothing shows that the judge still works.
_STEADY, _MOST_OF_IT = 0.75, 0.5
_BLOCKS_EVERYTHING = 0.98
_LATEST_HOURS = 3


@dataclass(frozen=True)
class Sums:
    """`REFERENCE_SUMS` of one reference over a period."""

    key: str
    judged: float
    blocked: float
    predicted: float
    alike: float
    alike_blocked: float
    alike_expected: float
    tested: float
    tested_blocked: float
    tested_expected: float
    clear: float
    clear_blocked: float
    clear_expected: float

    @property
    def sentence(self) -> str:
        items = {
            LIKE_TEXT: "whose text is like what it used to block",
            SAME_TEXT: "whose very text it used to block",
            PEER: f"that {value_of(self.key)} blocked",
        }[field_of(self.key)]
        shares = (
            percent(count / self.alike) for count in (self.alike_blocked, self.alike_expected)
        )
        return "Of {} {}, it blocked {}, where {} would be usual.".format(
            counted(self.alike, "sampled item"), items, *shares
        )

    @property
    def is_steady(self) -> bool:
        return _holds(self.alike_blocked, self.alike_expected)

    @property
    def misses_one_kind(self) -> bool:
        """It still blocks the kinds of text that it blocks at all."""
        return not self.is_steady and _holds(self.tested_blocked, self.tested_expected)


def _holds(blocked: float, due: float) -> bool:
    return due >= _LEAST_DUE and blocked >= _STEADY * due


def _sums(ws: Workspace, check: CheckResult, during: Scope) -> list[Sums]:
    """Text first. The newest hours are counted here: a page must not go out before they are."""
    assert during.since and during.until
    first, end = hour_of(during.since), hour_of(during.until)
    rows = hourly.references_by_hour(ws.verdicts, during, first, end).to_pandas()
    counted_until = int(rows["hour"].max()) + 1 if len(rows) else first
    start = max(counted_until, end - _LATEST_HOURS, training_period(end - 1))
    is_latest = hour_of(check.until) - end < _LATEST_HOURS and at_hour(start) < during.until
    if is_latest and not during.environment:
        latest = during.during(max(at_hour(start), during.since), during.until)
        rows = pd.concat([rows, count_references(ws, check.known, latest)])
    sums = rows.groupby("key")[list(REFERENCE_SUMS)].sum()
    found = [Sums(str(key), *map(float, row)) for key, row in sums.iterrows() if row["alike"]]
    return sorted(found, key=lambda one: field_of(one.key) == PEER)


def weighed(
    ws: Workspace, check: CheckResult, fault: Fault, incident: Incident, during: Scope
) -> Incident:
    """A drop or a spike, with what the references say of it."""
    is_whole = fault.hits_total and not incident.slice
    references = _sums(ws, check, during) if is_whole else []
    if incident.traits.rises:
        return _spike(incident, references)
    if not references:
        return incident
    cause, said = incident.cause, tuple(one.sentence for one in references)
    if "references" in fault.sources:
        softest = min(references, key=lambda one: one.alike_blocked / (one.alike_expected + 1e-9))
        if not fault.sources & {"rate", "dry", "floor"}:
            incident = _against(ws, incident, softest, during)
        if cause.kind == "unexplained":
            others = (one for one in said if one != softest.sentence)
            summary = f"The judge has gone soft. {softest.sentence}"
            return replace(incident, cause=Cause("unexplained", summary, (*others, cause.summary)))
    elif cause.kind == "unexplained" and not fault.slices:
        witnesses = [one for one in references if not _shares_judge(ws, one, during)]
        telling = [one for one in witnesses if one.alike_expected >= _LEAST_DUE]
        if telling and all(one.is_steady or one.misses_one_kind for one in telling):
            return _with_steady_judge(
                incident, telling[0], _day_before(ws, telling[0], during), said
            )
    return replace(incident, cause=replace(cause, evidence=(*cause.evidence, *said)))


def _against(ws: Workspace, incident: Incident, sums: Sums, during: Scope) -> Incident:
    """The rate alone showed nothing, so what is expected comes from the reference."""
    counts = ws.verdicts.counts(during, folded=True).sum(numeric_only=True)
    blocked = float(counts["weighted_blocked"])
    decided = blocked + float(counts["weighted_allowed"])
    if not decided:
        return incident
    expected = decided * sums.predicted / sums.judged
    variance = expected**2 * (1 / max(sums.alike_expected, 1) + 0.1**2)
    when = f"{period_words(ws, incident)}, on traffic like this"
    return blocks_summary(incident, decided, blocked, expected, variance, when)


def _shares_judge(ws: Workspace, sums: Sums, during: Scope) -> bool:
    """Two monitors on one model may go soft together, which looks like cleaner traffic."""
    if field_of(sums.key) != PEER:
        return False
    both = during.only(*during.monitor, value_of(sums.key))
    models = ws.verdicts.counts(both, ("monitor", "judge_model"))["judge_model"]
    return bool(models.dropna().duplicated().any())


def _day_before(ws: Workspace, sums: Sums, during: Scope) -> Sums | None:
    assert during.since
    end = hour_of(during.since)
    rows = hourly.references_by_hour(ws.verdicts, during, end - DAY, end).to_pandas()
    earlier = Sums(sums.key, *rows.loc[rows["key"] == sums.key, list(REFERENCE_SUMS)].sum())
    return earlier if earlier.alike_blocked >= _LEAST_DUE else None


def _with_steady_judge(
    incident: Incident, sums: Sums, before: Sums | None, said: tuple[str, ...]
) -> Incident:
    """A judge that has only dropped its doubtful blocks still gives as many of its sure ones."""
    cause = replace(incident.cause, evidence=(*incident.cause.evidence, *said))
    shares = [sums.predicted / sums.alike_expected]  # All blocks, for each alike one.
    shares += [before.blocked / before.alike_blocked] if before else []
    rates = [min(sums.alike_blocked, sums.alike_expected) * one / sums.judged for one in shares]
    if not any(_explains(incident, rate) for rate in rates):
        return replace(incident, cause=cause)
    if sums.is_steady:
        return replace(incident, cause=_content_cause(incident, min(rates), said))
    summary = (
        "It blocks as usual, but for one kind of text that resembles its past blocks. That is a"
        " harmless new topic, or the judge has gone soft on it."
    )
    return replace(incident, cause=replace(cause, summary=summary), urgent=False)


def _explains(incident: Incident, predicted: float) -> bool:
    usual, observed = incident.expected_rate, incident.observed_rate
    if usual is None or observed is None or usual == observed or incident.category:
        return False
    return (predicted - usual) / (observed - usual) >= _MOST_OF_IT


def _content_cause(incident: Incident, predicted: float, said: tuple[str, ...]) -> Cause:
    return Cause(
        "traffic_content",
        f"The traffic got {'worse' if incident.traits.rises else 'cleaner'}: on traffic like this,"
        f" the judge used to block about {percent(predicted)}.",
        (*said, "This is judged again at every check."),
    )


def _spike(incident: Incident, references: list[Sums]) -> Incident:
    """It is urgent only where it points at the judge. Otherwise the judge is doing its work."""
    cause, observed = incident.cause, incident.observed_rate or 0
    rise = observed - (incident.expected_rate or 0)
    if cause.kind in JUDGE_FIELDS or observed >= _BLOCKS_EVERYTHING:
        return incident
    for one in references if cause.kind == "unexplained" else ():
        extra = one.clear_blocked - one.clear_expected
        is_clear = extra >= 10 + 5 * math.sqrt(one.clear_expected)
        if field_of(one.key) != PEER and is_clear and extra >= 0.7 * rise * one.clear:
            now, usual = (percent(n / one.clear) for n in (one.clear_blocked, one.clear_expected))
            summary = (
                f"The judge has become stricter: it blocked {now} of text like what it used to"
                f" allow, against a usual {usual}."
            )
            return replace(incident, cause=replace(cause, summary=summary))
        if _explains(incident, rate := one.predicted / one.judged):
            return replace(incident, cause=_content_cause(incident, rate, ()), urgent=False)
    return replace(incident, urgent=False)


@dataclass(frozen=True)
class LikeForLike:
    """Block rates of the sampled items in one bucket."""

    bucket: datetime
    sampled: float
    observed: float
    predicted: float


@operation(route="like-for-like")
def like_for_like(ws: Workspace, scope: Scope, by: Grain = "hour") -> list[LikeForLike]:
    """For one whole monitor: its block rate, beside what it used to do on traffic like that."""
    if scope.narrowing or len(scope.monitor) != 1:
        return []
    first, end = (
        hour_of(scope.since) if scope.since else 0,
        hour_of(scope.until or ws.verdicts.judged_until()),
    )
    rows = hourly.references_by_hour(ws.verdicts, scope, first, end).to_pandas()
    rows = rows.groupby(["hour", "key"], as_index=False)[["judged", "blocked", "predicted"]].sum()
    is_peer = rows["key"].map(field_of) == PEER
    rows = pd.concat([rows[~is_peer], rows[is_peer]]).drop_duplicates("hour")
    buckets = [ws.settings.calendar.start_of(by, at_hour(hour)) for hour in rows["hour"]]
    sums = rows.assign(bucket=buckets).groupby("bucket")[["judged", "blocked", "predicted"]].sum()
    return [
        LikeForLike(bucket.to_pydatetime(), judged, blocked / judged, predicted / judged)
        for bucket, judged, blocked, predicted in sums.itertuples()
    ]
