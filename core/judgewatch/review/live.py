"""A week's review as the data stands now."""

from collections import Counter
from dataclasses import replace
from datetime import datetime

from judgewatch.agreement.wording import is_partial, unknown_design
from judgewatch.detection.engine import newest_verdict
from judgewatch.incidents.check import detection_status
from judgewatch.incidents.wording import filter_note
from judgewatch.model.calendar import Calendar, now
from judgewatch.model.scope import Scope
from judgewatch.rates.catalog import left_out
from judgewatch.review.agenda import agenda, opening_sentence
from judgewatch.review.bad_output import bad_output
from judgewatch.review.facts import Facts, gather
from judgewatch.review.notes import notes_for
from judgewatch.review.scorecard import scorecard
from judgewatch.review.shapes import Closures, Review, Week
from judgewatch.review.trends import with_trends
from judgewatch.review.week import as_known, days_before
from judgewatch.runtime.workspace import Workspace, context
from judgewatch.spot_checks.progress import weekly_labels

_CLOSURE_WEEKS = 4


def live_review(ws: Workspace, scope: Scope, week: Week, unseen_since: datetime) -> Review:
    calendar = ws.settings.calendar
    labels = weekly_labels(ws, week.start)
    review = Review(
        week=week,
        zone=str(calendar.zone),
        view="; ".join(map(str, scope.filters)) or None,
        made_at=now(),
        sentence="This week has not begun.",
        agenda=[],
        scorecard=[],
        labels_since=week.start,
        labels_done=labels.done,
        label_budget=labels.budget,
        closures=[],
        notes=notes_for(ws, week, scope.monitor),
        caveats=[],
        simulated=context(ws).simulated,
    )
    if not week.has_begun:
        return review
    facts = gather(ws, scope, week, unseen_since)
    items, rows = agenda(facts, calendar), scorecard(facts, ws.settings, labels.by_monitor)
    return replace(
        review,
        sentence=opening_sentence(items, rows),
        agenda=with_trends(ws, facts, items),
        weeks=facts.weeks,
        bad_output=bad_output(ws, facts),
        scorecard=rows,
        labels_since=facts.labels_since,
        closures=_closures(facts, calendar),
        caveats=_caveats(ws, scope, facts),
    )


def _closures(facts: Facts, calendar: Calendar) -> list[Closures]:
    tally = Counter(
        (calendar.week_name(one.incident.detected_at), one.handling.closed_as)
        for one in facts.recent_incidents
        if one.incident.actionable or one.handling.closed_as
    )
    starts = (days_before(calendar, facts.week.start, 7 * n) for n in range(_CLOSURE_WEEKS))
    return [
        Closures(
            week=name,
            real=tally[name, "real"],
            expected=tally[name, "expected"],
            false_alarm=tally[name, "false_alarm"],
            not_closed=tally[name, None],
        )
        for name in map(calendar.week_name, starts)
    ]


def _caveats(ws: Workspace, scope: Scope, facts: Facts) -> list[str]:
    week, calendar = facts.week, ws.settings.calendar
    caveats = left_out(ws, as_known(ws, scope, week, week.start))
    caveats += filter(None, [filter_note(scope)])
    rows = facts.agreement.values()
    if unknown := [row for row in rows if row.design in ("unknown", "mixed")]:
        in_part = any(is_partial(row.covers) for row in unknown)
        caveats.append(f"Recall: {unknown_design('mixed', in_part)}")
    if delivered := [row.monitor for row in rows if row.only_last_attempts]:
        caveats.append(f"Only last attempts have labels, so no recall: {', '.join(delivered)}.")
    if any(rate.weighted for rate in facts.traffic.this_week.values()):
        caveats.append("Some rates are weighted for trace sampling; counts are not.")
    newest = newest_verdict(ws, Scope(environment=scope.environment))
    if newest and week.start <= newest < week.end < now():
        caveats.append(f"The newest stored verdict is from {calendar.say(newest)}.")
    if ws.serving and not week.is_over and (status := detection_status(ws)).stale:
        caveats.append(status.sentence)
    elif ws.verdicts.complete_until() < week.end and (warning := ws.verdicts.delay_warning()):
        caveats.append(warning)
    return caveats
