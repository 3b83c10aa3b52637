from datetime import datetime, timedelta

import pytest

from judgewatch.causes.deploys import changes, deploys, record_deploy
from judgewatch.model.calendar import now
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import Scope
from tests.causes.streams import at, send, stream
from tests.support.commands import run, run_json


def drawn(ws, **scope):
    return [(one.time, one.kind, one.label) for one in changes(ws, Scope(**scope))]


def test_arrivals_and_a_rollback_are_drawn_but_not_the_first_version(ws):
    send(
        ws,
        stream(0.1, until=24, judge_version="v1", judge_model="small"),
        stream(0.1, since=24, until=30, judge_version="v2", judge_model="small"),
        stream(0.1, since=30, until=48, judge_version="v1", judge_model="small"),
        stream(0.1, since=48, until=60, judge_version="v1", judge_model="large"),
    )
    record_deploy(ws, "abc", at(40))
    assert drawn(ws) == [
        (at(24), "judge_version", "v2"),
        (at(30), "judge_version", "v1"),
        (at(40), "deploy", "abc"),
        (at(48), "judge_model", "large"),
    ]
    assert drawn(ws, since=at(25), until=at(40)) == [(at(30), "judge_version", "v1")]


def test_a_rare_version_and_a_gap_in_traffic_draw_no_lines(ws):
    send(
        ws,
        stream(0.1, until=24, judge_version="v1"),
        stream(0.1, since=40, judge_version="v1"),
        stream(0.1, 0.5, judge_version="old-client"),
    )
    assert drawn(ws, since=at(12)) == []


def test_a_deploy_of_a_version_that_verdicts_carry_is_one_line(ws):
    send(ws, stream(0.1, until=24, judge_version="v1"), stream(0.1, since=24, judge_version="v2"))
    record_deploy(ws, "v2", at(23.9))
    assert drawn(ws, monitor=("guard",)) == [(at(24), "judge_version", "v2")]


def test_deploys_follow_the_filters(ws):
    send(ws, stream(0.1, until=1))
    send(ws, stream(0.1, until=1), monitor="other")
    record_deploy(ws, "everywhere", at(1))
    record_deploy(ws, "other's", at(2), monitor="other")
    record_deploy(ws, "staged", at(3), environment="staging")

    def versions(**scope):
        return [one.version for one in deploys(ws, Scope(**scope))]

    assert versions(monitor=("guard",)) == ["everywhere"]
    assert versions(environment=("all",)) == ["everywhere", "other's", "staged"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"version": " "}, "needs a version"),
        ({"time": now() + timedelta(days=1)}, "in the future"),
        ({"time": datetime.fromisoformat("2026-03-02T10:00")}, "needs an offset"),
        ({"monitor": "gaurd"}, "Did you mean 'guard'"),
    ],
)
def test_a_bad_deploy_is_refused(ws, given, message):
    send(ws, stream(0.1, until=1))
    with pytest.raises(UsageError, match=message):
        record_deploy(ws, **{"version": "v1"} | given)
    assert deploys(ws, Scope()) == []


def test_the_command_records_once_lists_and_removes(data):
    record = ("deploy", "record", "v8", "--time=2026-03-02T10:00Z", "--by=release-bot")
    first = run_json(*record, f"--data={data}")
    run(*record, f"--data={data}")
    assert run_json("deploy", "list", f"--data={data}") == [first]
    assert (first["time"], first["by"]) == ("2026-03-02T10:00:00+00:00", "release-bot")
    assert "release-bot" in run("deploy", "list", f"--data={data}").stdout
    run("deploy", "remove", first["id"], f"--data={data}")
    assert (
        "No deploy has" in run("deploy", "remove", first["id"], f"--data={data}", expect=2).stderr
    )
