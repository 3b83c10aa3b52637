import pytest

from judgewatch.alerts import delivery
from tests.alerts.rig import CHAT, HOOK, PUBLIC_URL, Rig
from tests.alerts.targets import Hook, Slack


@pytest.fixture
def hook(monkeypatch):
    target = Hook()
    monkeypatch.setenv("HOOK_URL", target.url)
    yield target
    target.stop()


@pytest.fixture
def slack(monkeypatch):
    target = Slack()
    monkeypatch.setenv("CHAT_URL", target.url)
    yield target
    target.stop()


@pytest.fixture
def paced_rig(data, hook, slack):
    """Both targets, and a monitor with live traffic."""
    (data / "judgewatch.toml").write_text(PUBLIC_URL + HOOK + CHAT)
    rig = Rig(data)
    rig.traffic("safety")
    yield rig
    rig.ws.close()


@pytest.fixture
def rig(paced_rig, slack, monkeypatch):
    """The same without the second between requests."""
    monkeypatch.setattr(delivery, "SECONDS_BETWEEN_REQUESTS", 0)
    slack.seconds_between = 0
    return paced_rig
