"""Applies [retention] while `serve` runs."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from judgewatch.agreement.candidates import answer_records
from judgewatch.agreement.label_sources import stored_batches
from judgewatch.agreement.queries import verdicts_on_items_of
from judgewatch.model.calendar import now
from judgewatch.model.label import Label
from judgewatch.remedies.exemplars import exemplars
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import retention as queries
from judgewatch.store.imports import import_records

# History that has just been imported waits this long for the labels that would keep it.
ARRIVAL_GRACE = timedelta(days=1)
# A guardrail's span and the parent that decides it end moments apart, and arrive so too.
RULING_LIFE = timedelta(days=3)
_TURN_SECONDS = 1


@dataclass
class _Progress:
    finished: object = None
    kept: tuple[object, set[str]] | None = None  # With what it rests on.


def _progress(_: Workspace) -> _Progress:
    return _Progress()


def apply_retention(ws: Workspace) -> None:
    """Works in short turns, so that a backlog holds up neither ingest nor a shutdown."""
    moment, progress = now(), ws.kept(_progress)
    if progress.finished == (work := (moment.date(), ws.settings.retention)):
        return
    deadline = time.monotonic() + _TURN_SECONDS
    if all(time.monotonic() < deadline for _ in expiry_steps(ws, moment)):
        progress.finished, progress.kept = work, None


def expiry_steps(ws: Workspace, moment: datetime) -> Iterator[int]:
    """Do what is due, giving the size of each step. Ages count from UTC midnight."""
    rules = ws.settings.retention
    today = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    text_days = min(filter(None, (rules.text_days, rules.verdict_days)), default=None)
    jobs = (queries.remove_some_verdicts, rules.verdict_days), (queries.remove_some_text, text_days)
    kept_now = partial(_kept, ws, today)
    for remove_some, days in jobs:
        while days:
            kept_now()  # It is slow, so do it before labels are held up.
            with ws.state.lock:  # No label may arrive between the choice and the removal.
                old = queries.Old(today - timedelta(days=days), today - ARRIVAL_GRACE, kept_now())
                removed = remove_some(ws.verdicts, old)
            if not removed:
                break
            yield removed
    if text_days:
        _follow_with_answers(ws)
    queries.remove_rulings(ws.verdicts, moment - RULING_LIFE)


def _kept(ws: Workspace, today: datetime) -> set[str]:
    """Every verdict on an item that is labelled, drawn for review, or behind an exemplar.

    It is not in the cache, since each step of retention would end it. Today's arrivals are spared
    anyway, so only an import can change which older verdicts these are.
    """
    missed = {one.missed_item for one in exemplars(ws) if one.missed_item}
    sources = ws.state.labels, stored_batches(ws), import_records(ws.state)
    stamp, progress = (today, missed, [one.changes.count for one in sources]), ws.kept(_progress)
    if progress.kept is None or progress.kept[0] != stamp:
        progress.kept = stamp, _on_labelled_items(ws, missed)
    return progress.kept[1]


def _on_labelled_items(ws: Workspace, missed: set[str]) -> set[str]:
    drawn = (draw.item_id for batch in stored_batches(ws).all().values() for draw in batch.draws)
    items = missed.union(drawn)
    labels = ws.state.labels.history()
    items |= {label.verdict_id for label in labels if label.verdict_id}
    named = [Label(label_id="", label="skip", item_id=item) for item in items]
    return set(verdicts_on_items_of(ws.verdicts, [*labels, *named])["verdict_id"])


def _follow_with_answers(ws: Workspace) -> None:
    """A replayed answer goes with its verdict, and its explanation with the verdict's text."""
    with ws.state.lock:
        answers = answer_records(ws).all()
        sources = {key: key.partition("/")[2] for key in answers}
        has_text = queries.have_text(ws.verdicts.database, sources.values()) if answers else {}
        silenced = {
            key: replace(answer, explanation=None)
            for key, answer in answers.items()
            if answer.explanation and has_text.get(sources[key]) is False
        }
        gone = [key for key, source in sources.items() if source not in has_text]
        answer_records(ws).put_many(silenced, delete=gone)
