"""Both tokens on both protocols, over TLS, with the server's own clients."""

import re
from datetime import UTC, datetime

import grpc
import httpx
import pytest
import requests

from judgewatch.demo.sender import Sender, session_for
from judgewatch.demo.story import requests_in_hour
from judgewatch.features import OPERATIONS
from judgewatch.model.errors import JudgewatchError
from judgewatch.runtime.client import RemoteClient
from judgewatch.runtime.folder import Folder, ServerAddress
from judgewatch.runtime.workspace import context
from judgewatch_ingest.server.tls import Tls
from tests.security.rig import INGEST_TOKEN, TOKEN, TOKENS, Certificate, bearer, grpc_status
from tests.support.commands import Served, run, run_json
from tests.support.otlp import post, span, totals
from tests.support.traffic import MONDAY


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("tls"), "127.0.0.1")


@pytest.fixture(scope="module")
def served(tmp_path_factory, certificate):
    with Served(tmp_path_factory.mktemp("tokens") / "data", *certificate.flags, env=TOKENS) as one:
        one.http = certificate.client(one.url, TOKEN)
        yield one


def test_either_token_sends_on_either_protocol_and_nothing_else_does(served, certificate):
    credentials = grpc.ssl_channel_credentials(certificate.ca.read_bytes())
    with grpc.secure_channel(served.grpc, credentials) as channel:
        for token in (TOKEN, INGEST_TOKEN):
            post(served, [span(monitor="sent")], **bearer(token))
            assert grpc_status(channel, [span(monitor="sent")], token) == grpc.StatusCode.OK
        for token in (None, TOKEN[:-1], TOKEN + "x"):
            post(served, [span(monitor="sent")], 401, **bearer(token) or {"authorization": ""})
            status = grpc_status(channel, [span(monitor="sent")], token)
            assert status == grpc.StatusCode.UNAUTHENTICATED
    assert totals(served)["sent"] == (4, 0, 0, 0)
    counted = served.api("health")["counted"]
    assert sum(one["count"] for one in counted if "right token" in one["cause"]) == 6


def test_no_route_answers_a_stranger_or_a_sender(served, certificate):
    routes = [("GET", "/metrics"), *(("POST", f"/internal/call/{name}") for name in OPERATIONS)]
    for kind in ("verdicts", "labels"):
        routes += [("POST", f"/api/v1/import/{kind}"), ("GET", f"/api/v1/export/{kind}")]
    public = [one for one in OPERATIONS.values() if one.route]
    routes += [(one.method, "/api/v1/" + re.sub(r"{.*?}", "1", one.route)) for one in public]
    assert len(public) > 20
    for token, status in ((None, 401), (INGEST_TOKEN, 403)):
        with certificate.client(served.url, token) as http:
            assert {http.request(*route).status_code for route in routes} == {status}
            assert http.get("/healthz").json() == {"status": "ok"}
    assert served.http.get("/metrics").status_code == 200


def test_neither_port_speaks_in_the_clear(served):
    with pytest.raises(httpx.TransportError):
        httpx.get(served.url.replace("https", "http") + "/healthz", trust_env=False)
    with grpc.insecure_channel(served.grpc) as channel:
        assert grpc_status(channel, [span()], TOKEN) == grpc.StatusCode.UNAVAILABLE


def test_a_remote_command_needs_the_authority_and_the_token(served, certificate, monkeypatch):
    post(served, [span("block", "remote")])
    command = ("rates", "--url", served.url, "--monitor", "remote")
    assert "SSL_CERT_FILE" in run(*command, expect=1).stderr
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.ca))
    assert "JUDGEWATCH_TOKEN" in run(*command, expect=1).stderr
    monkeypatch.setenv("JUDGEWATCH_TOKEN", INGEST_TOKEN)
    assert "may only send" in run(*command, expect=1).stderr
    monkeypatch.setenv("JUDGEWATCH_TOKEN", TOKEN)
    assert run_json(*command)[0]["blocked"] == 1
    by_another_name = served.url.replace("127.0.0.1", "localhost")
    assert "not trusted" in run("rates", "--url", by_another_name, expect=1).stderr


def test_a_misplaced_token_is_not_repeated(served, monkeypatch):
    said = run("rates", "--url", served.url.replace("//", f"//ci:{TOKEN}@"), expect=2).output
    monkeypatch.setenv("JUDGEWATCH_TOKEN", f"{TOKEN}\nmore")
    said += run("rates", "--url", served.url, expect=2).output
    assert said.count("JUDGEWATCH_TOKEN") == 2
    assert TOKEN not in said


def test_local_clients_trust_the_server_s_own_certificate_and_no_other(data, tmp_path, serve):
    expired = {"not_after": datetime(2020, 1, 1, tzinfo=UTC)}
    own = Certificate(tmp_path / "own", "judgewatch.example", **expired)
    sibling = Certificate(tmp_path / "sibling", "judgewatch.example", own.authority)
    served = serve(data, *own.flags, env=TOKENS)
    own.cert.write_bytes(sibling.cert.read_bytes())  # Renewed, but not yet restarted.
    assert (data / "server.json").stat().st_mode & 0o077 == 0

    address, items = Folder(data).address(), list(requests_in_hour(MONDAY, MONDAY))[:3]
    Sender(address).send(items)
    rows = run_json("rates", "--data", data, "--environment", "all")
    counts = [row[key] for row in rows if not row["category"] for key in ("allowed", "blocked")]
    assert sum(counts) > 0

    other = Tls.from_files(sibling.cert, sibling.key).own_certificate
    mistaken = ServerAddress(address.url, address.credential, other)
    with pytest.raises(JudgewatchError, match="not trusted"):
        RemoteClient(mistaken).call(context)
    with pytest.raises(requests.exceptions.SSLError):
        session_for(mistaken).get(f"{address.url}/healthz")
    served.kill()  # A drain would wait ten seconds for the sender to close its TLS connection.
