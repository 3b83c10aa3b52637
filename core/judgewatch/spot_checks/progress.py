"""How far the reviewing has come."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property, partial

import pandas as pd

from judgewatch.agreement.joined import joined
from judgewatch.agreement.label_sources import State
from judgewatch.agreement.matching import policy_of
from judgewatch.model.calendar import now
from judgewatch.model.errors import UsageError
from judgewatch.model.label import ANONYMOUS, Label
from judgewatch.model.scope import Scope
from judgewatch.model.spot_check import Draw, SpotCheck
from judgewatch.model.text import clean_name
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.state import Collection

# Labels are only ever added, so one is taken back by a skip that carries this note.
UNDONE = "(taken back)"


@dataclass(frozen=True)
class Task:
    """A drawn item, with the labels on it that count for its monitor, oldest first."""

    draw: Draw
    history: list[Label]

    @cached_property
    def answers(self) -> dict[str, Label]:
        """Each reviewer's newest label, unless it was taken back."""
        newest = {label.reviewer: label for label in self.history}
        return {name: x for name, x in newest.items() if (x.label, x.note) != ("skip", UNDONE)}

    @cached_property
    def votes(self) -> int:
        return sum(label.label != "skip" for label in self.answers.values())

    @property
    def is_skipped(self) -> bool:
        return bool(self.answers) and not self.votes


@dataclass(frozen=True)
class Discard:
    by: str
    at: datetime


@dataclass(frozen=True, kw_only=True)
class BatchProgress:
    id: str
    created_at: datetime
    scope: Scope
    monitors: tuple[str, ...]
    items: int
    labelled: int
    skipped: int
    await_second_review: int
    discarded: Discard | None
    pipeline: str | None = None  # Whose delivered requests it holds.

    @property
    def open(self) -> int:
        return self.items - self.labelled - self.skipped


@dataclass(frozen=True)
class WeeklyLabels:
    done: int  # Items reviewed. One review that counts for several monitors is one.
    budget: int
    by_monitor: dict[str, int]


def batch_named(ws: Workspace, batch_id: str) -> SpotCheck:
    if batch := ws.kept(State).batches().get(batch_id):
        return batch
    raise UsageError(f"There is no batch {batch_id!r}. `judgewatch batches` lists them.")


def tasks_of(ws: Workspace, batch: SpotCheck) -> list[Task]:
    by_request = ws.kept(State).history().reviews
    policy = cache(partial(policy_of, ws.settings))

    def names(label: Label, draw: Draw) -> bool:
        if label.monitor and policy(label.monitor) != policy(draw.monitor):
            return False
        if label.verdict_id:
            return label.verdict_id == draw.verdict_id
        is_same_text = len({label.content_hash, draw.content_hash} - {None}) < 2
        return label.batch_id == batch.id and is_same_text and drawn[draw.monitor, draw.item_id] < 2

    drawn = Counter((draw.monitor, draw.item_id) for draw in batch.draws)
    near = [(draw, by_request.get(draw.item_id, [])) for draw in batch.draws]
    # Any other label on the request may be about another of its items. Only the join can tell.
    met = _meetings(ws, [d for d, labels in near if not all(names(x, d) for x in labels)])
    return [
        Task(draw, [x for x in labels if names(x, draw) or (draw.verdict_id, x.label_id) in met])
        for draw, labels in near
    ]


def _meetings(ws: Workspace, draws: list[Draw]) -> set[tuple[str, str]]:
    """Each drawn verdict, with the id of each current label on its item."""
    by_request = joined(ws).met if draws else {}
    return {
        (draw.verdict_id, label.label_id)
        for draw in draws
        for met in by_request.get(draw.item_id, ())
        if any(one.verdict_id == draw.verdict_id for item in met.items for one in item.checks)
        for label in met.labels
        if label.monitor or not label.category
    }


def progress_of(ws: Workspace, batch: SpotCheck, tasks: list[Task]) -> BatchProgress:
    return BatchProgress(
        id=batch.id,
        created_at=batch.created_at,
        scope=batch.scope,
        monitors=batch.pipeline or tuple(sorted({draw.monitor for draw in batch.draws})),
        pipeline=batch.draws[0].monitor if batch.pipeline else None,
        items=len(tasks),
        labelled=sum(task.votes > 0 for task in tasks),
        skipped=sum(task.is_skipped for task in tasks),
        await_second_review=sum(0 < task.votes < task.draw.reviews for task in tasks),
        discarded=_discards(ws).get(batch.id),
    )


@operation(route="batches")
def batches(ws: Workspace, discarded: bool = False) -> list[BatchProgress]:
    """The batches, newest first. With `discarded`, those that were discarded too."""
    stored = sorted(ws.kept(State).batches().values(), key=lambda b: b.created_at, reverse=True)
    hidden = {} if discarded else _discards(ws).all()
    return [progress_of(ws, one, tasks_of(ws, one)) for one in stored if one.id not in hidden]


@operation
def discard_batch(ws: Workspace, batch_id: str, by: str = ANONYMOUS) -> None:
    """End a batch's review. Its draws stay, since its labels take their weights from them."""
    batch = batch_named(ws, batch_id)
    _discards(ws).update(batch.id, lambda known: known or Discard(clean_name(by), now()))


@operation
def restore_batch(ws: Workspace, batch_id: str) -> None:
    _discards(ws).delete(batch_named(ws, batch_id).id)


def _discards(ws: Workspace) -> Collection[Discard]:
    return ws.state.collection("discarded_spot_check", Discard)


@operation
def weekly_labels(ws: Workspace, week_start: datetime | None = None) -> WeeklyLabels:
    """Items reviewed in a week (default: this one), whenever they were judged."""
    calendar, moment = ws.settings.calendar, week_start or now()
    frame = joined(ws).frame
    ends = calendar.start_of("week", moment), calendar.end_of("week", moment)
    week = frame[frame["label_time"].between(*ends, inclusive="left")]
    # An item that was judged again has several rows, with the same labels.
    items = pd.Series([labels[0].label_id for labels in week["labels"]], week.index, dtype=object)
    return WeeklyLabels(
        done=items.nunique(),
        budget=ws.settings.spot_checks.weekly_budget,
        by_monitor=items.groupby(week["monitor"]).nunique().to_dict(),
    )
