"""How far does each monitor agree with people?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from judgewatch.agreement.joined import joined
from judgewatch.agreement.queries import SAME_ITEM
from judgewatch.agreement.row import AgreementRow, Covers
from judgewatch.agreement.series import MonitorAgreement
from judgewatch.agreement.stats.estimates import Figure
from judgewatch.agreement.study import Split, Study
from judgewatch.agreement.traffic import bucket_scope
from judgewatch.agreement.weights import SAMPLED
from judgewatch.agreement.wording import assumption
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import Scope
from judgewatch.rates.series import monitor_categories
from judgewatch.rates.slices import slices
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.mapping import CategoryKind

DEFAULT_WIDTH = 0.2
_MOST = 0.5
# Cutting a frame into hundreds of slices costs by the column.
_USED = (
    *SAMPLED,
    "categories",
    "named_categories",
    "label_time",
    "not_blind",
    "verdict_id",
    *SAME_ITEM,
)


@operation(route="agreement")
def agreement(
    ws: Workspace,
    scope: Scope,
    by: Split | None = None,
    categories: bool = True,
    width: float | None = DEFAULT_WIDTH,
    category: str | None = None,
    split: str | None = None,
) -> list[AgreementRow]:
    """Estimates for each monitor and each of its categories, over the period or split.

    A whole monitor's `more_labels` would narrow its recall interval to `width`. A `category`
    leaves out the others.
    """
    if width is not None and not 0 < width < 1:
        raise UsageError(f"width is {width:g}. Give a fraction: 0.2 is an interval 20 points wide.")
    if split:
        each = (
            replace(row, split=value)
            for value, part in slices(ws, scope, split).items()
            for row in agreement(ws, part, by, categories, width, category)
        )
        return sorted(each, key=lambda row: (row.monitor, row.category or ""))
    joined(ws)  # A new verdict on a labelled item ends the cached answer.

    def rows() -> Iterator[AgreementRow]:
        kinds = monitor_categories(ws)
        study = Study(ws, scope, by, _USED)
        for monitor, place, reviewed, totals, covers in _parts(study):
            series = MonitorAgreement(
                study, monitor, reviewed[reviewed["status"] == "counted"], totals
            )
            found = [_with_labels(series.whole(None if by else width), reviewed)]
            kind: CategoryKind | None = kinds[monitor].kind if monitor in kinds else None
            if categories:
                # A monitor that has never blocked has no findings, yet labels may name its misses.
                found += series.categories(kind or "finding", category)
            for row in found:
                row = replace(row, category_kind=row.category_kind or kind, covers=covers, **place)
                yield _judged(ws, row)

    key = ("agreement", scope, by, categories, width, category)
    found = ws.cache.get(key, lambda: [*rows()], QUARTER_HOUR)
    return sorted(found, key=lambda row: (row.monitor, row.category or ""))


def _parts(
    study: Study,
) -> Iterator[tuple[str, dict[str, Any], pd.DataFrame, pd.DataFrame, Covers | None]]:
    """Each monitor's reviewed units and traffic, in each bucket or version, oldest first."""
    grain, apart = study.grain, study.apart
    reviewed, covered, traffic = (
        dict(iter(frame.groupby(["monitor", *apart], sort=False)))
        for frame in (study.reviewed, study.traffic, study.all_traffic)
    )
    # Versions have no order of their own, so they follow their first labelled verdict.
    order: Sequence[Any] = sorted(traffic) if grain else [*reviewed, *sorted(traffic)]
    for key in dict.fromkeys(one for one in order if one in traffic):
        place = {apart[0]: key[1].to_pydatetime() if grain else key[1]} if apart else {}
        rows, totals, covers = reviewed.get(key, study.reviewed.iloc[:0]), traffic[key], None
        if key in covered and rows["stands"].any():
            period = grain and bucket_scope(study.ws, study.scope, grain, place["bucket"])
            totals, covers = covered[key], study.covered(key[0], covered[key], totals, period)
        yield key[0], place, rows, totals, covers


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


def _judged(ws: Workspace, row: AgreementRow) -> AgreementRow:
    target = target_of(ws, row.monitor, "recall")
    least = _MOST if target is None else target
    return replace(
        row,
        recall_target=target,
        misses_too_much=row.recall is not None and row.recall.high < least,
        sampled_traffic=row.covers.share if row.covers and row.design == "sampled" else None,
        assumes=row.assumes or assumption(row),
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
