"""Shows how saved requests would be read, through a store that lives only in memory."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judgewatch.health.summary import undecided_groups
from judgewatch.model.batch import Notice
from judgewatch.model.label import Label
from judgewatch.model.scope import EVERYTHING
from judgewatch.model.verdict import unpacked
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings
from judgewatch.store.tables import verdicts
from judgewatch_ingest.otlp.decode import UndecodableError
from judgewatch_ingest.otlp.reading import read_table
from judgewatch_ingest.otlp.saved import saved_requests

_SHOWN = (
    "verdict_id time monitor decision outcome error_type score categories explanation item_id stage"
    " enforced judge_model judge_version generator_model content user_input service environment"
    " trace_id span_id latency_ms cost_usd dimensions weight emitter carrier"
)


@dataclass(frozen=True)
class InspectedMonitor:
    monitor: str
    allowed: int
    blocked: int
    errors: int
    undecided: int


@dataclass(frozen=True)
class CountedNotice:
    kind: str
    cause: str
    subject: str
    count: int
    remedy: str
    settings_lines: str


@dataclass(frozen=True)
class Inspection:
    total: int
    monitors: list[InspectedMonitor]
    verdicts: list[dict[str, Any]]  # The earliest, up to the limit.
    labels: list[Label]
    notices: list[CountedNotice]
    problems: list[str]  # Parts of the files that could not be read.


def inspect_files(paths: Iterable[Path], settings: Settings, limit: int | None) -> Inspection:
    labels: dict[str, Label] = {}
    problems = []
    with Workspace(settings=settings) as ws:
        for path in paths:
            try:
                for message in saved_requests(path):
                    table, batch = read_table(message, settings)
                    ws.add_verdicts(table, rulings=batch.rulings)
                    ws.notices.add(batch.notices)
                    labels |= {label.label_id: label for label in batch.labels}
            except UndecodableError as error:
                problems.append(str(error))
        ws.notices.add(_undecided(ws))
        counts = ws.verdicts.counts(EVERYTHING).sort_values("monitor")
        monitors = [
            InspectedMonitor(
                row.monitor, *map(int, (row.allowed, row.blocked, row.errors, row.undecided))
            )
            for row in counts.itertuples()
        ]
        return Inspection(
            total=sum(m.allowed + m.blocked + m.errors + m.undecided for m in monitors),
            monitors=monitors,
            verdicts=_earliest(ws, limit),
            labels=list(labels.values()),
            notices=[_counted(tally.notice, tally.count) for tally in ws.notices.tallies()],
            problems=problems,
        )


def _earliest(ws: Workspace, limit: int | None) -> list[dict[str, Any]]:
    query = ws.verdicts.select(EVERYTHING, *(verdicts.c[name] for name in _SHOWN.split()))
    rows = ws.database.rows(query.order_by(verdicts.c.time, verdicts.c.monitor).limit(limit))
    return list(map(unpacked, rows))


def _undecided(ws: Workspace) -> Counter[Notice]:
    found: Counter[Notice] = Counter()
    for one in undecided_groups(ws):
        notice = Notice("unread", "undecided verdict", one.monitor, one.reason, one.settings_lines)
        found[notice] += one.count
    return found


def _counted(notice: Notice, count: int) -> CountedNotice:
    return CountedNotice(
        notice.kind, notice.cause, notice.subject, count, notice.remedy, notice.settings_lines
    )
