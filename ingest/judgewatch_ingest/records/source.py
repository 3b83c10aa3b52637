"""One instrumentation scope in a request: its raw records, and what they share."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

from judgewatch.model.batch import Batch, Notice
from judgewatch.model.text import clean_name
from judgewatch.model.verdict import stable_id
from judgewatch.settings.schema import Settings
from judgewatch_ingest.records import sampling, wire
from judgewatch_ingest.records.values import decode_attributes, decode_text

Carrier = Literal["span", "event", "log"]


class RepeatCounts(dict[str, int]):
    """Gives identical records different ids, by numbering the repeats."""

    def numbered(self, identity: str) -> str:
        count = self[identity] = self.get(identity, 0) + 1
        return identity if count == 1 else stable_id(identity, count)


class RecordSource:
    """Records stay unparsed until they are needed, so any use may raise DecodeError."""

    def __init__(
        self,
        body: bytes,
        carrier: Carrier,
        defaults: dict[str, Any],
        dimensions: dict[str, str],
        settings: Settings,
        batch: Batch,
    ) -> None:
        """`body` is a ScopeSpans or ScopeLogs. Its resource gives `defaults` and `dimensions`."""
        raw = wire.RawScope.FromString(body)
        self.body, self.carrier = body, carrier
        self.records: list[bytes] = raw.records[:]
        self.scope = decode_text(raw.scope.name)
        self.defaults = defaults
        self.dimensions = dimensions
        self.settings = settings
        self.batch = batch
        self.keeps_content = settings.content.store == "all"
        self.is_sampled = sampling.shows_sampling(decode_attributes(raw.scope.attributes))
        self.repeats = RepeatCounts()
        self.memo: dict[object, Any] = {}  # For an adapter that reads several records as one.

    def count(self, notice: Notice, subject: str | None = None, times: int = 1) -> None:
        subject = clean_name(subject or self.defaults.get("service", ""))
        self.batch.notices[replace(notice, subject=subject)] += times

    @cached_property
    def parsed(self) -> list[Any]:
        """All the scope's spans or log records."""
        return list(map(wire.RECORDS[self.carrier].FromString, self.records))

    @cached_property
    def spans_by_parent(self) -> dict[bytes, list[Any]]:
        children = defaultdict(list)
        for span in self.parsed:
            children[span.trace_id + span.parent_span_id].append(span)
        return children

    @cached_property
    def logs_by_span(self) -> dict[bytes, list[Any]]:
        logs = defaultdict(list)
        for log in self.parsed:
            logs[log.trace_id + log.span_id].append(log)
        return logs
