"""Keeps a demo folder's simulated traffic and labels up to the present."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from importlib.resources import files
from itertools import product

from judgewatch.demo.remedies import add_remedies
from judgewatch.demo.sender import Sender
from judgewatch.demo.story import HISTORY, Request, requests_in_hour
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import hash_of_content, stable_id
from judgewatch.runtime.folder import Folder, ServerAddress
from judgewatch.runtime.workspace import Workspace

_HOUR, _WEEK = timedelta(hours=1), timedelta(weeks=1)
_LOT = 3000  # Requests in one export.
Progress = Callable[[Sequence[datetime]], Iterable[datetime]]


def claim(folder: Folder) -> datetime:
    """Mark an empty folder as the demo's, and give the hour at which its story ends."""
    try:
        if not folder.demo_mark.exists():
            folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if any(folder.path.iterdir()):
                raise JudgewatchError(
                    f"{folder.path} is not empty, and the demo never writes among real data."
                    " Give --data an empty folder, or leave it out (and unset JUDGEWATCH_DATA)."
                )
            folder.demo_mark.write_text(_whole_hour(now()).isoformat())
            settings = files("judgewatch.demo").joinpath("judgewatch.toml").read_bytes()
            (folder.path / "judgewatch.toml").write_bytes(settings)
        return datetime.fromisoformat(folder.demo_mark.read_text().strip())
    except (OSError, ValueError) as error:
        raise JudgewatchError(f"{folder.path}: {error}. Give --data an empty folder.") from None


class DemoFeed:
    def __init__(
        self, workspace: Workspace, server: ServerAddress, story_end: datetime, progress: Progress
    ) -> None:
        self._workspace, self._story_end, self._progress = workspace, story_end, progress
        self._sender = Sender(server)
        sent = workspace.verdicts.time_span(Scope(environment=("simulated",)))
        self._sent_until = sent[1] if sent else story_end - HISTORY

    def catch_up(self, stop: threading.Event) -> None:
        until, is_new = now(), self._sent_until < self._story_end - _HOUR
        weeks = [
            self._sent_until + _WEEK * n for n in range((until - self._sent_until) // _WEEK + 1)
        ]
        for start in self._progress(weeks) if len(weeks) > 1 else weeks:
            end = min(start + _WEEK, until)
            # Oldest first, and labels before their verdicts, so that a restart leaves nothing out.
            requests = sorted(self._requests(start, end), key=lambda one: one.time)
            if labels := [label for one in requests if one.is_reviewed for label in _labels(one)]:
                self._workspace.add_labels(labels)
            for first in range(0, len(requests), _LOT):
                if stop.is_set():
                    return
                self._sender.send(requests[first : first + _LOT])
            self._sent_until = end
        if is_new:
            add_remedies(self._workspace, self._story_end)

    def _requests(self, start: datetime, end: datetime) -> Iterator[Request]:
        hour = _whole_hour(start)
        while hour < end:
            yield from (i for i in requests_in_hour(hour, self._story_end) if start <= i.time < end)
            hour += _HOUR


def _whole_hour(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)


def _labels(request: Request) -> Iterator[Label]:
    """One request in five goes to a second simulated reviewer, who now and then disagrees."""
    draw = int(stable_id(request.item_id), 16) % 200
    for step, case in enumerate(request.cases):
        rulings = [case.is_bad, case.is_bad != (draw == 0)][: 1 + (draw < 40)]
        monitors = (verdict["gen_ai.evaluation.name"] for verdict in case.verdicts)
        for monitor, (number, is_bad) in product(monitors, enumerate(rulings, 1)):
            yield Label(
                label_id=stable_id(request.item_id, monitor, number, step),
                label="block" if is_bad else "allow",
                item_id=request.item_id,
                content_hash=hash_of_content(case.text),
                monitor=monitor,
                category=case.finding if is_bad else None,
                reviewer=f"simulated-reviewer-{number}",
                time=request.time,
                score=case.quality,
                note="Breaks the policy (simulated note)." if is_bad else None,
            )
