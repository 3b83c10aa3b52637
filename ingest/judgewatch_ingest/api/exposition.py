"""What the /metrics of a server and of a cluster's receiver share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from judgewatch_ingest.otlp.receiver import Receiver

# A row is its label values, then its value. With None for a value there is no sample.
Rows = Iterable[tuple[Sequence[str | None], float | None]]


def exposition_route(collector: Collector) -> Route:
    def endpoint(_: Request) -> Response:
        return Response(generate_latest(collector), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return Route("/metrics", endpoint)


def family(
    name: str, meaning: str, rows: Rows | float | None, labels: Sequence[str] = ()
) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    made = kind(f"judgewatch_{name}", meaning, labels=labels)
    for values, value in rows if isinstance(rows, Iterable) else [((), rows)]:
        if value is not None:
            made.add_metric([text or "" for text in values], float(value))
    return made


def intake_families(receiver: Receiver, settings_problem: str | None) -> Iterator[Metric]:
    notices: Counter[tuple[str, str]] = Counter()
    for tally in receiver.intake.notices.tallies():
        notices[tally.notice.kind, tally.notice.cause] += tally.count
    yield family(
        "ingest_notices_total",
        "What was ignored, rejected, unread or warned about, by cause.",
        notices.items(),
        ["kind", "cause"],
    )
    is_failing = receiver.problem is not None
    yield family("ingest_failing", "1 while verdicts cannot be stored.", is_failing)
    yield family("ingest_waiting_bytes", "Size of requests under way.", receiver.budget.used)
    is_invalid = settings_problem is not None
    yield family("settings_invalid", "1 if the newest edit is not in force.", is_invalid)
