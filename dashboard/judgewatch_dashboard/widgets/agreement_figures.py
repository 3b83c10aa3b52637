"""One series' agreement: headline figures, confusion matrix, trends, and a table of its peers."""

from collections.abc import Sequence
from typing import cast

import streamlit as st

from judgewatch.agreement import wording
from judgewatch.agreement.charts import quality_figure, rates_figure
from judgewatch.agreement.figures import agreement
from judgewatch.agreement.items import Listing, reviewers
from judgewatch.agreement.row import AgreementRow
from judgewatch.agreement.study import Split
from judgewatch.model.estimate import Estimate
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted, percent
from judgewatch_dashboard.widgets.address import Parameter, choice, monitor_link, url_of
from judgewatch_dashboard.widgets.plot import palette, plot
from judgewatch_dashboard.widgets.server import calendar, recall
from judgewatch_dashboard.widgets.text import md, md_link, state_badge, table

_MORE = "needs more labels"
_SPLITS = {"week": "By week", "judge_version": "By judge version"}


def badge(row: AgreementRow) -> str:
    if row.misses_too_much:
        words = "Misses most" if row.recall_target is None else "Under target"
        return state_badge(words, alarm=True)
    if not row.labelled:
        return state_badge("No labels")
    if row.misses_unnamed:
        return state_badge("Misses not named")
    if row.only_last_attempts:
        return state_badge("No drafts")
    return state_badge("Too few labels") if wording.is_vague(row) else ""


def headline_figures(row: AgreementRow) -> None:
    unseen = row.no_miss_seen
    lacking = "no label names its category" if row.misses_unnamed else _MORE
    caught = _rate(row.recall, lacking)
    if unseen and row.recall:
        caught = f"≥ {wording.whole_percent(row.recall.low)}", "no miss seen"
    missed = _count(row.missed, lacking)
    if unseen and row.missed:
        missed = f"≤ {row.missed.high:,.0f}", "no miss seen"
    figures = {
        f"Bad caught {badge(row)}": caught,
        "Bad items missed": missed,
        "Good passed": _rate(row.good_pass_rate),
        "Good items blocked": _count(row.false_blocks),
    }
    for column, (name, (value, span)) in zip(st.columns(4), figures.items(), strict=True):
        column.metric(name, md(value), delta_description=md(span), border=True)


def _rate(estimate: Estimate | None, lacking: str = _MORE) -> tuple[str, str]:
    if estimate is None:
        return "Unknown", lacking
    return wording.whole_percent(estimate.estimate), f"likely {wording.span(estimate)}"


def _count(estimate: Estimate | None, lacking: str = _MORE) -> tuple[str, str]:
    if estimate is None:
        return "Unknown", lacking
    span = f"likely {estimate.low:,.0f} to {estimate.high:,.0f}"
    return f"{estimate.estimate:,.0f}", "counted exactly" if estimate.low == estimate.high else span


def matrix(row: AgreementRow) -> None:
    def cell(number: int, words: str, listing: Listing) -> str:
        url = url_of("human_agreement", monitor=row.monitor, category=row.category, show=listing)
        return md_link(f"{number:,} {words}", f"{url}#items") if number else f"0 {words}"

    corner = counted(row.labelled + row.bad_unchecked + row.good_unchecked, "labelled item")
    cells = [
        (
            "blocked",
            cell(row.bad_blocked, "caught", "caught"),
            cell(row.good_blocked, "wrongly blocked", "false_blocks"),
        ),
        (
            "allowed",
            "unknown" if row.misses_unnamed else cell(row.bad_allowed, "missed", "missed"),
            cell(row.good_allowed, "passed", "passed"),
        ),
    ]
    if row.bad_unchecked + row.good_unchecked:
        bad = cell(row.bad_unchecked, "unchecked", "unchecked")
        cells.append(("gave no ruling", bad, f"{row.good_unchecked:,} unchecked"))
    rows = [
        {corner: f"Judge {side}", "People: bad": bad, "People: good": good}
        for side, bad, good in cells
    ]
    table(rows, "Confusion matrix of the labelled items")
    if row.design != "complete" and row.raw_recall is not None:
        st.caption(
            md(
                f"These counts alone would put recall at {percent(row.raw_recall)}."
                " The estimates weigh each label by the traffic that it stands for."
            )
        )


def further_figures(row: AgreementRow, scope: Scope) -> None:
    among = recall(reviewers, scope.only(row.monitor), row.category)
    alpha = wording.number_words(among.alpha)
    alpha += f"; unanimous on {among.unanimous:,} of {counted(among.items, 'item')}"
    figures = {
        "Recall (bad caught)": wording.recall_words(row, exact=True),
        "Precision of blocks": wording.rate_words(row.precision),
        f"Kappa ({row.kappa_kind})": wording.number_words(row.kappa_interval),
        "Reviewers' alpha": alpha if among.items else "no item has two reviewers",
        "True bad rate": f"{wording.rate_words(row.bad_rate)}; blocks {percent(row.block_rate)}",
        "Leniency": wording.leniency_words(row),
    }
    if row.unchecked:
        bad = wording.count_words(row.missed_unchecked)
        figures["Bad items unchecked"] = f"{bad} of {row.unchecked:,.0f}"
    rows = [
        {"Traffic covered": name, "Estimate (95% interval)": md(v)} for name, v in figures.items()
    ]
    table(rows, "Further estimates")
    st.caption(
        "Kappa is agreement beyond chance, up to 1. Alpha is the same among the reviewers, and caps"
        " it. Leniency is the true bad rate minus the block rate."
    )


def peers_table(rows: Sequence[AgreementRow], heading: str, **period: Parameter) -> None:
    def cells(row: AgreementRow) -> dict[str, str]:
        url = url_of("human_agreement", monitor=row.monitor, category=row.category, **period)
        name = md_link(row.category, url) if row.category else monitor_link(row.monitor)
        return {
            heading: f"{name} {badge(row)}",
            "Labels": f"{row.labelled:,}",
            "Bad caught": md_link(wording.recall_words(row), url),
            "Good passed": md(wording.rough_words(row.good_pass_rate)),
        } | ({} if row.category else {"Covers": md(wording.covers_words(row.covers, calendar()))})

    table([cells(row) for row in rows], f"Agreement of each {heading.lower()}")
    if any(row.misses_unnamed for row in rows):
        st.caption(md(wording.UNNAMED))


def trends(row: AgreementRow, scope: Scope) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Did the traffic change, or the judge?", anchor=False)
        chosen = choice("Split", "by", list(_SPLITS), words=_SPLITS.__getitem__, buttons=True)
    split = cast(Split, chosen)
    found = recall(
        agreement, scope.only(row.monitor), split, bool(row.category), None, row.category
    )
    rows = [one for one in found if one.category == row.category]
    if not any(one.labelled for one in rows):
        st.caption("No labelled verdict has a time, so there is nothing to chart by week.")
        return
    left, right = st.columns(2)
    with left:
        plot(rates_figure(rows, calendar(), palette()), "rates", "Block rate and true bad rate")
        st.caption("If both fall, traffic got cleaner. If only blocks fall, the judge went soft.")
    with right:
        plot(quality_figure(rows, calendar(), palette()), "quality", "Recall and good passed")
        st.caption("Lines show the likely range. A missing point had too few labels.")
