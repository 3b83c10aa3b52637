"""Tells judges' rows from people's in an export of Langfuse or Phoenix, which holds both."""

from dataclasses import replace

from judgewatch_ingest.files.cells import word
from judgewatch_ingest.files.findings import CellError
from judgewatch_ingest.files.formats.chunk import Chunk, by_column, is_blank
from judgewatch_ingest.files.tools.answer import Record, Tool, ToolAnswer, first, has_key
from judgewatch_ingest.files.tools.langfuse import LANGFUSE
from judgewatch_ingest.files.tools.phoenix import PHOENIX


def scoring_tool(chunk: Chunk) -> Tool | None:
    return next((tool for tool in (LANGFUSE, PHOENIX) if tool.fits(chunk.columns)), None)


class ScoreExport:
    def __init__(self, tool: Tool, mapped: list[str]) -> None:
        self.tool, self._mapped = tool, mapped
        self.human_questions: dict[str, None] = {}

    def as_verdicts(self, chunk: Chunk) -> tuple[Chunk, list[int], dict[int, CellError]]:
        """The same rows under our names, those that are no judge's, and those that fail."""
        records, others, errors = [], [], {}
        for row, record in enumerate(chunk.records()):
            fields: dict[str, object] = {}
            try:
                answer = next(self.tool.answers(record))
                is_human = word(answer.source) == word(self.tool.human_source)
                # A judge's row with no answer is a failed check; one of another kind is nothing.
                if is_human or (answer.lacks and answer.fields.get("label", "") is not None):
                    others.append(row)
                else:
                    fields = _verdict(answer, record) | {c: first(record, c) for c in self._mapped}
                if is_human and answer.question and not answer.lacks and has_key(answer.fields):
                    self.human_questions[answer.question] = None
            except CellError as error:
                errors[row] = error
            records.append(dict.fromkeys(("monitor", "decision", *self._mapped)) | fields)
        return replace(chunk, columns=by_column(records)), others, errors


def _verdict(answer: ToolAnswer, record: Record) -> dict[str, object]:
    said = answer.fields
    return {
        "monitor": answer.question,
        # For a person the tools' readers repeat a bare score as the label.
        "decision": None if said["label"] == said["score"] else said["label"],
        "time": first(record, "timestamp", "created_at"),
        "explanation": said["note"],
        "environment": first(record, "environment"),
        **{
            name: said[name]
            for name in ("score", "item_id", "trace_id", "span_id", "category")
            if not is_blank(said.get(name))
        },
    }
