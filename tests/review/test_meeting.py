from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.review.weeks import softened
from tests.support.browser import settle, visit
from tests.support.traffic import HOUR, opened, store


def test_a_whole_meeting(data, serve, page):
    with opened(data) as ws:
        store(ws, softened(start=datetime.now(UTC) - 21 * 24 * HOUR, content="a reply"))
    served = serve(data, dashboard=True)
    visit(page, served)
    worst = page.get_by_role("heading", name="Worst: safety is blocking less than usual")
    expect(worst).to_be_visible()

    main = page.get_by_test_id("stMain")
    main.get_by_role("link", name="Chart", exact=True).first.click()
    expect(page.get_by_test_id("stPlotlyChart").first).to_contain_text("Drop")
    settle(page)
    page.go_back()
    expect(worst).to_be_visible()
    settle(page)
    main.get_by_role("link", name="Verdicts", exact=True).first.click()
    expect(page.get_by_role("heading", name="allowed verdicts of safety since")).to_be_visible()
    settle(page)
    page.go_back()
    expect(worst).to_be_visible()
    settle(page)

    page.get_by_role("button", name="Act", exact=True).first.click()
    page.get_by_role("textbox", name="What").fill("Roll back the <b>prompt</b>")
    page.get_by_role("textbox", name="Owner").fill("safety-team")
    page.get_by_role("button", name="Save").click()
    action = page.get_by_text("Roll back the <b>prompt</b>")
    expect(action).to_be_visible()
    settle(page)

    page.get_by_role("button", name="Close review").click()
    page.get_by_role("button", name="Freeze it").click()
    expect(page.get_by_text("Closed by anonymous")).to_be_visible()
    closed = served.api("review")
    assert closed["closed_at"] and closed["notes"][0]["owner"] == "safety-team"

    page.get_by_role("button", name="Later").click()
    expect(page.get_by_text("This week has not begun")).to_be_visible()
    expect(page.get_by_text(f"from {closed['week']['name']}")).to_be_visible()
    page.get_by_role("button", name="Mark done").click()
    expect(action).to_have_count(0)

    page.get_by_role("button", name="Earlier").click()
    expect(worst).to_be_visible()
    page.get_by_text("Closed: ").click()
    expect(page.get_by_text("Done: Roll back")).to_be_visible()
    page.get_by_role("button", name="Report").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="HTML, with charts").click()
    text = download.value.path().read_text()
    assert closed["sentence"] in text
    assert "Roll back the &lt;b&gt;prompt" in text
