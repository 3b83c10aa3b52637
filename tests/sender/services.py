"""Runs programs that use `emit`, and stands between them and a real server."""

import gzip
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from textwrap import dedent

from tests.support.otlp import PROTOBUF, totals

TRACER = """
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

def set_up_tracing():
    resource = Resource.create({"service.name": "shop", "deployment.environment.name": "prod"})
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    return provider
"""


class Service:
    """Runs code as a script. It finds `emit` imported, and `URL` and `MONITOR` set."""

    def __init__(self, python, served, folder):
        self.python, self.served, self.folder = python, served, folder
        self.monitor = os.urandom(6).hex()
        self.env = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": served.url}

    def write(self, *code):
        head = f"from judgewatch import emit\nURL, MONITOR = {self.served.url!r}, {self.monitor!r}"
        (script := self.folder / "service.py").write_text("\n".join([head, *map(dedent, code)]))
        return script

    def __call__(self, *code, under=(), **env):
        command = [*under, self.python, self.write(*code)]
        done = subprocess.run(
            command, env=self.env | env, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return done

    def allowed(self):
        return totals(self.served).get(self.monitor, [0])[0]

    def rows(self):
        return self.served.api("verdicts", monitor=self.monitor)

    def reported(self):
        """Data health's count of lost verdicts by reason, for a service named as its monitor."""
        return {
            one["subject"].removeprefix(f"{self.monitor}: "): one["count"]
            for one in self.served.api("health")["counted"]
            if "lost by its sender" in one["cause"] and self.monitor in one["subject"]
        }


class Relay(ThreadingHTTPServer):
    """Passes requests on and keeps their headers. `status` may answer for the server."""

    def __init__(self, served, status=lambda body: None):
        super().__init__(("127.0.0.1", 0), _Relaying)
        self.served, self.status, self.seen = served, status, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relaying(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        relay = self.server
        relay.seen.append({name.lower(): value for name, value in self.headers.items()})
        self.send_response(
            relay.status(body)
            or relay.served.http.post(self.path, content=body, headers=PROTOBUF).status_code
        )
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
