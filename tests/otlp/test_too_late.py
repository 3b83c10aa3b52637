"""A verdict from a period that retention has emptied is named in its own request's answer."""

from contextlib import closing
from datetime import timedelta

import grpc
import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from judgewatch.admin.retention.expiry import expiry_steps
from judgewatch.model.calendar import now
from judgewatch.model.verdict import verdict_table
from judgewatch_ingest.otlp.committer import Committer, Parcel
from tests.security.rig import EXPORT
from tests.support.otlp import LABEL, NAME, PROTOBUF, attributes, span, totals, traces
from tests.support.traffic import MONDAY, configure, opened, store, verdict

pytestmark = pytest.mark.one_file  # A cluster's receiver cannot know.


def empty_monday(ws):
    store(ws, [verdict("safety", "allow", MONDAY)])
    configure(ws, "[retention]\nverdict_days = 30\n")
    assert sum(expiry_steps(ws, now() + timedelta(days=3))) == 1


def logs(times):
    result = attributes({NAME: "safety", LABEL: "block"})
    records = [
        {
            "event_name": "gen_ai.evaluation.result",
            "time_unix_nano": int(at.timestamp()) * 10**9 + 1000 * number,
            "attributes": result,
        }
        for number, at in enumerate(times)
    ]
    return ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": records}]}])


def test_every_protocol_and_signal_gives_the_count_and_the_remedy(data, serve):
    with opened(data) as ws:
        empty_monday(ws)
    served, times = serve(data), [MONDAY, now(), MONDAY]
    kinds = {
        "traces": (traces([span(at=at) for at in times]), ExportTraceServiceResponse, EXPORT),
        "logs": (
            logs(times),
            ExportLogsServiceResponse,
            EXPORT.replace("trace.v1.Trace", "logs.v1.Logs"),
        ),
    }
    for signal, (request, response, method) in kinds.items():
        body, path = request.SerializeToString(), f"/v1/{signal}"
        with grpc.insecure_channel(served.grpc) as channel:
            replies = [channel.unary_unary(method)(body)]
        replies.append(served.http.post(path, content=body, headers=PROTOBUF).content)
        answers = [MessageToDict(response.FromString(reply)) for reply in replies]
        answers.append(served.http.post(path, json=MessageToDict(request)).json())
        for answer in answers:
            count, message = answer["partialSuccess"].values()
            assert count == "2"
            assert "retention has emptied" in message and "verdict_days" in message
    assert totals(served)["safety"] == (2, 1, 0, 0)


def test_requests_that_share_a_commit_each_get_their_own_count(ws):
    empty_monday(ws)
    late, other = (verdict("safety", "allow", MONDAY) for _ in range(2))
    fresh = verdict("safety", "allow", now())
    requests = [[fresh, late], [fresh], [late, other, fresh]]
    with closing(Committer(ws, lambda: False)) as committer:
        with committer._changed:  # So that its thread finds all three waiting.
            futures = [committer.submit(Parcel(verdict_table(one), [], [])) for one in requests]
        assert [future.result() for future in futures] == [1, 0, 2]
