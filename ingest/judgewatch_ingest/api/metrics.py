"""/metrics for Prometheus. It answers while detection hangs or the store fails, and says so."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import get_args

from prometheus_client.core import Metric
from starlette.routing import Route

from judgewatch.alerts.delivery import delivery_states
from judgewatch.alerts.notifier import Notifier
from judgewatch.cluster.status import cluster_status
from judgewatch.features import ROUTINES
from judgewatch.incidents.check import detection_status, monitor_states
from judgewatch.model.calendar import now
from judgewatch.model.errors import UnavailableError
from judgewatch.model.incident import IncidentKind
from judgewatch.model.scope import EVERYTHING, Scope
from judgewatch.rates.rates import rates
from judgewatch.review.quality import WINDOW, latest_quality
from judgewatch.runtime.operations import name_of
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.tables import DECISION_COUNTS
from judgewatch_ingest.api.exposition import exposition_route, family, intake_families
from judgewatch_ingest.api.quality_metrics import quality_families
from judgewatch_ingest.otlp.receiver import Receiver

_log = logging.getLogger(__name__)
_DECISIONS = dict(zip(DECISION_COUNTS, ("allow", "block", "error", "undecided"), strict=True))
_ALERT_LABELS = ("kind", "monitor", "category", "service", "owner", "runbook", "link")


def metrics_route(workspace: Workspace, receiver: Receiver) -> Route:
    return exposition_route(_Collector(workspace, receiver))


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None


class _Collector:
    def __init__(self, workspace: Workspace, receiver: Receiver) -> None:
        self._receiver, self._ws = receiver, workspace
        self._failing: set[str] = set()
        self._lock = threading.Lock()
        self._stored = sum(self._stored_counts().values())
        self._added = 0

    def collect(self) -> Iterator[Metric]:
        parts: dict[str, Callable[[], Iterator[Metric]]] = {
            "rates": self._rates,
            "store": self._store,
            "ingest": self._ingest,
            "detection": self._detection,
            "incidents": self._incidents,
            "delivery": self._delivery,
            "quality": self._quality,
        }
        if self._ws.cluster:
            parts["cluster"] = self._cluster
        failing = set()
        for name, part in parts.items():
            try:
                yield from list(part())
            except Exception as error:
                failing.add(name)
                if name not in self._failing:
                    is_worded = isinstance(error, UnavailableError)
                    _log.error("/metrics lacks %s: %s", name, error, exc_info=not is_worded)
        self._failing = failing
        rows = [([name], name in failing) for name in parts]
        yield family("metrics_failing", "1 if this part of /metrics is missing.", rows, ["part"])

    def _rates(self) -> Iterator[Metric]:
        recent = rates(self._ws, Scope(since=now() - WINDOW))
        series = ["monitor", "category"]
        yield family(
            "block_rate",
            "Blocked share of the last hour's decided verdicts. Absent if there were none.",
            (([row.monitor, row.category], row.block_rate) for row in recent),
            series,
        )
        yield family(
            "recent_decided_verdicts",
            "How many verdicts the block rate rests on.",
            (([row.monitor, row.category], row.decided_items) for row in recent),
            series,
        )
        monitors = [row for row in recent if row.category is None]
        yield family(
            "unchecked_rate",
            "Errors and undecided verdicts, as a share of the last hour's.",
            (([row.monitor], row.unchecked_rate) for row in monitors),
            ["monitor"],
        )
        yield family(
            "recent_verdicts",
            "How many verdicts the unchecked rate rests on.",
            (([row.monitor], row.total) for row in monitors),
            ["monitor"],
        )

    def _quality(self) -> Iterator[Metric]:
        if quality := latest_quality(self._ws):
            yield from quality_families(quality)

    def _stored_counts(self) -> dict[tuple[str, str], int]:
        expected = (name for name, one in self._ws.settings.monitors.items() if not one.retired)
        return {(name, word): 0 for name in expected for word in _DECISIONS.values()} | {
            (row["monitor"], word): row[column]
            for row in self._ws.verdicts.counts(EVERYTHING).to_dict("records")
            for column, word in _DECISIONS.items()
        }

    def _store(self) -> Iterator[Metric]:
        with self._lock:
            stored = self._stored_counts()
            # Undoing an import shrinks the store, and Prometheus would take that for a restart.
            total = sum(stored.values())
            self._added, self._stored = self._added + max(total - self._stored, 0), total
        yield family(
            "stored_verdicts",
            "Verdicts in the store, from all environments.",
            stored.items(),
            ["monitor", "decision"],
        )
        yield family("ingest_verdicts_total", "Verdicts stored since the start.", self._added)

    def _ingest(self) -> Iterator[Metric]:
        ws, receiver = self._ws, self._receiver
        routines = [name_of(routine.function) for routine in ROUTINES]
        yield from intake_families(receiver, ws.settings_problem)
        yield family(
            "routine_failing",
            "1 if a background job failed when it last ran.",
            (([name], name in ws.routine_failures) for name in routines),
            ["routine"],
        )

    def _cluster(self) -> Iterator[Metric]:
        status = cluster_status(self._ws)
        yield family(
            "complete_until_timestamp_seconds",
            "All that the receivers acknowledged before this is counted.",
            _seconds(status.complete_until),
        )
        yield family(
            "receiver_lag_seconds",
            "How far behind the counts of what a receiver acknowledged are.",
            (([one.name, one.id], one.lag_seconds) for one in status.receivers),
            ["receiver", "id"],
        )

    def _detection(self) -> Iterator[Metric]:
        status = detection_status(self._ws)
        yield family(
            "last_check_timestamp_seconds",
            "When detection last finished a check. 0 before the first.",
            _seconds(status.last_check) or 0,
        )
        yield family(
            "monitor_state",
            "1 for each monitor's state, which comes from its verdicts alone.",
            ((pair, 1) for pair in monitor_states(self._ws).items()),
            ["monitor", "state"],
        )
        yield family("check_stale", "1 if no check has finished lately.", status.stale)
        yield family("check_duration_seconds", "Length of the last check.", status.check_seconds)
        yield family("checked_series", "Series in the last check.", status.series)
        yield family(
            "newest_verdict_timestamp_seconds",
            "Time of the newest verdict.",
            _seconds(status.newest_verdict),
        )

    def _incidents(self) -> Iterator[Metric]:
        notifier = self._ws.kept(Notifier)
        if (found := notifier.open_incidents) is not None:
            kinds = Counter(dict.fromkeys(get_args(IncidentKind), 0))
            kinds.update(incident.kind for incident in found)
            yield family(
                "open_incidents",
                "Open incidents, also those that notify nobody.",
                (([kind], count) for kind, count in kinds.items()),
                ["kind"],
            )
        yield family(
            "alert_firing",
            "1 for each alert that fires, after mutes, levels and grouping.",
            (
                ([alert.id, alert.level, *(getattr(alert, name) for name in _ALERT_LABELS)], 1)
                for alert in notifier.firing.values()
            ),
            ["incident", "severity", *_ALERT_LABELS],
        )

    def _delivery(self) -> Iterator[Metric]:
        states = delivery_states(self._ws)
        figures: dict[tuple[str, str], list[float]] = {
            ("alert_target_failing", "1 if the target was not reached when last tried."): [
                state.state == "failing" for state in states
            ],
            ("alerts_waiting", "Messages in the outbox."): [s.waiting for s in states],
            ("alerts_delivered_total", "Messages accepted."): [s.delivered for s in states],
            ("alerts_dropped_total", "Messages given up on."): [s.dropped for s in states],
            ("alert_request_failures_total", "Failed requests."): [s.failures for s in states],
        }
        targets = [[state.target] for state in states]
        for (name, meaning), values in figures.items():
            yield family(name, meaning, zip(targets, values, strict=True), ["target"])
