"""judgewatch bias"""

import click

from judgewatch.agreement.wording import partial_note
from judgewatch.bias import summary
from judgewatch.bias.findings import bias
from judgewatch.bias.results import Check, MonitorBiasReport
from judgewatch.bias.wording import size_text
from judgewatch.cli.options import Session, json_option, with_scope
from judgewatch.cli.output import print_json, print_line, print_table
from judgewatch.model.scope import Scope
from judgewatch.model.text import percent

_HEADER = ["Monitor", "Recall", "Self-preference", "Adjusted gap", "Raw gap", "Findings", "Checks"]


@click.command("bias")
@click.option("--all", "everything", is_flag=True, help="Also list clear and unmade checks.")
@json_option
@with_scope
def command(session: Session, scope: Scope, everything: bool, as_json: bool) -> None:
    """Check each judge for leniency, self-preference and seven other biases.

    Example: judgewatch bias --monitor answer-quality --all
    """
    reports = session.client.call(bias, scope)
    if as_json:
        print_json(reports, session.calendar)
        return
    print_table(_HEADER, map(_cells, reports), empty="No verdicts in this period.")
    for report in reports:
        checks = sorted(report.checks, key=summary.rank) if everything else summary.raised(report)
        if checks:
            print_line(f"\n{summary.monitor_sentence(report)}")
        if note := partial_note(report.covers, session.calendar):
            print_line(f"  {report.monitor}: {note}")
        if everything and report.scores:
            print_line(f"  {report.scores.reading}")
        if everything and (note := summary.recent_note(report, session.calendar)):
            print_line(f"  {note}")
        for check in checks:
            _print_check(check, everything)
    if reports:
        print_line(f"\n{summary.overall_sentence(reports)}")
    if mean_recall := summary.mean_recall_sentence(reports):
        print_line(mean_recall)
    if reports and not everything:
        print_line("Add --all for every check, with its figures and the data that it lacks.")


def _cells(report: MonitorBiasReport) -> list[object]:
    return [
        report.monitor,
        percent(report.recall),
        summary.preference_words(report),
        size_text(report.gap, "share_gap") or None,
        size_text(report.raw_gap, "share_gap") or None,
        len(summary.with_status(report, "finding")),
        f"{summary.checks_made(report)} of {len(report.checks)}",
    ]


def _print_check(check: Check, in_full: bool) -> None:
    print_line(f"  {check.title} ({summary.STATUS_WORDS[check.status].lower()}): {check.sentence}")
    figures = (f"{one.name}: {size_text(one.value, one.unit)}" for one in check.figures)
    details = [
        *(f"Also: {sentence}" for sentence in check.also),
        *(figures if in_full else [f"Size: {size_text(check.size, check.unit)}"]),
    ]
    if items := [example.item_id for example in check.examples if example.item_id]:
        details.append(f"Examples: {', '.join(items)}")
    if check.advice:
        details.append(f"What to do: {check.advice}")
    if in_full and check.needs:
        details.append(f"Lacks: {check.needs}")
    for line in details:
        print_line(f"    {line}")
