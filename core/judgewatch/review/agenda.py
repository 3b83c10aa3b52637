"""What the meeting should talk about, worst first."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from judgewatch.agreement import wording
from judgewatch.incidents.triage import Handled
from judgewatch.incidents.wording import handling_labels, headline
from judgewatch.model.calendar import Calendar
from judgewatch.model.text import counted, percent
from judgewatch.review.facts import Facts
from judgewatch.review.scorecard import UNCHECKED_LIMIT, WATCH_STATES
from judgewatch.review.shapes import AgendaItem, Behind, Place, ScoreRow, incident_key

_NAMED = 6
_BEFORE_SILENCE = timedelta(days=1)
_UNCHECKED, _UNLABELLED = "Unchecked traffic", "No recent labels"


def agenda(facts: Facts, calendar: Calendar) -> list[AgendaItem]:
    missing = [row for row in facts.agreement.values() if row.misses_too_much]
    missing.sort(key=lambda row: row.recall.estimate if row.recall else 1)
    names = {row.monitor for row in missing}
    # A long-open recall incident and a monitor that misses too much are one matter.
    incidents = (
        one
        for one in facts.incidents
        if not (one.incident.monitor in names and _is_old_recall_incident(one, facts))
    )
    return [
        *(_incident(one, facts, calendar) for one in incidents),
        *(_misses(row.monitor, facts, calendar) for row in missing),
        *_bias(facts, names, calendar),
        *_blind_spots(facts, calendar),
    ]


def _is_old_recall_incident(one: Handled, facts: Facts) -> bool:
    incident = one.incident
    return incident.subkind == "recall" and one.is_open and incident.detected_at < facts.week.start


def opening_sentence(items: list[AgendaItem], rows: list[ScoreRow]) -> str:
    if not rows:
        return "No monitor reported in this week or the weeks before it."
    monitors = counted(len(rows), "monitor")
    alarms = [item for item in items if item.tone == "alarm"]
    if ailing := sum(row.tone == "alarm" for row in rows):
        needs = f"{ailing} of {monitors} need{'s' * (ailing == 1)} attention"
        return f"{needs}. Worst: {alarms[0].title}." if alarms else f"{needs}."
    if alarms:
        return f"{alarms[0].title}."
    passed = sum(item.topic == "incident" for item in items)
    doubts = sum(item.topic != "incident" for item in items)
    if not (passed or doubts):
        return f"A quiet week: no incident, finding or blind spot in {monitors}."
    start = (
        f"{counted(passed, 'incident')}, none that still needs action" if passed else "No incident"
    )
    return f"{start}, but {counted(doubts, 'doubt')} to weigh." if doubts else f"{start}."


def _period(facts: Facts, calendar: Calendar, since: datetime | None) -> dict[str, list[str]]:
    ends = {"since": since, "until": facts.week.ended_at}
    return {name: [calendar.iso(at)] for name, at in ends.items() if at}


def _incident(one: Handled, facts: Facts, calendar: Calendar) -> AgendaItem:
    incident = one.incident
    is_new = incident.detected_at >= facts.week.start
    status = "Resolved" if not one.is_open else "New incident" if is_new else "Still open"
    is_explained = incident.cause.kind != "unexplained" and incident.traits.to_read != "unchecked"
    detail = [
        incident.summary,
        incident.cause.summary if is_explained else "",
        *handling_labels(one.handling, calendar, muted=one.muted),
    ]
    return AgendaItem(
        key=incident_key(incident),
        topic="incident",
        status=status if incident.actionable else incident.harmless_as,
        tone="alarm" if one.is_open and incident.actionable else "unsure",
        title=headline(incident),
        detail=" ".join(f"{part.rstrip('.')}." for part in detail if part),
        place=Place("incidents", {"incident": [incident.id]}),
        behind=Behind(
            incident.monitors,
            incident.started_at - _BEFORE_SILENCE * incident.traits.is_silence,
            incident.ended_at or incident.resolved_at or facts.week.ended_at,
            incident.category,
            incident.traits.to_read,
            incident.where,
        ),
        shows_in_rates=not (incident.traits.is_of_a_mean or incident.pipeline_monitors),
    )


def _misses(name: str, facts: Facts, calendar: Calendar) -> AgendaItem:
    row, since = facts.agreement[name], facts.labels_since
    return AgendaItem(
        key=f"misses:{name}",
        topic="misses",
        status="Misses",
        tone="alarm",
        title=f"{name} misses too much",
        detail=f"{wording.covers_words(row.covers, calendar)}: {wording.sentence(row)} Bad items"
        f" missed: {wording.missed_words(row)}.",
        place=Place("human_agreement", {"monitor": [name]} | _period(facts, calendar, since)),
        behind=Behind((name,), since, facts.week.until, decision="allow"),
    )


def _bias(facts: Facts, missing: set[str], calendar: Calendar) -> Iterator[AgendaItem]:
    for name, every in facts.bias.items():
        found = [one for one in every if not (one.check == "leniency" and name in missing)]
        if not found:
            continue
        worst, others = found[0], ", ".join(one.title.lower() for one in found[1:])
        is_finding = any(one.status == "finding" for one in found)
        yield AgendaItem(
            key=f"bias:{name}",
            topic="bias",
            status="Bias" if is_finding else "Bias risk",
            tone="alarm" if is_finding else "unsure",
            title=f"{name}: {worst.title.lower()}",
            detail=worst.sentence + (f" Also: {others}." if others else ""),
            place=Place("judge_bias", {"monitor": [name]} | _period(facts, calendar, None)),
            behind=Behind((name,), facts.week.start, facts.week.until, decision="allow"),
        )


def _blind_spots(facts: Facts, calendar: Calendar) -> Iterator[AgendaItem]:
    """One item for each kind of blindness, so that 200 monitors still fit a meeting."""
    listed = {(one.incident.monitor, one.incident.traits.coverage) for one in facts.incidents}
    still_open = {
        (one.incident.monitor, one.incident.traits.coverage)
        for one in facts.incidents
        if one.is_open
    }
    spots: dict[str, dict[str, str]] = defaultdict(dict)
    for name in facts.monitors:
        watch, rate = facts.watch.get(name), facts.traffic.this_week.get(name)
        if watch and watch.state in WATCH_STATES and (name, watch.state) not in still_open:
            spots[WATCH_STATES[watch.state]][name] = watch.sentence
        unchecked = rate.unchecked_rate if rate and rate.decided else None
        if unchecked and unchecked >= UNCHECKED_LIMIT and (name, "undecided") not in listed:
            spots[_UNCHECKED][name] = (
                f"{percent(unchecked)} of this week's verdicts decided nothing."
            )
        row = facts.agreement.get(name)
        if rate and rate.decided and not (row and row.labelled):
            since = calendar.say(facts.labels_since, "day")
            spots[_UNLABELLED][name] = f"Nothing since {since} has a label, so misses are unknown."
    for kind in (*WATCH_STATES.values(), _UNCHECKED, _UNLABELLED):
        if spots[kind]:
            yield _blind_spot(kind, spots[kind], facts, calendar)


def _blind_spot(kind: str, found: dict[str, str], facts: Facts, calendar: Calendar) -> AgendaItem:
    names = list(found)
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    since = facts.labels_since
    return AgendaItem(
        key=f"blind_spot:{kind}",
        topic="blind_spot",
        status="Blind spot",
        tone="unsure",
        title=f"{kind}: {counted(len(names), 'monitor') if names[1:] else names[0]}",
        detail=f"{', '.join(names[:_NAMED])}{more}." if names[1:] else found[names[0]],
        place=Place("categories", {"monitors": names} | _period(facts, calendar, since)),
        behind=Behind(
            tuple(names),
            facts.week.start if kind == _UNCHECKED else since,
            facts.week.until,
            decision="unchecked" if kind == _UNCHECKED else None,
        ),
    )
