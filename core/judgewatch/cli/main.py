"""The `judgewatch` command. Each subcommand loads only when it is used."""

import os
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from judgewatch.model.errors import JudgewatchError, UsageError

# Before numpy loads. The matrices here are small, and waiting BLAS threads spin on ingest's cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# By job. The summaries are here, so that --help imports no command.
COMMANDS = {
    "Set up": {
        "demo": "Serve simulated traffic, with faults to find.",
        "serve": "Receive verdicts, watch them, and serve the dashboard.",
        "import": "Import verdicts or human labels from files.",
        "inspect": "Show how saved OTLP requests would be read.",
        "health": "Show what was ignored, rejected or not understood.",
    },
    "Be on call": {
        "incidents": "List incidents, each with its likeliest cause.",
        "incident": "Read or act on one incident.",
        "rates": "Show block rates for each monitor and category.",
        "verdicts": "List the newest verdicts, or those on one item.",
        "deploy": "Record a deploy, so that it can be named as a cause.",
        "alerts": "Try the alert targets, and see what was sent.",
    },
    "Tune detection": {
        "coverage": "Show how soon a fault would be seen in each series.",
        "backtest": "Try other sensitivities on your history.",
        "exclude": "Keep a period, such as a load test, out of baselines.",
    },
    "Check judges against people": {
        "sample": "Draw a batch of items for people to review.",
        "batches": "Show how far each batch has come.",
        "agreement": "Estimate what each monitor catches and misses.",
        "delivered": "Estimate the bad output that reached customers.",
        "misses": "Show what the misses have in common.",
        "disagreements": "List the items on which a monitor and people differ.",
        "bias": "Check each judge for leniency and other biases.",
    },
    "Fix a judge": {
        "thresholds": "Weigh misses against false blocks at each threshold.",
        "replay": "Run a candidate judge over labelled items.",
        "compare": "Compare two judges on the same items.",
        "panel": "See whether several judges would do better than one.",
        "canary": "Test a judge on known-good and known-bad texts.",
    },
    "Run the weekly review": {
        "review": "Show or close a week's review, and keep its actions.",
        "report": "Write a week's review as HTML or Markdown.",
    },
    "Look after the data": {
        "export": "Write verdicts or labels to a file.",
        "backup": "Copy the store and its settings into a zip file.",
        "restore": "Restore a backup into a new data folder.",
        "repair": "Cut a damaged log back to its last whole commit.",
        "forget": "Erase the text of an item.",
        "cluster": "Move to a cluster, or look after one.",
        "receive": "Receive verdicts for a cluster.",
    },
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for group in COMMANDS.values() for name in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = cmd_name + "_" * iskeyword(cmd_name)
        command: click.Command = import_module(f"judgewatch.cli.commands.{module}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for job, group in COMMANDS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), text) for name, text in group.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except JudgewatchError as error:
            kind = click.UsageError if isinstance(error, UsageError) else click.ClickException
            raise kind(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="judgewatch")
def main() -> None:
    """Tells you whether your LLM judges and guardrails still work.

    Start with `judgewatch demo`, or with `judgewatch serve` for your own verdicts.
    """
