"""What an adapter sees: one span, span event or log record, and where to put what it finds."""

from collections.abc import Set
from functools import cached_property
from typing import Any

from judgewatch.model.batch import Notice
from judgewatch.model.text import clean_name
from judgewatch.model.verdict import MOST_DIMENSIONS, Verdict, pack_dimensions, stable_id
from judgewatch_ingest.records import notices, sampling, wire
from judgewatch_ingest.records.fields import (
    COMMON,
    OF_A_JUDGING_SPAN,
    OF_THE_SPAN,
    read_dimensions,
    read_fields,
)
from judgewatch_ingest.records.source import Carrier, RecordSource, RepeatCounts
from judgewatch_ingest.records.values import (
    UNREADABLE,
    Attributes,
    decode_attributes,
    decode_text,
    decode_value,
    number,
    parsed,
    readable_keys,
    text,
    word,
)

OPENINFERENCE_KIND, LANGFUSE_KIND = "openinference.span.kind", "langfuse.observation.type"
# These emitters put one key on every span, and only its value tells a guardrail from a model call.
KIND_KEYS = (OPENINFERENCE_KIND, LANGFUSE_KIND)
BODY = "body"  # A mark of every log record.
EVALUATION_NAME = "gen_ai.evaluation.name"
ITEM_ID, VERDICT_KEY = "judgewatch.item_id", "judgewatch.verdict_key"
NAMING_KEYS = frozenset({ITEM_ID, VERDICT_KEY, "gen_ai.response.id"})
JSON_VALUES = "mlflow.traceRequestId"  # MLflow writes every attribute of its spans as JSON.
_MOST_CHILDREN = 64  # Spans that all claim one parent must not cost quadratic time.


class Record:
    def __init__(
        self, carrier: Carrier, raw: Any, source: RecordSource, owner: "Record | None" = None
    ):
        self.carrier = carrier
        self.raw = raw
        self.source = source
        self._span = owner
        self._parsed: dict[str, Any] = {}
        self.repeats = RepeatCounts()
        self.attrs: Attributes = decode_attributes(raw.attributes)
        self.was_read = False  # If it stays False, the record counts as ignored.
        self.found: list[Verdict] = []  # On a span, its events' verdicts too.
        if owner:
            self.trace_id: str | None = owner.trace_id
            self.span_id: str | None = owner.span_id
            self.time_ns: int = raw.time_unix_nano or owner.time_ns
        else:
            self.trace_id, self.span_id = hex_id(raw.trace_id, 16), hex_id(raw.span_id, 8)
            self.time_ns = (
                raw.end_time_unix_nano or raw.start_time_unix_nano
                if carrier == "span"
                else raw.time_unix_nano or raw.observed_time_unix_nano
            )
        self.name = (
            decode_text(raw.event_name) or word(self.attrs.get("event.name")) or ""
            if carrier == "log"
            else decode_text(raw.name)
        )

    @property
    def owner(self) -> "Record":
        """An event's span; otherwise the record itself."""
        return self._span or self

    @property
    def plain(self) -> Attributes:
        """The attributes without MLflow's JSON encoding. Ids are made of `attrs`, as sent."""
        return self._decoded if JSON_VALUES in self.attrs else self.attrs

    @cached_property
    def _decoded(self) -> Attributes:
        decoded = {key: (sent, parsed(sent)) for key, sent in self.attrs.items()}
        return {
            key: sent if value is None and sent != "null" else value
            for key, (sent, value) in decoded.items()
        }

    @property
    def marks(self) -> Set[str]:
        """Its attribute keys, event name and span kind, by which adapters claim it."""
        keys: Set[str] = self.attrs.keys()
        if UNREADABLE in keys:  # As on the fast path, a key counts though its value is lost.
            keys = {*keys, *readable_keys(self.raw.attributes)}
        if self.carrier == "span":
            kinds = [kind_mark(key, self.attrs[key]) for key in KIND_KEYS if key in self.attrs]
            return {*keys, *kinds} if kinds else keys
        if self.carrier == "event":
            return {*keys, self.name}
        return {*keys, decode_text(self.raw.event_name), BODY}

    @property
    def parent_id(self) -> str | None:
        return hex_id(self.raw.parent_span_id, 8) if self.carrier == "span" else None

    @property
    def failed(self) -> bool:
        """Whether this is a span with an error status, which some emitters give to a block."""
        return self.carrier == "span" and self.raw.status.code == wire.STATUS_ERROR

    @property
    def status_message(self) -> str | None:
        return decode_text(self.raw.status.message) or None if self.carrier == "span" else None

    @property
    def failure(self) -> str:
        """The error's type, from `error.type` or an exception event."""
        thrown = (event.attrs.get("exception.type") for event in self.events())
        return word(self.plain.get("error.type")) or next(filter(None, map(word, thrown)), "error")

    @property
    def body(self) -> Any:
        return decode_value(self.raw.body) if self.carrier == "log" else None

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the span, used in place of an id that is missing or malformed."""
        span = self.raw
        ids = map(bytes.hex, (span.trace_id, span.span_id, span.parent_span_id, span.trace_state))
        return stable_id(*ids, span.start_time_unix_nano, *_said(self.attrs))

    def events(self) -> list["Record"]:
        events = self.raw.events if self.carrier == "span" else ()
        return [Record("event", event, self.source, self) for event in events]

    def children(self) -> list["Record"]:
        """The child spans that came in the same request."""
        if self.carrier != "span" or not self.span_id:
            return []
        spans = self.source.spans_by_parent.get(self.raw.trace_id + self.raw.span_id, ())
        return [Record("span", span, self.source) for span in spans[:_MOST_CHILDREN]]

    def siblings(self) -> list["Record"]:
        """This event or log record, and those that came with it under the same span."""
        if self.carrier == "event":
            return self.owner.events()
        logs = self.source.logs_by_span[self.raw.trace_id + self.raw.span_id]
        return [Record("log", log, self.source) for log in logs]

    def linked(self) -> tuple[str | None, str | None] | None:
        """The trace and span ids of a span's only link."""
        if self.carrier != "span" or len(self.raw.links) != 1:
            return None
        link = self.raw.links[0]
        ids = hex_id(link.trace_id, 16), hex_id(link.span_id, 8)
        return ids if all(ids) else None

    def json(self, key: str) -> Any:
        """The JSON inside an attribute, with a warning if it is broken."""
        if key not in self._parsed:
            self._parsed[key] = value = parsed(raw := self.attrs.get(key))
            if value is None and isinstance(raw, str) and raw.startswith(("{", "[")):
                self.source.count(notices.BROKEN_JSON, key)
        return self._parsed[key]

    def score(self, value: object, monitor: str) -> float | None:
        found = number(value)
        if found is None and value is not None:
            self.source.count(notices.BAD_SCORE, monitor)
        return found

    def content(self, key: str) -> str | None:
        """The prompt or response in an attribute, if the settings ask to keep those."""
        return text(self.plain.get(key)) if self.source.keeps_content else None

    def fail(self, verdict: Verdict) -> None:
        """Read this span's error status as the judge's failure."""
        verdict.error_type = self.failure
        verdict.explanation = verdict.explanation or self.status_message

    def note(self, notice: Notice, subject: str | None = None) -> None:
        """Count a notice for this record in place of a verdict."""
        self.owner.was_read = True
        self.source.count(notice, subject)

    def draft(self, emitter: str, name: object) -> Verdict | None:
        """Begin a verdict on this record. One with no name is counted as rejected."""
        monitor = word(name)
        if not (monitor and clean_name(monitor)):
            self.note(notices.NO_NAME)
            return None
        verdict = Verdict(
            verdict_id="",
            time=self.time_ns // 1000,
            monitor=monitor,
            trace_id=self.trace_id,
            span_id=self.span_id,
            emitter=emitter,
            carrier=self.carrier,
        )
        if self.carrier == "span":
            verdict.judged_span_id = self.parent_id
            verdict.latency_ms = elapsed_ms(self.raw.start_time_unix_nano, self.time_ns)
        return verdict

    def add(self, verdict: Verdict, *parts: object, identity: str | None = None) -> None:
        """Finish a drafted verdict with the attributes that count on every emitter, and keep it.

        `parts` are source values that tell it from this record's other verdicts of that monitor.
        `identity` replaces the record's part in the id, for an emitter that repeats itself.
        """
        for field, value in self._common_fields().items():
            setattr(verdict, field, value)
        for field, value in self.source.defaults.items():
            if getattr(verdict, field) is None:
                setattr(verdict, field, value)
        verdict.dimensions = self._dimensions(verdict.monitor)
        verdict.item_id = verdict.item_id or self.span_id or self.trace_id
        verdict.verdict_id = identity or self.identify(verdict.monitor, *parts)
        verdict.weight = self._weight(verdict.monitor)
        self._warn_of_damage(verdict.monitor)
        self.owner.was_read = True
        self.owner.found.append(verdict)
        self.source.batch.verdicts.append(verdict)

    def _common_fields(self) -> dict[str, Any]:
        own = read_fields(COMMON, self.plain)
        if self.owner is self:
            return own
        span = self.owner.plain
        inherited = read_fields(OF_A_JUDGING_SPAN if EVALUATION_NAME in span else OF_THE_SPAN, span)
        if ITEM_ID not in self.attrs and word(span.get(ITEM_ID)):
            own.pop("item_id", None)
        return inherited | own

    def _dimensions(self, monitor: str) -> str | None:
        """A record's own value wins over its span's, and that over the resource's."""
        found = self.source.dimensions
        for record in dict.fromkeys((self.owner, self)):
            found = found | read_dimensions(record.plain, self.source.settings)
        if len(found) > MOST_DIMENSIONS:
            self.source.count(notices.TOO_MANY_DIMENSIONS, monitor)
            found = dict(sorted(found.items())[:MOST_DIMENSIONS])
        return pack_dimensions(found) if found else None

    def identify(self, *parts: object) -> str:
        """Make an id that stays the same on a retry, in another encoding or attribute order."""
        place = (self.trace_id, self.span_id, self.time_ns)
        if self.carrier == "span" and self.trace_id and self.span_id:
            return stable_id(*place, *parts)
        # Events and log records have no id of their own, so all that they say stands for one.
        said = [] if self.carrier == "span" else _said(self.attrs)
        if self.carrier != "log" and not (self.trace_id and self.span_id):
            said.append(self.owner.fingerprint)
        observed = self.raw.observed_time_unix_nano if self.carrier == "log" else None
        sender = (self.source.defaults.get("service"), self.source.defaults.get("environment"))
        identity = stable_id(*place, *parts, self.carrier, observed, *sender, *said)
        # Twice the same event on a span is two verdicts, as are two records that name no item.
        if self.carrier == "event" and self.span_id:
            return self.owner.repeats.numbered(identity)
        if self.carrier == "log" and (self.span_id or not NAMING_KEYS.isdisjoint(self.attrs)):
            return identity
        return self.source.repeats.numbered(identity)

    def _weight(self, monitor: str) -> float | None:
        if self.carrier == "log":
            weight = sampling.weight_of_threshold(self.attrs.get(sampling.LOG_THRESHOLD))
            if self.trace_id and sampling.was_dropped(self.raw.flags):
                self.source.count(notices.UNSAMPLED_TRACE)
        else:
            weight = sampling.weight_of_trace_state(self.owner.raw.trace_state)
        if weight is None and (self.source.is_sampled or sampling.shows_sampling(self.owner.attrs)):
            self.source.count(notices.UNWEIGHTED, monitor)
        elif weight is not None and weight > 1:
            self.source.count(notices.WEIGHTED, monitor)
        return weight

    def _warn_of_damage(self, monitor: str) -> None:
        raw = self.owner.raw
        if (not self.trace_id and any(raw.trace_id)) or (not self.span_id and any(raw.span_id)):
            self.source.count(notices.BAD_ID, monitor)
        if self.carrier == "event" and self.raw.dropped_attributes_count:
            self.source.count(notices.DROPPED_ATTRIBUTES)


def kind_mark(key: str, value: object) -> str:
    return f"{key}={value}"


def _said(attributes: Attributes) -> list[object]:
    return [part for key in sorted(attributes) for part in (key, spelled(attributes[key]))]


def spelled(value: object) -> str:
    """A value as it enters an id."""
    if isinstance(value, str):
        return value
    return value.hex() if isinstance(value, float) else ascii(value)


def hex_id(raw: bytes, size: int) -> str | None:
    return raw.hex() if len(raw) == size and raw != bytes(size) else None


def elapsed_ms(start_ns: int, end_ns: int) -> float | None:
    return (end_ns - start_ns) / 1e6 if 0 < start_ns <= end_ns else None
