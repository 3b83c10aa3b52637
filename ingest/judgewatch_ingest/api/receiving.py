"""The HTTP port of a cluster's receiver: OTLP, its health and its metrics. It stores no figure."""

from collections.abc import Iterator

from prometheus_client.metrics_core import Metric
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from judgewatch.cluster.forwarder import Forwarder
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError
from judgewatch_ingest.api.app import port_app
from judgewatch_ingest.api.exposition import exposition_route, family, intake_families
from judgewatch_ingest.otlp.access import Access
from judgewatch_ingest.otlp.receiver import Receiver


def receiving_app(forwarder: Forwarder, receiver: Receiver, access: Access) -> Starlette:
    def elsewhere(_: Request) -> Response:
        raise JudgewatchError(
            "This is one of a cluster's receivers. Ask the address of its `judgewatch serve`."
        )

    metrics = exposition_route(_Collector(forwarder, receiver))
    guarded = [metrics, Route("/{any:path}", elsewhere, methods=["GET", "POST"])]
    return port_app(receiver, access, guarded)


class _Collector:
    def __init__(self, forwarder: Forwarder, receiver: Receiver) -> None:
        self._forwarder, self._receiver = forwarder, receiver

    def collect(self) -> Iterator[Metric]:
        forwarder, buffer = self._forwarder, self._forwarder.buffer
        yield from intake_families(self._receiver, forwarder.file.problem)
        age = (now() - oldest).total_seconds() if (oldest := buffer.oldest) else 0
        yield family("buffer_oldest_seconds", "How long the oldest row has waited.", age)
        yield family("buffer_rows", "Rows acknowledged and not yet shipped.", buffer.rows)
        yield family("buffer_bytes", "Their size, which cluster.buffer_mb bounds.", buffer.size)
        yield family("shipped_rows_total", "Rows shipped since the start.", forwarder.shipped_rows)
        is_failing = forwarder.problem is not None
        yield family("shipping_failing", "1 if the last shipment failed.", is_failing)
