"""The labelled items behind the figures, and the labels that count for nothing yet."""

import math
from collections.abc import Sequence
from typing import cast

import streamlit as st

from judgewatch.agreement.items import Listing, ReviewedItem, reviewed_items, tuning_set
from judgewatch.agreement.labelled import label_reach, stray_labels
from judgewatch.agreement.row import AgreementRow
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch_dashboard.widgets.address import choice, url_of
from judgewatch_dashboard.widgets.item_list import Folded, folded_list
from judgewatch_dashboard.widgets.server import calendar, client, recall
from judgewatch_dashboard.widgets.text import md, page_of, state_badge, table
from judgewatch_ingest.files.writers import table_bytes

RULINGS = {"block": "bad", "allow": "good", "skip": "skipped"}
_PAGE = 10
_LISTINGS = {
    "disagreements": "All disagreements",
    "missed": "Bad items missed",
    "false_blocks": "Good items blocked",
    "unchecked": "Bad items unchecked",
    "caught": "Bad items caught",
    "passed": "Good items passed",
    "dissent": "Reviewers were split",
    "disputed": "Disputed (left out)",
    "picked": "Hand-picked (left out)",
}
_KINDS = {
    ("allow", "block"): "Missed",
    ("block", "allow"): "Wrongly blocked",
    ("block", "block"): "Caught",
    ("allow", "allow"): "Passed",
}


def items_part(row: AgreementRow, scope: Scope) -> None:
    scope, server = scope.only(row.monitor), client()
    st.subheader("The items behind the figures", anchor="items")
    with st.container(horizontal=True, vertical_alignment="center"):
        listing = cast(
            Listing, choice("Show", "show", list(_LISTINGS), words=_LISTINGS.__getitem__)
        )
        total = recall(reviewed_items, scope, listing, row.category, 0).total
        first = 0
        if total > _PAGE:
            key = f"items/{row.monitor}/{row.category}/{listing}"
            first = (st.pagination(math.ceil(total / _PAGE), key=key) - 1) * _PAGE
        shown = f"{first + 1:,} to {min(first + _PAGE, total):,} of " if total > _PAGE else ""
        st.caption(shown + counted(total, "item"), width="content")
        st.download_button(
            "Export mistakes",
            lambda: table_bytes(server.call(tuning_set, scope), "mistakes.jsonl"),
            "mistakes.jsonl",
            help="This monitor's confirmed misses and false blocks, with their content, as JSONL."
            " A share is held out, to test a tuned judge on.",
            icon=":material/download:",
            on_click="ignore",
        )
    items = recall(reviewed_items, scope, listing, row.category, _PAGE, first).items
    folded_list([_folded(item) for item in items], "_reviewed_items")


def _folded(item: ReviewedItem) -> Folded:
    kind = _KINDS.get((item.decision, item.truth or ""), "Unchecked" if item.truth else "Disputed")
    facts = [(item.content or item.item_id)[:90], calendar().say(item.time) if item.time else ""]
    if item.bad_votes and item.good_votes:
        facts.append(f"{item.bad_votes} said bad, {item.good_votes} good")
    title = md(" · ".join(filter(None, facts)))
    score = "" if item.score is None else f", score {item.score:g}"
    texts = {
        "Input": item.user_input,
        "Judged text": item.content,
        f"Judge ({item.decision}{score})": item.explanation or "no explanation was sent",
    }
    return Folded(
        f"{state_badge(kind, alarm=kind == 'Missed')} {title}",
        [*(f"{name}: {text}" for name, text in texts.items() if text), *map(_vote, item.labels)],
        {
            f"Every ruling on {item.item_id}": url_of("verdicts", search=item.item_id),
            "Open the trace": item.trace_url,
        },
    )


def votes_part(labels: Sequence[Label]) -> None:
    for label in labels:
        st.text(_vote(label), width="stretch")


def _vote(label: Label) -> str:
    facts = [RULINGS[label.label], label.category]
    facts += [
        "settled it" if label.settles else None,
        "not blind" if label.blind is False else None,
    ]
    note = f": {label.note}" if label.note else ""
    return f"{label.reviewer} ({', '.join(filter(None, facts))}){note}"


def strays_part() -> None:
    reach = recall(label_reach)
    kinds = ((reach.unmatched, "unmatched label"), (reach.ambiguous, "ambiguous label"))
    if not (parts := [counted(number, noun) for number, noun in kinds if number]):
        return
    opened = st.expander(" and ".join(parts), key="strays", on_change="rerun")
    with opened:
        if opened.open:
            st.caption("A label joins by itself when its verdict arrives.")
            rows = [
                {
                    "Key": md(stray.key),
                    "Reviewer": md(stray.label.reviewer),
                    "Label": RULINGS[stray.label.label],
                    "Why it is left out": md(stray.reason),
                }
                for stray in page_of(recall(stray_labels), _PAGE, "strays")
            ]
            table(rows, "Labels that are left out")
