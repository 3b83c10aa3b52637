"""Names the narrowest slice that explains a fault, and gives the figures of that slice."""

from dataclasses import replace
from datetime import timedelta

from judgewatch.causes import slices
from judgewatch.causes.explain import explain
from judgewatch.causes.stats.slices import Part, SliceChanges
from judgewatch.causes.traffic import Background
from judgewatch.detection.signals import Fault
from judgewatch.detection.stats.scan import DOWN, UP
from judgewatch.detection.wording import blocks_summary, period_words
from judgewatch.model.incident import Cause, Incident
from judgewatch.model.scope import Scope
from judgewatch.model.slice import ALL_TRAFFIC, JUDGE_FIELDS, as_slice, field_of, slice_words
from judgewatch.model.verdict import DIMENSION_COLUMN
from judgewatch.runtime.workspace import Workspace

_MOST_OF_IT = 0.6
_NEAR = timedelta(hours=2)
_NOT_TRAFFIC = (ALL_TRAFFIC, "outcome", *JUDGE_FIELDS)
_MOST_NAMED = 5


def placed(
    ws: Workspace, fault: Fault, incident: Incident, during: Scope, known: Background
) -> Incident:
    """`incident` has what is known of the whole monitor or its categories, if anything."""
    kind = incident.traits
    changes = slices.changes_by_slice(ws, kind, during)
    whole = changes and changes.part(ALL_TRAFFIC)
    if not (changes and whole):
        return incident
    direction = _direction(fault, incident, changes)
    part = _narrowest(fault, incident, changes, direction)
    if part is None:
        incident = incident if incident.summary else _figured(ws, incident, whole)
        cause = _cause_of_all(fault, incident, changes, direction, known)
        return replace(incident, cause=_with_others(cause, fault, []))
    keys, cause = [part.key], slices.slice_cause(kind, changes, part, _change(incident, direction))
    within = (
        None if field_of(part.key) == "outcome" else slices.changes_within(ws, kind, during, part)
    )
    if within and (moved := within.shifted_mix(_traffic_fields(within), direction)):
        cause = slices.mix_cause(kind, moved)
    elif within:
        inner = [key for key in within.holding_the_change(direction) if field_of(key) != "outcome"]
        if (key := within.likeliest(inner, direction)) and (narrower := within.part(key)):
            keys, part = [*keys, key], narrower
    named = as_slice(keys)
    hit = tuple(filter(None, (incident.category, *incident.also_categories)))
    local = replace(incident, slice=named, service=named.get("service"), category=None)
    local = _figured(ws, replace(local, also_categories=hit), part)
    cause = _cause_in(ws, local, cause, during, known, may_excuse=_may_excuse(fault, local, keys))
    return replace(local, cause=_with_others(cause, fault, keys))


def _direction(fault: Fault, incident: Incident, changes: SliceChanges) -> int:
    if incident.traits.measure != "score":
        return UP if incident.traits.rises else DOWN
    part = changes.part(fault.first.slice or ALL_TRAFFIC)
    return UP if part and part.observed > (fault.first.usual or 0) else DOWN


def _change(incident: Incident, direction: int) -> str:
    return (
        "slowing" if incident.traits.measure == "latency" else "rise" if direction == UP else "fall"
    )


def _narrowest(
    fault: Fault, incident: Incident, changes: SliceChanges, direction: int
) -> Part | None:
    flagged = [key for key in fault.slices if (one := changes.part(key)) and _is_a_part(one)]
    if fault.hits_total:
        flagged = [k for k in flagged if changes.share_of_the_change(k, direction) >= _MOST_OF_IT]
    found = changes.holding_the_change(direction) if fault.hits_total else []
    key = changes.likeliest({*flagged, *found}, direction)
    if key is None or (part := changes.part(key)) is None:
        return None
    # The detector's own usual level, since the week before may already hold some of the fault.
    usual = next((one.usual for one in fault.signals if one.slice == key), None)
    part = part if usual is None else replace(part, usual=usual)
    if incident.category and incident.expected_rate and incident.observed_rate is not None:
        of_category = incident.observed_rate / incident.expected_rate
        if direction * (part.observed - of_category * part.usual) <= 0:
            return None
    return part


def _is_a_part(part: Part) -> bool:
    return part.share < 0.95 or field_of(part.key) == "outcome"


def _figured(ws: Workspace, incident: Incident, part: Part) -> Incident:
    kind, when = incident.traits, period_words(ws, incident)
    place = f" in {slice_words(incident.slice)}" if incident.slice else ""
    if not kind.is_of_a_mean:
        expected = part.size * part.usual
        # Chance, and a tenth for how far the usual rate itself may be off.
        variance = expected * (1 - part.usual) + (0.1 * expected) ** 2
        figures = (part.size, part.size * part.observed, expected, variance)
        return blocks_summary(incident, *figures, f"{place} {when}".strip())
    usual, observed = (slices.figure_words(kind, value) for value in (part.usual, part.observed))
    noun = "Mean score" if kind.measure == "score" else "Typical latency"
    return replace(
        incident,
        expected_value=slices.shown_value(kind, part.usual),
        observed_value=slices.shown_value(kind, part.observed),
        summary=f"{noun} {usual} → {observed}{place} {when}",
    )


def _traffic_fields(changes: SliceChanges) -> set[str]:
    return {field_of(key) for key in changes.during.index} - set(_NOT_TRAFFIC)


def _cause_of_all(
    fault: Fault, incident: Incident, changes: SliceChanges, direction: int, known: Background
) -> Cause:
    kind, cause = incident.traits, incident.cause
    fields = _traffic_fields(changes)
    if not kind.is_of_a_mean:
        if cause.kind == "traffic_mix" and fault.sources & {"slices", "references"}:
            return replace(cause, kind="unexplained", summary=f"{cause.summary} That is not all.")
        if cause.kind != "unexplained" or fault.sources & {"slices", "references"}:
            return cause
        # The rest were tried with the categories, whose own mix is tried first.
        fields = {one for one in fields if one.startswith(DIMENSION_COLUMN) or one == "stage"}
    elif arrival := _arrival(incident, changes, direction, known):
        return arrival
    if not incident.category and (moved := changes.shifted_mix(fields, direction)):
        return slices.mix_cause(kind, moved)
    if kind.measure == "latency":
        models = (
            changes.part(key) for key in changes.during.index if field_of(key) == "judge_model"
        )
        if model := next((one for one in models if one and one.share > 0.8), None):
            name = slices.part_words(model.key)
            return Cause("unexplained", f"All of its traffic is slower, on {name}.", subject=name)
    return cause


def _arrival(
    incident: Incident, changes: SliceChanges, direction: int, known: Background
) -> Cause | None:
    """A judge or a generator that took over, or else a deploy near the start."""
    change = _change(incident, direction)
    for field in (*JUDGE_FIELDS, "generator_model"):
        parts = (changes.part(key) for key in changes.during.index if field_of(key) == field)
        for part in filter(None, parts):
            if part.share > 0.5 and part.usual_share < 0.1:
                return slices.slice_cause(incident.traits, changes, part, change)
    for deploy in known.deployed(incident.started_at - _NEAR, incident.started_at + _NEAR / 2):
        name = f"judge version {deploy.version}"
        return Cause(
            "judge_version", f"The {change} follows the deploy of {deploy.version}.", subject=name
        )
    return None


def _may_excuse(fault: Fault, incident: Incident, named: list[str]) -> bool:
    """A shift of mix inside one slice must not hide what was flagged outside it."""
    if "references" in fault.sources or not set(fault.slices) <= set(named):
        return False
    return incident.cause.kind == "traffic_mix" or not (fault.hits_total or fault.categories)


def _cause_in(
    ws: Workspace,
    incident: Incident,
    found: Cause,
    during: Scope,
    known: Background,
    *,
    may_excuse: bool,
) -> Cause:
    """A slice is where a fault lies. A rollout, errors or a caller's burst inside it say why."""
    whole = incident.cause
    if found.kind == "traffic_mix" or incident.traits.is_of_a_mean:
        return found
    if (whole.kind, whole.subject) == (found.kind, found.subject) and not whole.arrived_at:
        return replace(whole, summary=found.summary)  # Its own would give the rates again.
    if whole.kind in (*JUDGE_FIELDS, "errors") or whole.kind == found.kind:
        return whole
    if found.kind in ("outcome", *JUDGE_FIELDS):
        return found
    inner = explain(ws, incident, during.during(None, during.until), known)
    is_news = (
        inner.kind in (*JUDGE_FIELDS, "generator_model", "errors") and inner.kind != found.kind
    )
    is_news |= may_excuse and inner.kind == "traffic_mix"
    return replace(inner, evidence=(found.summary, *inner.evidence)) if is_news else found


def _with_others(cause: Cause, fault: Fault, named: list[str]) -> Cause:
    others = [slices.part_words(key) for key in fault.slices if key not in named]
    if not others:
        return cause
    more = f" and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
    also = f"It also shows in {', '.join(others[:_MOST_NAMED])}{more}."
    return replace(cause, evidence=(*cause.evidence, also))
