"""How far does each monitor agree with people?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import pandas as pd

from judgewatch.analysis.agreement.joined import Joined, in_scope, joined, newest
from judgewatch.analysis.agreement.row import AgreementRow
from judgewatch.analysis.agreement.sampled_traffic import sampled_traffic
from judgewatch.analysis.agreement.series import MonitorAgreement
from judgewatch.analysis.agreement.traffic import traffic_totals, with_buckets
from judgewatch.analysis.agreement.weights import Sample
from judgewatch.analysis.agreement.wording import assumption
from judgewatch.analysis.categories import monitor_categories
from judgewatch.analysis.lasting import remembered
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import FILTERS, NOT_SET, Scope
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.mapping import CategoryKind
from judgewatch.stats.agreement import Figure

Split = Literal["day", "week", "judge_version"]
DEFAULT_WIDTH = 0.2
_MOST = 0.5
# Cutting a frame into hundreds of slices costs by the column.
_USED = [
    *dict.fromkeys([*FILTERS, *Sample.__dataclass_fields__]),
    *("item_id", "time", "categories", "named_categories", "status", "label_time", "not_blind"),
]


@operation(route="agreement")
def agreement(
    ws: Workspace,
    scope: Scope,
    by: Split | None = None,
    categories: bool = True,
    width: float | None = DEFAULT_WIDTH,
    category: str | None = None,
) -> list[AgreementRow]:
    """Estimates for each monitor and each of its categories, over the period or split.

    A whole monitor's `more_labels` would narrow its recall interval to `width`. A `category`
    leaves out the others.
    """
    if width is not None and not 0 < width < 1:
        raise UsageError(f"width is {width:g}. Give a fraction: 0.2 is an interval 20 points wide.")
    known = joined(ws)

    def rows() -> Iterator[AgreementRow]:
        kinds = monitor_categories(ws)
        covered = {} if by else sampled_traffic(ws, scope, known)
        for monitor, place, reviewed, totals in slices(ws, scope, known, by):
            series = MonitorAgreement(monitor, reviewed[reviewed["status"] == "counted"], totals)
            found = [_with_labels(series.whole(None if by else width), reviewed)]
            kind: CategoryKind | None = kinds[monitor].kind if monitor in kinds else None
            if categories:
                # A monitor that has never blocked has no findings, yet labels may name its misses.
                found += series.categories(kind or "finding", category)
            for row in found:
                row = replace(row, category_kind=row.category_kind or kind, **place)
                yield _judged(ws, row, covered.get(monitor))

    found = remembered(
        ws, ("agreement", scope, by, categories, width, category), known.version, lambda: [*rows()]
    )
    return sorted(found, key=lambda row: (row.monitor, row.category or ""))


def slices(
    ws: Workspace, scope: Scope, known: Joined, by: Split | None
) -> Iterator[tuple[str, dict[str, Any], pd.DataFrame, pd.DataFrame]]:
    """Each monitor's reviewed verdicts and traffic, in each bucket or version, oldest first."""
    frame = in_scope(ws, known.frame[_USED], scope)
    grain = None if by == "judge_version" else by
    totals = traffic_totals(ws, scope, known.rejudging, by == "judge_version", grain)
    apart = ["bucket"] if grain else ["judge_version"] if by else []
    if grain:
        frame = with_buckets(frame, grain, ws.settings.calendar)
    elif by:
        frame, totals = (one.fillna({"judge_version": NOT_SET}) for one in (frame, totals))
    frame = newest(frame, apart)
    keys = ["monitor", *apart]
    reviewed = dict(iter(frame.groupby(keys, sort=False)))
    traffic = dict(iter(totals.groupby(keys)))
    # Versions have no order of their own, so they follow their first labelled verdict.
    order: Sequence[Any] = sorted(traffic) if grain else [*reviewed, *traffic]
    for key in dict.fromkeys(one for one in order if one in traffic):
        place = {apart[0]: key[1].to_pydatetime() if grain else key[1]} if apart else {}
        yield key[0], place, reviewed.get(key, frame.iloc[:0]), traffic[key]


def target_of(ws: Workspace, monitor: str, figure: Figure) -> float | None:
    """The monitor's own target for recall or for the pass rate of good, else the general one."""
    own, general = (
        keys.recall_target if figure == "recall" else keys.good_pass_target
        for keys in (ws.settings.monitor(monitor), ws.settings.spot_checks)
    )
    return general if own is None else own


def _with_labels(row: AgreementRow, reviewed: pd.DataFrame) -> AgreementRow:
    status = reviewed["status"].to_numpy()
    return replace(
        row,
        newest_label=reviewed["label_time"].max().to_pydatetime() if len(reviewed) else None,
        disputed=int((status == "disputed").sum()),
        picked=int((status == "picked").sum()),
        not_blind=int(reviewed["not_blind"].to_numpy()[status == "counted"].sum()),
    )


def _judged(ws: Workspace, row: AgreementRow, covered: float | None) -> AgreementRow:
    target = target_of(ws, row.monitor, "recall")
    covered = covered if row.design == "sampled" else None
    least = _MOST if target is None else target
    return replace(
        row,
        recall_target=target,
        misses_too_much=row.recall is not None and row.recall.high < least,
        sampled_traffic=covered,
        assumes=row.assumes or assumption(row.design, covered),
    )


def worst_first(rows: Iterable[AgreementRow]) -> list[AgreementRow]:
    """Those that miss too much, then by the most that recall could be; the unknown come last."""
    return sorted(
        rows,
        key=lambda row: (
            not row.misses_too_much,
            row.recall.high if row.recall else 2,
            -row.labelled,
        ),
    )
