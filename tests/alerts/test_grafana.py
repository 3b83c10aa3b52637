"""The shipped dashboard's queries, run by the real Prometheus on a real server's metrics."""

import json

import pytest

from judgewatch.model.calendar import now
from tests.alerts.programs import RULES, prometheus
from tests.alerts.test_metrics import Scrape, promtool
from tests.spot_checks.reviewing import reviewed
from tests.support.commands import eventually
from tests.support.traffic import HOUR, configure, opened, store, verdicts

DASHBOARD = json.loads(RULES.with_name("grafana-dashboard.json").read_text())


def test_every_query_finds_data_and_the_figures_are_the_review_s(data, serve, tmp_path):
    lately = {"at": now() - HOUR / 2, "over": HOUR / 3}
    with opened(data) as ws:
        configure(ws, '[pipelines.support]\nmonitors = ["safety"]\nobjective = 0.01')
        measures = {"score": 0.25, "latency_ms": 400.0, "cost_usd": 0.002}
        reviewed(ws, (8, 4, 2, 46), allow=500, block=50, **lately, **measures)
        store(ws, verdicts(30, monitor="unlabelled", **lately))
    served = serve(data)
    with prometheus(tmp_path / "prometheus", served.url, None, "unused") as http:

        def values(query):
            query = query.replace("$monitor", ".*").replace("$__rate_interval", "1m")
            answer = http.get("/api/v1/query", params={"query": query}).json()
            assert answer["status"] == "success", answer
            return [float(one["value"][1]) for one in answer["data"]["result"]]

        for target in (one for panel in DASHBOARD["panels"] for one in panel["targets"]):
            assert eventually(lambda query=target["expr"]: values(query)), target
        assert values("count(count by (monitor) (judgewatch_stored_verdicts))") == [2]
    metric, review = Scrape(served.http.get("/metrics").text), served.api("review")
    promtool("check", "metrics", input=metric.text)
    (row,) = (one for one in review["scorecard"] if one["monitor"] == "safety")
    assert metric("recall") == list(row["recall"].values())
    assert metric("misses") == list(row["missed"].values())
    assert metric("bad_delivered_rate", bound="estimate") == [pytest.approx(0.08)]
    assert metric("mean_score") + metric("verdict_cost_usd") == pytest.approx([0.25, 0.002])
    assert metric("latency_seconds", percentile="99") == [pytest.approx(0.4, rel=0.02)]
