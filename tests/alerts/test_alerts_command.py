import pytest

from judgewatch.model.errors import JudgewatchError
from judgewatch.settings.load import load_settings
from tests.alerts.rig import CHAT, HOOK, PUBLIC_URL
from tests.support.commands import run, run_json

TARGET = "[alerts.targets.x]\n"


def test_a_trial_reaches_each_target_without_a_server(data, hook, slack):
    (data / "judgewatch.toml").write_text(PUBLIC_URL + HOOK + CHAT)
    assert run("alerts", "test", "--data", data).stdout.count("Delivered.") == 2
    assert slack.titles == ["Trial alert from judgewatch"]
    assert hook.accepted[0]["status"] == "test"
    assert [row["state"] for row in run_json("alerts", "status", "--data", data)] == ["ok", "ok"]


def test_a_failed_trial_says_why_and_exits_with_1(data, hook, slack, monkeypatch):
    (data / "judgewatch.toml").write_text(HOOK + CHAT)
    monkeypatch.delenv("HOOK_URL")
    slack.replies = [(404, {}, "no_service")]
    output = run("alerts", "test", "--data", data, expect=1).output
    assert "HOOK_URL is not set" in output and "404 (no_service)" in output
    assert "s3cr3t" not in output
    (trial,) = run_json("alerts", "test", "--data", data, "--target", "chat")
    assert trial == {"target": "chat", "kind": "slack", "delivered": True, "problem": None}


def test_a_trial_with_nowhere_to_go_says_what_to_do(data):
    assert "[alerts.targets." in run("alerts", "test", "--data", data, expect=1).output
    (data / "judgewatch.toml").write_text(CHAT)
    assert (
        "Choose from: chat"
        in run("alerts", "test", "--data", data, "--target", "x", expect=2).output
    )
    assert "No incident is open" in run("alerts", "list", "--data", data).stdout


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        (TARGET + 'kind = "slack"', "alerts.targets.x: give url_env"),
        (TARGET + 'kind = "slack"\nurl = "https://h.example/s3cr3t"', "may hold a secret"),
        (TARGET + 'kind = "alertmanager"\nurl = "http://u:s3cr3t@h.example"', "may hold a secret"),
        (TARGET + 'kind = "slack"\nurl_env = "https://h.example/s3cr3t"', "not its value"),
        (HOOK + 'token_env = "s3cr3t"', "hook.token_env: give the name"),
        (HOOK + 'token = "s3cr3t"', "Did you mean token_env?"),
        (HOOK + "levels = []", "hook.levels"),
        (TARGET + 'kind = "email"\nurl_env = "X"', "'alertmanager' or 'pagerduty'"),
        ('[alerts]\ntarget = "chta"\n' + CHAT, "no target 'chta'"),
        (CHAT + '[monitors.pii]\ntarget = ["chta"]', "monitors.pii.target: there is no target"),
        (CHAT + 'levels = "ticket"\n[monitors.pii]\ntarget = "chat"', "takes the level 'page'"),
        ('[monitors.pii]\nlevel = "loud"', "'page', 'ticket' or 'none'"),
        ('[monitors.pii]\nrunbook = "javascript:x"', "runbook: it must start with http"),
    ],
)
def test_wrong_settings_are_refused_by_key_and_no_secret_is_repeated(data, toml, complaint):
    (data / "judgewatch.toml").write_text(toml)
    with pytest.raises(JudgewatchError) as refusal:
        load_settings(data / "judgewatch.toml")
    assert complaint in str(refusal.value) and "s3cr3t" not in str(refusal.value)
