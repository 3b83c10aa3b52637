import csv
import shlex
import socket
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

import judgewatch_dashboard
from judgewatch.model.calendar import now
from judgewatch.runtime.client import LocalClient
from judgewatch_dashboard.widgets import server as dashboard_server
from tests.causes.streams import send, stream
from tests.support.browser import give_name, page_text, settle, visit
from tests.support.commands import Served, eventually, run
from tests.support.traffic import configure, opened

HOURS = 15 * 24
ONSET = HOURS - 10
VERSION = "<b>*v2*</b> :tada:"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    data = tmp_path_factory.mktemp("incidents") / "data"
    data.mkdir()
    start = now() - timedelta(hours=HOURS)
    with opened(data) as ws:
        configure(ws, "[monitors.planned]")
        send(
            ws,
            stream(0.2, 60, until=ONSET, judge_version="v1"),
            stream(0.01, 60, since=ONSET, until=HOURS, judge_version=VERSION),
            start=start,
        )
    with Served(data, dashboard=True) as server:
        yield server


def test_a_reviewer_goes_from_the_list_to_the_cause_and_acts(page, served, tmp_path):
    visit(page, served, "incidents")
    listed = page_text(page)
    assert "1 incident needs attention: guard is blocking less than usual." in listed
    assert "Never seen" in listed

    page.get_by_role("link", name="Details").click()
    expect(page.get_by_role("heading", name="Before and after")).to_be_visible()
    settle(page)
    assert f"follows judge version {VERSION}" in page_text(page)
    expect(page.get_by_test_id("stPlotlyChart")).to_have_count(2)
    expect(page.get_by_role("link", name="Have people review a sample")).to_be_visible()

    button = page.get_by_role("button", name="Export all")
    with page.expect_download() as download:
        button.click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert f"{len(list(csv.DictReader(file))):,}" in button.inner_text()

    page.get_by_role("button", name="Comment").click()
    page.get_by_label("Your comment").fill("**not bold**")
    page.get_by_role("button", name="Add comment").click()
    expect(page.get_by_test_id("stText").filter(has_text="**not bold**")).to_be_visible()

    page.get_by_role("button", name="Accept new level").click()
    page.get_by_role("button", name="Accept it").click()
    expect(page.get_by_test_id("stAlert")).to_contain_text("Give a reason")
    page.get_by_label("Why this level is right").fill("Policy relaxed")
    page.get_by_role("button", name="Accept it").click()
    expect(page.get_by_text("New level accepted")).to_be_visible()
    [incident] = served.api("incidents")
    assert incident["resolved_at"] is not None

    undone = served.http.post(f"/api/v1/incidents/{incident['id']}/reopen", json={"by": "a-script"})
    assert [step["verb"] for step in undone.json()["history"]] == ["comment", "accept", "reopen"]


def test_a_name_stays_with_its_browser_and_does_not_travel_with_a_link(page, colleague, served):
    name, (incident,) = "réviseur; 一", served.api("incidents")
    visit(page, served, f"incidents?incident={incident['id']}")
    page.get_by_role("button", name="As anonymous").click()
    give_name(page, name)
    expect(page.get_by_label("Your name")).to_have_count(0)
    assert page.url.endswith(f"/incidents?incident={incident['id']}")
    colleague.goto(f"{page.url}&as=reviewer-1")
    page.reload()
    for browser, who in ((page, name), (colleague, "anonymous")):
        browser.get_by_role("button", name="Comment").click()
        browser.get_by_label("Your comment").fill("Seen")
        browser.get_by_role("button", name="Add comment").click()
        eventually(lambda: f"{who} commented" in page_text(browser))  # noqa: B023
        colleague.reload()

    page.get_by_role("link", name="This week").click()
    page.get_by_role("button", name="Add one").click()
    expect(page.get_by_label("Your name")).to_have_value(name)
    give_name(page, "reviewer-2")
    assert "reviewer" not in page.url
    page.reload()
    page.get_by_role("button", name="Add one").click()
    expect(page.get_by_label("Your name")).to_have_value("reviewer-2")


def test_a_link_to_an_unknown_incident_leads_back_to_the_list(page, served):
    visit(page, served, "incidents?incident=nonesuch")
    assert "There is no such incident." in page_text(page)
    expect(page.get_by_role("link", name="All incidents")).to_be_visible()


def test_a_deploy_is_recorded_through_the_api(served):
    recorded = served.http.post("/api/v1/deploys/record", json={"version": "abc", "service": "x"})
    assert served.api("deploys") == [recorded.json()]
    refused = served.http.post("/api/v1/deploys/record", json={"version": "abc", "monitor": "y"})
    assert (refused.status_code, "No monitor is called" in refused.text) == (400, True)


def test_stopped_checks_are_never_shown_as_all_clear(ws, monkeypatch):
    send(ws, stream(0.1, 20))
    monkeypatch.setattr(dashboard_server, "client", lambda: LocalClient(ws))
    monkeypatch.setattr("judgewatch_dashboard.widgets.login.enter", lambda: "full")
    # Streamlit leaves the page as `__main__`, which later tests' child processes would run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    app = AppTest.from_file(Path(judgewatch_dashboard.__file__).with_name("app.py"))
    app.session_state[dashboard_server.ROLE] = "full"
    app.run(timeout=120).switch_page("incidents/page.py").run(timeout=120)
    assert "but the checks have stopped" in app.header[0].value
    assert "Nothing is checked" in app.error[0].value


def test_a_window_is_excluded_and_taken_back_on_the_page(page, served):
    visit(page, served, "incidents")
    page.get_by_text("Exclude a window").click()
    page.get_by_role("textbox", name="From").fill("2026-03-09 10:00")
    page.get_by_role("textbox", name="Until").fill("2026-03-09 14:00")
    page.get_by_role("textbox", name="Reason").fill("Drill")
    page.get_by_role("button", name="Exclude", exact=True).click()
    expect(page.get_by_text("all monitors: Drill")).to_be_visible()
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("all monitors: Drill")).to_have_count(0)


@pytest.mark.parametrize(
    ("opener", "field", "submit", "stored"),
    [
        ("Comment", "Your comment", "Add comment", "commented"),
        ("Assign", "Person or team", "Save", "assigned it to typed meanwhile"),
        ("Mute", None, "Mute alerts", "muted it until"),
        ("Close", "Why", "Close incident", "closed it as real"),
    ],
)
def test_a_colleagues_act_does_not_drop_a_form(page, served, opener, field, submit, stored):
    (incident,) = served.api("incidents")
    route = f"/api/v1/incidents/{incident['id']}"
    visit(page, served, f"incidents?incident={incident['id']}")
    page.get_by_role("button", name=opener).first.click()
    if field:
        page.get_by_label(field, exact=True).fill("typed meanwhile")
    served.http.post(f"{route}/acknowledge", json={"by": "reviewer-2"}).raise_for_status()
    page.get_by_role("button", name=submit).click()
    expect(page.get_by_test_id("stToast")).to_contain_text(stored)
    *_, theirs, mine = served.http.get(route).json()["handling"]["history"]
    assert (theirs["verb"], mine["verb"]) == ("acknowledge", opener.lower())
    served.http.post(f"{route}/{'reopen' if opener == 'Close' else 'unmute'}").raise_for_status()


def test_an_open_page_follows_a_colleague_and_keeps_a_refused_text(page, colleague, served):
    (incident,) = served.api("incidents")
    for browser in (page, colleague):
        visit(browser, served, f"incidents?incident={incident['id']}")
        browser.get_by_role("button", name="Accept new level").click()
        browser.get_by_label("Why this level is right").fill("Policy relaxed")
    colleague.get_by_role("button", name="Accept it").click()
    expect(page.get_by_text("New level accepted")).to_be_visible()
    page.get_by_role("button", name="Accept it").click()
    expect(page.get_by_test_id("stAlert")).to_contain_text("has no new level to accept")
    expect(page.get_by_label("Why this level is right")).to_have_value("Policy relaxed")
    colleague.get_by_role("button", name="Reopen").click()
    expect(colleague.get_by_test_id("stToast").filter(has_text="reopened it")).to_be_visible()


def test_open_pages_follow_an_import_new_settings_and_a_failing_target(page, serve, data, tmp_path):
    (config := tmp_path / "elsewhere.toml").write_text("")
    served = serve(data, f"--config={config}", dashboard=True)
    visit(page, served, "incidents")
    *words, file, flag, folder = shlex.split(page.get_by_text("import verdicts").inner_text())
    (tmp_path / file).write_text(f"time,monitor,decision\n{now().isoformat()},first,block\n")
    run(*words[1:], tmp_path / file, flag, folder)
    expect(page.get_by_test_id("stMain")).not_to_contain_text("No verdicts yet")
    config.write_text("[monitors.planned]")
    expect(page.get_by_test_id("stMain")).to_contain_text("planned")

    visit(page, served, "data_health")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        config.write_text(f'[alerts.targets.pager]\nkind = "alertmanager"\nurl = "{url}"')
        eventually(lambda: served.api("alerts/status"))
        served.http.post("/api/v1/alerts/test", json={})
        expect(page.get_by_role("heading").first).to_contain_text("not reaching 1 target")
