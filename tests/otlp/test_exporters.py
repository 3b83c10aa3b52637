"""Real exporters against a real server that is then killed."""

from collections import Counter

from opentelemetry.exporter.otlp.proto.grpc.log_exporter import OTLPLogExporter as GrpcLogs
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcSpans
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter as HttpLogs
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpSpans
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.support.commands import run_json
from tests.support.otlp import LABEL, NAME, PROTOBUF, post, span, totals

EVENT = "gen_ai.evaluation.result"


def send_each_carrier(monitor, span_exporter, log_exporter):
    resource = Resource({"service.name": "shop", "deployment.environment.name": "prod"})
    tracing, logging = TracerProvider(resource=resource), LoggerProvider(resource)
    tracing.add_span_processor(BatchSpanProcessor(span_exporter))
    logging.add_log_record_processor(BatchLogRecordProcessor(log_exporter))
    tracer, logger = tracing.get_tracer("test"), logging.get_logger("test")
    tracer.start_span("judge", attributes={NAME: monitor, LABEL: "pass"}).end()
    with tracer.start_as_current_span("chat") as chat:
        twice = {NAME: monitor, LABEL: "fail", "judgewatch.category": ["hate", "pii"]}
        chat.add_event(EVENT, twice)
        logger.emit(event_name=EVENT, attributes=twice)
        logger.emit(event_name=EVENT, attributes={NAME: monitor, "error.type": "Timeout"})
    tracing.shutdown()
    logging.shutdown()


def test_stock_exporters_land_and_survive_kill_9(data, serve):
    served = serve(data)
    send_each_carrier(
        "over-http",
        HttpSpans(f"{served.url}/v1/traces", compression=Compression.Gzip),
        HttpLogs(f"{served.url}/v1/logs"),
    )
    send_each_carrier(
        "over-grpc", GrpcSpans(served.grpc, insecure=True), GrpcLogs(served.grpc, insecure=True)
    )
    served.kill()

    rows = run_json("verdicts", "--data", data, "--service", "shop", "--environment", "prod")
    assert sorted((row["monitor"], row["decision"], row["categories"]) for row in rows) == [
        (monitor, *verdict)
        for monitor in ("over-grpc", "over-http")
        for verdict in (("allow", []), ("block", ["hate", "pii"]), ("error", []))
    ]


def test_captured_pydantic_evals_requests_survive_kill_9(data, serve, reference_data):
    captures = reference_data / "otlp" / "captures"
    # This evaluator's True, which is sent as "pass", is the bad case.
    (data / "judgewatch.toml").write_text(
        'monitors.ContainsPii = { block_labels = ["pass"], allow_labels = ["fail"] }'
    )
    served = serve(data)
    for signal in ("traces", "logs"):
        body = (captures / f"pydantic_evals.{signal}.pb").read_bytes()
        assert served.http.post(f"/v1/{signal}", content=body, headers=PROTOBUF).status_code == 200
    served.kill()

    decisions = Counter(row["decision"] for row in run_json("verdicts", "--data", data))
    assert decisions == {"allow": 8, "block": 3, "error": 1, "undecided": 12}


def test_a_batch_sent_three_times_across_a_restart_counts_once(data, serve):
    batch = [span("block" if number < 2 else "allow") for number in range(10)]
    first = serve(data)
    post(first, batch)
    post(first, batch)
    first.kill()
    second = serve(data)
    post(second, batch)
    assert totals(second) == {"safety": (8, 2, 0, 0)}
    assert second.api("rates")[0]["block_rate"] == 0.2
