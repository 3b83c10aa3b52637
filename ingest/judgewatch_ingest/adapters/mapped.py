"""Emitters that the settings map: home-made ones, and Langfuse's observations."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from judgewatch.model.batch import Notice
from judgewatch.model.text import unquoted
from judgewatch.model.verdict import FIELDS, Verdict
from judgewatch.settings.emitters import VerdictSource
from judgewatch_ingest.adapters.adapter import EVERY_CARRIER, Adapter, any_mark
from judgewatch_ingest.records import fields
from judgewatch_ingest.records.record import BODY, Record
from judgewatch_ingest.records.values import dig, word

# The keys of a source table that are read as any emitter's attributes are, with their fields.
_RENAMED = {"label": "outcome", "error": "error_type", "category": "categories"}
_RENAMED |= {"input": "user_input"}
_FIELDS = {
    key: _RENAMED.get(key, key)
    for key in VerdictSource.model_fields
    if key not in ("name", "where", "score")
}
_WITHOUT_MAPPING: fields.Fields = {
    "error.type": ("error_type", fields.error_type),
    "langfuse.environment": ("environment", word),
    "langfuse.version": ("judge_version", word),
    "langfuse.observation.model.name": ("judge_model", word),
}
_NOTHING_THERE = Notice(
    "warning",
    "mapped record with no label or score",
    remedy="It was kept as undecided. Check the monitor's source table with judgewatch inspect.",
)


def adapter_for(sources: dict[str, VerdictSource]) -> Adapter:
    names = frozenset(source.name for source in sources.values() if source.name)
    marks = {*names, "event.name"} if names else set()
    for source in sources.values():
        if not source.name:
            places = [*source.where] or [source.label or "", source.score or ""]
            marks.update(key for place in places for key, _ in _splits(place))
    return Adapter(any_mark(*marks), partial(_read, sources), EVERY_CARRIER, names)


def value_at(record: Record, place: str | None) -> Any:
    for key, path in _splits(place or ""):
        if key in record.attrs:
            return dig(record.json(key), *path) if path else record.plain[key]
        if key == BODY:
            return dig(record.body, *path)
    return None


def _splits(place: str) -> Iterator[tuple[str, list[str]]]:
    """Each way to read a place as a key and a path; a key may itself hold a slash."""
    steps = place.split("/") if place else []
    return (("/".join(steps[:cut]), steps[cut:]) for cut in range(len(steps), 0, -1))


def _read(sources: dict[str, VerdictSource], record: Record) -> bool:
    matches = [(name, source) for name, source in sources.items() if _matches(source, record)]
    for monitor, source in matches:
        if verdict := record.draft("settings", monitor):
            _fill(verdict, source, record)
            record.add(verdict)
    return bool(matches)


def _matches(source: VerdictSource, record: Record) -> bool:
    if not (source.name or source.where):
        return any(value_at(record, place) is not None for place in (source.label, source.score))
    return source.name in (None, record.name) and all(
        (word(value_at(record, place)) or "").lower() == unquoted(wanted)
        for place, wanted in source.where.items()
    )


def _fill(verdict: Verdict, source: VerdictSource, record: Record) -> None:
    verdict.content = record.content("langfuse.observation.input")
    for field, value in fields.read_fields(_WITHOUT_MAPPING, record.plain).items():
        setattr(verdict, field, value)
    for key, field in _FIELDS.items():
        place, read = getattr(source, key), fields.READERS[FIELDS[field].kind]
        value = place if isinstance(place, bool) else read(value_at(record, place))
        if value is not None:
            setattr(verdict, field, value)
    # Graders write a failure as a failing grade. Only error.type is also put on real blocks.
    if source.error != "error.type" and fields.error_type(value_at(record, source.error)):
        verdict.stated = "error"
    verdict.score = record.score(value_at(record, source.score), verdict.monitor)
    if verdict.outcome is None and verdict.score is None and verdict.error_type is None:
        if record.failed or record.attrs.get("langfuse.observation.level") == "ERROR":
            record.fail(verdict)
        else:
            record.source.count(_NOTHING_THERE, verdict.monitor)
