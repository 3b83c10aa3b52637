"""Phoenix annotations of spans, traces and sessions, from its REST API or a data frame."""

from collections.abc import Iterator

from judgewatch_ingest.files.cells import name
from judgewatch_ingest.files.tools.answer import Record, Tool, ToolAnswer, carried, first, has


def _answers(record: Record) -> Iterator[ToolAnswer]:
    fields = carried(record, "metadata.") | {
        "span_id": first(record, "span_id", "context.span_id"),
        "label": first(record, "result.label", "label", "result.score", "score"),
        "score": first(record, "result.score", "score"),
        "reviewer": first(record, "user_id", "identifier"),
        "time": first(record, "updated_at", "created_at"),
        "note": first(record, "result.explanation", "explanation"),
    }
    if fields["span_id"] is None:
        trace_id = first(record, "trace_id", "context.trace_id")
        fields["trace_id"] = trace_id or fields["trace_id"]
        if trace_id is None and fields["item_id"] is None:
            fields["item_id"] = first(record, "session_id")
    lacks = "with neither a label nor a score" if fields["label"] is None else None
    if first(record, "document_position") is not None:
        lacks = "about a retrieved document, not the judged text"
    question = name(first(record, "annotation_name", "name"))
    yield ToolAnswer(question, fields, name(first(record, "annotator_kind")), lacks)


PHOENIX = Tool(
    "Phoenix",
    lambda columns: has(columns, "annotator_kind"),
    _answers,
    human_source="HUMAN",
    key_remedy="Save the data frame with its index, which is the span id.",
)
