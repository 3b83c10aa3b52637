"""Decisions and actions from the meeting."""

import uuid
from collections.abc import Callable
from dataclasses import replace
from datetime import date

from judgewatch.model.calendar import now
from judgewatch.model.errors import UsageError
from judgewatch.model.handling import SHORT_ID, who
from judgewatch.model.label import ANONYMOUS
from judgewatch.model.text import clean_name, clean_text
from judgewatch.review.shapes import Note, NoteKind, Week
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.state import Collection


def _notes(ws: Workspace) -> Collection[Note]:
    return ws.state.collection("review_note", Note)


@operation(route="actions/add", method="POST")
def add_note(
    ws: Workspace,
    text: str,
    kind: NoteKind = "action",
    owner: str | None = None,
    due: date | None = None,
    week: str | None = None,
    item_key: str | None = None,
    item_title: str | None = None,
    monitors: tuple[str, ...] = (),
    by: str = ANONYMOUS,
) -> Note:
    calendar = ws.settings.calendar
    note = Note(
        id=uuid.uuid4().hex[:SHORT_ID],
        kind=kind,
        week=calendar.week_name(calendar.week_start(week) if week else now()),
        text=text,
        owner=owner,
        due=due,
        item_key=item_key,
        item_title=item_title,
        monitors=monitors,
        by=who(by),
        at=now(),
    )
    _notes(ws).put(note.id, note := _checked(note))
    return note


def _checked(note: Note) -> Note:
    text, owner = clean_text(note.text).strip(), clean_name(note.owner or "") or None
    if not text:
        raise UsageError(f"The {note.kind} is empty. Say what it is.")
    if note.kind == "action" and not owner:
        raise UsageError("An action needs an owner. Name a person or a team.")
    return replace(note, text=text, owner=owner)


def _change(ws: Workspace, id: str, change: Callable[[Note], Note]) -> Note:
    def known(note: Note | None) -> Note:
        if note is None:
            raise UsageError(f"No action has the id {id!r}. See `judgewatch review actions`.")
        return change(note)

    return _notes(ws).update(id, known)


@operation
def edit_note(
    ws: Workspace, seen: Note, kind: NoteKind, text: str, owner: str | None, due: date | None
) -> Note:
    def change(note: Note) -> Note:
        if note != seen:
            raise UsageError(
                f"Someone has changed or removed it meanwhile. It reads: {note.text}."
                " Close this box, and edit it again."
            )
        return _checked(replace(note, kind=kind, text=text, owner=owner, due=due))

    return _change(ws, seen.id, change)


@operation
def remove_note(ws: Workspace, id: str, by: str, restore: bool = False) -> Note:
    return _change(ws, id, lambda note: replace(note, removed_by=None if restore else who(by)))


@operation(route="actions/close", method="POST")
def close_action(ws: Workspace, id: str, by: str = ANONYMOUS, reopen: bool = False) -> Note:
    def change(note: Note) -> Note:
        if note.kind != "action":
            raise UsageError(f"{id} is a decision. Only an action can be done.")
        if reopen:
            return replace(note, closed_by=None, closed_at=None)
        return replace(note, closed_by=who(by), closed_at=now()) if note.is_open else note

    return _change(ws, id, change)


@operation(route="actions")
def all_notes(ws: Workspace) -> list[Note]:
    """Open actions by due date, then the rest, oldest first."""
    return sorted(
        (note for note in _notes(ws).all().values() if not note.removed_by),
        key=lambda note: (not note.is_open, (note.is_open and note.due) or date.max, note.at),
    )


def notes_for(ws: Workspace, week: Week, monitors: tuple[str, ...]) -> list[Note]:
    """The week's own, and earlier actions that were still open when it began."""

    def belongs(note: Note) -> bool:
        was_open = note.is_open or (note.closed_at is not None and note.closed_at >= week.start)
        return note.week == week.name or (note.week < week.name and was_open)

    def concerns(note: Note) -> bool:
        named = set(map(ws.settings.monitor_name, note.monitors))
        return not (monitors and named) or bool(
            named & set(map(ws.settings.monitor_name, monitors))
        )

    return [note for note in all_notes(ws) if belongs(note) and concerns(note)]
