"""A real store and real targets, driven on a clock that the test moves."""

from datetime import timedelta

from judgewatch.alerts.delivery import Dispatcher, delivery_states
from judgewatch.alerts.notifier import Notifier
from judgewatch.incidents.triage import record_action
from judgewatch.model.calendar import now
from judgewatch.model.handling import Action
from judgewatch.model.incident import Cause, Incident
from judgewatch.runtime.folder import Folder
from judgewatch.runtime.workspace import Workspace
from tests.support.traffic import configure, store, verdicts

MINUTE = timedelta(minutes=1)
PUBLIC_URL = 'public_url = "https://judgewatch.example/"\n'
HOOK = '[alerts.targets.hook]\nkind = "webhook"\nurl_env = "HOOK_URL"\n'
CHAT = '[alerts.targets.chat]\nkind = "slack"\nurl_env = "CHAT_URL"\n'


class Rig:
    def __init__(self, path):
        self._folder = Folder(path)
        self.ws = Workspace(self._folder)
        self.began = self.at = now()

    def configure(self, *parts):
        configure(self.ws, PUBLIC_URL + "".join(parts))

    def restart(self):
        self.ws.close()
        self.ws = Workspace(self._folder)

    def traffic(self, *monitors, start=-50, end=-20, allow=20, **fields):
        """Verdicts from `start` to `end` minutes after the test began."""
        when = {"at": self.minute(start), "over": (end - start) * MINUTE}
        store(self.ws, *(verdicts(allow, monitor=name, **when, **fields) for name in monitors))

    def minute(self, number):
        return self.began + number * MINUTE

    def drop(self, id="d1", monitor="safety", **fields):
        usual = {
            "kind": "drop",
            "started_at": self.minute(-45),
            "detected_at": self.minute(-5),
            "expected_rate": 0.041,
            "observed_rate": 0.012,
            "summary": "4.1% → 1.2% since Tue 14:00, about 530 fewer blocks than expected",
            "cause": Cause("judge_version", "It began with judge version v8."),
        }
        return Incident(id=id, monitor=monitor, **usual | fields)

    def silence(self, monitor, started=-20, detected=-10, **fields):
        return Incident(
            id=f"s-{monitor}",
            kind="silent",
            monitor=monitor,
            started_at=self.minute(started),
            detected_at=self.minute(detected),
            summary="No verdicts",
            **fields,
        )

    def act(self, incident, verb, **fields):
        record_action(self.ws, incident, Action(verb=verb, by="reviewer-1", at=self.at, **fields))

    def review(self, *incidents):
        self.ws.kept(Notifier).review(incidents, self.at)

    def reasons(self, *incidents):
        return self.ws.kept(Notifier).preview(incidents, self.at).reasons

    def deliver(self, rounds=4, seconds=2):
        for _ in range(rounds):
            self.ws.kept(Dispatcher).answer_wait_seconds = 30
            self.ws.kept(Dispatcher).send_due(self.at)
            self.at += timedelta(seconds=seconds)

    def see(self, *incidents):
        self.review(*incidents)
        self.deliver()

    def state(self, target):
        return next(state for state in delivery_states(self.ws) if state.target == target)
