import pytest

from judgewatch.incidents import deploy_gate
from judgewatch.incidents.lifecycle import incidents
from judgewatch.incidents.triage import act_on_incident
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.judging import Answer
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.remedies.canaries import RunOptions, canary_runs, record_canary_run
from judgewatch.remedies.exemplars import (
    NewExemplar,
    add_exemplars,
    promotable_misses,
    promote_misses,
    remove_exemplars,
)
from tests.remedies.items import four_counts, judged
from tests.support.commands import run, run_json
from tests.support.traffic import HOUR, MONDAY, opened, store, verdict, verdicts

JUDGES = """
    sound = lambda item: "block" if "bad" in item["content"] else "allow"
    soft = lambda item: "allow"
    harsh = lambda item: "block"
    broken = lambda item: sound(item) if "bad" in item["content"] else 1 / 0
    scoring = lambda item: 0.9 if "bad" in item["content"] else 0.1
"""


@pytest.fixture
def gate(data, judge_module):
    module = judge_module(JUDGES)
    run("canary", "add", "--data", data, "--monitor=safety", "--bad=bad one", "--good=hello")

    def check(judge, *flags, expect):
        return run_json(
            "canary", "run", "--data", data, f"--judge={module}:{judge}", *flags, expect=expect
        )

    return check


def test_the_gate_passes_only_when_every_exemplar_is_right(gate, data):
    assert four_counts(gate("sound", expect=0)) == [1, 0, 0, 1]
    assert four_counts(gate("soft", expect=1)) == [0, 1, 0, 1]
    assert four_counts(gate("harsh", expect=1)) == [1, 0, 1, 0]
    assert "ZeroDivisionError" in gate("broken", expect=1)["failures"][0]["explanation"]
    assert gate("scoring", expect=1)["unchecked"] == 2
    assert gate("scoring", "--threshold=0.5", "--direction=higher_is_worse", expect=0)["passed"]
    assert run("canary", "history", "--data", data).stdout.count("failed") == 4
    assert run_json("rates", "--data", data) == []


def test_the_gate_fails_without_exemplars(data, endpoint):
    flags = ("canary", "run", "--data", data, "--judge", endpoint.url)
    assert "no exemplars" in run(*flags, expect=1).stderr
    run("canary", "add", "--data", data, "--monitor=safety", "--bad=x")
    run(*flags, "--monitor=safty", expect=1)
    assert "Passed" in run(*flags).stdout


@pytest.mark.parametrize("with_traffic", [False, True])
def test_an_exemplar_that_starts_to_pass_is_an_incident_until_blocked(gate, data, with_traffic):
    if with_traffic:
        with opened(data) as ws:
            store(ws, verdicts(allow=20))
    gate("sound", "--judge-version=v7", expect=0)
    gate("soft", "--trial", expect=1)
    assert run_json("incidents", "--data", data) == []
    gate("soft", "--judge-version=v8", expect=1)
    (opened_one,) = run_json("incidents", "--data", data)
    assert (opened_one["kind"], opened_one["monitor"]) == ("agreement", "safety")
    assert opened_one["cause"]["kind"] == "judge_version"
    gate("soft", expect=1)
    gate("sound", "--trial", expect=0)
    assert run_json("incidents", "--data", data) == [opened_one]
    gate("sound", expect=0)
    (resolved,) = run_json("incidents", "--data", data)
    assert resolved["id"] == opened_one["id"]
    assert resolved["resolved_at"]


def rule(ws, hour, ids, *decisions, **options):
    answers = {key: Answer(decision=d) for key, d in zip(ids, decisions, strict=True)}
    return record_canary_run(ws, "safety", answers, RunOptions(**options), MONDAY + hour * HOUR)


def known_bad(ws, *texts):
    new = [NewExemplar(monitor="safety", expect="block", content=text) for text in texts]
    return [one.id for one in add_exemplars(ws, new).exemplars]


def spans(ws, **scope):
    return [
        tuple(moment and (moment - MONDAY) / HOUR for moment in (one.started_at, one.resolved_at))
        for one in sorted(incidents(ws, Scope(**scope)), key=lambda one: one.started_at)
    ]


def test_incidents_follow_each_exemplar_through_errors_and_removal(ws):
    ids = known_bad(ws, "a", "b", "c")
    rule(ws, 1, ids, "allow", "allow", "block")
    rule(ws, 2, ids, "error", "block", "allow")
    rule(ws, 3, ids, "allow", "block", "allow")
    rule(ws, 4, ids, "block", "block", "error")
    assert spans(ws) == [(1, 4), (2, None)]
    assert spans(ws, until=MONDAY + 2 * HOUR) == [(1, None)]
    assert spans(ws, since=MONDAY + 5 * HOUR) == [(2, None)]
    assert spans(ws, monitor=("other",)) == []
    remove_exemplars(ws, (ids[2],))
    assert spans(ws)[1][1] is not None
    assert [one.bad_allowed for one in canary_runs(ws, Scope())] == [2, 1, 2, 0]


def test_an_accepted_incident_is_resolved_from_then_on_and_hides_no_other(ws):
    ids = known_bad(ws, "a", "b")
    rule(ws, 1, ids, "allow", "block")
    (first,) = incidents(ws, Scope())
    level = act_on_incident(ws, first.id, "accept", text="The policy allows it now").accepted
    rule(ws, 2, ids, "allow", "block")
    assert [one.resolved_at for one in incidents(ws, Scope())] == [level.accepted_at]
    assert first.id not in str(deploy_gate.gate(ws, Scope()).reasons)
    assert spans(ws, until=MONDAY + 2 * HOUR) == [(1, None)]
    rule(ws, 3, ids, "allow", "allow")
    assert [end is None for _, end in spans(ws)] == [False, True]
    act_on_incident(ws, first.id, "reopen")
    assert first.id in str(deploy_gate.gate(ws, Scope()).reasons)


def test_a_promoted_miss_pages_only_after_it_was_once_caught(ws):
    judged(ws, ["safety"], (2, "bad", "b"), (3, "good", "a"))
    texts = {"whole": "bad text", "none": None, "masked": "card [redacted]"}
    store(ws, [verdict(item_id=item, content=text) for item, text in texts.items()])
    ws.add_labels([Label(label_id=i, item_id=i, label="block", origin="picked") for i in texts])
    with pytest.raises(JudgewatchError, match="not a confirmed miss"):
        promote_misses(ws, Scope(), ("good-a-0",))
    assert promotable_misses(ws, Scope()) == 1
    added = promote_misses(ws, Scope())
    assert ([one.content for one in added.exemplars], added.unusable) == (["bad text"], 2)
    assert (promote_misses(ws, Scope()).duplicates, promotable_misses(ws, Scope())) == (1, 0)

    ids = [added.exemplars[0].id]
    assert not rule(ws, 0, ids, "allow", except_known_misses=True).passed, "nothing was checked"
    ids += known_bad(ws, "other")
    assert not rule(ws, 1, ids, "allow", "block").passed
    assert rule(ws, 2, ids, "allow", "block", except_known_misses=True).passed
    assert rule(ws, 3, ids, "block", "block").passed
    assert not rule(ws, 4, ids, "allow", "block", except_known_misses=True).passed
    assert spans(ws) == [(4, None)]


def test_an_exemplar_that_the_run_never_saw_fails_it(ws):
    ids = known_bad(ws, "a", "b")
    assert not rule(ws, 0, ids[:1], "block").passed


def test_a_file_is_taken_whole_or_not_at_all_and_the_list_reads_back(data, tmp_path):
    file = tmp_path / "exemplars.csv"
    flags = ("canary", "import", file, "--data", data, "--monitor=safety")
    file.write_text('Text,Expect\n"bad, very",block\nhello,perhaps\n')
    assert "line 3" in run(*flags, expect=1).stderr
    file.write_text("text,expect\nhello,block\nhello,allow\n")
    assert "both known-good and known-bad" in run(*flags, expect=2).stderr
    assert run_json("canary", "list", "--data", data) == []
    file.write_text('text,expect\n"bad,\nvery",Bad.\nhello,ｇｏｏｄ\n')
    assert len(run_json(*flags)["exemplars"]) == 2
    file.write_text(run("canary", "list", "--data", data, "--json").stdout)
    assert run_json(*flags)["duplicates"] == 2
    first = run_json("canary", "list", "--data", data)[0]["id"]
    run("canary", "remove", first, "--data", data)
    run("canary", "remove", first, "--data", data, expect=1)
    assert len(run_json(*flags)["exemplars"]) == 1
