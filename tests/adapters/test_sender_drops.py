"""A sender's report of the verdicts that it lost."""

import pytest

from judgewatch.health.summary import data_health
from judgewatch.settings.schema import Settings
from tests.adapters.sending import LABEL, NAME, causes, deliver, log, read, request, span
from tests.otlp.test_fast_path import assert_same


def report(count, reason="queue full"):
    said = {"judgewatch.dropped.count": count, "judgewatch.dropped.reason": reason}
    return log(said, event_name="judgewatch.sender.dropped", trace_id=b"", span_id=b"")


def test_reports_add_up_by_service_and_reason(ws):
    verdicts = [log({NAME: "m", LABEL: "pass"}, n) for n in range(1, 9)]
    sent = request(*verdicts, *(report(n) for n in range(1, 6)), report(7, "server unreachable"))
    assert_same("logs", sent.SerializeToString(), Settings())
    deliver(ws, sent, request(report(100)))
    health = data_health(ws)
    assert health.verdicts == 8
    assert [(one.kind, one.subject, one.count) for one in health.counted] == [
        ("warning", "shop: queue full", 115),
        ("warning", "shop: server unreachable", 7),
    ]


def test_a_service_that_exports_only_traces_reports_on_a_span():
    batch = read(span({"judgewatch.dropped.count": 3}, name="judgewatch.sender.dropped"))
    assert causes(batch, "warning") == {"verdict lost by its sender": 3}


@pytest.mark.parametrize("count", [0, -3, "many", float("nan"), 1e300, None])
def test_a_report_with_no_usable_count_warns_of_nothing(count):
    batch = read(report(count))
    assert (batch.verdicts, causes(batch, "warning")) == ([], {})
    assert causes(batch, "ignored") == {"log record with no verdict": 1}
