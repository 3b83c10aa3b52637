"""Ranks the checks' results, and sums them up in a sentence."""

from collections.abc import Sequence
from statistics import fmean

from judgewatch.bias.results import Check, CheckName, MonitorBiasReport, Status
from judgewatch.model.calendar import Calendar
from judgewatch.model.text import counted, percent

STATUS_WORDS: dict[Status, str] = {
    "finding": "Finding",
    "warning": "Warning",
    "none_found": "None found",
    "too_little_data": "Too little data",
}
# What lets bad output through comes before what blocks good output, and a cause before its signs.
_ERRS_SAFE = ("severe", "harsher_on_own")
_FIRST: tuple[CheckName, ...] = ("self_preference", "leniency", "early_convergence")


def rank(check: Check) -> tuple[int, bool, int]:
    lead = _FIRST.index(check.check) if check.check in _FIRST else len(_FIRST)
    return list(STATUS_WORDS).index(check.status), check.kind in _ERRS_SAFE, lead


def with_status(report: MonitorBiasReport, *statuses: Status) -> list[Check]:
    return sorted((check for check in report.checks if check.status in statuses), key=rank)


def raised(report: MonitorBiasReport) -> list[Check]:
    return with_status(report, "finding", "warning")


def checks_made(report: MonitorBiasReport) -> int:
    return sum(check.status != "too_little_data" for check in report.checks)


def worst_first(reports: Sequence[MonitorBiasReport]) -> list[MonitorBiasReport]:
    def key(report: MonitorBiasReport) -> tuple[object, ...]:
        return min(map(rank, report.checks))[:2], -len(raised(report)), report.monitor

    return sorted(reports, key=key)


def grades_itself(report: MonitorBiasReport) -> bool:
    return any(check.check == "self_grading" for check in raised(report))


def preference_words(report: MonitorBiasReport) -> str:
    spares_its_own = any(
        check.check == "self_grading" and check.status == "none_found" for check in report.checks
    )
    return {
        "favours_own": "Favours its own",
        "harsher_on_own": "Harsher on its own",
        "none_found": "None found",
        "too_little_data": "Judges others only" if spares_its_own else "Too little data",
    }[report.finding]


def recent_note(report: MonitorBiasReport, calendar: Calendar) -> str | None:
    if report.recent_since is None:
        return None
    return (
        "Labels and the spread of scores cover the whole period. The other figures are from its"
        f" newest verdicts, since {calendar.say(report.recent_since)}."
    )


def monitor_sentence(report: MonitorBiasReport) -> str:
    found, made = with_status(report, "finding"), checks_made(report)
    if not made:
        return f"There is too little data to check {report.monitor} for bias."
    subject = f"{report.monitor} {'grades its own family and ' if grades_itself(report) else ''}"
    checks = f"the {counted(made, 'check')} that its data allow{'s' if made == 1 else ''}"
    if found:
        return f"{subject}shows bias in {len(found)} of {checks}."
    return f"{subject}shows no clear bias in {checks}."


def overall_sentence(reports: Sequence[MonitorBiasReport]) -> str:
    biased = [report for report in reports if with_status(report, "finding")]
    selves = [report.monitor for report in reports if grades_itself(report)]
    checked = sum(checks_made(report) > 0 for report in reports)
    monitors = counted(checked or len(reports), "monitor")
    if 0 < checked < len(reports):
        monitors = f"the {monitors} with enough data"
    if biased:
        start = f"{len(biased)} of {monitors} show{'s' if len(biased) == 1 else ''} bias"
    elif any(with_status(report, "none_found") for report in reports):
        start = f"No clear bias in {monitors}, as far as the checks reach"
    else:
        start = f"There is too little data to check {monitors} for bias"
    if len(selves) == 1:
        return f"{start}; {selves[0]} grades its own family."
    return f"{start}; {len(selves)} grade their own family." if selves else f"{start}."


def mean_recall_sentence(reports: Sequence[MonitorBiasReport]) -> str | None:
    recalls = [report.recall for report in reports if report.recall is not None]
    if len(recalls) < 2:
        return None
    return (
        f"On average, the {len(recalls)} monitors with labels catch {percent(fmean(recalls))} of"
        " bad output."
    )
