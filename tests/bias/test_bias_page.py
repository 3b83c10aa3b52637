from playwright.sync_api import expect

from benchmarks.bias_world import World, simulate
from tests.bias.judged import judge
from tests.support.browser import page_text, settle, visit
from tests.support.traffic import opened

MARKED = "**审核** <b>`x`</b>"


def test_a_reader_goes_from_the_overview_to_the_examples(data, serve, page):
    with opened(data) as ws:
        ws.record(simulate(World(items=400, own_bonus=2), seed=1))
        judge(ws, MARKED, [{"outcome": "allow"}])
    served = serve(data, dashboard=True)
    served.api("bias")  # On a loaded machine the first answer may outlast the page's wait.
    visit(page, served, "judge_bias")
    main = page.get_by_test_id("stMain")
    expect(main).to_contain_text("1 of the 3 monitors with enough data shows bias; judge grades")
    expect(main).to_contain_text("Favours its own")
    assert MARKED in page_text(page)

    page.get_by_role("link", name="See the checks").first.click()
    preference = page.locator(".st-key-check_self_preference")
    expect(preference).to_contain_text("The judge is softer on its own family")
    expect(preference).to_be_in_viewport()
    preference.get_by_text("Figures and examples").click()
    expect(preference.get_by_text("written by gpt-4o-mini").first).to_be_visible()

    thresholds = page.locator(".st-key-check_thresholds")
    thresholds.get_by_text("70%", exact=True).click()
    expect(thresholds).to_contain_text("For 70% recall, try blocking scores below")
    settle(page)
    assert "target=0.7" in page.url
    expect(thresholds).not_to_contain_text("For 90% recall")

    (box := page.get_by_role("combobox", name="Monitor")).scroll_into_view_if_needed()
    settle(page)  # A scroll would close its list.
    box.fill("All")
    page.get_by_role("option", name="All monitors").click()
    page.wait_for_url(lambda url: "target" not in url)
