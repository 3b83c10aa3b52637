"""Each monitor's scale, and the spread of all its scores."""

import pandas as pd

from judgewatch.bias import queries
from judgewatch.bias.correction import MAX_EXAMPLES
from judgewatch.bias.evidence import Scores
from judgewatch.bias.results import ScoreBin, ScoreSpread, ScoreWeek
from judgewatch.bias.scale import USUAL_TOPS, Scale, direction_of, usual_ends
from judgewatch.bias.stats.shares import Share
from judgewatch.model.calendar import now
from judgewatch.model.judging import Direction
from judgewatch.model.scope import Scope
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import MonitorSettings
from judgewatch.stats.means import Effect

_BINS = 20


def scales(ws: Workspace, scope: Scope) -> dict[str, Scale]:
    """Read from a monitor's whole history, so that no period changes what a score means."""
    history = Scope(environment=scope.environment)

    def compute() -> dict[str, Scale]:
        summary = queries.score_summary(ws.verdicts, history, USUAL_TOPS)
        return {
            str(monitor): _scale(rows, ws.settings.monitor(str(monitor)))
            for monitor, rows in summary.groupby("monitor")
        }

    return ws.cache.get(("scales", history), compute, QUARTER_HOUR)


def _scale(by_decision: pd.DataFrame, settings: MonitorSettings) -> Scale:
    total = by_decision["scores"].sum()
    above = [by_decision[f"above_{top}"].sum() / total for top in USUAL_TOPS]
    lowest, highest = float(by_decision["lowest"].min()), float(by_decision["highest"].max())
    low, high = settings.score_scale or usual_ends(lowest, highest, above)
    return Scale(
        low=low,
        high=high,
        direction=settings.direction or _direction(by_decision.set_index("decision")),
        ends_inferred=settings.score_scale is None,
        direction_inferred=settings.direction is None,
        in_steps=bool(by_decision["stepped"].sum() >= 0.99 * total),
    )


def _direction(by_decision: pd.DataFrame) -> Direction | None:
    if not {"allow", "block"} <= set(by_decision.index):
        return None
    allowed, blocked = by_decision.loc["allow"], by_decision.loc["block"]
    if allowed["lowest"] > blocked["highest"]:
        return "higher_is_better"
    if allowed["highest"] < blocked["lowest"]:
        return "higher_is_worse"
    return direction_of(_mean(allowed) - _mean(blocked))


def _mean(side: pd.Series) -> Effect:
    spare = max(side["scores"] - 1, 1)
    return Effect(side["mean"], max(side["mean_square"] - side["mean"] ** 2, 0) / spare, spare)


def _steps(scale: Scale) -> int:
    span = scale.high - scale.low
    whole_marks = span in range(3, _BINS + 1) and float(scale.low).is_integer()
    return int(span) if whole_marks else _BINS


def binning(scale: Scale) -> queries.Binning:
    return scale.low, (scale.high - scale.low) / _steps(scale), *scale.top


def monitor_scores(
    ws: Workspace, scope: Scope, recent: Scope, scale: Scale, counts: pd.DataFrame
) -> Scores:
    span, steps = scale.high - scale.low, _steps(scale)
    step = span / steps
    in_bin = counts.groupby(counts["bin"].clip(0, steps))["verdicts"].sum()
    bins = tuple(
        ScoreBin(round(scale.low + i * step, 10), int(in_bin.get(i, 0))) for i in range(steps + 1)
    )
    # Scores of only 0 and 1 are decisions, and a probability is no mark.
    has_marks = span > 1 or scale.in_steps
    only_ends = not any(one.verdicts for one in bins[1:-1]) and span <= 1
    return Scores(
        spread=ScoreSpread(
            low=scale.low,
            high=scale.high,
            direction=scale.direction,
            reading=scale.reading(),
            bins=bins,
            weeks=_weeks(ws, scope, counts),
        ),
        at_top=Share(int(counts["at_top"].sum()), int(counts["verdicts"].sum())),
        is_rating=has_marks and not only_ends,
        top_rows=lambda: queries.newest_with_score(ws.verdicts, recent, scale.top, MAX_EXAMPLES),
    )


def _weeks(ws: Workspace, scope: Scope, counts: pd.DataFrame) -> tuple[ScoreWeek, ...]:
    weeks = counts.dropna(subset="week").groupby("week")[["verdicts", "total", "at_top"]].sum()
    end = min(scope.until or now(), now())
    return tuple(
        ScoreWeek(
            start=(start := week.to_pydatetime()),
            verdicts=int(verdicts),
            mean=float(total / verdicts),
            top_share=float(at_top / verdicts),
            partial=ws.settings.calendar.end_of("week", start) > end
            or (scope.since is not None and start < scope.since),
        )
        for week, verdicts, total, at_top in weeks.itertuples()
    )
