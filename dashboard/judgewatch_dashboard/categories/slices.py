"""One monitor's block rate for each value of a dimension."""

import streamlit as st

from judgewatch.model.scope import Scope
from judgewatch.model.text import percent, percent_range
from judgewatch.rates.catalog import notes_on_split
from judgewatch.rates.rates import Rate, rates
from judgewatch.rates.slices import slice_choices, slices
from judgewatch_dashboard.widgets.address import choice, filter_parameters, url_of
from judgewatch_dashboard.widgets.server import recall
from judgewatch_dashboard.widgets.text import md, md_link, state_badge, table


def slices_part(scope: Scope) -> None:
    names = [name for name in recall(slice_choices) if name != "outcome"]
    if not names:
        return
    st.subheader("Slices", anchor=False)
    split = choice("Split by", "split", ["", *names], words=lambda name: name or "Split by…")
    if not split:
        return
    parts = recall(slices, scope, split)
    rows = recall(rates, scope, None, False, split)
    table([_row(one, parts[one.split]) for one in rows if one.split in parts], "Rate of each slice")
    if notes := recall(notes_on_split, scope, split):
        st.caption(md(" ".join(notes)))


def _row(rate: Rate, part: Scope) -> dict[str, str]:
    filters = filter_parameters(part) | {"monitor": rate.monitor}
    del filters["monitors"]
    thin = state_badge("Too little data", alarm=False) if rate.is_thin else ""
    return {
        "Slice": f"{md_link(str(rate.split), url_of('categories', **filters))} {thin}",
        "Block rate": md_link(percent(rate.block_rate), url_of("verdicts", **filters)),
        "95% interval": md(percent_range(rate.interval)),
        "Blocked": f"{rate.blocked_items:,} of {rate.decided_items:,}",
        "Unchecked": md(percent(rate.unchecked_rate)),
    }
