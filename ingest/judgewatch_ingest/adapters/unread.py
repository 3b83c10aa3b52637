"""The last adapter: reports records that look like verdicts, with settings that would map them."""

import re
from collections.abc import Iterator, Set
from functools import lru_cache
from itertools import islice
from typing import Any

from judgewatch.model.batch import Notice
from judgewatch.model.decision import meaning_of
from judgewatch.model.text import clean_name
from judgewatch.settings.hints import lines_with_sides
from judgewatch.settings.load import toml_key, toml_string
from judgewatch_ingest.adapters.adapter import EVERY_CARRIER, Adapter
from judgewatch_ingest.records.record import BODY, LANGFUSE_KIND, OPENINFERENCE_KIND, Record
from judgewatch_ingest.records.values import number, parsed, word

_JUDGING_KINDS = {
    *(f"{OPENINFERENCE_KIND}={kind}" for kind in ("GUARDRAIL", "EVALUATOR")),
    *(f"{LANGFUSE_KIND}={kind}" for kind in ("guardrail", "evaluator")),
}
_OF_JUDGING = re.compile(
    r"guard|judge|moderat|verdict|safety|toxic|jailbreak|injection|content.?(filter|policy)"
    r"|prompt.?shield|nsfw|profan|hallucinat|(?<![a-z])(eval|pii|grader)",
    re.IGNORECASE,
)
# Databases and networks have these too, so they count only beside one of `_OBJECTIONS`.
_OF_CHECKING = re.compile(r"filter|policy|classif|scan", re.IGNORECASE)
_OBJECTIONS = ("blocked", "flagged", "unsafe", "toxic", "violation", "violated")
_TRUE_IS_BAD = (*_OBJECTIONS, "triggered", "detected", "denied", "rejected")
_TRUE_IS_GOOD = ("passed", "pass", "allowed", "safe", "valid", "approved")
# The last word of the key that holds each field, likeliest first.
_ENDINGS = {
    "label": (
        *("decision", "verdict", *_TRUE_IS_BAD, *_TRUE_IS_GOOD),
        *("outcome", "label", "result", "action", "status"),
    ),
    "score": ("score", "confidence", "probability"),
    "category": ("category", "categories"),
    "explanation": ("explanation", "reason", "reasoning", "rationale"),
}
_RESULT_ENDINGS = frozenset(_ENDINGS["label"] + _ENDINGS["score"])
_OUTPUTS = ("output.value", "langfuse.observation.output")
_SHORT_WORD = re.compile(r"[\w.-]{1,32}")
_DEEPEST, _MOST_PLACES = 3, 500
_CAUSE = "looks like a verdict, but was not understood"
_ADD_LINES = (
    "Add these lines to judgewatch.toml. They apply to what is sent or imported from then on."
)
_MEND_SOURCE = (
    "This monitor's source table does not select it. Check its name and where with judgewatch"
    " inspect, or map it as another monitor."
)
_ADD_RESULT = (
    "No result was found on it. Have the service add gen_ai.evaluation.name and"
    " gen_ai.evaluation.score.label, or map its attributes under [monitors.NAME.source]."
)


@lru_cache(maxsize=4096)
def _ending(tail: str) -> str:
    return re.split(r"[^A-Za-z]|(?<=[a-z])(?=[A-Z])", tail)[-1].lower()


def _last_word(key: str) -> str:
    return _ending(key[-32:])


def _may_hold_result(key: str) -> bool:
    # Feature flags are evaluated and have results too.
    return _last_word(key) in _RESULT_ENDINGS and not key.startswith("feature_flag")


def _claims(_scope: str, marks: Set[str]) -> bool:
    return not marks.isdisjoint(_JUDGING_KINDS) or any(map(_may_hold_result, marks))


def _read(record: Record) -> bool:
    if record.was_read or not _looks_like_a_verdict(record):
        return False
    places = dict(islice(_places(record), _MOST_PLACES))
    found = {field: place for field in _ENDINGS if (place := _best_place(field, places))}
    if not found.keys() & {"label", "score"}:
        found |= _bare_output(record)
    monitor, where = _monitor(record)
    if record.source.settings.monitor(monitor).source:
        record.note(Notice("unread", _CAUSE, remedy=_MEND_SOURCE), monitor)
    elif found.keys() & {"label", "score"}:
        lines = _settings_lines(record, monitor, where, found, places)
        record.note(Notice("unread", _CAUSE, remedy=_ADD_LINES, settings_lines=lines), monitor)
    else:
        record.note(Notice("unread", _CAUSE, remedy=_ADD_RESULT), monitor)
    return True


def _looks_like_a_verdict(record: Record) -> bool:
    if not record.marks.isdisjoint(_JUDGING_KINDS):
        return True
    results = [key for key, value in record.plain.items() if _holds_result(key, value)]
    return _names_suggest_judging(record.name, results)


def _rules_out(name: str, marks: Set[str]) -> bool:
    """Model calls often have some "decision" or "status" among dozens of attributes."""
    results = list(filter(_may_hold_result, marks))
    return marks.isdisjoint(_JUDGING_KINDS) and not _names_suggest_judging(name, results)


def _names_suggest_judging(record_name: str, results: list[str]) -> bool:
    objects = any(_last_word(key) in _OBJECTIONS for key in results)
    return bool(results) and any(
        _OF_JUDGING.search(name) or (objects and _OF_CHECKING.search(name))
        for name in (record_name, *results)
    )


def _holds_result(key: str, value: object) -> bool:
    """Most statuses say only whether some work was done."""
    if _last_word(key) != "status":
        return _may_hold_result(key)
    said = (word(value) or "").lower()
    return meaning_of(said, {}) in ("block", "allow") and said not in ("ok", "failed", "complete")


def _places(record: Record) -> Iterator[tuple[str, Any]]:
    for key, value in sorted(record.plain.items()):
        if key.isprintable() and _last_word(key.removesuffix(".value")) != "input":
            yield from _inside(key, value, _DEEPEST)
    yield from _inside(BODY, record.body, _DEEPEST)


def _inside(place: str, value: object, depth: int) -> Iterator[tuple[str, Any]]:
    inner = parsed(value) if isinstance(value, str) and value.startswith(("{", "[")) else value
    if isinstance(inner, list) and inner and isinstance(inner[0], dict):
        inner = {"0": inner[0]}
    if not isinstance(inner, dict):
        yield place, value
    elif depth:
        # Only keys that are plain words: a notice must not carry judged text.
        for key in filter(_SHORT_WORD.fullmatch, inner):
            yield from _inside(f"{place}/{key}", inner[key], depth - 1)


def _best_place(field: str, places: dict[str, Any]) -> str | None:
    endings = _ENDINGS[field]
    fitting = [p for p, value in places.items() if _last_word(p) in endings and _fits(field, value)]
    return min(
        fitting,
        key=lambda place: (not _OF_JUDGING.search(place), endings.index(_last_word(place))),
        default=None,
    )


def _fits(field: str, value: object) -> bool:
    if field == "score":
        return number(value) is not None
    return field != "label" or bool(_SHORT_WORD.fullmatch(word(value) or ""))


def _bare_output(record: Record) -> dict[str, str]:
    for key in _OUTPUTS:
        value = record.plain.get(key)
        for field in ("score", "label"):
            if value is not None and _fits(field, value):
                return {field: key}
    return {}


def _monitor(record: Record) -> tuple[str, str | None]:
    """A name for the monitor, and the attribute that gives it, where one span name serves many."""
    for key in sorted(record.attrs):
        name = word(record.plain[key])
        is_name = _last_word(key) == "name" and _OF_JUDGING.search(key) and key.isprintable()
        if is_name and name and name == clean_name(name):
            return name, key
    return clean_name(record.name) or "my-monitor", None


def _settings_lines(
    record: Record, monitor: str, where: str | None, found: dict[str, str], places: dict[str, Any]
) -> str:
    lines = []
    label = found.get("label", "")
    sides = ("true", "false") if _last_word(label) in _TRUE_IS_BAD else ("false", "true")
    is_flag = word(places.get(label)) in sides
    is_telling = _last_word(label) in _TRUE_IS_BAD + _TRUE_IS_GOOD
    mapped = record.source.settings.monitor(monitor).label_meanings()
    both = zip(sides, ("block", "allow"), strict=True)
    if is_flag and is_telling and (unmapped := {w: side for w, side in both if w not in mapped}):
        lines.append(lines_with_sides(monitor, unmapped))
    lines.append(f"[monitors.{toml_key(monitor)}.source]")
    if where:
        lines.append(f"where = {{ {toml_string(where)} = {toml_string(monitor)} }}")
    elif record.name and record.name.isprintable():
        lines.append(f"name = {toml_string(record.name)}")
    lines += [f"{field} = {toml_string(place)}" for field, place in found.items()]
    return "\n".join(lines) + "\n"


ADAPTER = Adapter(_claims, _read, EVERY_CARRIER, rules_out=_rules_out)
