from dataclasses import replace

from judgewatch.alerts.notifier import Notifier
from judgewatch.incidents.lifecycle import incidents
from judgewatch.model.incident import Cause
from judgewatch.model.scope import Scope
from tests.alerts.rig import HOOK
from tests.support.traffic import store, verdicts

MONITORS = [f"monitor-{number}" for number in range(12)]


def told(hook):
    return [(one["status"], one["title"]) for one in hook.alerts]


def test_twelve_monitors_on_one_failing_model_are_one_alert_that_names_it(rig, hook):
    rig.configure(HOOK)
    rig.traffic(*MONITORS, start=-50, end=-20, allow=300, judge_model="gpt-4o")
    failing = {"at": rig.minute(-20), "over": rig.minute(0) - rig.minute(-20), "error_type": "429"}
    store(
        rig.ws, *(verdicts(error=200, monitor=m, judge_model="gpt-4o", **failing) for m in MONITORS)
    )
    found = incidents(rig.ws, Scope())
    assert len(found) == 12 and not any("week before" in one.summary for one in found)
    rig.see(*found)
    assert told(hook) == [("firing", "Page: Judge model gpt-4o is behind 12 monitors: failing")]


def test_monitors_that_fail_and_recover_one_by_one_page_once(rig, hook):
    rig.configure(HOOK)
    rig.traffic(*MONITORS[:4])
    cause = Cause("judge_model", "It follows judge model m2.", subject="judge model m2")
    drops = [rig.drop(f"d{n}", name, cause=cause) for n, name in enumerate(MONITORS[:3])]
    for count in (1, 2, 3):
        rig.see(*drops[:count])
    assert rig.reasons(*drops) == {"d0": "open", "d1": "shared", "d2": "shared"}
    rig.restart()
    for number in range(3):
        assert set(rig.ws.kept(Notifier).firing) == {"d0"}
        drops[number] = replace(drops[number], resolved_at=rig.at)
        rig.see(*drops)
    assert [status for status, _ in told(hook)] == ["firing", "resolved"]
    rig.see(*drops, rig.drop("other", MONITORS[3]))
    assert set(rig.ws.kept(Notifier).firing) == {"other"}
