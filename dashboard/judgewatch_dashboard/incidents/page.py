"""The Incidents page: the list, or the incident that the URL names."""

import streamlit as st

from judgewatch_dashboard.incidents.detail import incident_page
from judgewatch_dashboard.incidents.listing import incident_list
from judgewatch_dashboard.widgets.first_verdict import note_first_check, stop_if_empty

stop_if_empty()
st.set_page_config(run_every=15)
note_first_check(needed=True)
if chosen := st.query_params.get("incident"):
    incident_page(chosen)
else:
    incident_list()
