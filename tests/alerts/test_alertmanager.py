from dataclasses import replace
from datetime import datetime

import pytest

from judgewatch.alerts.delivery import send_trial
from judgewatch.model.calendar import now
from tests.alerts.programs import alertmanager
from tests.alerts.rig import MINUTE
from tests.support.commands import eventually


@pytest.fixture
def manager(rig, hook, tmp_path):
    with alertmanager(tmp_path / "alertmanager", hook) as http:
        target = f'[alerts.targets.am]\nkind = "alertmanager"\nurl = "{http.base_url}"\n'
        rig.configure(target, '[monitors.safety]\nrunbook = "https://wiki.example/safety"\n')
        # Alertmanager keeps real time, so the test's clock must not get ahead of it.
        rig.at -= 4 * MINUTE
        yield http


def active(manager):
    return manager.get("/api/v2/alerts").json()


def test_an_alert_fires_and_resolves_under_the_same_labels(rig, manager, hook):
    rig.see(rig.drop(category='p"ii 安全'))
    (fired,) = eventually(lambda: hook.alerts)
    assert fired["labels"] == {
        "alertname": "JudgewatchDrop",
        "incident": "d1",
        "kind": "drop",
        "severity": "page",
        "monitor": "safety",
        "category": 'p"ii 安全',
    }
    assert fired["generatorURL"] == "https://judgewatch.example/incidents?incident=d1"
    notes = fired["annotations"]
    assert (notes["observed_rate"], notes["cause"]) == ("1.2%", "judge_version")
    assert notes["runbook_url"] == "https://wiki.example/safety"

    # By now the fault has spread to the whole monitor.
    rig.see(rig.drop(resolved_at=rig.at))
    assert active(manager) == []
    eventually(lambda: hook.alerts[-1]["status"] == "resolved")
    assert hook.alerts[-1]["fingerprint"] == fired["fingerprint"]


def test_a_firing_alert_is_sent_again_with_new_figures_and_after_a_restart(rig, manager):
    def ends():
        (alert,) = active(manager)
        return datetime.fromisoformat(alert["endsAt"])

    drop = rig.drop()
    rig.see(drop)
    first = ends()
    rig.deliver()
    assert ends() == first > now()
    rig.at += MINUTE
    rig.see(replace(drop, observed_rate=0.005))
    second = ends()
    assert second > first and active(manager)[0]["annotations"]["observed_rate"] == "0.50%"
    rig.restart()
    rig.deliver()
    assert ends() > second

    rig.act(drop, "mute", until=rig.minute(60))
    rig.see(drop)
    rig.at += MINUTE
    rig.deliver()
    assert active(manager) == []


def test_a_trial_is_passed_on_and_ends_by_itself(rig, manager, hook):
    assert send_trial(rig.ws)[0].delivered
    (trial,) = eventually(lambda: hook.alerts)
    assert (trial["labels"]["alertname"], trial["labels"]["severity"]) == ("JudgewatchTest", "info")
    assert datetime.fromisoformat(active(manager)[0]["endsAt"]) < now() + 6 * MINUTE
