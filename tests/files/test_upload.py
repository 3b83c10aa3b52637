"""An upload is previewed and settled in the browser before anything is stored."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from judgewatch_dashboard.widgets.upload_controls import CONTROLS, in_page_words
from judgewatch_ingest.files import options
from tests.support.browser import page_text, settle, visit

SHEET = f"“{CONTROLS['sheet']}”"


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

    page.context.add_cookies([{"name": "judgewatch_name", "value": "r1", "url": served.dashboard}])
    visit(page, served, "human_agreement")
    upload(page, "l.csv", "Item,Human label\na,yes\nb,\n,block\n")
    answer(page, "yes", "Bad")
    expect(page.get_by_text("1 row cannot be stored")).to_be_visible()
    page.get_by_role("button", name="Store 1 label").click()
    expect(page.get_by_text("The labels reach 1 monitor")).to_be_visible()
    (label,) = served.api("export/labels")
    assert (label["item_id"], label["label"], label["reviewer"]) == ("a", "block", "r1")
    page.get_by_role("button", name="Undo this upload").click()
    expect(page.get_by_text("removed 1 row")).to_be_visible()
    assert served.api("export/labels") == []

    visit(page, served, "data_health")
    choose(page, "Undo an import", "1: v.csv")
    page.get_by_role("button", name="Undo import 1 and its 2 rows").click()
    expect(page.get_by_text("removed 2 rows")).to_be_visible()
    assert served.api("export/verdicts") == []


def choose(page, control, choice):
    settle(page)
    page.get_by_role("combobox", name=control).click()
    page.get_by_role("combobox", name=control).fill(choice)
    page.get_by_role("option", name=choice).first.click()
    page.mouse.click(5, 400)  # Closes a list that takes several choices.


def test_a_wide_file_is_mended_stored_and_undone_where_it_was_uploaded(data, serve, page):
    served = serve(data, dashboard=True)
    visit(page, served, "data_health")
    upload(page, "wide.csv", "id,ruled,gold\n1,block,bad\n2,allow,bad\n")
    expect(page.get_by_text("no column for decision")).to_be_visible()
    assert "name it with “Choose the columns”" in page_text(page)
    choose(page, "decision", "ruled")
    choose(page, "Columns with people's labels", "gold")
    page.get_by_text("More options").click()
    choose(page, "One value for every row", "monitor")
    page.get_by_label("Value of monitor").fill("tone")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Store 2 verdicts and 2 labels").click()
    expect(page.get_by_text("Stored 2 new verdicts and 2 labels")).to_be_visible()
    assert [x["monitor"] for x in served.api("export/labels")] == ["tone", "tone"]
    page.get_by_role("button", name="Undo this upload").click()
    expect(page.get_by_text("removed 4 rows")).to_be_visible()
    assert served.api("export/verdicts") == served.api("export/labels") == []


@pytest.mark.parametrize(
    ("message", "on_the_page"),
    [
        ("Pass --date-order dmy or --date-order mdy.", "Use “How are the dates written?”."),
        ("Pass --block 'a b' if bad, or --skip x.", "Use “Means bad” if bad, or “Means no vote”."),
        ("Read '--sheet x'. --sheet names another.", f"Read '--sheet x'. {SHEET} names another."),
        ("Leave the column out: --map origin=", "Leave the column out: “Choose the columns”"),
    ],
)
def test_a_flag_in_a_message_becomes_its_control(message, on_the_page):
    assert in_page_words(message) == on_the_page


def test_every_flag_that_a_reader_names_has_a_control():
    source = "".join(path.read_text() for path in Path(options.__file__).parent.rglob("*.py"))
    named = {flag.replace("-", "_") for flag in re.findall(r"--([a-z][a-z-]+)", source)}
    assert named | {*options.FLAGS["verdicts"], *options.FLAGS["labels"]} == CONTROLS.keys()
