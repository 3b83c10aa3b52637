"""Langfuse scores: the UI's export, API v2 and v3, and the blob storage export."""

from collections.abc import Iterator

from judgewatch_ingest.files.cells import name
from judgewatch_ingest.files.tools.answer import Record, Tool, ToolAnswer, carried, first, has


def _answers(record: Record) -> Iterator[ToolAnswer]:
    kind = (name(first(record, "dataType")) or "").upper()
    question, source = name(first(record, "name")), name(first(record, "source"))
    if kind in ("TEXT", "CORRECTION"):
        yield ToolAnswer(question, {}, source, lacks=f"of the type {kind}, which is no ruling")
        return
    subject = {name(first(record, "subject.kind")): first(record, "subject.id")}
    # A categorical score with no config has the value 0, whatever was chosen.
    value = first(record, "value") if kind == "NUMERIC" else first(record, "stringValue", "value")
    fields = carried(record, "metadata.") | {
        "trace_id": first(record, "traceId", "subject.traceId") or subject.get("trace"),
        "span_id": first(record, "observationId") or subject.get("observation"),
        "label": value,
        "score": value if kind == "NUMERIC" else None,
        "reviewer": first(record, "authorUserName", "authorUserId"),  # userId is the end user.
        "time": first(record, "updatedAt", "timestamp"),
        "note": first(record, "comment"),
    }
    yield ToolAnswer(question, fields, source)


LANGFUSE = Tool(
    "Langfuse",
    lambda columns: has(columns, "name", "source", "dataType"),
    _answers,
    human_source="ANNOTATION",
    key_remedy="Score a trace or an observation; from API v3, ask for fields=subject.",
)
