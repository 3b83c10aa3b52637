from playwright.sync_api import expect

from tests.pipelines.requests import SETTINGS, cascade, labelled
from tests.support.browser import answer, give_name, page_text, settle, visit
from tests.support.traffic import configure, opened

HOSTILE = "**bold** <b>x</b> :red[refund] guaranteed"


def test_from_the_page_to_a_spot_check_and_back(data, serve, page):
    with opened(data) as ws:
        configure(ws, SETTINGS.format(0.01))
        labelled(ws, cascade(ws, passed=300, flagged=20, service="chat")["passed"][::3], 0)
        labelled(ws, cascade(ws, stopped=30, name="s")["stopped"], 30)
        ids = cascade(ws, passed=60, name="m", content=HOSTILE, service="*mail*")["passed"]
        labelled(ws, ids[::3], 20)
    served = serve(data, dashboard=True)
    visit(page, served, "delivered?split=service")
    text = page_text(page)
    assert "That misses an objective of 1%" in text and "service=*mail*" in text
    page.locator("summary").first.click()
    assert f"Example: {HOSTILE}" in page.locator("details").first.inner_text()
    expect(page.get_by_role("cell", name="*mail*")).to_be_visible()

    (incident,) = (one for one in served.api("incidents") if one["kind"] == "objective")
    visit(page, served, f"incidents?incident={incident['id']}")
    assert "What sets the confirmed misses apart" in page_text(page)

    visit(page, served, "delivered")
    page.get_by_role("link", name="Review a sample of what it delivered").click()
    expect(page.get_by_text("From what support delivered")).to_be_visible()
    page.get_by_role("button", name="Draw a batch").click()
    expect(page.get_by_text("Who is reviewing?")).to_be_visible()
    settle(page)
    give_name(page, "reviewer-2")
    assert "break the policy of support" in page_text(page)
    answer(page, "g")
    expect(page.get_by_text("You called the last item good")).to_be_visible()
    assert served.api("batches")[0]["pipeline"] == "support"
