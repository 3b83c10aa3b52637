"""OpenInference's evaluations and annotations, which may sit on any span."""

import re
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from judgewatch.model.batch import Notice
from judgewatch.model.label import ANONYMOUS, Label
from judgewatch.model.text import clean_name
from judgewatch.model.verdict import Verdict
from judgewatch.settings.hints import lines_to_decide
from judgewatch_ingest.adapters.adapter import Adapter
from judgewatch_ingest.records.label_words import ruling_by_score, ruling_of
from judgewatch_ingest.records.record import Record
from judgewatch_ingest.records.values import text, word, words

_KEY = re.compile(
    r"(?:(trace|session)\.)?(evaluations\.\d+\.evaluation|annotations\.\d+\.annotation)\.(\w+)"
)
_STARTS = ("evaluations.", "annotations.", "trace.", "session.")
_IN_THE_ID = ("identifier", "label", "score")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNKNOWN_HUMAN_LABEL = Notice(
    "unread",
    "human annotation that says neither block nor allow",
    remedy="Say what its label or score means in judgewatch.toml, then send or import it again.",
)
_HUMAN_LABEL_ON_NOTHING = Notice(
    "unread",
    "human annotation that names no span, trace or session",
    remedy="Send it on the span that it is about, or with a link to that span.",
)
_UNNAMED_DISAGREE = Notice(
    "warning",
    "differing human annotations with no identifier on one span",
    remedy="They count as one person's, whose last answer stands. Give each its own identifier.",
)


def _claims(_scope: str, marks: Set[str]) -> bool:
    return any(mark.startswith(_STARTS) and _KEY.fullmatch(mark) for mark in marks)


def _results(record: Record) -> Iterator[tuple[str, dict[str, Any], list[str | None]]]:
    """Each result in its order, with what it is about and the sent values that make its id."""
    keys: dict[tuple[str, int, str], dict[str, str]] = defaultdict(dict)
    for key in record.attrs:
        if found := _KEY.fullmatch(key):
            # By length first, so that the tenth comes after the ninth.
            keys[found[1] or "span", len(found[2]), found[2]][found[3]] = key
    for (target, _, _), own in sorted(keys.items()):
        sent = [word(record.attrs[own[field]]) if field in own else None for field in _IN_THE_ID]
        yield target, {field: record.plain[key] for field, key in own.items()}, sent


def _read(record: Record) -> bool:
    seen = set()
    answers: dict[tuple[object, ...], tuple[object, ...]] = {}  # Each person's last.
    for target, result, sent in _results(record):
        is_human = (word(result.get("annotator_kind")) or "").upper() == "HUMAN"
        name, identifier = word(result.get("name")), word(result.get("identifier"))
        parts = (target, is_human, *sent)
        # The two spellings are equivalent, and one result may come in both.
        if is_human:
            last, answers[name, target, identifier] = answers.get((name, target, identifier)), parts
            if last != parts and (verdict := _draft(record, target, result)):
                _add_label(record, verdict, target, result, parts)
                if last and not identifier:
                    record.note(_UNNAMED_DISAGREE, verdict.monitor)
        elif (name, *parts) not in seen and (verdict := _draft(record, target, result)):
            record.add(verdict, *parts)
        seen.add((name, *parts))
    return False


def _draft(record: Record, target: str, result: dict[str, Any]) -> Verdict | None:
    if not (verdict := record.draft("openinference", result.get("name"))):
        return None
    verdict.outcome = word(result.get("label"))
    verdict.score = record.score(result.get("score"), verdict.monitor)
    verdict.explanation = text(result.get("explanation"))
    verdict.judged_span_id = verdict.latency_ms = None  # The span is the judged work itself.
    if link := record.linked():
        verdict.trace_id, verdict.span_id = link
        if record.failed:  # This span is the evaluation, and what a failed one passes is unchecked.
            verdict.error_type = record.failure
    else:
        verdict.generator_model = word(record.plain.get("llm.model_name"))
        verdict.content = record.content("output.value")
        verdict.user_input = record.content("input.value")
    session = word(record.plain.get("session.id")) or verdict.trace_id
    verdict.item_id = {"trace": verdict.trace_id, "session": session}.get(target, verdict.span_id)
    return verdict


def _add_label(
    record: Record, verdict: Verdict, target: str, result: dict[str, Any], parts: tuple[object, ...]
) -> None:
    """A person's annotation is a label for the monitor of the same name."""
    settings = record.source.settings
    monitor = settings.monitor_name(clean_name(verdict.monitor))
    said, rules = verdict.outcome or "", settings.monitor(monitor)
    ruling = ruling_of(said, rules) or ruling_by_score(said, verdict.score, rules)
    if verdict.item_id is None:
        record.note(_HUMAN_LABEL_ON_NOTHING, monitor)
        return
    if ruling is None:
        lines = lines_to_decide(monitor, words(verdict.outcome), rules)
        record.note(replace(_UNKNOWN_HUMAN_LABEL, settings_lines=lines), monitor)
        return
    record.was_read = True
    record.source.batch.labels.append(
        Label(
            label_id=record.identify(verdict.monitor, *parts),
            label=ruling,
            item_id=clean_name(verdict.item_id) if target == "session" else None,
            span_id=verdict.span_id if target == "span" else None,
            trace_id=verdict.trace_id if target == "trace" else None,
            monitor=clean_name(verdict.monitor),
            reviewer=clean_name(word(result.get("identifier")) or "") or ANONYMOUS,
            time=_EPOCH + timedelta(microseconds=verdict.time) if verdict.time else None,
            note=settings.content.fit_to_store(verdict.explanation),
            score=verdict.score,
        )
    )


ADAPTER = Adapter(_claims, _read)
