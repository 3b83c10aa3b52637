"""A view is its URL, others have the page open too, and an act can be taken back."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.review.weeks import WEEK, healthy, label_some, softened
from tests.support.browser import page_text, settle, visit
from tests.support.commands import run_json
from tests.support.traffic import configure, opened, store, verdicts

SETTINGS = """
[monitors.safety]
owner = "red"
[monitors.tone]
owner = "blue"
[pipelines.support]
monitors = ["tone"]
objective = 0.01
"""


@pytest.fixture
def served(data, serve):
    """`safety` has blocked too little for ten days, and `tone` misses much."""
    start = datetime.now(UTC) - 5 * WEEK
    with opened(data) as ws:
        configure(ws, SETTINGS)
        soft = healthy("safety", start, 35 * 24, lambda hour: 0.25 if hour < 25 * 24 else 0.03)
        store(ws, soft, sent := healthy("tone", start, 35 * 24))
        label_some(ws, sent, 0.7)
    return serve(data, dashboard=True)


def heading(page, words):
    return page.get_by_role("heading", level=2, name=words)


def link(page, name):
    return page.get_by_test_id("stMain").get_by_role("link", name=name, exact=True).first


def choose(page, box, option):
    page.get_by_role("combobox", name=box).fill(option)
    page.get_by_role("option", name=option).click()
    settle(page)


def test_the_first_screen_has_its_pictures_and_every_page_gives_the_same_recall(served, page):
    visit(page, served)
    expect(page.get_by_test_id("stPlotlyChart")).to_contain_text("Objective: 1%")
    states = page.get_by_role("table", name="The state of each monitor, by week")
    for part in (page.get_by_test_id("stPlotlyChart"), states, page.locator("figure img").nth(1)):
        expect(part).to_be_in_viewport(ratio=1)
    weeks = states.get_by_role("row").filter(has_text="safety").get_by_role("cell")
    said = [cell.get_attribute("aria-label") for cell in weeks.all()]
    assert (said[1], said[-1]) == ("No incident", "Needed attention")

    (row,) = (one for one in served.api("review")["scorecard"] if one["monitor"] == "tone")
    caught = f"{row['recall']['estimate']:.0%}"
    expect(link(page, caught)).to_be_attached()
    states.get_by_role("link", name="tone").click()
    expect(heading(page, "tone misses too much")).to_be_visible()
    expect(page.get_by_test_id("stMetricValue").last).to_have_text(caught)
    page.get_by_role("link", name="Human agreement").click()
    expect(heading(page, f"about {caught} of the bad ones")).to_be_visible()
    expect(page.get_by_test_id("stMetricValue").first).to_have_text(caught)

    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, served)
    assert page.locator(".items p").first.bounding_box()["width"] > 300
    page.get_by_test_id("stExpandSidebarButton").click()
    page.get_by_role("link", name="Incidents", exact=True).click()
    expect(heading(page, "attention")).to_be_visible()
    expect(page.get_by_test_id("stSidebar")).not_to_be_in_viewport()


def test_back_returns_to_the_week_and_team_whose_figures_the_links_gave(served, page):
    visit(page, served)
    page.get_by_role("button", name="Earlier").click()
    page.wait_for_url("**week=*")
    settle(page)
    choose(page, "Team", "red")
    expect(heading(page, "1 of 1 monitor")).to_be_visible()
    view, week = page.url, page.get_by_role("combobox", name="Week").input_value()
    (item,) = (
        x for x in served.api("review", week=week)["agenda"] if "blocking less" in x["title"]
    )
    then = item["detail"].split(" fewer blocks")[0]
    assert then not in served.api("incidents", monitor="safety")[0]["summary"]

    for name, shows in (("Chart", then), ("Verdicts", "allowed verdicts of safety")):
        link(page, name).click()
        expect(page.get_by_text(shows).first).to_be_visible()
        settle(page)
        page.go_back()
        expect(heading(page, "1 of 1 monitor")).to_be_visible()
        settle(page)
        assert page.url == view

    # One step for each choice, and one for the navigation bar, which takes the filters along.
    visit(page, served, "categories?monitor=tone&period=28d")
    page.get_by_role("link", name="Incidents", exact=True).click()
    page.wait_for_url("**/incidents?period=28d")
    settle(page)
    page.go_back()
    point = page.locator(".points .point").nth(20)
    expect(point).to_be_visible()
    settle(page)
    box = point.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator(".hovertext")).to_be_visible()
    page.mouse.down(), page.mouse.up()
    expect(heading(page, "verdicts of tone")).to_be_visible()
    settle(page)
    page.go_back()
    expect(page.get_by_role("button", name="Last 28 days")).to_be_visible()
    settle(page)
    assert page.url.endswith("categories?monitor=tone&period=28d")


def test_two_people_keep_actions_and_a_close_can_be_taken_back(served, page, colleague):
    for one in (page, colleague):
        visit(one, served, "?owner=red")
    page.get_by_role("button", name="Close review").click()
    expect(page.get_by_role("dialog")).to_contain_text("for the team red, with only monitor safety")

    address = "https://wiki.test/a_b?c=1&d=www.e"
    colleague.get_by_role("button", name="Add one").click()
    colleague.get_by_role("textbox", name="What").fill("Rol back")
    colleague.get_by_role("button", name="Save").click()
    expect(colleague.get_by_text("Saved under Decisions")).to_be_visible()
    settle(colleague)
    colleague.get_by_role("button", name="Edit").click()
    colleague.get_by_role("textbox", name="What").fill(f"Roll back, see {address}.")
    colleague.get_by_role("button", name="Save").click()
    expect(colleague.get_by_role("link", name="wiki.test")).to_have_attribute("href", address)
    assert colleague.get_by_role("link", name="wiki.test").text_content() == address
    settle(colleague)
    colleague.get_by_role("button", name="Remove").click()
    expect(colleague.get_by_text("Removed: Roll back")).to_be_visible()
    assert served.api("actions") == []
    colleague.get_by_role("button", name="Undo").click()
    expect(colleague.get_by_role("button", name="Mark done")).to_be_visible()
    assert served.api("review", owner="blue")["notes"] == []

    page.get_by_role("button", name="Freeze it").click()
    expect(page.get_by_text("Closed by anonymous")).to_be_visible()
    assert "Roll back, see" in page_text(page)
    assert f"<{address}>" in served.api("report", owner="red", format="md")["text"]

    page.get_by_text("Closed: ").click()
    page.get_by_role("button", name="Show today's figures").click()
    expect(page.get_by_role("button", name="Back to the closed review")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Report").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Markdown").click()
    assert "Closed by" not in download.value.path().read_text()

    page.go_back()
    page.get_by_role("button", name="Reopen review").click()
    page.get_by_role("button", name="Reopen it").click()
    expect(page.get_by_role("button", name="Close review")).to_be_visible()
    assert len(served.api("review", owner="red")["notes"]) == 1


def test_a_monitor_s_page_keeps_to_one_monitor_and_lists_every_category(data, serve, page):
    with opened(data) as ws:
        for number in range(14):
            store(ws, verdicts(40, 10, category=f"topic-{number}"))
        store(ws, verdicts(40, 5, monitor="pii"))
    served = serve(data, dashboard=True)
    visit(page, served, "categories")
    assert page.url.endswith("monitor=safety")
    expect(page.get_by_role("row").filter(has_text="topic-")).to_have_count(14)
    visit(page, served, "categories?monitor=safety&monitors=pii")
    expect(heading(page, "pii")).to_be_visible()
    assert "safety" not in page_text(page)

    visit(page, served, "verdicts?monitor=safety&category=topic-3&decision=block")
    expect(heading(page, "10 blocked verdicts of safety")).to_contain_text("category topic-3")
    choose(page, "Monitor", "pii")
    expect(heading(page, "5 blocked verdicts of pii in all data.")).to_be_visible()


def test_a_filter_leaves_out_incidents_of_other_traffic(data):
    sent = softened(service="shop", judge_version="old")
    sent[-120 * 24 :] = [replace(one, judge_version="new") for one in sent[-120 * 24 :]]
    with opened(data) as ws:
        store(ws, sent, healthy("tone", service="blog"))

    def listed(*flags):
        return [one["kind"] for one in run_json("incidents", "--data", data, *flags)]

    assert listed("--service", "shop") == listed("--judge-version", "new") == ["drop"]
    assert listed("--service", "blog") == listed("--judge-version", "old") == []
