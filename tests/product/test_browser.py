"""The main job in a real browser: from OTLP to a flagged drop and the verdicts behind it."""

from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import numpy as np
from playwright.sync_api import expect

from tests.support.browser import page_text, settle, visit
from tests.support.commands import eventually, run, run_json
from tests.support.otlp import post, span
from tests.support.traffic import HOUR, opened, store, verdict, verdicts

HOSTILE = "<img src=x onerror=alert(1)> **bold** [a](http://x.test) :tada: $x$ <!channel>"


def send_hours(served, first, last, rate, rng):
    """Traffic for the hours from `first` to `last` hours ago."""
    this_hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    end = datetime.now(UTC) if last == 0 else this_hour - last * HOUR
    start = this_hour - first * HOUR
    times = (start + n * HOUR / 60 for n in range(int((end - start) / HOUR * 60)))
    labels = ("allow", "block")
    post(served, [span(labels[rng.random() < rate], at=at, category="chat") for at in times])


def traces_of(chart):
    return chart.locator(".js-plotly-plot").evaluate("plot => plot.data")


def test_a_drop_sent_over_otlp_appears_on_the_page_and_on_the_chart(data, serve, page):
    served = serve(data, dashboard=True)
    visit(page, served, "categories")
    expect(page.get_by_text("No verdicts yet")).to_be_visible()

    rng = np.random.default_rng(1)
    send_hours(served, 15 * 24, 8, 0.2, rng)
    chart = page.get_by_test_id("stPlotlyChart").first
    expect(chart).to_be_visible()
    assert "drop" not in [one["kind"] for one in served.api("incidents")]
    expect(chart).not_to_contain_text("Drop")

    send_hours(served, 8, 0, 0.02, rng)
    eventually(lambda: [one["kind"] for one in served.api("incidents")] == ["drop"], 120)
    expect(chart).to_contain_text("Drop", timeout=120_000)
    expect(page.get_by_role("heading", level=2).first).to_contain_text("blocking less than usual")
    assert "Expected" in [trace["name"] for trace in traces_of(chart)]

    page.get_by_role("link", name="Chart", exact=True).first.click()
    page.wait_for_url("**/incidents?incident=*")
    expect(page.get_by_text("fewer blocks than expected").first).to_be_visible()
    settle(page)


def test_a_day_is_the_same_in_chart_and_table_whatever_the_host_zone(data, serve, page):
    (data / "judgewatch.toml").write_text('timezone = "America/Los_Angeles"')
    served = serve(data, dashboard=True, env={"TZ": "Asia/Shanghai"})
    post(served, [span("block", at=datetime(2026, 3, 9, 6, 30, tzinfo=UTC))])
    (row,) = run_json("rates", "--data", data, "--by", "day")
    assert row["bucket"] == "2026-03-08T00:00:00-08:00"
    assert "2026-03-08" in run("rates", "--data", data, "--by", "day").stdout

    visit(page, served, "categories?by=day")
    chart = page.get_by_test_id("stPlotlyChart").first
    (point,) = [trace for trace in traces_of(chart) if trace.get("mode") == "markers"]
    assert point["x"][0].startswith("2026-03-08")
    assert "Sun 8 Mar" in point["text"][0]

    # The point leads to a day of 23 hours.
    box = chart.locator(".points .point").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(chart.locator(".hovertext")).to_be_visible()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.wait_for_url("**/verdicts?*")
    query = parse_qs(urlsplit(page.url).query)
    since, until = (datetime.fromisoformat(query[end][0]) for end in ("since", "until"))
    assert until - since == timedelta(hours=23)
    expect(page.get_by_text("2026-03-08T23:30:00-07:00")).to_be_visible()


def test_a_point_of_a_small_chart_leads_to_its_own_categorys_verdicts(data, serve, page):
    with opened(data) as ws:
        for blocks, name in enumerate(["few", "some", "many", HOSTILE], 1):
            store(ws, verdicts(40, 10 * blocks, category=name))
    visit(page, serve(data, dashboard=True), "categories")
    grid = page.get_by_test_id("stPlotlyChart").last
    titles = grid.locator(".annotation-text").all_text_contents()
    assert titles == [HOSTILE[:35] + "…", "many", "some", "few"]

    point = grid.locator(".subplot.x3y3 .points .point").first
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(grid.locator(".hovertext")).to_contain_text("20 of 60 blocked")
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.wait_for_url("**/verdicts?*category=some*")
    expect(page.get_by_role("heading", level=2)).to_contain_text("60 verdicts")


def test_filters_follow_the_user_and_numbers_lead_to_verdicts(data, serve, page):
    with opened(data) as ws:
        store(ws, verdicts(30, 10, service="shop"), verdicts(60, 0, service="blog"))
        store(ws, [verdict(name, item_id="reply-7", trace_id="ab12") for name in ("pii", "tone")])
    served = serve(data, dashboard=True)
    visit(page, served, "categories")
    page.get_by_role("button", name="Filters").click()
    page.get_by_role("combobox", name="Service").fill("shop")
    page.get_by_role("option", name="shop").click()
    expect(page.get_by_text("safety blocked 25.0% of 40")).to_be_visible()
    assert "service=shop" in page.url

    page.reload()
    behind = page.get_by_role("link", name="10", exact=True).get_attribute("href")
    page.get_by_test_id("stTopNav").get_by_role("link", name="Verdicts").click()
    expect(page.get_by_role("heading", name="40 verdicts in all data")).to_be_visible()
    visit(page, served, behind.removeprefix("./"))
    expect(page.get_by_role("heading", name="10 blocked verdicts of safety")).to_be_visible()

    page.get_by_role("textbox", name="Search").fill("AB12")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="2 rulings by 2 monitors")).to_be_visible()


def test_stored_text_stays_text_on_every_page(data, serve, page):
    fields = dict.fromkeys(("monitor", "category", "explanation", "content", "service"), HOSTILE)
    with opened(data) as ws:
        store(ws, verdicts(40, 10, judge_version=HOSTILE, **fields))
        store(ws, [verdict(HOSTILE, HOSTILE, explanation="a\0b\ud800", item_id="odd")])
    served = serve(data, dashboard=True)
    for path in ("categories", "verdicts", "data_health"):
        visit(page, served, path)
        assert HOSTILE in page_text(page), path
    for path in (
        "",
        "categories",
        "incidents",
        "human_agreement",
        "spot_checks",
        "judge_bias",
        "verdicts",
        "data_health",
    ):
        visit(page, served, path)
        assert (
            page.locator("img[src=x], a[href*='x.test']:not([href*='?']), .katex").count() == 0
        ), path


def test_data_health_shows_what_was_rejected_and_how_to_map_a_label(data, serve, page):
    served = serve(data, dashboard=True)
    post(served, [span("dubious"), span(monitor=""), span(None, None)])
    visit(page, served, "data_health")
    for words in (
        "verdict with no monitor name",
        'labels.dubious = "?"',
        "Span with no verdict",
    ):
        expect(page.get_by_text(words)).to_be_visible()
