"""The frame around every page."""

import streamlit as st

from judgewatch.model.errors import JudgewatchError, UnavailableError
from judgewatch_dashboard.spot_checks.labelling import labelling_page
from judgewatch_dashboard.widgets.address import TITLES, follow_links
from judgewatch_dashboard.widgets.login import enter, sign_in_page, signed_in_as
from judgewatch_dashboard.widgets.person import SIGNED_IN, keep_name
from judgewatch_dashboard.widgets.server import refresh, telling_the_age
from judgewatch_dashboard.widgets.text import md

st.set_page_config(layout="wide", page_icon=":material/balance:")
pages = [
    st.Page(f"{name}/page.py", title=title, url_path=name, default=name == "this_week")
    for name, title in TITLES.items()
]
role = enter()
page = st.navigation(pages, position="top" if role in ("full", "viewer") else "hidden")
st.set_page_config(page_title=f"{page.title} · judgewatch")
if not role:
    sign_in_page()
    st.stop()
keep_name()
follow_links()
st.session_state["_tables"] = 0  # A table keeps its number, and so its place, from run to run.

try:
    known = refresh()
    # Beside the navigation there is no room for a name too.
    place = None if st.session_state.get(SIGNED_IN) else "_status"
    with st.container(horizontal=True, vertical_alignment="center", key=place):
        if known.simulated:
            st.badge("Simulated demo data", icon=":material/science:", color="gray")
        age = st.empty()
        signed_in_as()
    if role == "labeller":  # At whatever address.
        labelling_page()
        st.stop()
    if known.settings_problem:
        st.error(md(known.settings_problem), title="The edited settings are not in force")
    if known.cluster_warning:
        st.warning(md(known.cluster_warning), title="The newest figures are incomplete")
    with telling_the_age(age):
        page.run()
except UnavailableError as error:
    st.set_page_config(run_every=5)
    st.error(md(error), title="No figures can be shown just now")
except JudgewatchError as error:
    st.error(md(error), title="This view cannot be shown")
    if st.button("Start again without filters"):
        st.query_params.clear()
        st.rerun()
