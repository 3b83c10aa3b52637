"""judgewatch backtest"""

from collections import Counter

import click

from judgewatch.cli.options import Session, json_option, with_scope
from judgewatch.cli.output import print_incidents, print_json, print_line, print_table
from judgewatch.incidents.backtest import Backtest, backtest
from judgewatch.model.incident import KINDS
from judgewatch.model.scope import Scope

_KINDS = [name for name, kind in KINDS.items() if kind.is_of_traffic]


@click.command("backtest")
@click.option(
    "--false-alarms",
    type=float,
    multiple=True,
    metavar="N",
    help="A sensitivity to try, in false drops per 100 series-weeks. [default: 0.03 and 3]",
)
@json_option
@with_scope
def command(session: Session, scope: Scope, false_alarms: tuple[float, ...], as_json: bool) -> None:
    """What other sensitivities would have raised on your history.

    Example: judgewatch backtest --false-alarms 0.1 --false-alarms 1
    """
    trials = session.client.call(backtest, scope, false_alarms)
    if as_json:
        print_json(trials, session.calendar)
        return
    print_table(
        ["false_alarms", *map(str.capitalize, _KINDS), "False drops expected", ""],
        map(_cells, trials),
        empty="",
    )
    print_line(f"Over {trials[0].series_weeks:,.1f} series-weeks.")
    for trial in trials:
        print_line(f"\nWith false_alarms = {trial.false_alarms:g}:")
        print_incidents(trial.incidents, session.calendar)


def _cells(trial: Backtest) -> list[object]:
    kinds = Counter[str](one.kind for one in trial.incidents)
    return [
        f"{trial.false_alarms:g}",
        *(kinds[kind] for kind in _KINDS),
        f"{trial.expected_false_alarms:.2f}",
        "in force" if trial.in_force else "",
    ]
