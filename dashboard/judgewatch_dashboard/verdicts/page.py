"""Which verdicts stand behind a number, and what did every monitor say about one item?"""

from typing import cast, get_args

import streamlit as st

from judgewatch.model.scope import Scope
from judgewatch.model.text import counted, figures_in_order
from judgewatch.rates.browse import DecisionFilter, VerdictRow, browse, category_names
from judgewatch_dashboard.widgets.address import choice, link, set_parameters, url_of
from judgewatch_dashboard.widgets.filters import filter_bar, period_words
from judgewatch_dashboard.widgets.first_verdict import stop_if_empty
from judgewatch_dashboard.widgets.item_list import Folded, folded_list
from judgewatch_dashboard.widgets.server import calendar, recall, settings, stored
from judgewatch_dashboard.widgets.text import conclusion, md, page_of, state_badge

_ANY = ""
_PAGE_SIZE = 10
_DECISION_WORDS = {"block": "blocked ", "allow": "allowed ", "error": "failed "}


def ruling(row: VerdictRow) -> str:
    is_shadow = row.decision == "block" and row.enforced is False
    words = "would have blocked" if is_shadow else row.decision
    return state_badge(words, alarm=row.decision == "block", fine=row.decision == "allow")


def folded(row: VerdictRow) -> Folded:
    title = [
        calendar().say(row.time) if row.time else "No time",
        row.monitor,
        ", ".join(row.categories),
        (row.content or row.explanation or row.error_type or row.item_id or "")[:70],
    ]
    texts = {"Input": row.user_input, "Judged": row.content, "Explanation": row.explanation}
    facts = {
        "Time": row.time and calendar().iso(row.time),
        "Emitter's word": row.outcome,
        "Error": row.error_type,
        "Score": row.score,
        "Stage": row.stage,
        "Judge": row.judge_model,
        "Version": row.judge_version,
        "Generator": row.generator_model,
        "Service": row.service,
        "Environment": row.environment,
        "Latency": row.latency_ms and f"{row.latency_ms:,.0f} ms",
        "Cost": None if row.cost_usd is None else f"{row.cost_usd:.4g} USD",
        "Item": row.item_id,
        "Trace": row.trace_id,
    }
    said = [*facts.items(), *row.dimensions.items()]
    links = {"Open the trace": settings().trace_link(row.trace_id, row.span_id)}
    if row.item_id and row.item_id != st.query_params.get("search"):
        links = {"Every ruling on this item": url_of("verdicts", search=row.item_id), **links}
    links[row.monitor] = url_of("categories", monitor=row.monitor)
    return Folded(
        f"{ruling(row)} {md(' · '.join(filter(None, title)))}",
        [f"{name}: {text}" for name, text in texts.items() if text],
        links,
        figures_in_order(" · ".join(f"{k}: {v}" for k, v in said if v is not None)),
    )


def optional(
    label: str, parameter: str, options: list[str], width: int, *resets: str
) -> str | None:
    given = st.query_params.get(parameter)
    offered = list(dict.fromkeys([_ANY, *options, *([given] if given else [])]))
    words = f"Any {label.lower()}"
    return (
        choice(label, parameter, offered, words=lambda x: x or words, width=width, resets=resets)
        or None
    )


stop_if_empty()
st.session_state["_search"] = st.query_params.get("search", "")
search = st.text_input(
    "Search",
    key="_search",
    placeholder="Search by item, trace or span id",
    icon=":material/search:",
    label_visibility="collapsed",
    on_change=lambda: set_parameters(search=st.session_state["_search"].strip() or None),
)
if search:
    found = recall(browse, Scope(), search=search)
    monitors = counted(len({row.monitor for row in found.rows}), "monitor")
    conclusion(
        f"{counted(found.total, 'ruling')} by {monitors} on {search}, in all data."
        if found.total
        else f"No verdict has the item, trace or span id {search}."
    )
else:
    with filter_bar() as scope:
        monitor = optional("Monitor", "monitor", stored().choices["monitor"], 230, "category")
        names = recall(category_names, monitor) if monitor else []
        category = optional("Category", "category", names, 190)
        if st.query_params.get("decision") not in get_args(DecisionFilter):
            set_parameters(decision=None)
        decision = optional("Decision", "decision", list(get_args(DecisionFilter)), 160)
    narrowed = scope.only(monitor) if monitor else scope
    found = recall(browse, narrowed, category, cast(DecisionFilter | None, decision), limit=200)
    kind = _DECISION_WORDS.get(decision, f"{decision} ") if decision else ""
    whose = f" of {monitor}" if monitor else ""
    only = "; ".join([*([f"category {category}"] if category else []), *map(str, scope.filters)])
    only = only and f", with {only}"
    conclusion(f"{counted(found.total, f'{kind}verdict')}{whose} {period_words(scope)}{only}.")
    if monitor:
        link("categories", f"Can {monitor} be trusted?", monitor=monitor)

if found.total > len(found.rows):
    st.caption(
        f"The newest {len(found.rows):,} of {found.total:,}. Narrow the period to see others,"
        " or get them all with `judgewatch export verdicts`."
    )
shown = page_of(found.rows, _PAGE_SIZE, "verdicts")
folded_list([folded(row) for row in shown], "_verdicts", is_open=len(found.rows) <= 3)
