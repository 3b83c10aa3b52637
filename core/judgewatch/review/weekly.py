"""The review of a week: live until it is closed, and from then on as the meeting saw it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from judgewatch.agreement.wording import count_words
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.model.handling import who
from judgewatch.model.label import ANONYMOUS
from judgewatch.model.scope import FILTER_FIELDS, Scope
from judgewatch.model.text import percent
from judgewatch.model.verdict import stable_id
from judgewatch.monitors.rate_history import rate_history
from judgewatch.rates.catalog import catalog
from judgewatch.review.live import live_review
from judgewatch.review.notes import notes_for
from judgewatch.review.shapes import Illustrated, Review, ScoreRow, Week
from judgewatch.review.trends import CHART_DAYS, MOST_CHARTS
from judgewatch.review.week import as_known, days_before, week_to_review
from judgewatch.review.wording import recall_words
from judgewatch.runtime.cache import LARGE_STORE
from judgewatch.runtime.client import LocalClient
from judgewatch.runtime.operations import operation
from judgewatch.runtime.recall import recall
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.state import Collection


def _closed(ws: Workspace) -> Collection[Illustrated]:
    return ws.state.collection("closed_review", Illustrated)


def _view(ws: Workspace, scope: Scope, owner: str | None) -> Scope:
    if scope.since or scope.until:
        raise UsageError("A review covers a week, not since and until. Name one, as in 2026-W12.")
    if owner is None:
        return scope
    owned = ws.settings.monitors_of(owner)
    if not (kept := [name for name in owned if name in (scope.monitor or owned)]):
        raise UsageError(
            f"No monitor here has the owner {owner!r}. Check the settings' `owner` keys."
        )
    return scope.only(*kept)


def _key(week: str, scope: Scope, owner: str | None) -> str:
    """Each team closes its own view. An owner's stays the same when it gains a monitor."""
    filters = (sorted(getattr(scope, name)) for name in FILTER_FIELDS)
    return f"{week}/{stable_id(owner, *filters, *sorted(scope.where))}"


@operation(route="review")
def weekly_review(
    ws: Workspace,
    scope: Scope,
    week: str | None = None,
    owner: str | None = None,
    live: bool = False,
) -> Review:
    """`live` gives today's figures even where the review is closed."""
    view = _view(ws, scope, owner)
    reviewed = week_to_review(ws, view, week)
    current = live_review(ws, view, reviewed, _seen_until(ws, scope, owner, reviewed))
    if live or not (closed := _closed(ws).get(_key(current.week.name, scope, owner))):
        return current
    return replace(closed.review, moved=list(_moved(closed.review, current)))


def _seen_until(ws: Workspace, scope: Scope, owner: str | None, week: Week) -> datetime:
    """How far the last review reached: not to its week's end, if it was closed before that."""
    calendar = ws.settings.calendar
    name = calendar.week_name(days_before(calendar, week.start, 7))
    last = _closed(ws).get(_key(name, scope, owner))
    return last.review.week.until if last else week.start


def prepare_the_review(ws: Workspace) -> None:
    """Keep a large store's front page ready, since computing it afresh reads every verdict."""
    client = LocalClient(ws)
    if recall(client, catalog)[0].verdicts >= LARGE_STORE:
        recall(client, weekly_review, Scope())


def illustrated_review(
    ws: Workspace, scope: Scope, week: str | None, owner: str | None, live: bool
) -> Illustrated:
    review = weekly_review(ws, scope, week, owner, live)
    if not live and (closed := _closed(ws).get(_key(review.week.name, scope, owner))):
        return Illustrated(review, closed.charts)
    return _with_charts(ws, scope, review)


def _with_charts(ws: Workspace, scope: Scope, review: Review) -> Illustrated:
    since = days_before(ws.settings.calendar, review.week.start, CHART_DAYS)
    period = as_known(ws, scope, review.week, since)
    charted = [item for item in review.agenda if item.shows_in_rates][:MOST_CHARTS]
    charts = {
        item.key: rate_history(
            ws,
            replace(period, where=(*period.where, *item.behind.where)),
            item.behind.monitors[0],
            (item.behind.category,),
            "day",
        )
        for item in charted
    }
    return Illustrated(review, {key: chart for key, chart in charts.items() if chart})


@operation(route="review/close", method="POST")
def close_review(
    ws: Workspace,
    scope: Scope,
    week: str | None = None,
    owner: str | None = None,
    by: str = ANONYMOUS,
) -> Review:
    return freeze_review(ws, scope, weekly_review(ws, scope, week, owner, live=True), owner, by)


@operation
def freeze_review(ws: Workspace, scope: Scope, seen: Review, owner: str | None, by: str) -> Review:
    """Close a review with the very figures that were on the screen, and everybody's notes."""
    if not seen.week.has_begun:
        raise UsageError(f"{seen.week.name} has not begun, so there is nothing to close.")
    notes = notes_for(ws, seen.week, _view(ws, scope, owner).monitor)
    frozen = _with_charts(ws, scope, replace(seen, notes=notes, closed_by=who(by), closed_at=now()))

    def unless_closed(earlier: Illustrated | None) -> Illustrated:
        if earlier:
            raise JudgewatchError(
                f"{earlier.review.closed_by} has closed {seen.week.name} already. Open it to see"
                " what has moved since, or reopen it."
            )
        return frozen

    return _closed(ws).update(_key(seen.week.name, scope, owner), unless_closed).review


@operation(route="review/reopen", method="POST")
def reopen_review(
    ws: Workspace, scope: Scope, week: str | None = None, owner: str | None = None
) -> Review:
    """Take a close back. The frozen figures go, and the decisions and actions stay."""
    name = week_to_review(ws, _view(ws, scope, owner), week).name
    if not _closed(ws).get(key := _key(name, scope, owner)):
        raise UsageError(f"{name} is not closed for this team and these filters.")
    _closed(ws).delete(key)
    return weekly_review(ws, scope, name, owner)


def _moved(then: Review, current: Review) -> Iterator[str]:
    earlier_items = {item.key: item for item in then.agenda}
    for item in current.agenda:
        if (earlier := earlier_items.pop(item.key, None)) is None:
            yield f"New on the agenda: {item.title}."
        elif earlier.status != item.status:
            yield f"{earlier.title}: {earlier.status.lower()} → {item.status.lower()}."
    yield from (f"No longer on the agenda: {item.title}." for item in earlier_items.values())
    earlier_rows = {row.monitor: _figures(row) for row in then.scorecard}
    for row in current.scorecard:
        if (before := earlier_rows.pop(row.monitor, None)) is None:
            yield f"{row.monitor} is new on the scorecard."
        elif moves := [
            f"{k} {before[k]} → {v}" for k, v in _figures(row).items() if before[k] != v
        ]:
            yield f"{row.monitor}: {'; '.join(moves)}."
    yield from (f"{name} is no longer on the scorecard." for name in earlier_rows)
    were_open = {note.id: note.is_open for note in then.notes}
    for note in current.notes:
        if note.id not in were_open:
            yield f"New {note.kind}: {note.text}"
        elif were_open[note.id] and not note.is_open:
            yield f"Done: {note.text}"


def _figures(row: ScoreRow) -> dict[str, str]:
    return {
        "state": row.state.lower(),
        "verdicts": f"{row.verdicts:,}",
        "block rate": percent(row.block_rate),
        "bad caught": recall_words(row),
        "misses": count_words(row.missed),
        "false blocks": count_words(row.false_blocks),
    }
