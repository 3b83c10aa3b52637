"""Label Studio's full JSON export. Its flat exports are plain label files."""

from collections.abc import Iterator

from judgewatch_ingest.files.cells import name, plain, several
from judgewatch_ingest.files.findings import shown
from judgewatch_ingest.files.formats.json_records import flatten
from judgewatch_ingest.files.tools.answer import Record, Tool, ToolAnswer, carried, first, has_key

_VALUES = ("value.choices", "value.taxonomy", "value.rating", "value.number")


def _answers(task: Record) -> Iterator[ToolAnswer]:
    about = carried(task, "data.")
    if not has_key(about | {"content_hash": None}):
        about["item_id"] = first(task, "data.id")
    if not (annotations := _objects(task.get("annotations"))):  # Not predictions or drafts.
        yield ToolAnswer(None, about, lacks="with no submitted annotation yet")
    for annotation in annotations:
        results = _objects(annotation.get("result"))
        notes = [plain(t) for r in results if r.get("type") == "textarea" for t in _texts(r)]
        fields = about | {
            "reviewer": first(annotation, "completed_by.email", "completed_by.id", "completed_by"),
            "time": first(annotation, "updated_at", "created_at"),
            "note": "\n".join(notes),
        }
        if annotation.get("was_cancelled"):
            yield ToolAnswer(None, fields | {"label": "skip"})
            continue
        if not (answers := [result for result in results if result.get("type") != "textarea"]):
            yield ToolAnswer(None, fields, lacks="with only a note, or with no answer")
        for result in answers:
            value, kind = first(result, *_VALUES), shown(result.get("type"))
            lacks = f"answered by {kind}, which is no choice or number" if value is None else None
            yield ToolAnswer(name(result.get("from_name")), fields | {"label": value}, lacks=lacks)


def _objects(cell: object) -> list[dict[str, object]]:
    return [flatten(one) for one in several(cell) if one is not None]


def _texts(result: Record) -> list[object]:
    return several(result.get("value.text"))


LABEL_STUDIO = Tool(
    "Label Studio",
    lambda columns: "annotations" in columns and any(c.startswith("data.") for c in columns),
    _answers,
    key_remedy="Put item_id or verdict_id in each task's data, or pass --map item_id=data.KEY.",
)
