import gzip
import io
import json
import re

import pyarrow as pa
import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from judgewatch.model.errors import JudgewatchError
from judgewatch.settings.schema import Settings
from judgewatch_ingest.otlp import saved
from judgewatch_ingest.otlp.reading import read_table
from judgewatch_ingest.otlp.saved import looks_like_otlp, requests_in, saved_requests
from tests.adapters.sending import NAME, as_json, log, request, span

TRACES, LOGS = request(span({NAME: "on-span"})), request(log({NAME: "on-log"}))
METRIC = {"name": "sixteen.letters.", "sum": {"data_points": [{"as_int": 1, "time_unix_nano": 5}]}}
METRICS = MetricsData(resource_metrics=[{"scope_metrics": [{"metrics": [METRIC]}]}])
PROTOBUF = [message.SerializeToString() for message in (TRACES, METRICS, LOGS)]
JSON = [as_json(TRACES), MessageToJson(METRICS, indent=None).encode(), as_json(LOGS)]
BOTH = ["on-span", "on-log"]


def zstd(body):
    return pa.compress(body, "zstd", asbytes=True)


def framed(bodies):
    return b"".join(len(body).to_bytes(4) + body for body in bodies)


def read_all(body):
    """The monitors found, and the error that ended the reading."""
    found = []
    try:
        for message in requests_in(io.BytesIO(body), "saved"):
            found += read_table(message, Settings())[0]["monitor"].to_pylist()
    except JudgewatchError as error:
        return found, str(error)
    return found, None


FORMATS = {
    "traces": (PROTOBUF[0], ["on-span"]),
    "logs": (PROTOBUF[2], ["on-log"]),
    "joined": (PROTOBUF[0] * 3, ["on-span"] * 3),
    "indented": (b"\n" + json.dumps(json.loads(JSON[2]), indent=2).encode(), ["on-log"]),
    "utf-16": (JSON[0].decode().encode("utf-16"), ["on-span"]),
    "array": (b"[" + b",".join(JSON) + b"]", BOTH),
    "lines": (b"\xef\xbb\xbf" + b"\r\n\r\n".join(JSON), BOTH),
    "framed protobuf": (framed(PROTOBUF), BOTH),
    "framed zstd protobuf": (framed(map(zstd, PROTOBUF)), BOTH),
    "framed zstd json": (framed(map(zstd, JSON)), BOTH),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd])
@pytest.mark.parametrize("name", FORMATS)
def test_every_way_of_saving_is_read(name, pack):
    body, monitors = FORMATS[name]
    assert looks_like_otlp(body)
    assert read_all(pack(body)) == (monitors, None)


@pytest.mark.parametrize(
    "head",
    [b"monitor,decision\n", b"\n\n\nmonitor,score", b'{"monitor": "resourceSpans"}', b"PAR1", b""],
)
def test_tables_do_not_look_like_otlp(head):
    assert not looks_like_otlp(head)


@pytest.mark.parametrize(
    ("body", "monitors", "message"),
    [
        (
            b"\n".join([JSON[0], b"{oops", JSON[2], JSON[2][:40]]),
            BOTH,
            "saved, line 2: .* 2 places",
        ),
        (b"\n".join([JSON[0][:70], JSON[2]]), ["on-log"], "saved, line 1: "),
        (framed(PROTOBUF)[:-5], ["on-span"], "saved, message 3: It is cut short"),
        (
            framed([zstd(JSON[0])[:-4], JSON[2]]),
            ["on-log"],
            "message 1: Its compression is damaged",
        ),
        ((PROTOBUF[0] * 2)[:-5], ["on-span"], f"byte {len(PROTOBUF[0])}: It is cut short"),
        (gzip.compress(PROTOBUF[0])[:-12], [], "compression is damaged"),
        (b'{"monitor": "m"}', [], "no resourceSpans or resourceLogs"),
        (PROTOBUF[1], [], "holds no traces or logs"),
        (b"monitor,decision\n", [], "holds no traces or logs"),
        (b"", [], "holds no traces or logs"),
    ],
)
def test_damage_is_named_and_the_rest_is_kept(body, monitors, message):
    found, error = read_all(body)
    assert found == monitors
    assert re.search(message, error), error


@pytest.mark.parametrize("name", ["traces", "indented", "lines", "framed protobuf"])
def test_a_request_over_the_limit_is_refused(monkeypatch, name):
    monkeypatch.setattr(saved, "MESSAGE_LIMIT", 100)
    found, error = read_all(FORMATS[name][0])
    assert not found
    assert "is over" in error or "holds no" in error


@pytest.mark.parametrize("piece", [PROTOBUF[0], JSON[0] + b"\n", framed(PROTOBUF[:1])])
def test_a_large_file_streams(monkeypatch, piece):
    monkeypatch.setattr(saved, "_PIECE", 1000)
    file = io.BytesIO(piece * 20_000)
    requests = requests_in(file, "saved")
    next(requests)
    assert file.tell() < len(piece) * 2000


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(JudgewatchError, match=r"gone\.pb: No such file"):
        list(saved_requests(tmp_path / "gone.pb"))
