"""Recognises a tool's export, and keeps the people's answers to the questions that count."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from judgewatch_ingest.files.cells import word
from judgewatch_ingest.files.fields import FileFields
from judgewatch_ingest.files.findings import CellError, Findings, UnsettledError, shown
from judgewatch_ingest.files.formats.chunk import Chunk, by_column, is_blank
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.tools.answer import Tool, ToolAnswer, first, has, has_key
from judgewatch_ingest.files.tools.argilla import ARGILLA
from judgewatch_ingest.files.tools.label_studio import LABEL_STUDIO
from judgewatch_ingest.files.tools.langfuse import LANGFUSE
from judgewatch_ingest.files.tools.phoenix import PHOENIX

TOOLS = (LANGFUSE, PHOENIX, LABEL_STUDIO, ARGILLA)


def tool_of(file: FileFields) -> Tool | None:
    """The tool that wrote the file, if any did."""
    head = next(file.chunks(quietly=True), None)
    return next((tool for tool in TOOLS if head and tool.fits(head.columns)), None)


class PlainChunks:
    """The file's own chunks or, if a tool wrote it, its answers as those of a plain label file."""

    def __init__(
        self, file: FileFields, tool: Tool | None, options: ReadOptions, monitors: Collection[str]
    ) -> None:
        self._file, self._tool, self._options, self._monitors = file, tool, options, monitors
        # The monitors whose own name a question has, so that its scores are on their scale.
        self.asked_by_name: set[str] = set()

    def __iter__(self) -> Iterator[Chunk]:
        if self._tool:
            yield from self._converted(self._tool)
            return
        is_flat_studio = False
        for chunk in self._file.chunks():
            is_flat_studio |= has(chunk.columns, "annotation_id", "annotator", "lead_time")
            yield _from_flat_studio(chunk) if is_flat_studio else chunk

    def _converted(self, tool: Tool) -> Iterator[Chunk]:
        file, options, findings = self._file, self._options, self._file.findings
        findings.note(f"Read as an export of {tool.name}.")
        asked: dict[str, None] = {}
        for chunk in file.chunks(quietly=True):
            ahead = _human(chunk, tool, options, Findings(""))
            asked |= {answer.question: None for _, answer in ahead if answer.question}
            if tool is ARGILLA and any(c.startswith("responses.") for c in chunk.columns):
                findings.note("This form does not mark drafts, so they count. Export it flattened.")
        questions = _settle(findings.file, list(asked), options, self._monitors)
        self.asked_by_name = {name for name, monitor in questions.items() if name == monitor}
        file.vocabulary = replace(file.vocabulary, chosen={})  # `_human` applies the user's map.
        for chunk in file.chunks():
            if found := list(_chosen(_human(chunk, tool, options, findings), questions, findings)):
                columns = by_column([fields for _, fields in found])
                yield replace(chunk, columns=columns, numbers=[number for number, _ in found])


def _human(
    chunk: Chunk, tool: Tool, options: ReadOptions, findings: Findings
) -> Iterator[tuple[int, ToolAnswer]]:
    wanted = set(map(word, options.sources or [tool.human_source]))
    for row, record in enumerate(chunk.records()):
        try:
            answers = list(tool.answers(record))
        except CellError as error:
            findings.reject(chunk.place(row), None, error)
            continue
        mapped = {field: first(record, column) for field, column in options.columns.items()}
        for answer in answers:
            answer.fields.update(mapped)
            if answer.source and word(answer.source) not in wanted:
                source = shown(answer.source)
                findings.note(f"marked {source}: left out. --source {source} reads them.", 1)
            elif answer.lacks:
                findings.note(f"{answer.lacks}: left out.", 1)
            elif not has_key(answer.fields):
                error_of_key = CellError("no item, span or trace is named", tool.key_remedy)
                findings.reject(chunk.place(row), None, error_of_key)
            else:
                yield chunk.numbers[row], answer


def _settle(
    file: str, asked: Sequence[str], options: ReadOptions, monitors: Collection[str]
) -> dict[str, str | None]:
    """Give each question that counts its monitor, or None for all.

    Answers to two questions must not land on one monitor, where each would replace the other.
    """
    named = options.questions or dict.fromkeys(
        asked if len(asked) < 2 else [question for question in asked if question in monitors], ""
    )
    settled = {
        question: monitor or options.monitor or (question if question in monitors else None)
        for question, monitor in named.items()
    }
    is_clear = settled.keys() <= set(asked) and len(set(settled.values())) == len(settled)
    if asked and not (settled and is_clear):
        raise UnsettledError(
            f"{file} answers the questions {', '.join(map(shown, asked[:40]))}. Choose one with"
            " --question NAME, or give each its own monitor with --question NAME=MONITOR.",
            "question",
            tuple(asked),
        )
    return settled


def _chosen(
    answers: Iterator[tuple[int, ToolAnswer]], questions: dict[str, str | None], findings: Findings
) -> Iterator[tuple[int, dict[str, object]]]:
    for number, answer in answers:
        if answer.question is None:
            monitors = list(questions.values()) or [None]
        elif answer.question in questions:
            monitors = [questions[answer.question]]
        else:
            question = shown(answer.question)
            findings.note(f"on {question}: left out. --question {question} reads them.", 1)
            continue
        for monitor in monitors:
            yield number, answer.fields | {"monitor": answer.fields.get("monitor") or monitor}


def _from_flat_studio(chunk: Chunk) -> Chunk:
    """In Label Studio's flat exports `id` is the task's, and several choices are an object."""
    columns = {n: cells for n, cells in chunk.columns.items() if not n.endswith(".choices")}
    for column, cells in chunk.columns.items():
        if (control := column.removesuffix(".choices")) != column:
            single = columns.get(control, [None] * len(cells))
            columns[control] = [many or one for many, one in zip(cells, single, strict=True)]
    if "id" in columns:
        columns["task id"] = columns.pop("id")
    # Tasks that were made from a sheet still carry its empty columns, which would hide the tool's.
    for column in ("reviewer", "label"):
        if "batch_id" in columns and all(map(is_blank, columns.get(column, ()))):
            columns.pop(column, None)
    return replace(chunk, columns=columns)
