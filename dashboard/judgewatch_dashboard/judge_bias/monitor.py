"""One monitor's nine bias checks, worst first."""

from dataclasses import replace

import streamlit as st

from judgewatch.agreement.wording import partial_note
from judgewatch.bias import charts, summary
from judgewatch.bias.findings import thresholds
from judgewatch.bias.results import Check, Example, MonitorBiasReport, ScoreSpread, Thresholds
from judgewatch.bias.wording import size_text
from judgewatch.model.scope import Scope
from judgewatch.model.text import percent
from judgewatch_dashboard.judge_bias.text import with_code
from judgewatch_dashboard.widgets.address import choice, link, linked_conclusion
from judgewatch_dashboard.widgets.plot import palette, plot
from judgewatch_dashboard.widgets.server import calendar, recall
from judgewatch_dashboard.widgets.text import md, state_badge, table

_TARGETS = ("0.5", "0.7", "0.8", "0.9", "0.95", "0.99")


def monitor_bias(report: MonitorBiasReport, scope: Scope) -> None:
    linked_conclusion(summary.monitor_sentence(report), [report.monitor])
    if note := partial_note(report.covers, calendar()):
        st.markdown(f"**{md(note)}**")
    ranked = sorted(report.checks, key=summary.rank)
    unmade = [check for check in ranked if not _shows_something(check, report)]
    for check in ranked:
        if check not in unmade:
            with st.container(border=True, gap="xsmall", key=f"check_{check.check}"):
                _check(check, report, scope)
    if unmade:
        st.subheader("Not checked, and why", anchor=False)
        for check in unmade:
            st.markdown(f"**{md(check.title)}.** {with_code(check.needs or check.sentence)}")
    if note := summary.recent_note(report, calendar()):
        st.caption(md(note))


def _shows_something(check: Check, report: MonitorBiasReport) -> bool:
    return bool(check.figures) or (check.check == "early_convergence" and len(report.attempts) > 1)


def _check(check: Check, report: MonitorBiasReport, scope: Scope) -> None:
    study = _study(report, scope) if check.check == "thresholds" and report.scores else None
    if study:  # The suggestion stands once, under the target that it is for.
        check = replace(
            check, advice=check.advice and check.advice.removeprefix(study.sentence).strip()
        )
        check = replace(check, sentence="") if check.sentence == study.sentence else check
    badge = state_badge(
        summary.STATUS_WORDS[check.status],
        alarm=check.status == "finding",
        fine=check.status == "none_found",
    )
    sentences = map(md, (check.sentence, *check.also) if check.figures else ())
    st.markdown(f"{badge} **{md(check.title)}.** {' '.join(sentences)}")
    if check.advice:
        size = md(size_text(check.size, check.unit))
        st.markdown(f"**Size:** {size}. **What to do:** {with_code(check.advice)}")
    if check.needs and check.status == "too_little_data":
        st.markdown(with_code(check.needs))
    if check.check == "crowded_scores" and report.scores:
        _scores(report.scores)
    elif study:
        _thresholds(study, scope)
    elif check.check == "early_convergence" and len(report.attempts) > 1:
        figure = charts.passes_by_attempt(report.attempts, palette())
        plot(figure, "bias_attempts", "The share of verdicts that passed at each attempt")
    if check.figures:
        with st.expander("Figures and examples" if check.examples else "Figures", type="compact"):
            _detail(check, report.monitor)


def _detail(check: Check, monitor: str) -> None:
    rows = [
        {
            "Figure": md(figure.name),
            "Size (95% interval)": md(size_text(figure.value, figure.unit)),
            "Items": f"{figure.items:,}",
        }
        for figure in check.figures
    ]
    table(rows, f"The figures behind {check.title}")
    if any(figure.unit == "auc" for figure in check.figures):
        st.caption("AUC is how often the better item of a pair scores better. Chance gives 0.5.")
    if check.needs and check.status != "too_little_data":
        st.caption(with_code(check.needs))
    for example in check.examples:
        _example(example, monitor)


def _scores(spread: ScoreSpread) -> None:
    left, right = st.columns(2)
    with left:
        plot(charts.score_distribution(spread, palette()), "bias_scores", "How the scores spread")
    if spread.weeks:
        with right:
            figure = charts.scores_by_week(spread, calendar(), palette())
            plot(figure, "bias_weeks", "The mean score in each week")
    hollow = " A hollow point is part of a week." if any(w.partial for w in spread.weeks) else ""
    st.caption(with_code(spread.reading + hollow))


def _study(report: MonitorBiasReport, scope: Scope) -> Thresholds | None:
    (study,) = recall(thresholds, scope.only(report.monitor))
    return study if study.curve else None


def _thresholds(study: Thresholds, scope: Scope) -> None:
    if study.suggestion:
        usual = f"{study.suggestion.target_recall:g}"
        target = choice(
            "Share of bad items to catch",
            "target",
            sorted({*_TARGETS, usual}, key=float),
            default=usual,
            words=lambda share: f"{100 * float(share):g}%",
            buttons=True,
            show_label=True,
        )
        if target != usual:
            (study,) = recall(thresholds, scope.only(study.monitor), float(target))
    st.markdown(md(study.sentence))
    figure = charts.threshold_curve(study, palette())
    plot(figure, "bias_thresholds", "Misses and false blocks at each threshold")
    if now := study.current:
        st.caption(
            md(
                f"Its own decisions catch {percent(now.recall.estimate)} of bad items and block"
                f" {percent(now.false_block_rate.estimate)} of good ones. Labels are weighted for"
                " how they were drawn."
            )
        )


def _example(example: Example, monitor: str) -> None:
    facts = [
        example.decision,
        None if example.score is None else f"score {example.score:g}",
        example.generator_model and f"written by {example.generator_model}",
        example.time and calendar().say(example.time),
    ]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{md(example.note)}** · {md(' · '.join(f for f in facts if f))}")
        if key := example.item_id or example.trace_id:
            link("verdicts", key[:40], search=key, monitor=monitor)
    if example.content:
        st.text(f"Output: {example.content}")
    if example.explanation:
        st.text(f"Judge: {example.explanation}")
