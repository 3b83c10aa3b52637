"""Words an attribution as evidence. A rate alone never proves that a judge broke."""

from collections.abc import Iterator
from dataclasses import dataclass

from judgewatch.causes.stats.attribution import Attribution
from judgewatch.causes.stats.baseline import Rates
from judgewatch.causes.stats.mix import Shift, Split
from judgewatch.causes.stats.ranking import JUST_BEFORE, RankedSuspect
from judgewatch.causes.stats.suspects import Suspect
from judgewatch.causes.traffic import IncidentTraffic
from judgewatch.model.calendar import Calendar
from judgewatch.model.incident import Cause, Dimension, Kind
from judgewatch.model.scope import NOT_SET
from judgewatch.model.text import counted, percent

_NAMED_VALUES = 3
_CALLER_DIGITS = 8
_ALMOST_NOTHING = 0.1


def named(dimension: Dimension, values: tuple[str, ...]) -> str:
    """Word values with their dimension: "judge version v7", "services chat and search"."""
    noun = dimension.replace("_", " ")
    if values == (NOT_SET,):
        return "the other callers" if dimension == "caller" else f"traffic with no {noun}"
    shown = [v[:_CALLER_DIGITS] if dimension == "caller" else v for v in values[:_NAMED_VALUES]]
    if len(values) > _NAMED_VALUES:
        shown.append(f"{len(values) - _NAMED_VALUES} more")
    if len(shown) == 1:
        return f"{noun} {shown[0]}"
    plural = "categories" if dimension == "category" else f"{noun}s"
    return f"{plural} {', '.join(shown[:-1])} and {shown[-1]}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _took_over(finding: RankedSuspect) -> bool:
    is_alone = finding.outside.trials < _ALMOST_NOTHING * finding.inside.trials
    return finding.suspect.arrived is not None and is_alone


def _rates(whose: str, rates: Rates) -> str:
    return (
        f"{whose}: {percent(rates.observed)} of {counted(rates.trials, 'verdict')}, against a"
        f" usual {percent(rates.usual)}."
    )


@dataclass(frozen=True)
class Wording:
    kind: Kind
    traffic: IncidentTraffic
    calendar: Calendar

    @property
    def change(self) -> str:
        return "rise" if self.kind.rises else "fall"

    def cause(self, found: Attribution) -> Cause:
        best, arrived_at = found.ranking.best, None
        if best and best.suspect.dimension == found.kind and best.suspect.arrived is not None:
            arrived_at = self.traffic.moment(best.suspect.arrived)
        subject = None
        if best and best.suspect.dimension == found.kind:
            subject = named(best.suspect.dimension, best.suspect.values[:1])
        evidence = tuple(self._evidence(found))
        return Cause(found.kind, self._summary(found), evidence, arrived_at, subject)

    def _summary(self, found: Attribution) -> str:
        best = found.ranking.best
        if found.baseline is None:
            return "There are no earlier verdicts to compare with."
        if found.kind == "traffic_mix" and found.split and found.split.shift:
            return self._mix(found.split.shift)
        if found.kind == "errors" and found.unchecked:
            return self._unchecked(found.unchecked)
        if best and found.kind != "unexplained":
            return self.finding(best)
        if best:
            return f"No cause stands out. {self.finding(best)}"
        if rivals := found.ranking.rivals:
            name = capital(self._name(rivals[0]))
            return f"{name} may be behind the {self.change}, but the evidence is not clear."
        return f"No version, model, service or shift in traffic accounts for the {self.change}."

    def finding(self, finding: RankedSuspect) -> str:
        suspect, inside = finding.suspect, finding.inside
        rate = "unchecked share" if self.kind.measure == "unchecked_rate" else "block rate"
        figures = f"{percent(inside.observed)}, against a usual {percent(inside.usual)}"
        if suspect.arrived is None:
            return f"The {self.change} lies in {self._name(suspect)}, whose {rate} is {figures}."
        within = finding.within
        # Its rates would be the incident's own, said again.
        if _took_over(finding) and not within:
            return f"The {self.change} follows {self._name(suspect)}."
        place = f" in {named(within.dimension, within.values)}" if within else ""
        return f"The {self.change} follows {self._name(suspect)}: the {rate}{place} is {figures}."

    def _name(self, suspect: Suspect) -> str:
        if suspect.arrived is None:
            return named(suspect.dimension, suspect.values)
        when = self.calendar.say(self.traffic.moment(suspect.arrived))
        if suspect.deployed:
            return f"the deploy of {suspect.values[0]} ({when})"
        name = named(suspect.dimension, suspect.values[:1])
        is_old = suspect.arrived < self.traffic.counts.time.min() + 24
        return f"the spread of {name}" if is_old else f"{name} (first seen {when})"

    def _mix(self, shift: Shift) -> str:
        return (
            f"The traffic changed: {named(shift.dimension, (shift.value,))}, with a block rate of"
            f" {percent(shift.rate)}, went from {shift.usual_share:.0%} to {shift.share:.0%} of it."
        )

    def _unchecked(self, rise: Rates) -> str:
        return (
            f"The {self.change} came with judge errors or undecided verdicts:"
            f" {percent(rise.observed)} of traffic went unchecked, against a usual"
            f" {percent(rise.usual)}."
        )

    def _evidence(self, found: Attribution) -> Iterator[str]:
        ranking = found.ranking
        if best := ranking.best:
            if found.kind == "errors":
                yield self.finding(best)
            yield from self._support(best)
        if found.unchecked and found.kind != "errors":
            yield self._unchecked(found.unchecked)
        if found.split and self.kind.measure == "block_rate" and not found.unchecked:
            yield from self._split(found.split, is_cause=found.kind == "traffic_mix")
        rivals = list({(r.dimension, r.values[0]): r for r in ranking.rivals}.values())
        for rival in rivals if best else rivals[1:]:  # The summary has named the first.
            yield f"{capital(self._name(rival))} also fits: too close to call."
        for cleared in ranking.cleared[:_NAMED_VALUES]:
            name = capital(self._name(cleared))
            yield f"{name} is close in time, but the {self.change} does not follow it."

    def _support(self, finding: RankedSuspect) -> Iterator[str]:
        suspect, inside, outside = finding.suspect, finding.inside, finding.outside
        if _took_over(finding):
            yield "Almost nothing else ran beside it, so the evidence is the timing."
            if finding.just_before.trials:
                yield _rates(f"In the {JUST_BEFORE} hours before it", finding.just_before)
        else:
            hits = "failure" if self.kind.measure == "unchecked_rate" else "block"
            yield (
                f"That is {counted(inside.hits, hits)} in {counted(inside.trials, 'verdict')},"
                f" where about {round(inside.expected):,} would be usual."
            )
            if outside.trials:
                yield _rates("The other traffic in those hours", outside)
        if len(suspect.values) > 1 and suspect.arrived is not None:
            yield f"It goes on under {named(suspect.dimension, suspect.values[1:])}."

    def _split(self, split: Split, *, is_cause: bool) -> Iterator[str]:
        if not split.shift or split.mix_share < 0.15:
            yield f"A shift in the mix of traffic accounts for little or none of the {self.change}."
            return
        yield (
            f"The new mix alone would take the rate from {percent(split.usual)} to"
            f" {percent(split.at_this_mix)}. It is {percent(split.observed)}."
        )
        if not is_cause:
            yield f"{self._mix(split.shift)} That is not the whole story."
            return
        ratio, margin = split.like_for_like.ratio, 1.96 * split.like_for_like_error
        yield (
            f"Like for like, blocks are at {ratio:.0%} of usual"
            f" ({max(ratio - margin, 0):.0%} to {ratio + margin:.0%}). This is judged again at"
            f" every check, and a {self.change} within any segment would change the cause."
        )
