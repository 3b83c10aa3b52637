from datetime import timedelta

import pytest

from judgewatch.causes.baselines import accepted_levels, exclude_window, excluded_windows, handlings
from judgewatch.incidents.triage import record_action
from judgewatch.model.calendar import now
from judgewatch.model.errors import UsageError
from judgewatch.model.handling import Action
from tests.causes.streams import END, at, incident, send, stream
from tests.support.commands import run, run_json
from tests.support.traffic import configure, opened

OPEN = incident()
RESOLVED = incident(resolved_at=at(END))


def act(ws, verb, on=OPEN, by="reviewer-1", **fields):
    return record_action(ws, on, Action(verb=verb, by=by, at=now(), **fields))


def test_every_step_is_kept_with_its_author_across_a_restart(data):
    tomorrow = now() + timedelta(days=1)
    with opened(data) as ws:
        act(ws, "acknowledge")
        act(ws, "assign", assignee="safety-team", by=" ")
        act(ws, "comment", text="NUL \x00 and \ud800")
        act(ws, "mute", until=tomorrow)
        act(ws, "close", outcome="real", by="reviewer-2")
    with opened(data) as ws:
        handling = handlings(ws)["i1"]
    assert (handling.acknowledged_by, handling.assignee) == ("reviewer-1", "safety-team")
    assert handling.closed_as == "real"
    assert (handling.is_muted(now()), handling.is_muted(tomorrow)) == (True, False)
    assert [step.by for step in handling.history] == [
        *("reviewer-1", "anonymous", "reviewer-1", "reviewer-1", "reviewer-2")
    ]


@pytest.mark.parametrize(
    ("verb", "outcome", "on", "accepts"),
    [
        ("accept", None, OPEN, True),
        ("close", "expected", OPEN, True),
        ("close", "false_alarm", OPEN, True),
        ("close", "real", OPEN, False),
        ("close", "expected", RESOLVED, False),
    ],
)
def test_only_dismissing_an_open_incident_accepts_its_level(ws, verb, outcome, on, accepts):
    act(ws, verb, on, outcome=outcome, text="new policy")
    assert bool(accepted_levels(ws)) == accepts
    act(ws, "reopen", on)
    assert (accepted_levels(ws), handlings(ws)["i1"].closed_as) == ([], None)


def test_a_level_accepted_in_an_old_file_takes_effect_at_its_newest_verdict(ws):
    send(ws, stream(0.1))
    act(ws, "accept", text="new policy")
    assert at(END - 0.25) < accepted_levels(ws)[0].accepted_at <= at(END)


@pytest.mark.parametrize(
    ("verb", "fields", "message"),
    [
        ("comment", {"text": " "}, "empty"),
        ("mute", {}, "in the future"),
        ("mute", {"until": at(0)}, "in the future"),
        ("close", {}, "one of"),
        ("close", {"outcome": "false_alarm"}, "Give a reason"),
        ("accept", {}, "Give a reason"),
        ("accept", {"on": RESOLVED, "text": "fine"}, "is resolved"),
        ("reopen", {}, "nothing to undo"),
    ],
)
def test_an_incomplete_action_is_refused_and_leaves_no_trace(ws, verb, fields, message):
    with pytest.raises(UsageError, match=message):
        act(ws, verb, **fields)
    assert handlings(ws) == {}


def test_a_window_follows_a_renamed_monitor(ws):
    send(ws, stream(0.1, until=1))
    exclude_window(ws, at(0), at(1), "load test", "guard")
    configure(ws, '[monitors.safety]\naliases = ["guard"]')
    [window] = excluded_windows(ws)
    assert (window.covers("safety", "any"), window.covers("other", None)) == (True, False)


def test_the_exclude_command_adds_lists_and_removes(data):
    add = ("exclude", "add", f"--data={data}", "--reason=load test")
    assert "Swap" in run(*add, "--since=2026-03-10", "--until=2026-03-09", expect=2).stderr
    window = run_json(*add, "--since=2026-03-09", "--until=2026-03-10")
    assert run_json("exclude", "list", f"--data={data}") == [window]
    assert "load test" in run("exclude", "list", f"--data={data}").stdout
    run("exclude", "remove", window["id"], f"--data={data}")
    assert run_json("exclude", "list", f"--data={data}") == []
