"""The questions that the page, the commands and the weekly review ask about bias."""

from datetime import datetime

from judgewatch.agreement.study import Study
from judgewatch.bias import score_curve, summary, wording
from judgewatch.bias.checks.cross_family import cross_family
from judgewatch.bias.checks.crowded_scores import crowded_scores
from judgewatch.bias.checks.early_convergence import early_convergence
from judgewatch.bias.checks.length_and_position import length_and_position
from judgewatch.bias.checks.leniency import leniency
from judgewatch.bias.checks.self_grading import self_grading
from judgewatch.bias.checks.self_preference import RAW_GAP, self_preference
from judgewatch.bias.checks.thresholds import thresholds as threshold_check
from judgewatch.bias.checks.vague_praise import vague_praise
from judgewatch.bias.correction import conclude
from judgewatch.bias.evidence import Evidence
from judgewatch.bias.gather import Gatherer, recall_target, weighted_labels
from judgewatch.bias.results import (
    BiasFinding,
    Check,
    MonitorBiasReport,
    SelfPreference,
    Thresholds,
)
from judgewatch.bias.scores import scales
from judgewatch.bias.survey import survey
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import Scope
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

_CHECKS = (
    leniency,
    self_grading,
    self_preference,
    cross_family,
    crowded_scores,
    threshold_check,
    vague_praise,
    early_convergence,
    length_and_position,
)


@operation(route="bias")
def bias(ws: Workspace, scope: Scope) -> list[MonitorBiasReport]:
    """All nine checks for each monitor, the worst monitor first."""
    return ws.cache.get(("bias", scope), lambda: _reports(ws, scope), QUARTER_HOUR)


def _reports(ws: Workspace, scope: Scope) -> list[MonitorBiasReport]:
    surveyed = ws.cache.get(("bias survey", scope), lambda: survey(ws, scope), QUARTER_HOUR)
    gatherer = Gatherer(Study(ws, scope), surveyed)
    reports = [
        _examine(gatherer.evidence(monitor), None if recent.since == scope.since else recent.since)
        for monitor, recent in surveyed.recent.items()
    ]
    return summary.worst_first(reports)


@operation
def bias_findings(ws: Workspace, scope: Scope) -> list[BiasFinding]:
    """Each finding and warning: the worst monitor first, and its worst finding first."""
    return [
        BiasFinding(
            monitor=report.monitor,
            check=check.check,
            title=check.title,
            status=check.status,
            sentence=check.sentence,
            size=check.size,
            unit=check.unit,
            size_text=wording.size_text(check.size, check.unit),
            advice=check.advice,
        )
        for report in bias(ws, scope)
        for check in summary.raised(report)
    ]


@operation(route="thresholds")
def thresholds(ws: Workspace, scope: Scope, target_recall: float | None = None) -> list[Thresholds]:
    """Misses against false blocks at each threshold, for each monitor."""
    if target_recall is not None and not 0 < target_recall <= 1:
        raise UsageError(
            f"The target recall is {target_recall:g}. Give a fraction from 0 to 1, as in 0.9."
        )
    study = Study(ws, scope)
    labelled, known = weighted_labels(study), scales(ws, scope)
    return [
        Thresholds(monitor=monitor, sentence=wording.NO_RATES)
        if monitor in study.one_sided
        else score_curve.threshold_study(
            monitor,
            labelled[labelled["monitor"] == monitor],
            known.get(monitor),
            target_recall or recall_target(ws, monitor) or score_curve.DEFAULT_TARGET,
        )
        for monitor in sorted(ws.verdicts.counts(scope)["monitor"])
    ]


def _examine(evidence: Evidence, recent_since: datetime | None) -> MonitorBiasReport:
    checks = conclude([check(evidence) for check in _CHECKS])
    preference = next(check for check in checks if check.check == "self_preference")
    whole = evidence.agreement.get(None)
    return MonitorBiasReport(
        monitor=evidence.monitor,
        finding=_preference_of(preference),
        gap=None if preference.status == "too_little_data" else preference.size,
        raw_gap=next((one.value for one in preference.figures if one.name == RAW_GAP), None),
        recall=whole.recall.estimate if whole and whole.recall else None,
        recall_interval=whole.recall if whole else None,
        checks=checks,
        scores=evidence.scores.spread if evidence.scores else None,
        attempts=evidence.attempts,
        recent_since=recent_since,
        covers=whole.covers if whole else None,
    )


def _preference_of(check: Check) -> SelfPreference:
    if check.status == "finding":
        return "favours_own" if check.kind == "favours_own" else "harsher_on_own"
    return "none_found" if check.status == "none_found" else "too_little_data"
