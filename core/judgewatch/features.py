"""Everything that `serve` answers and runs, in one list."""

from importlib import import_module

from judgewatch.admin import upkeep
from judgewatch.admin.imports import finish_undo
from judgewatch.admin.retention.expiry import apply_retention
from judgewatch.alerts.delivery import deliver_alerts
from judgewatch.alerts.notifier import review_incidents, watch_the_checks
from judgewatch.cluster import collecting
from judgewatch.detection.engine import CHECK_SECONDS, score_references
from judgewatch.health.clocks import follow_senders_clocks
from judgewatch.incidents import lifecycle
from judgewatch.incidents.check import run_check
from judgewatch.review.digest import send_digest
from judgewatch.review.quality import measure_quality
from judgewatch.review.weekly import prepare_the_review
from judgewatch.runtime.operations import Operation, Routine, operations_in
from judgewatch.runtime.recall import renew_pages, renew_slow_answers

# Each feature, and its modules that have an `@operation`.
FEATURES = {
    "runtime": ["recall", "workspace"],
    "cluster": ["status"],
    "rates": ["browse", "catalog", "rates", "slices"],
    "causes": ["baselines", "deploys"],
    "detection": ["coverage", "engine", "expected_band", "like_for_like"],
    "agreement": ["figures", "items", "label_intake", "labelled"],
    "spot_checks": ["blind", "disputes", "drawing", "progress", "reviewing"],
    "remedies": ["canaries", "compare", "contenders", "exemplars", "generators", "panel", "replay"],
    "pipelines": ["delivered", "drawing", "membership"],
    "bias": ["families", "findings"],
    "incidents": ["backtest", "check", "deploy_gate", "detail", "lifecycle", "triage"],
    "monitors": ["measurements", "rate_history", "view"],
    "themes": ["findings"],
    "alerts": ["delivery", "notifier"],
    "review": ["notes", "report", "trust", "weekly"],
    "health": ["summary"],
    "admin": ["backup.contents", "exports", "imports", "rereading", "retention.forgetting"],
}

OPERATIONS: dict[str, Operation] = operations_in(
    import_module(f"judgewatch.{feature}.{module}")
    for feature, modules in FEATURES.items()
    for module in modules
)

# The detector, labels, canary runs and objectives. The tuple stands beside the lifecycle, which is
# below this module and must work without it.
INCIDENT_SOURCES = lifecycle.INCIDENT_SOURCES

ROUTINES = (
    Routine(run_check, seconds=CHECK_SECONDS),
    Routine(score_references, seconds=15),
    Routine(review_incidents, seconds=5),
    Routine(watch_the_checks, seconds=30),
    Routine(deliver_alerts, seconds=1),
    Routine(send_digest, seconds=30),
    Routine(prepare_the_review, seconds=60),
    Routine(measure_quality, seconds=5),
    Routine(renew_pages, seconds=1),
    Routine(renew_slow_answers, seconds=10),
    Routine(follow_senders_clocks, seconds=15),
    Routine(apply_retention, seconds=2),
    Routine(finish_undo, seconds=5),
    Routine(upkeep.follow_settings_and_save_counts, seconds=2),
    Routine(upkeep.fold_parts, seconds=2),
    Routine(upkeep.compact_rollups, seconds=60),
    Routine(upkeep.end_stalled_reads, seconds=5),
    Routine(collecting.collect_from_receivers, seconds=1),
    Routine(collecting.clear_counted_shipments, seconds=30),
    Routine(collecting.keep_the_tables_compact, seconds=30),
)
