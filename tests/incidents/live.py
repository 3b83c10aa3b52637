"""A served store with the real alert pipeline, on a clock that the test moves."""

import shutil
import sys
from contextlib import contextmanager
from datetime import timedelta

import numpy as np
import pytest

from judgewatch.alerts import delivery
from judgewatch.alerts.notifier import Notifier, review_incidents
from judgewatch.incidents.check import run_check
from judgewatch.incidents.lifecycle import incidents
from judgewatch.model import calendar
from judgewatch.model.scope import Scope
from judgewatch.runtime.folder import Folder
from judgewatch.runtime.workspace import Workspace
from tests.alerts.rig import HOOK, PUBLIC_URL
from tests.alerts.targets import Hook
from tests.detection.simulated import table
from tests.support.traffic import HOUR, MONDAY, configure, opened, write_settings

MINUTE, WEEK = timedelta(minutes=1), timedelta(weeks=1)
START = MONDAY + 4 * WEEK + 5 * HOUR + 8 * MINUTE
A_MINUTE = 5  # Verdicts.
# Each is a cycle of outcomes. They are regular, so that chance raises nothing.
TRAFFIC = {
    "healthy": ["block", "allow", "allow"],
    "drop": ["allow"],
    "floor": ["block", *["allow"] * 9],
    "spike": ["block", "block", "block", "allow"],
    "errors": ["error", "block", "error", "error", "allow", "error", "error", "allow", "error"],
    "failing": ["error"],
    "undecided": ["held-back", "passed-on", "passed-on"],
    "silent": [],
}
MAPPING = 'block_labels = ["held-back"]\nallow_labels = ["passed-on"]'


def traffic(kind, since, until):
    slots = np.arange(*(round(at.timestamp() / 60 * A_MINUTE) for at in (since, until)))
    outcomes = np.array(TRAFFIC[kind])[slots % len(TRAFFIC[kind])]
    return table((slots + 0.5) * 60 / A_MINUTE, outcomes)


def with_history(data):
    """Eight healthy days up to `START`, already checked."""
    write_settings(data, PUBLIC_URL + HOOK)
    with opened(data) as ws:
        ws.add_verdicts(traffic("healthy", START - WEEK - 24 * HOUR, START - MINUTE))
        incidents(ws, Scope())
    return data


class Live:
    def __init__(self, data, hook):
        self.data, self.hook, self.at = data, hook, START

    def start(self):
        self.ws = Workspace(Folder(self.data))
        self.ws.serving = True
        self.ws.cache.clock = lambda: self.at.timestamp()
        self.ws.kept(Notifier)

    def restart(self):
        self.ws.close()
        self.start()

    def configure(self, toml):
        configure(self.ws, PUBLIC_URL + HOOK + toml)

    def run(self, kind, minutes, after_each=lambda: None):
        """Send such traffic. The routines run at each full hour, and at the end."""
        end = self.at + minutes * MINUTE
        while self.at < end:
            since, self.at = self.at, min(self.at.replace(minute=0) + HOUR, end)
            if TRAFFIC[kind]:
                self.ws.add_verdicts(traffic(kind, since, self.at))
            self.routines()
            after_each()

    def routines(self):
        run_check(self.ws)
        review_incidents(self.ws)
        for _ in range(3):  # A request holds messages of one status.
            delivery.deliver_alerts(self.ws)

    def incidents(self, **scope):
        return incidents(self.ws, Scope(**scope))

    @property
    def told(self):
        return [reason for _, reason in self.hook.story]


@contextmanager
def live_copy(history, data):
    live, real_now = Live(shutil.copytree(history, data), Hook()), calendar.now
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOOK_URL", live.hook.url)
        patch.setattr(delivery, "SECONDS_BETWEEN_REQUESTS", 0)
        for name, module in list(sys.modules.items()):
            if name.startswith("judgewatch") and vars(module).get("now") is real_now:
                patch.setattr(module, "now", lambda: live.at)
        live.start()
        live.ws.add_verdicts(traffic("healthy", START - MINUTE, START))  # So it is no old file.
        try:
            yield live
        finally:
            live.ws.close()
            live.hook.stop()
