from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.support.commands import eventually, run
from tests.support.traffic import write_settings


def test_attributes_with_a_few_values_are_suggested_until_they_are_named(data, serve):
    served, provider = serve(data), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{served.url}/v1/traces")))
    for number in range(300):
        attributes = {
            "gen_ai.evaluation.name": "safety",
            "gen_ai.evaluation.score.label": "allow",
            "app.tenant": f"secret-tenant-{number % 7}",
            "app.order": f"order-{number}",
            "app.action": "blocked" if number % 2 else "allowed",
            "app.team": "support",
        }
        provider.get_tracer("app").start_span("judge", attributes=attributes).end()
    provider.shutdown()
    (suggested,) = eventually(lambda: served.api("health")["suggestions"])
    assert suggested["settings_lines"] == '[dimensions]\ntenant = "app.tenant"'
    shown = run("health", "--data", data).stdout
    assert 'tenant = "app.tenant"' in shown and "secret" not in shown
    write_settings(data, suggested["settings_lines"])
    eventually(lambda: served.api("health")["suggestions"] == [])
