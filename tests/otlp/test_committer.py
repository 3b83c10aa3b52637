"""Which waiting requests share a commit."""

from contextlib import closing

import pytest

from judgewatch_ingest.otlp import committer
from judgewatch_ingest.otlp.committer import Committer, Parcel
from judgewatch_ingest.otlp.reading import read_body
from tests.support.otlp import span, traces


def parcel_of(ws, spans):
    verdicts, _ = read_body("traces", traces(spans).SerializeToString(), "protobuf", ws.settings)
    return Parcel(verdicts, [], [])


@pytest.fixture
def commits(ws, monkeypatch):
    """How many verdicts each commit stored. Only the requests under way end the gathering."""
    monkeypatch.setattr(committer, "_GATHERING_SECONDS", 30)
    stored, add = [], ws.add_verdicts

    def noted(*args, **kwargs):
        stored.append((receipt := add(*args, **kwargs)).stored)
        return receipt

    monkeypatch.setattr(ws, "add_verdicts", noted)
    return stored


def commit_all(ws, parcels, being_read):
    with closing(Committer(ws, being_read)) as started:
        assert [one.result(60) for one in list(map(started.submit, parcels))] == [0] * len(parcels)


def test_a_commit_starts_once_as_many_requests_wait_as_are_being_read(ws, commits):
    commit_all(ws, [parcel_of(ws, [span()]) for _ in range(4)], lambda: 4)
    assert commits == [4]


@pytest.mark.parametrize("characters", [30_000, 1_000_000], ids=["as lists", "as tables"])
def test_a_commit_is_bounded_by_its_bytes(ws, commits, monkeypatch, characters):
    monkeypatch.setattr(committer, "_GROUP_BYTES", 2.5 * characters)
    parcels = [parcel_of(ws, [span(content="x" * characters)]) for _ in range(4)]
    commit_all(ws, parcels, lambda: 0 if commits else 4)
    assert commits == [3, 1]
