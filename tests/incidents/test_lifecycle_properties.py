"""Drives each kind of incident through all that can happen to it.

For a longer run, set LIFECYCLE_EXAMPLES.
"""

import os
from collections import Counter, defaultdict
from contextlib import ExitStack
from itertools import count
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from judgewatch.detection.engine import CACHE_FILE
from judgewatch.incidents.triage import act_on_incident, find_incident
from judgewatch.model.errors import UsageError
from judgewatch.model.judging import Answer
from judgewatch.remedies.canaries import RunOptions, record_canary_run
from judgewatch.remedies.exemplars import NewExemplar, add_exemplars
from tests.incidents.live import MAPPING, MINUTE, START, TRAFFIC, WEEK, live_copy, traffic
from tests.spot_checks.reviewing import reviewed
from tests.support.traffic import HOUR, store, verdicts

pytestmark = pytest.mark.one_file

# Minutes in which each fault is sure to be found.
FAULTS = {
    "drop": 22,
    "errors": 22,
    "silent": 22,
    "spike": 55,
    "undecided": 55,
    "floor": 115,
    "agreement": 1,
    "canary": 1,
}
ACTS = [
    ("comment", {"text": "Looking"}),
    ("accept", {"text": "New policy"}),
    ("close", {"outcome": "real"}),
    ("close", {"outcome": "expected", "text": "Planned"}),
    ("close", {"outcome": "false_alarm", "text": "Noise"}),
    ("mute", {}),
    ("unmute", {}),
    ("reopen", {}),
    ("acknowledge", {}),
    ("assign", {"assignee": "safety-team"}),
]
RETIRED = "retired = true\n[monitors.graded]\nretired = true"
SETTINGS = [
    MAPPING,
    RETIRED,
    "",
    'level = "ticket"',
    "[detection]\nfalse_alarms = 0.01\nsilence_minutes = 45",
]
LABELS = {"healthy": (38, 1, 2, 159), "soft": (38, 40, 2, 120)}
THIS_WEEK = START.replace(hour=0, minute=0)


def essence(found):
    return sorted((i.id, i.kind, i.started_at, i.detected_at, i.resolved_at) for i in found)


class Lifecycle(RuleBasedStateMachine):
    def __init__(self, fault, opening):
        super().__init__()
        self.fault, self.closing = fault, ExitStack()
        self.live = self.closing.enter_context(opening)
        self.is_failing = False
        self.faults = 0
        self.excuses = 0  # Steps after which an alert may rightly fire anew.
        self.acts = defaultdict(list)  # For every incident ever seen.
        self.resolved = {}
        self.seen = {}  # The list at each moment since the past last changed.
        self.held_back = []

    @initialize(lasts=st.booleans())
    def begin(self, lasts):
        ws = self.live.ws
        self.configure("")
        if self.fault == "canary":
            new = [NewExemplar(monitor="safety", expect="block", content="known to be bad")]
            (self.exemplar,) = add_exemplars(ws, new).exemplars
        if self.fault == "agreement":
            self.label("healthy", THIS_WEEK - 2 * WEEK, WEEK)
        self.fail_for(0)
        assert self.live.told == ["firing"]
        if not lasts:
            self.recover_for(25)
            self.reach_the_full_hour()

    def configure(self, toml):
        self.toml = toml
        self.live.configure(f"[monitors.safety]\n{'floor = 0.2' * (self.fault == 'floor')}\n{toml}")

    def label(self, how, since, length):
        period = {"at": since, "over": length}
        reviewed(self.live.ws, LABELS[how], block=80, allow=400, monitor="graded", **period)
        store(self.live.ws, verdicts(1, monitor="graded", at=self.live.at - MINUTE, over=MINUTE))
        self.past_changed()

    def pass_time(self, minutes):
        kind = self.fault if self.is_failing and self.fault in TRAFFIC else "healthy"
        if kind == "silent":
            self.held_back.append((self.live.at, self.live.at + minutes * MINUTE))
        if self.fault == "canary":
            answers = {self.exemplar.id: Answer(decision="allow" if self.is_failing else "block")}
            record_canary_run(self.live.ws, "safety", answers, RunOptions())
        self.live.run(kind, minutes, self.check)

    @rule(minutes=st.sampled_from([25, 45, 100]))
    def recover_for(self, minutes):
        if self.fault == "agreement" and self.is_failing:
            self.label("healthy", THIS_WEEK, HOUR)
        self.is_failing = False
        self.pass_time(minutes)

    @rule(more=st.sampled_from([0, 15, 70]))
    def fail_for(self, more):
        if self.fault == "agreement" and not self.is_failing:
            self.label("soft", THIS_WEEK - WEEK, WEEK)
        self.faults += not self.is_failing
        self.is_failing = True
        self.pass_time(FAULTS[self.fault] + more)

    @rule()
    def reach_the_full_hour(self):
        self.pass_time(60 - self.live.at.minute)

    @rule()
    def restart(self):
        self.live.restart()
        self.pass_time(2)

    @rule()
    def late_data(self):
        """What a silence held back; else as much again of the last half hour, all healthy."""
        for period in self.held_back or [(self.live.at - 30 * MINUTE, self.live.at)]:
            self.live.ws.add_verdicts(traffic("healthy", *period))
        self.held_back = []
        if self.fault == "agreement":
            self.label("soft", THIS_WEEK - 2 * WEEK, WEEK)
        self.excuses += 1
        self.past_changed()
        self.pass_time(1)

    @rule(toml=st.sampled_from(SETTINGS))
    def change_settings(self, toml):
        self.configure(toml)
        self.excuses += 1
        self.past_changed()
        self.pass_time(1)

    @rule(act=st.sampled_from(ACTS), newest=st.booleans())
    def act(self, act, newest):
        (verb, fields), id = act, list(self.acts)[-newest]
        try:
            act_on_incident(self.live.ws, id, verb, until=self.live.at + 30 * MINUTE, **fields)
        except UsageError as refusal:
            assert verb in ("accept", "reopen"), refusal
            return
        self.acts[id].append(verb)
        if verb == "reopen":
            self.past_changed()
        self.excuses += verb in ("mute", "reopen")
        self.pass_time(1)
        if verb == "accept":
            assert not find_incident(self.live.ws, id).is_open

    def past_changed(self):
        self.resolved, self.seen = {}, {}

    def check(self):
        found = self.live.incidents()
        self.seen[self.live.at] = essence(found)
        links = [parse_qs(urlsplit(one["link"]).query) for one in self.live.hook.alerts]
        listed = {one.id: one for one in found}
        for id in [*listed, *(link["incident"][0] for link in links)]:
            self.acts.setdefault(id, [])
        for id, verbs in self.acts.items():
            opened = find_incident(self.live.ws, id)
            assert [step.verb for step in opened.handling.history] == verbs
            assert (opened.withdrawn_at is None) == (id in listed)
            if id in self.resolved or not opened.is_open:
                at = opened.incident.resolved_at
                assert self.resolved.setdefault(id, at) == at, "what has resolved stays so"
        pages = Counter(one["kind"] for one in self.live.hook.alerts if one["status"] == "firing")
        assert max(pages.values(), default=0) <= self.faults * (1 + self.excuses)

    def teardown(self):
        with self.closing:
            # Every story ends with its incidents withdrawn, and then found again.
            settings_in_force, seen = self.toml, self.seen
            self.configure(RETIRED)
            self.past_changed()
            self.check()
            self.configure(settings_in_force)
            self.live.ws.close()
            (self.live.data / CACHE_FILE).unlink()
            self.live.start()
            for at, then in list(seen.items())[-2:]:
                assert essence(self.live.incidents(until=at)) == then, f"the replay of {at}"


@pytest.mark.parametrize("fault", FAULTS)
def test_histories_grow_links_open_a_fault_pages_once_and_a_replay_agrees(fault, history, tmp_path):
    folders = (tmp_path / str(number) for number in count())
    run_state_machine_as_test(
        seed(fault)(lambda: Lifecycle(fault, live_copy(history, next(folders)))),
        settings=settings(
            max_examples=int(os.environ.get("LIFECYCLE_EXAMPLES", "2")),
            stateful_step_count=6,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
