"""An upload is previewed and settled in the browser before anything is stored."""

from playwright.sync_api import expect

from tests.support.browser import page_text, settle, visit


def upload(page, name, content):
    file = {"name": name, "mimeType": "text/csv", "buffer": content.encode()}
    page.locator("input[type=file]").set_input_files(file)


def answer(page, question, choice):
    page.get_by_test_id("stRadio").filter(has_text=question).get_by_text(choice).click()
    settle(page)


def test_upload_settle_store_and_undo(data, serve, page):
    served = serve(data, dashboard=True)
    visit(page, served, "data_health")
    upload(
        page, "v.csv", "item;guard;result;date;**x**\na;m;pass;03/04/2026;\nb;m;fail;04/04/2026;\n"
    )
    expect(page.get_by_role("button", name="Store 1 verdict")).to_be_disabled()
    answer(page, "dates", "Day first")
    expect(page.get_by_role("button", name="Store 2 verdicts")).to_be_enabled()
    assert "Columns not read: '**x**'" in page_text(page)
    assert served.api("imports") == []
    page.get_by_role("button", name="Store 2 verdicts").click()
    expect(page.get_by_text("Stored 2 new verdicts")).to_be_visible()
    assert served.api("export/verdicts")[0]["time"] == "2026-04-03T00:00:00+00:00"

    visit(page, served, "human_agreement")
    upload(page, "l.csv", "Item,Human label\na,yes\nb,\n,block\n")
    answer(page, "yes", "Bad")
    expect(page.get_by_text("1 row cannot be stored")).to_be_visible()
    page.get_by_role("button", name="Store 1 label").click()
    expect(page.get_by_text("The labels reach 1 monitor")).to_be_visible()
    assert [(x["item_id"], x["label"]) for x in served.api("export/labels")] == [("a", "block")]

    visit(page, served, "data_health")
    page.get_by_test_id("stSelectbox").filter(has_text="Undo an import").locator("input").click()
    page.get_by_role("option", name="1: v.csv").click()
    page.get_by_role("button", name="Undo import 1 and its 2 rows").click()
    expect(page.get_by_text("removed 2 rows")).to_be_visible()
    assert served.api("export/verdicts") == []
