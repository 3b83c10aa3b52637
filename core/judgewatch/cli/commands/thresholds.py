"""judgewatch thresholds"""

import click

from judgewatch.bias.findings import thresholds
from judgewatch.bias.results import ThresholdPoint, Thresholds
from judgewatch.bias.wording import direction_sentence, size_text
from judgewatch.cli.options import Session, json_option, with_scope
from judgewatch.cli.output import print_json, print_line, print_table
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted, percent

_HEADER = ["Threshold", "Recall", "Good blocked", "Misses", "False blocks"]
_MOST_ROWS = 15


@click.command("thresholds")
@click.option(
    "--target-recall",
    type=float,
    metavar="SHARE",
    help="Suggest a threshold that catches this share of bad items."
    " [default: the monitor's recall_target, or 0.9]",
)
@json_option
@with_scope
def command(session: Session, scope: Scope, target_recall: float | None, as_json: bool) -> None:
    """Misses against false blocks at each threshold, with one to try.

    Example: judgewatch thresholds --monitor safety --target-recall 0.95
    """
    studies = session.client.call(thresholds, scope, target_recall)
    if as_json:
        print_json(studies, session.calendar)
        return
    if not studies:
        print_line("No verdicts in this period.")
    for study in sorted(studies, key=lambda study: not study.curve):
        if study.curve:
            _print_study(study)
        else:
            print_line(f"{study.monitor}: {study.sentence}")


def _print_study(study: Thresholds) -> None:
    interval = study.auc_interval
    ends = f" ({interval.low:.3f} to {interval.high:.3f})" if interval else ""
    print_line(f"{study.monitor}: AUC {study.auc:.3f}{ends} on {counted(study.labels, 'label')}.")
    print_line(direction_sentence(study.direction, study.direction_inferred))
    shown = study.curve[:: -(-len(study.curve) // _MOST_ROWS)]
    print_table(_HEADER, map(_cells, shown), empty="")
    if len(shown) < len(study.curve):
        print_line(f"{len(shown)} of {len(study.curve)} thresholds; --json has them all.")
    if study.current:
        print_line(
            f"Its own decisions catch {size_text(study.current.recall, 'share')} of bad items and"
            f" block {percent(study.current.false_block_rate.estimate)} of good ones."
        )
    print_line(f"{study.sentence}\n")


def _cells(point: ThresholdPoint) -> list[object]:
    return [
        f"{point.threshold:g}",
        percent(point.recall),
        percent(point.false_block_rate),
        round(point.misses),
        round(point.false_blocks),
    ]
