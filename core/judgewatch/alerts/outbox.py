"""Every target's mailbox, kept in memory and saved after each change.

Memory leads, so that alerts still go out, once, while the disk is full.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy

from judgewatch.alerts.alert import Alert, Event
from judgewatch.alerts.mailbox import Mailbox
from judgewatch.model.calendar import now
from judgewatch.model.errors import UsageError
from judgewatch.model.text import clean_name, clean_text
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.alerts import AlertSettings


class Outbox:
    """One a workspace: get it with `ws.kept(Outbox)`."""

    def __init__(self, ws: Workspace) -> None:
        self._saved = ws.state.collection("alert_mailbox", Mailbox, ticking=True)
        self._mailboxes = self._saved.all()
        self._unsaved: set[str] = set()
        self._lock = threading.RLock()
        self._saving = threading.Lock()

    @contextmanager
    def mailbox(self, target: str) -> Iterator[Mailbox]:
        """Hold it briefly, and never across a request or a write."""
        with self._lock:
            yield self._mailboxes.setdefault(target, Mailbox())

    def changed(self, target: str) -> None:
        with self._lock:
            self._unsaved.add(target)

    def save(self) -> None:
        with self._saving:
            with self._lock:
                copies = {name: deepcopy(self._mailboxes[name]) for name in self._unsaved}
                self._unsaved.clear()
            try:
                self._saved.put_many(copies)
            except BaseException:
                with self._lock:
                    self._unsaved.update(copies)
                raise


def chosen_targets(settings: AlertSettings, names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in settings.targets:
            known = f"Choose from: {', '.join(settings.targets)}." if settings.targets else ""
            remedy = known or "Add one under [alerts.targets] in judgewatch.toml."
            raise UsageError(f"No alert target is called {name!r}. {remedy}")
    return list(dict.fromkeys(names))


def queue_message(
    ws: Workspace,
    key: str,
    title: str,
    lines: Sequence[str],
    link: str | None,
    targets: Sequence[str] | None = None,
) -> list[str]:
    """Have `serve` send plain text, once for each key and target. Gives the targets newly queued.

    By default it goes where a ticket would, but not to Alertmanager, which might page for it.
    """
    settings = ws.settings.alerts
    if targets is None:
        targets = [
            n for n in settings.route("ticket") if settings.targets[n].kind != "alertmanager"
        ]
    key = clean_name(key)
    text = tuple(map(clean_text, lines))
    alert = Alert(id=key, kind="message", title=clean_name(title), lines=text, link=link)
    event = Event(id=stable_id(key, "message"), status="message", alert=alert, at=now())
    outbox, queued = ws.kept(Outbox), []
    for name in chosen_targets(settings, targets):
        with outbox.mailbox(name) as mailbox:
            if key not in mailbox.message_keys:
                mailbox.message_keys.add(key)
                mailbox.add(event)
                outbox.changed(name)
                queued.append(name)
    outbox.save()
    return queued
