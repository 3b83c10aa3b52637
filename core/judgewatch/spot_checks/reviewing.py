"""Hands drawn items to reviewers one at a time, and stores what they say."""

import threading
import time
from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

from judgewatch.agreement.votes import label_time
from judgewatch.model.calendar import now
from judgewatch.model.errors import UsageError
from judgewatch.model.label import ANONYMOUS, Label, Ruling
from judgewatch.model.text import clean_name, clean_text
from judgewatch.rates.series import monitor_categories
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.spot_checks.blind import BlindItem, blind_items, verdicts_of
from judgewatch.spot_checks.progress import (
    UNDONE,
    BatchProgress,
    Task,
    batch_named,
    progress_of,
    tasks_of,
)

HOLD_SECONDS = 600


@dataclass(frozen=True, kw_only=True)
class Answered:
    """A reviewer's last label and, unless it was a skip, what the judge had said."""

    label_id: str
    label: Ruling
    decision: str | None = None
    score: float | None = None
    explanation: str | None = None


@dataclass(frozen=True, kw_only=True)
class Turn:
    progress: BatchProgress
    position: int | None  # None: nothing is left for this reviewer.
    item: BlindItem | None
    categories: tuple[str, ...]  # That the reviewer may name.
    last: Answered | None
    held_by: tuple[str, ...]  # With nothing left: who has an item that this reviewer could take.


@dataclass(frozen=True)
class _Hold:
    verdict_id: str
    until: float


class _Desk:
    """Who has which item on screen. Only labels need to outlast a restart, so this is in memory."""

    def __init__(self, _: Workspace) -> None:
        self.lock = threading.Lock()
        self.holds: dict[tuple[str, str], _Hold] = {}  # By batch and reviewer.

    def held_in(self, batch_id: str) -> dict[str, str]:
        """Each reviewer's verdict."""
        present = time.monotonic()
        self.holds = {key: hold for key, hold in self.holds.items() if hold.until > present}
        return {key[1]: hold.verdict_id for key, hold in self.holds.items() if key[0] == batch_id}


def reviewer_name(given: str) -> str:
    """The name as labels store it. People without one would undo and replace each other's work."""
    if (name := clean_name(given)) in ("", ANONYMOUS):
        raise UsageError("Give your name first. It tells your labels from other people's.")
    return name


@operation
def next_turn(
    ws: Workspace, batch_id: str, reviewer: str, take_over: bool = False, reveal: bool = True
) -> Turn:
    """The item for this reviewer, held for them. With `take_over`, even another's item."""
    batch, desk, reviewer = batch_named(ws, batch_id), ws.kept(_Desk), reviewer_name(reviewer)
    with desk.lock:
        tasks = tasks_of(ws, batch)
        progress = progress_of(ws, batch, tasks)
        offered = [] if progress.discarded else tasks
        others = desk.held_in(batch_id)
        own = others.pop(reviewer, None)
        position = _choose(offered, reviewer, own, others)
        if position is None and take_over:
            position = _choose(offered, reviewer, own, {})
        desk.holds.pop((batch_id, reviewer), None)
        if position is not None:
            until = time.monotonic() + HOLD_SECONDS
            desk.holds[batch_id, reviewer] = _Hold(tasks[position].draw.verdict_id, until)
    item = None if position is None else blind_items(ws, batch, [tasks[position].draw])[0]
    last = _last_answered(tasks, batch_id, reviewer)
    known = item and monitor_categories(ws).get(item.monitor)
    wanted = {t.draw.verdict_id for t in offered if not item and _needs(t, reviewer, {})}
    return Turn(
        progress=progress,
        position=position,
        item=item,
        categories=known.names if known else (),
        last=_answered(ws, last, reviewer, reveal) if last else None,
        held_by=tuple(sorted(name for name, held in others.items() if held in wanted)),
    )


@operation
def release_item(ws: Workspace, batch_id: str, reviewer: str) -> None:
    """Let others have the item that this reviewer no longer has on screen."""
    desk = ws.kept(_Desk)
    with desk.lock:
        desk.holds.pop((batch_id, clean_name(reviewer)), None)


def _needs(task: Task, reviewer: str, others: dict[str, str]) -> bool:
    holders = {name for name, held in others.items() if held == task.draw.verdict_id}
    expected = task.votes + len(holders - task.answers.keys())
    return reviewer not in task.answers and expected < task.draw.reviews


def _choose(
    tasks: list[Task], reviewer: str, own: str | None, others: dict[str, str]
) -> int | None:
    def was_taken_back(task: Task) -> bool:
        return any(label.reviewer == reviewer for label in task.history)

    # Stay on the item in view, so that a redrawn page never swaps it under the reviewer's hands.
    free = [
        (not was_taken_back(task), task.draw.verdict_id != own, task.is_skipped, n)
        for n, task in enumerate(tasks)
        if reviewer not in task.answers
        and (task.draw.verdict_id == own or was_taken_back(task) or _needs(task, reviewer, others))
    ]
    return min(free)[-1] if free else None


def _last_answered(tasks: list[Task], batch_id: str, reviewer: str) -> Task | None:
    own = [t for t in tasks if (x := t.answers.get(reviewer)) and x.batch_id == batch_id]
    return max(own, key=lambda task: label_time(task.answers[reviewer]), default=None)


def _answered(ws: Workspace, task: Task, reviewer: str, reveal: bool) -> Answered:
    label = task.answers[reviewer]
    verdict = verdicts_of(ws, [task.draw])[0] if reveal and label.label != "skip" else {}
    judged = {name: verdict.get(name) for name in ("decision", "score", "explanation")}
    return Answered(label_id=label.label_id, label=label.label, **judged)


@operation
def save_review(
    ws: Workspace,
    batch_id: str,
    position: int,
    reviewer: str,
    ruling: Ruling,
    category: str | None = None,
    note: str | None = None,
) -> None:
    """Store an answer, even if the batch has just been discarded. Sent twice, it is stored once."""
    batch, reviewer = batch_named(ws, batch_id), reviewer_name(reviewer)
    if not 0 <= position < len(batch.draws):
        raise UsageError(f"Batch {batch_id} has no item number {position}. Reload the page.")
    draw = batch.draws[position]
    category = (clean_name(category or "") or None) if ruling == "block" else None
    note = clean_text((note or "").strip()) or None
    with ws.kept(_Desk).lock:
        task = tasks_of(ws, batch)[position]
        if given := task.answers.get(reviewer):
            if (given.label, given.category, given.note) == (ruling, category, note):
                return
            raise UsageError(
                f"That item has another answer by {reviewer} already, from another window or a"
                " sheet. If that was someone else, choose a name of your own."
            )
        has_seen_verdict = any(x.reviewer == reviewer and x.label != "skip" for x in task.history)
        label = Label(
            label_id=uuid4().hex,
            label=ruling,
            item_id=draw.item_id,
            monitor=draw.monitor,
            category=category,
            reviewer=reviewer,
            time=now(),
            note=note,
            origin="sample",
            batch_id=batch.id,
            probability=batch.probability_of(draw),
            verdict_id=draw.verdict_id,
            content_hash=draw.content_hash,
            blind=blind_items(ws, batch, [draw])[0].blind and not has_seen_verdict,
        )
        ws.add_labels([label])


@operation
def undo_review(ws: Workspace, batch_id: str, reviewer: str, label_id: str) -> None:
    """Take back one of the reviewer's own labels, if it still stands. Its item comes up again."""
    batch, reviewer = batch_named(ws, batch_id), reviewer_name(reviewer)
    with ws.kept(_Desk).lock:
        own = (task.answers.get(reviewer) for task in tasks_of(ws, batch))
        if label := next((one for one in own if one and one.label_id == label_id), None):
            ws.add_labels([anew(label, label="skip", category=None, note=UNDONE)])


def anew(earlier: Label, **changes: Any) -> Label:
    """A label given now, here, on the same item and for the same monitors as an earlier one."""
    fresh = replace(earlier, label_id=uuid4().hex, time=now(), import_id=None, received_at=None)
    return replace(fresh, score=None, **changes)
