"""Argilla 2 records, nested or flat. Suggestions are a model's, and are not read."""

from collections.abc import Iterator
from itertools import zip_longest

from judgewatch_ingest.files.cells import name, several
from judgewatch_ingest.files.formats.chunk import is_blank
from judgewatch_ingest.files.formats.json_records import flatten
from judgewatch_ingest.files.tools.answer import Record, Tool, ToolAnswer, carried, first, has_key


def _answers(record: Record) -> Iterator[ToolAnswer]:
    about = carried(record, "", "metadata.", "fields.")
    if not has_key(about | {"content_hash": None}):
        about["item_id"] = record.get("id")
    given = [one for one in _responses(record) if not is_blank(one[1]) or one[3] == "discarded"]
    for question, value, user, status in given:
        fields = about | {"label": "skip" if status == "discarded" else value, "reviewer": user}
        yield ToolAnswer(question, fields, "submitted" if status == "discarded" else status)
    if not given:
        yield ToolAnswer(None, about, lacks="with no response yet")


def _responses(record: Record) -> Iterator[tuple[str, object, object, str | None]]:
    for column, cell in record.items():
        if is_blank(cell):
            continue
        if column.startswith("responses."):  # This form does not say which are drafts.
            for one in map(flatten, several(cell)):
                question = column.removeprefix("responses.")
                yield question, one.get("value"), one.get("user_id"), name(first(one, "status"))
        elif column.endswith(".responses"):
            users, states = (several(record.get(f"{column}.{of}")) for of in ("users", "status"))
            for value, user, status in zip_longest(several(cell), users, states):
                yield column.removesuffix(".responses"), value, user, name(status) or "unsent"


ARGILLA = Tool(
    "Argilla",
    lambda columns: any(c.startswith("responses.") or ".responses.users" in c for c in columns),
    _answers,
    human_source="submitted",
    key_remedy="Give each record the item's id, or item_id in its metadata.",
)
