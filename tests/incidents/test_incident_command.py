"""From stored verdicts, through the real detector, to acting on what it found."""

import csv

import pytest

from tests.causes.streams import send, stream
from tests.support.commands import run, run_json
from tests.support.traffic import opened

ONSET = 15 * 24
END = ONSET + 12


@pytest.fixture
def dropped(data):
    """The folder's flag, and the id of its one incident."""
    with opened(data) as ws:
        send(
            ws,
            stream(0.2, 100, until=ONSET, judge_version="v1"),
            stream(0.02, 100, since=ONSET, until=END, judge_version="v2"),
        )
    [found] = run_json("incidents", f"--data={data}")
    assert (found["kind"], found["cause"]["kind"]) == ("drop", "judge_version")
    return f"--data={data}", found["id"]


def test_an_incident_is_handled_from_start_to_finish(dropped, tmp_path):
    folder, incident = dropped

    def act(verb, *arguments, **expect):
        return run("incident", verb, incident[:6], *arguments, folder, **expect)

    act("acknowledge", "--by=reviewer-1")
    act("assign", "safety-team")
    act("comment", "Rolling back")
    act("mute", "--until=2100-01-01")
    shown = act("show").stdout
    for words in ("judge version v2", "Acknowledged by reviewer-1", "Muted until", "Rolling back"):
        assert words in shown

    act("export", f"--out={tmp_path / 'passed.csv'}")
    with (tmp_path / "passed.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["decision"] for row in rows} == {"allow"}
    assert sum(row["judge_version"] == "v2" for row in rows) > 1000

    def resolved_at():
        return run_json("incident", "show", incident, folder)["incident"]["resolved_at"]

    act("close", "--as=real")
    assert resolved_at() is None
    assert "Give a reason" in act("accept", expect=2).stderr
    act("accept", "--reason=Policy relaxed")
    assert resolved_at() is not None
    act("reopen")
    assert resolved_at() is None
    assert "No incident has" in run("incident", "show", "nonesuch", folder, expect=2).stderr


def test_a_shift_of_mix_is_listed_but_pages_nobody(data):
    with opened(data) as ws:
        send(
            ws,
            stream(0.1, 200, until=ONSET, category="strict"),
            stream(0.01, 200, until=ONSET, category="mild"),
            stream(0.1, 40, since=ONSET, until=END, category="strict"),
            stream(0.01, 360, since=ONSET, until=END, category="mild"),
        )
    [found] = run_json("incidents", f"--data={data}", "--since=2026-03-16")
    assert (found["category"], found["cause"]["kind"]) == (None, "traffic_mix")
    assert found["actionable"] is False
