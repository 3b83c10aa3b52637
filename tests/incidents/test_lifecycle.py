from dataclasses import replace

import pytest

from judgewatch.detection.coverage import series_watch
from judgewatch.features import INCIDENT_SOURCES
from judgewatch.incidents.check import monitor_states
from judgewatch.incidents.lifecycle import Ledger
from judgewatch.incidents.triage import act_on_incident, find_incident
from judgewatch.model.incident import KINDS, AsOf
from judgewatch.model.scope import Scope
from judgewatch.monitors.view import monitor_view
from judgewatch.review.weekly import weekly_review
from tests.incidents.live import MAPPING, MINUTE, START, traffic
from tests.support.commands import run

pytestmark = pytest.mark.one_file


@pytest.mark.parametrize("fault", ["errors", "drop", "silent"])
def test_a_fault_that_is_over_before_the_full_hour_does_not_reopen_at_it(live, fault):
    live.run(fault, 22)
    live.run("healthy", 25)
    (over,) = live.incidents()
    assert live.told == ["firing", "recovered"]
    live.run("healthy", 185)
    assert live.told == ["firing", "recovered"]
    assert [(one.id, one.resolved_at) for one in live.incidents()] == [(over.id, over.resolved_at)]


def test_a_milder_fault_that_follows_is_a_new_incident(live):
    live.run("drop", 22)
    live.run("healthy", 25)
    live.run("floor", 245)
    second, first = live.incidents()
    assert (second.resolved_at, second.started_at > first.resolved_at) == (None, True)
    assert live.hook.story == [(first.id, "firing"), (first.id, "recovered"), (second.id, "firing")]


@pytest.mark.parametrize(
    ("fault", "verb", "state", "word"),
    [
        ("silent", "close", "silent", "Silent"),
        ("silent", "accept", "silent", "Silent"),
        ("failing", "accept", "undecided", "Decides nothing"),
    ],
)
def test_a_dead_monitor_shows_as_dead_however_its_incident_was_closed(
    live, fault, verb, state, word
):
    live.run(fault, 120)
    act_on_incident(live.ws, live.incidents()[0].id, verb, text="Planned", outcome="expected")
    for minutes in (1, 48 * 60):
        since, live.at = live.at, live.at + minutes * MINUTE
        if fault == "failing":
            live.ws.add_verdicts(traffic(fault, since, live.at))
        live.routines()
        assert [one.state for one in series_watch(live.ws, Scope())] == [state]
        assert monitor_states(live.ws) == {"safety": state}
    review = weekly_review(live.ws, Scope())
    assert [row.state for row in review.scorecard] == [word]
    assert f"{word}: safety" in [item.title for item in review.agenda]
    assert monitor_view(live.ws, Scope(), "safety").sentence.startswith("Silent") == (
        word == "Silent"
    )
    assert live.told == ["firing", "closed"]
    live.run("healthy", 60)
    assert monitor_states(live.ws) == {"safety": "watched"}


def test_a_withdrawn_incident_opens_with_its_history_and_can_return(live):
    live.run("undecided", 60)
    (incident,) = live.incidents()
    act_on_incident(live.ws, incident.id, "comment", text="A new word for allow")
    live.configure(f"[monitors.safety]\n{MAPPING}")
    live.routines()
    live.restart()
    # What is left is news of another kind: the new word has taken the place of "block".
    assert [one.slice for one in live.incidents()] == [{"outcome": "block"}]
    assert sorted(live.told) == ["firing", "firing", "withdrawn"]
    act_on_incident(live.ws, incident.id, "comment", text="Mapped")
    found = find_incident(live.ws, incident.id[:6])
    assert (found.withdrawn_at, found.is_open) == (live.at, False)
    assert "of verdicts were undecided" in found.incident.summary
    assert [step.text for step in found.handling.history] == ["A new word for allow", "Mapped"]

    live.ws.close()
    shown = run("incident", "show", incident.id, "--data", live.data).stdout
    assert "Withdrawn" in shown and "A new word for allow" in shown
    live.start()
    live.configure("")
    assert [one.id for one in live.incidents()] == [incident.id]
    assert find_incident(live.ws, incident.id).withdrawn_at is None


def test_a_look_into_the_past_or_at_another_monitor_withdraws_nothing(live):
    live.run("errors", 22)
    (incident,) = live.incidents()
    assert live.incidents(until=START) == live.incidents(monitor=("other",)) == []
    assert live.ws.kept(Ledger).entries(Scope())[incident.id].withdrawn is None
    at = AsOf(live.at, live.at)
    keys = [one.key for source in INCIDENT_SOURCES for one in source(live.ws, Scope(), at)]
    assert keys == [incident.id]


def test_the_level_is_the_monitors_else_the_lower_of_the_kinds_and_the_sections(live, monkeypatch):
    def level(toml):
        live.configure(toml)
        return live.incidents()[0].level

    live.run("errors", 22)
    assert (level(""), level('[alerts]\nlevel = "none"')) == ("page", "none")
    monkeypatch.setitem(KINDS, "errors", replace(KINDS["errors"], level="ticket"))
    assert (level(""), level('[monitors.safety]\nlevel = "page"')) == ("ticket", "page")
