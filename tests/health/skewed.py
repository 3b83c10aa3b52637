"""A real server in this process, on a clock that the test moves, and senders with their own."""

from contextlib import ExitStack
from datetime import datetime

import httpx
import numpy as np

from judgewatch.health.clocks import follow_senders_clocks
from judgewatch.incidents.check import run_check
from judgewatch.model.scope import EVERYTHING
from judgewatch.runtime.folder import Folder
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.tables import verdicts
from judgewatch_ingest.otlp.access import Access
from judgewatch_ingest.server.ports import Listening
from judgewatch_ingest.server.serving import serving
from tests.detection.simulated import MINUTE, table
from tests.support.otlp import PROTOBUF, attributes, traces


class World:
    """`now` is the true time, which is also the server's."""

    def __init__(self, data, monkeypatch, start):
        self.now, self._folder, self._stack = start, Folder(data), ExitStack()
        world = self

        class Moved(datetime):
            @classmethod
            def now(cls, tz=None):
                return world.now.astimezone(tz)

        monkeypatch.setattr("judgewatch.model.calendar.datetime", Moved)
        # The test runs the routines itself, so that none runs beside a jump of the clock.
        monkeypatch.setattr("judgewatch_ingest.server.routines.ROUTINES", ())

    def close(self):
        self._stack.close()

    def open(self):
        """The store alone, anew."""
        self.close()
        self.ws = self._stack.enter_context(Workspace(self._folder))
        self.ws.serving = True

    def serve(self):
        self.close()
        listening, access = Listening(http_port=0, grpc_port=0), Access("127.0.0.1")
        server = self._stack.enter_context(serving(self._folder, listening, access))
        self.ws = server.workspace
        client = httpx.Client(base_url=server.address.url, timeout=120, trust_env=False)
        self._http = self._stack.enter_context(client)

    def wait(self, time=MINUTE):
        self.now += time
        follow_senders_clocks(self.ws)

    def post(self, service, spans):
        request = traces(spans)
        request.resource_spans[0].resource.attributes.extend(attributes({"service.name": service}))
        body = request.SerializeToString()
        # A busy machine may ask for a retry, as it would of any exporter.
        while (answer := self._http.post("/v1/traces", content=body, headers=PROTOBUF)).is_error:
            assert answer.status_code == 503, answer.content

    def api(self, route):
        return self._http.get(f"/api/v1/{route}").raise_for_status().json()

    def incidents(self):
        run_check(self.ws)
        return [(one["kind"], one["resolved_at"] is None) for one in self.api("incidents")]

    def send(self, *tables):
        return sum(self.ws.add_verdicts(one).stored for one in tables)

    def stored(self, service="chat"):
        """The service's stored times, in order."""
        store = self.ws.verdicts
        query = store.select(EVERYTHING, verdicts.c.time).where(verdicts.c.service == service)
        return sorted(row["time"] for row in store.database.rows(query))


def sent(*times, service="chat", carrier="span", **fields):
    """Allowed verdicts, as the receiver hands them to the store."""
    seconds = [at.timestamp() for at in times]
    return table(seconds, np.full(len(times), "allow"), service=service, carrier=carrier, **fields)
