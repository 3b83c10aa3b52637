import pytest

from judgewatch.alerts.delivery import send_trial
from judgewatch.alerts.outbox import queue_message
from judgewatch.settings.load import parse_settings
from tests.alerts.targets import PagerDuty

TARGET = '[alerts.targets.pager]\nkind = "pagerduty"\ntoken_env = "PAGER_KEY"\n'


@pytest.fixture
def pager(rig, monkeypatch):
    target = PagerDuty()
    monkeypatch.setenv("PAGER_KEY", target.KEY)
    rig.configure(TARGET, f'url = "{target.url}"\n', '[monitors.safety]\nowner = "safety-team"\n')
    yield target
    target.stop()


def test_each_page_opens_one_alert_and_its_end_resolves_that(rig, pager):
    long, ticket = rig.drop("long", summary="安" * 3000), rig.drop("mild", urgent=False)
    rig.see(rig.drop(), long, ticket)
    assert set(pager.open) == {"judgewatch/d1", "judgewatch/long"}
    payload = pager.open["judgewatch/d1"]
    assert payload["summary"].startswith("safety is blocking less than usual: 4.1% → 1.2%")
    assert [payload[n] for n in ("severity", "component", "group")] == [
        "critical",
        "safety",
        "safety-team",
    ]
    assert pager.accepted[0]["links"][0]["href"].startswith("https://judgewatch.example/incidents")
    assert "Authorization" not in pager.headers[0]
    rig.act(long, "mute", until=rig.minute(600))
    rig.see(rig.drop(resolved_at=rig.at), long)
    assert pager.open == {}


def test_it_is_tried_again_after_a_rate_limit_and_an_outage(rig, pager):
    pager.replies = [(429, {}, ""), (500, {}, "")]
    rig.see(rig.drop())
    assert list(pager.open) == ["judgewatch/d1"] and rig.state("pager").failures == 2


def test_a_trial_ends_itself_and_a_digest_pages_nobody(rig, pager):
    assert [trial.delivered for trial in send_trial(rig.ws)] == [True]
    assert [body["event_action"] for body in pager.accepted] == ["trigger", "resolve"]
    rig.configure(TARGET, f'url = "{pager.url}"\nlevels = ["page", "ticket"]')
    assert queue_message(rig.ws, "digest", "Review", [], None) == []


def test_a_wrong_key_is_reported_and_never_shown(rig, pager, monkeypatch):
    monkeypatch.setenv("PAGER_KEY", "a-wrong-key")
    (trial,) = send_trial(rig.ws)
    assert "400" in trial.problem and "a-wrong-key" not in trial.problem


def test_the_settings_need_only_the_key_s_variable():
    target = parse_settings(TARGET).alerts.targets["pager"]
    assert (target.url, target.levels) == ("https://events.pagerduty.com/v2/enqueue", ("page",))
    with pytest.raises(ValueError, match="give token_env"):
        parse_settings(TARGET.replace("token_env", "url_env"))
