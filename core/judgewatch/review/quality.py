"""The slow figures that /metrics gives. A routine keeps them ready, so that no scrape waits."""

import math
import time
from dataclasses import dataclass
from datetime import timedelta

from judgewatch.agreement.figures import agreement
from judgewatch.agreement.row import AgreementRow
from judgewatch.model.calendar import now
from judgewatch.model.scope import Scope
from judgewatch.monitors.measurements import Measured, measured_in_all
from judgewatch.monitors.queries import monitors_with_measurements
from judgewatch.pipelines.delivered import Delivered, delivered
from judgewatch.pipelines.membership import worth_reporting
from judgewatch.review.week import labels_since
from judgewatch.runtime.workspace import Workspace

WINDOW = timedelta(hours=1)
_MOST_FOUND_PIPELINES = 10
_LEAST_REST_SECONDS, _REST_PER_SECOND = 60, 10


@dataclass(frozen=True)
class Quality:
    agreement: list[AgreementRow]  # These two are over the scorecard's weeks.
    delivered: list[Delivered]
    measured: dict[str, Measured]  # By monitor, over the last `WINDOW`.


class _Kept:
    def __init__(self, _: Workspace) -> None:
        self.latest: Quality | None = None
        self.is_wanted, self.due_at = False, -math.inf


def latest_quality(ws: Workspace) -> Quality | None:
    """None until it has been asked for once, and measured since."""
    kept = ws.kept(_Kept)
    kept.is_wanted = True
    return kept.latest


def measure_quality(ws: Workspace) -> None:
    kept, began = ws.kept(_Kept), time.monotonic()
    if not kept.is_wanted or began < kept.due_at:
        return
    try:
        kept.latest = _measured(ws)
    except Exception:
        kept.latest = None  # An old figure would pass for today's.
        raise
    rest = max(_LEAST_REST_SECONDS, _REST_PER_SECOND * (time.monotonic() - began))
    kept.due_at = time.monotonic() + rest


def _measured(ws: Workspace) -> Quality:
    weeks = Scope(since=labels_since(ws, ws.settings.calendar.start_of("week", now())))
    hour = Scope(since=now() - WINDOW)
    chosen = worth_reporting(ws, weeks, _MOST_FOUND_PIPELINES)
    return Quality(
        agreement(ws, weeks, categories=False, width=None),
        [row for one in chosen for row in delivered(ws, weeks, one.name)],
        {
            monitor: found
            for monitor in monitors_with_measurements(ws.verdicts, hour)
            if (found := measured_in_all(ws, hour.only(monitor)))
        },
    )
