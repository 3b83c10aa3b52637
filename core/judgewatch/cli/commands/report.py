"""judgewatch report"""

from pathlib import Path

import click

from judgewatch.cli.options import Session, week_options, with_scope
from judgewatch.cli.output import say
from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.model.scope import Scope
from judgewatch.review.report import Format, report

_FORMATS: dict[str, Format] = {".html": "html", ".htm": "html", ".md": "md", ".markdown": "md"}


@click.command("report")
@week_options
@click.option("--out", required=True, type=click.Path(path_type=Path), help="FILE.html or FILE.md")
@click.option("--content", is_flag=True, help="Include judged text and the judges' explanations.")
@with_scope
def command(
    session: Session, scope: Scope, week: str | None, owner: str | None, out: Path, content: bool
) -> None:
    """Write a week's review as one HTML file that opens offline, or as Markdown.

    Example: judgewatch report --week 2026-W12 --out review.html
    """
    if (kind := _FORMATS.get(out.suffix.lower())) is None:
        raise UsageError(f"--out {out}: end the name in .html or .md.")
    made = session.client.call(report, scope, week, owner, kind, content)
    try:
        out.write_text(made.text, encoding="utf-8")
    except OSError as error:
        raise JudgewatchError(f"{out}: {error.strerror}. Choose another --out.") from None
    say(f"Wrote the review of {made.week} ({session.calendar.zone} time) to {out}.")
