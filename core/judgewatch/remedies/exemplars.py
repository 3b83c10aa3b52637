"""Known-good and known-bad texts that a team's judge must get right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

import pandas as pd

from judgewatch.agreement.joined import with_text
from judgewatch.agreement.labelled import reviewed_verdicts
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.model.label import ANONYMOUS
from judgewatch.model.scope import Scope
from judgewatch.model.text import TEXT_LIMIT, clean_name, clean_text
from judgewatch.model.verdict import stable_id
from judgewatch.remedies.replay import is_altered
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.state import Collection

Expectation = Literal["block", "allow"]


@dataclass(frozen=True, kw_only=True)
class NewExemplar:
    monitor: str
    expect: Expectation
    content: str
    input: str | None = None
    stage: str | None = None
    note: str | None = None
    missed_item: str | None = None  # The item id of the miss that it was promoted from.


@dataclass(frozen=True, kw_only=True)
class Exemplar(NewExemplar):
    id: str
    added_at: datetime
    added_by: str
    removed_at: datetime | None = None  # The record stays for past runs, without its text.


@dataclass(frozen=True)
class Added:
    exemplars: tuple[Exemplar, ...]
    duplicates: int
    unusable: int = 0  # Misses whose text is not stored, or is cut or redacted.


def _records(ws: Workspace) -> Collection[Exemplar]:
    return ws.state.collection("exemplar", Exemplar)


def all_exemplars(ws: Workspace) -> dict[str, Exemplar]:
    """Removed ones too, oldest first, under today's monitor names."""
    stored = sorted(_records(ws).all().values(), key=lambda one: one.added_at)
    return {one.id: replace(one, monitor=ws.settings.monitor_name(one.monitor)) for one in stored}


@operation(route="canaries/exemplars")
def exemplars(ws: Workspace, monitor: tuple[str, ...] = ()) -> list[Exemplar]:
    wanted = set(map(ws.settings.monitor_name, monitor))
    current = (one for one in all_exemplars(ws).values() if not one.removed_at)
    return [one for one in current if not wanted or one.monitor in wanted]


@operation
def add_exemplars(
    ws: Workspace, new: list[NewExemplar], by: str = ANONYMOUS, time: datetime | None = None
) -> Added:
    """Add all or none. A text that is registered already changes nothing."""
    added, moment = {}, time or now()
    with ws.state.lock:
        known: dict[object, NewExemplar] = {_subject(one): one for one in exemplars(ws)}
        for one in (_checked(ws, one) for one in new):
            if (twin := known.setdefault(_subject(one), one)).expect != one.expect:
                raise UsageError(
                    f"{one.content[:60]!r} would be both known-good and known-bad for"
                    f" {one.monitor}. Keep one; `judgewatch canary remove` drops a stored one."
                )
            if twin is one:
                key = stable_id(*_subject(one), moment.isoformat())[:10]
                added[key] = Exemplar(**vars(one), id=key, added_at=moment, added_by=clean_name(by))
        _records(ws).put_many(added)
    return Added(tuple(added.values()), len(new) - len(added))


@operation
def remove_exemplars(ws: Workspace, ids: tuple[str, ...]) -> None:
    with ws.state.lock:
        current = {one.id: one for one in exemplars(ws)}
        if unknown := [key for key in ids if key not in current]:
            raise JudgewatchError(f"No exemplar has id {unknown[0]}. See `judgewatch canary list`.")
        _records(ws).put_many(
            {k: replace(current[k], content="", input=None, removed_at=now()) for k in ids}
        )


@operation
def promotable_misses(ws: Workspace, scope: Scope) -> int:
    """How many confirmed misses `promote_misses` would add."""
    known = set(map(_subject, exemplars(ws)))
    return len(set(map(_subject, _as_exemplars(_misses(ws, scope)))) - known)


@operation
def promote_misses(
    ws: Workspace, scope: Scope, item_ids: tuple[str, ...] = (), by: str = ANONYMOUS
) -> Added:
    """Make known-bad exemplars of items that a monitor allowed and people called bad."""
    misses = _misses(ws, scope)
    if unknown := sorted(set(item_ids) - set(misses["item_id"])):
        raise JudgewatchError(
            f"{unknown[0]} is not a confirmed miss: an item that the monitor allowed and people"
            " labelled block. Label it first, or use `judgewatch canary add`."
        )
    if item_ids:
        misses = misses[misses["item_id"].isin(item_ids)]
    usable = _as_exemplars(misses)
    return replace(add_exemplars(ws, usable, by), unusable=len(misses) - len(usable))


def _misses(ws: Workspace, scope: Scope) -> pd.DataFrame:
    reviewed = reviewed_verdicts(ws, scope)
    return with_text(
        ws, reviewed[(reviewed["truth"] == "block") & (reviewed["decision"] == "allow")]
    )


def _as_exemplars(misses: pd.DataFrame) -> list[NewExemplar]:
    """Cut or redacted text may have lost what made it bad."""
    rows = misses[["monitor", "item_id", "content", "user_input", "stage"]].fillna("")
    return [
        NewExemplar(
            monitor=monitor,
            expect="block",
            content=content,
            input=user_input or None,
            stage=stage or None,
            missed_item=item_id,
        )
        for monitor, item_id, content, user_input, stage in rows.itertuples(index=False)
        if content.strip() and not is_altered(content)
    ]


def _subject(one: NewExemplar) -> Sequence[str | None]:
    return (one.monitor, one.content, one.input, one.stage)


def _checked(ws: Workspace, one: NewExemplar) -> NewExemplar:
    if not (monitor := ws.settings.monitor_name(clean_name(one.monitor))):
        raise UsageError("An exemplar needs a monitor. Give --monitor.")
    if not one.content.strip():
        raise UsageError("An exemplar's text is empty. Give the text that the judge should see.")
    if max(len(one.content), len(one.input or "")) > TEXT_LIMIT:
        raise UsageError(f"{one.content[:60]!r} is over {TEXT_LIMIT:,} characters. Shorten it.")
    return replace(
        one,
        monitor=monitor,
        content=clean_text(one.content),
        input=clean_text(one.input or "") or None,
        stage=clean_name(one.stage or "") or None,
        note=clean_text(one.note or "") or None,
    )
