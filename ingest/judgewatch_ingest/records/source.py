"""What the records of one instrumentation scope share."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import Any

from judgewatch.model.batch import Batch, Notice
from judgewatch.model.text import clean_name
from judgewatch.model.verdict import stable_id
from judgewatch.settings.schema import Settings
from judgewatch_ingest.records import sampling
from judgewatch_ingest.records.attributes import decode_attributes, decode_text


class Occurrences(dict[str, int]):
    """Tells identical records apart by counting them."""

    def numbered(self, identity: str) -> str:
        count = self[identity] = self.get(identity, 0) + 1
        return identity if count == 1 else stable_id(identity, count)


class Source:
    """One instrumentation scope of one resource, in one request."""

    def __init__(self, raw: Any, defaults: dict[str, Any], settings: Settings, batch: Batch):
        self.raw = raw
        self.scope = decode_text(raw.scope.name)
        self.defaults = defaults
        self.settings = settings
        self.batch = batch
        self.keeps_content = settings.content.store == "all"
        self.is_sampled = sampling.shows_sampling(decode_attributes(raw.scope.attributes))
        self.occurrences = Occurrences()
        self.memo: dict[object, Any] = {}  # For an adapter that reads several records as one.

    def count(self, notice: Notice, subject: str | None = None, times: int = 1) -> None:
        subject = clean_name(subject or self.defaults.get("service", ""))
        self.batch.notices[replace(notice, subject=subject)] += times

    @cached_property
    def spans_by_parent(self) -> dict[bytes, list[Any]]:
        children = defaultdict(list)
        for span in self.raw.spans:
            children[span.trace_id + span.parent_span_id].append(span)
        return children

    @cached_property
    def logs_by_span(self) -> dict[bytes, list[Any]]:
        logs = defaultdict(list)
        for log in self.raw.log_records:
            logs[log.trace_id + log.span_id].append(log)
        return logs
