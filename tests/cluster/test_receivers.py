"""Several receivers, one server, and the real Trino between them."""

from contextlib import closing
from datetime import datetime, timedelta

import pyarrow as pa
import pytest
from prometheus_client.parser import text_string_to_metric_families

from judgewatch.cluster.collecting import collect_once
from judgewatch.model.calendar import now
from judgewatch.model.verdict import verdict_table
from judgewatch.runtime.folder import Folder
from judgewatch.settings.load import load_settings
from judgewatch.store.cluster.buffer import Buffer
from judgewatch.store.cluster.inbox import ship
from judgewatch.store.cluster.lake import Lake
from judgewatch.store.cluster.shipment import Enclosure, Report, packed
from judgewatch.store.dialect import naive_utc
from tests.adapters import sending
from tests.adapters.test_traps import KIND, agents, guardrail
from tests.support.browser import page_text, visit
from tests.support.commands import eventually, run, run_json
from tests.support.otlp import PROTOBUF, post, span, totals
from tests.support.traffic import HOUR, opened, store, verdicts


def send(served, body):
    body = body if isinstance(body, bytes) else body.SerializeToString()
    assert served.http.post("/v1/traces", content=body, headers=PROTOBUF).status_code == 200


def metric(served, name):
    families = text_string_to_metric_families(served.http.get("/metrics").text)
    return [s.value for one in families for s in one.samples if s.name == f"judgewatch_{name}"]


def complete_until(server):
    return datetime.fromisoformat(server.api("cluster")["complete_until"])


def caught_up(server, receivers):
    """Wait until all that was acknowledged before now has been counted."""
    moment = now()
    eventually(lambda: len(server.api("cluster")["receivers"]) == receivers, 90)
    eventually(lambda: complete_until(server) >= moment, 90)


def test_what_reaches_any_receiver_counts_once(cluster):
    redacting = "[content]\nredact = ['\\d{4}']\n"
    server, east, west = (
        cluster.server(),
        cluster.receiver("east", redacting),
        cluster.receiver("west"),
    )
    together = [span("block", content="pin 1234") for _ in range(3)]
    later = [span() for _ in range(5)]
    unclocked = span(monitor="no-clock", at=datetime.fromtimestamp(1).astimezone())
    post(east, [*together, *later, unclocked, span(monitor=None)])
    send(east, (sending.RECORDED / "openinference.pb").read_bytes())
    caught_up(server, 3)
    post(west, [*together, *later, unclocked])
    post(server, [*later, span("block")])
    caught_up(server, 3)

    found = totals(server)
    assert (found["safety"], found["no-clock"]) == ((5, 4, 0, 0), (1, 0, 0, 0))
    contents = {row["content"] for row in server.api("verdicts", monitor="safety")}
    assert contents == {"pin [redacted]", None}
    causes = {one["cause"]: one["count"] for one in server.api("health")["counted"]}
    assert causes["duplicate of a stored verdict"] == 14
    assert causes["verdict with no monitor name"] == 1
    assert "reviewer-1" in server.http.get("/api/v1/export/labels").text
    assert "judgewatch serve" in run("rates", "--url", east.url, expect=1).stderr


@pytest.mark.parametrize("parent_first", [True, False])
def test_a_parent_span_decides_from_another_receiver(cluster, counted, parent_first):
    server, east, west = cluster.server(), cluster.receiver("east"), cluster.receiver("west")
    tripped = "Guardrail tripwire triggered: " + repr({"guardrail": "pii", "type": "input"})
    children = agents(guardrail("pii", 1), guardrail("tone", 2))
    parent = agents(sending.span({KIND: "CHAIN"}, 9, error=tripped))
    send(east, parent if parent_first else children)
    caught_up(server, 3)
    assert totals(server) == ({} if parent_first else dict.fromkeys(("pii", "tone"), (0, 0, 0, 1)))
    send(west, children if parent_first else parent)
    counted(server, {"pii": (0, 1, 0, 0), "tone": (1, 0, 0, 0)})
    stored = cluster.sql("SELECT monitor, decision FROM verdicts ORDER BY 1")
    assert stored == [["pii", "block"], ["tone", "allow"]]


def cut_off(folder, since, held):
    """Leave a receiver as if it had reported at `since`, and then acknowledged `held`."""
    settings = load_settings(folder / "judgewatch.toml").cluster
    with closing(Buffer(Folder(folder).buffer, 10**9)) as buffer, closing(Lake(settings)) as lake:
        report = Report(id=buffer.id, name="east", sent_at=since, complete_until=since, waiting=0)
        ship(lake, packed(Enclosure(report=report)))
        rows = verdict_table(held)
        buffer.add(rows.append_column("received_at", pa.repeat(naive_utc(now()), len(rows))))


@pytest.mark.parametrize("ending", ["returns", "retired"])
def test_a_lagging_receiver_is_neither_a_silence_nor_a_drop(cluster, page, ending):
    """East has all of one monitor, and the traffic that holds the other's blocks."""

    def traffic(start, hours, *, east):
        period = {"at": start, "over": hours * HOUR}
        if not east:
            return verdicts(298 * hours, 2 * hours, monitor="shared", **period)
        own = verdicts(180 * hours, 20 * hours, monitor="eastern", **period)
        return own + verdicts(10 * hours, 40 * hours, monitor="shared", **period)

    def kinds():
        return {(one["monitor"], one["kind"]) for one in server.api("incidents")}

    def checked_lately():
        return eventually(lambda: server.api("detection")["last_check"], 120)

    since = now() - 4 * HOUR
    past = since - 240 * HOUR
    with opened(cluster.folder("server")) as ws:
        store(ws, traffic(past, 240, east=True), traffic(past, 245, east=False))
    cut_off(cluster.folder("east"), since, traffic(since, 5, east=True))
    with opened(cluster.folder("server")) as ws:  # As a server that ran at the time would have.
        collect_once(ws, ws.cluster)
    server = cluster.server(dashboard=ending == "returns")
    checked_lately()
    eventually(lambda: len(server.api("cluster")["receivers"]) == 2)

    assert kinds() == set()
    assert server.api("detection")["stale"]
    assert "Receiver east is behind" in server.api("gate")["reasons"][-1]
    assert max(metric(server, "receiver_lag_seconds")) > 4 * 3600
    status = run("cluster", "status", "--url", server.url, expect=1)
    assert "east" in status.stderr and "lagging" in status.stdout

    if ending == "retired":
        run("cluster", "retire", "east", "--url", server.url)
        assert eventually(kinds) == {("eastern", "silent"), ("shared", "drop")}
        return
    visit(page, server, "data_health")
    assert "Receiver east is behind. Verdicts since" in page_text(page)
    cluster.receiver("east")
    caught_up(server, 2)
    assert sum(totals(server)["eastern"]) == 245 * 200
    assert kinds() == set()
    assert run_json("cluster", "status", "--url", server.url)["healthy"]


def test_a_receiver_that_is_stopped_ships_the_rest_and_is_not_waited_for(cluster, counted):
    server = cluster.server()
    with cluster.receiver("east", ship_seconds=60) as east:
        eventually(lambda: len(server.api("cluster")["receivers"]) == 2)
        post(east, [span(), span("block")])
    counted(server, {"safety": (1, 1, 0, 0)})
    caught_up(server, 1)


def test_without_the_catalog_ingest_goes_on_until_the_buffer_is_full(cluster, house, counted):
    server, east = cluster.server(), cluster.receiver("east", buffer_mb=0.2)
    caught_up(server, 2)
    with house.postgres.stopped():
        sent = 0
        while not metric(east, "ingest_failing")[0]:
            post(east, [span() for _ in range(200)])
            sent += 200
            assert sent < 5000
        assert "buffer is full" in post(east, [span()], expect=503).text
        assert east.http.get("/healthz").status_code == 503
        assert metric(east, "buffer_rows") == [sent]
        eventually(lambda: metric(east, "shipping_failing") == [1])
        eventually(lambda: "catalog" in (server.api("cluster")["problem"] or ""))
        east.kill()
        east = cluster.receiver("east", buffer_mb=0.2)
        post(east, [span()], expect=503)
    counted(server, {"safety": (sent, 0, 0, 0)})
    eventually(lambda: east.http.get("/healthz").is_success)
    eventually(lambda: server.api("cluster")["healthy"])


def test_without_trino_ingest_goes_on_and_pages_say_so(cluster, house, page, counted):
    server, east = cluster.server(dashboard=True), cluster.receiver("east")
    post(east, [span(at=now() - timedelta(minutes=1))])
    counted(server, {"safety": (1, 0, 0, 0)})
    with house.coordinator.stopped():
        post(east, [span("block")])
        post(server, [span("block")])
        eventually(lambda: metric(east, "buffer_rows") == [0])
        eventually(lambda: server.api("cluster")["problem"])
        for path in ("", "verdicts"):
            visit(page, server, path)
            assert "does not answer" in page_text(page)
        assert server.http.get("/api/v1/verdicts").status_code == 503
        server.kill()
        server = cluster.server()
        assert "Trino at" in eventually(lambda: server.api("cluster")["problem"])
    house.worker.wait()
    counted(server, {"safety": (1, 2, 0, 0)})
