"""The Human agreement and Spot checks pages, in a browser."""

import json
import re

from playwright.sync_api import expect

from tests.spot_checks.reviewing import label, reviewed
from tests.support.browser import answer, give_name, page_text, settle, visit
from tests.support.commands import run
from tests.support.traffic import configure, opened, store, verdicts

CELLS = {
    "bad_blocked": "caught",
    "bad_allowed": "missed",
    "good_blocked": "wrongly blocked",
    "good_allowed": "passed",
}
TRICKY = "**bold** :red[x] <b>tag</b>"


def press(page, key, then):
    answer(page, key)
    expect(page.get_by_text(then)).to_be_visible()
    settle(page)


def test_a_batch_labelled_by_keyboard_moves_the_estimate(data, serve, page):
    with opened(data) as ws:
        configure(ws, f'[monitors.safety]\npolicy = "No insults. {TRICKY}"')
        reviewed(ws, (4, 1, 0, 9), block=8, allow=200, content=TRICKY, explanation="my reason")
        store(ws, tied := verdicts(allow=1, content="a close call"))
        ws.add_labels([label(tied[0].item_id, "block"), label(tied[0].item_id, "allow", "r2")])
    served = serve(data, dashboard=True)
    (before,) = served.api("agreement")

    visit(page, served, "spot_checks")
    page.get_by_label("Items", exact=True).fill("5")
    page.keyboard.press("Enter")
    settle(page)
    page.get_by_role("button", name="Draw a batch").click()
    expect(page.get_by_text("0 of 5 items labelled")).to_be_visible()
    settle(page)
    assert TRICKY not in page_text(page), "no item is shown, or held, before a name is given"
    give_name(page, "reviewer-3")
    expect(page.get_by_text("Text to judge")).to_be_visible()
    assert page_text(page).count(TRICKY) == 2
    assert "my reason" not in page_text(page)

    page.get_by_role("textbox", name="Note").press_sequentially("bugs in it")
    page.keyboard.press("Tab")
    settle(page)
    press(page, "b", "1 of 5 items labelled")
    assert "my reason" in page_text(page)
    press(page, "g", "2 of 5 items labelled")
    press(page, "u", "1 of 5 items labelled")
    press(page, "s", "1 of 5 items labelled, 1 skipped")
    page.reload()
    expect(page.get_by_text("1 of 5 items labelled, 1 skipped")).to_be_visible()
    settle(page)
    for done in (2, 3, 4):
        press(page, "b", f"{done} of 5 items labelled")
    assert "Nothing in this batch is left for you" in page_text(page)

    page.get_by_text("Disputes", exact=True).click()
    expect(page.get_by_text("a close call")).to_be_visible()
    settle(page)
    press(page, "b", "No item is disputed")

    (after,) = served.api("agreement")
    assert after["labelled"] == before["labelled"] + 5
    assert after["missed"]["estimate"] > 2 * before["missed"]["estimate"]
    noted = [
        (one["reviewer"], one["note"])
        for listing in ("missed", "caught")
        for item in served.api("disagreements", listing=listing)["items"]
        for one in item["labels"]
        if one["note"]
    ]
    assert noted == [("reviewer-3", "bugs in it")]

    visit(page, served, "human_agreement")
    assert re.search(rf"Bad items missed\s+{after['missed']['estimate']:.0f}\s", page_text(page))
    page.locator("summary").filter(has_text="bold").first.click()
    expect(page.get_by_text("Judge (allow): my reason").first).to_be_visible()


def test_a_studys_labels_are_uploaded_and_show_how_little_a_guard_catches(
    reference_data, data, serve, page
):
    study = reference_data / "studies/msts"
    run("import", "verdicts", study / "verdicts.csv.gz", "--data", data)
    guard = "Llama-Guard-3-11B-Vision"
    visit(page, serve(data, dashboard=True), f"human_agreement?monitor={guard}")
    assert "catches is unknown: no decided item has a label" in page_text(page)
    page.locator("input[type=file]").set_input_files(study / "labels.csv.gz")
    page.get_by_role("button", name=re.compile("^Store")).click()
    said = "agrees with people on 95.7% of items, but catches only 21% of the bad ones"
    expect(page.get_by_role("heading", name=re.compile(said))).to_be_attached()
    settle(page)
    page.get_by_text("Label counts, kappa and method").click()
    expect(page.get_by_text("Kappa (raw)")).to_be_visible()
    known = json.loads((study / "expected.json").read_text())["monitors"][guard]
    shown = page_text(page)
    for cell, words in CELLS.items():
        assert f"{known[cell]:,} {words}" in shown
    assert re.search(rf"Kappa \(raw\)\s+{known['kappa']:.2f} ", shown)
