import re
import subprocess
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from judgewatch.detection.engine import detector_for
from judgewatch.incidents import check as status
from judgewatch.model.batch import Batch
from judgewatch.model.errors import UnavailableError
from judgewatch.model.scope import Scope
from judgewatch_ingest.api.metrics import metrics_route
from judgewatch_ingest.otlp.receiver import Receiver
from tests.alerts.programs import RULES, installed
from tests.alerts.rig import HOOK, MINUTE
from tests.support.traffic import store, verdicts

ODD_NAME = 'a"b\\c 安全'


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [s for f in text_string_to_metric_families(text) for s in f.samples]

    def __call__(self, name, **labels):
        named = (sample for sample in self.samples if sample.name == f"judgewatch_{name}")
        return [sample.value for sample in named if labels.items() <= sample.labels.items()]


@pytest.fixture
def scrape(rig):
    rig.ws.serving = True
    with closing(Receiver(rig.ws)) as receiver:
        route = metrics_route(rig.ws, receiver)
        yield lambda: Scrape(route.endpoint(None).body.decode())


def test_rates_are_the_last_hours_and_missing_data_is_never_zero(rig, scrape):
    rig.configure("[monitors.expected]\n")
    rig.traffic(ODD_NAME, allow=45, block=5, error=50, category="pii")
    rig.traffic(ODD_NAME, start=-200, end=-100, allow=0, block=500, category="pii")
    rig.traffic("failing", allow=0, error=9)
    rig.traffic("gone", start=-200, end=-100)
    rig.traffic("staged", environment="staging")
    metric = scrape()
    assert metric("block_rate", monitor=ODD_NAME, category="") == [0.1]
    assert metric("recent_decided_verdicts", monitor=ODD_NAME, category="pii") == [50]
    assert metric("unchecked_rate", monitor=ODD_NAME) == [0.5]
    assert metric("stored_verdicts", monitor=ODD_NAME, decision="block") == [505]
    for name in ("failing", "gone", "staged", "expected"):
        assert metric("block_rate", monitor=name) == []
    assert metric("stored_verdicts", monitor="expected") == [0, 0, 0, 0]


def test_ingest_counters_never_fall(rig, scrape):
    sent = verdicts(7)
    store(rig.ws, sent)
    store(rig.ws, sent)
    rig.ws.record(Batch(verdicts(100)), "1")
    metric = scrape()
    assert metric("ingest_verdicts_total") == [107]
    assert metric("ingest_notices_total", cause="duplicate of a stored verdict") == [7]
    rig.ws.verdicts.remove_import("1")
    assert scrape()("ingest_verdicts_total") == [107]


def test_open_incidents_are_counted_but_only_those_that_notify_fire(rig, scrape, hook):
    assert scrape()("open_incidents") == []  # Not yet known, which is not none.
    hook.replies = [(500, {}, hook.url)] * 9
    muted = rig.drop("muted")
    rig.act(muted, "mute", until=rig.minute(60))
    rig.see(rig.drop(), muted, rig.drop("over", resolved_at=rig.at))
    metric = scrape()
    assert (metric("open_incidents", kind="drop"), metric("open_incidents", kind="spike")) == (
        [2],
        [0],
    )
    assert metric("alert_firing") == metric("alert_firing", incident="d1", severity="page") == [1]
    assert metric("alert_target_failing") == metric("alerts_waiting") == [1, 0]
    assert "s3cr3t" not in metric.text


def test_a_detection_loop_that_has_stopped_shows_as_stale(rig, scrape, monkeypatch):
    status.run_check(rig.ws)
    metric = scrape()
    (checked,) = metric("last_check_timestamp_seconds")
    assert metric("check_stale") == [0] and checked >= rig.began.timestamp()

    monkeypatch.setattr(status, "now", lambda: rig.began + 10 * MINUTE)
    with detector_for(rig.ws, Scope())._lock:  # As a check that hangs would hold it.
        metric = scrape()
    assert metric("check_stale") == [1] and metric("last_check_timestamp_seconds") == [checked]


def test_it_still_answers_when_the_store_cannot_be_read(rig, scrape, monkeypatch):
    def refuse(*_, **__):
        raise UnavailableError("Input/output error")

    rig.see(rig.drop())
    rig.ws.routine_failures["deliver_alerts"] = "Input/output error"
    monkeypatch.setattr(rig.ws.database, "session", refuse)
    metric = scrape()
    assert metric("metrics_failing", part="rates") == metric("alert_firing") == [1]
    assert metric("routine_failing", routine="deliver_alerts") == [1]
    assert metric("block_rate") == []


def test_promtool_accepts_the_metrics_and_the_rules_use_only_those(rig, scrape):
    rig.configure(HOOK)
    rig.traffic(ODD_NAME)
    rig.see(rig.drop(monitor=ODD_NAME))
    text = scrape().text
    assert set(re.findall(r"judgewatch_\w+", RULES.read_text())) <= set(text.split())
    promtool("check", "metrics", input=text)


def test_the_shipped_rules_pass_their_unit_tests():
    promtool("test", "rules", RULES.with_suffix(".test.yml"))


def promtool(*arguments, **more):
    done = subprocess.run(
        [installed("promtool"), *arguments], capture_output=True, text=True, **more
    )
    assert done.returncode == 0, done.stdout + done.stderr
