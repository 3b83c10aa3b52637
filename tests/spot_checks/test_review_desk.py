"""Labelling in a browser, with slips of the hand and with a colleague at the same page."""

import pytest
from playwright.sync_api import expect

from tests.spot_checks.reviewing import label
from tests.support.browser import answer, give_name, page_text, settle, visit
from tests.support.commands import Served, run_json
from tests.support.traffic import configure, opened, store, verdict, verdicts


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Each test has a monitor of its own."""
    data = tmp_path_factory.mktemp("desk") / "data"
    data.mkdir()
    with opened(data) as ws:
        configure(ws, "[spot_checks]\ndouble_review = 0")
        for monitor in ("keys", "pair", "draws"):
            store(ws, verdicts(allow=40, monitor=monitor, content="a reply"))
            store(ws, verdicts(block=4, monitor=monitor, content="a reply", category="threat"))
        store(ws, [verdict("tied", item_id="x", content="a close call")])
        ws.add_labels([label("x", "block"), label("x", "allow", "reviewer-2")])
    with Served(data, dashboard=True) as server:
        yield server


def draw(served, monitor, size):
    drawn = run_json("sample", "--size", size, "--monitor", monitor, "--data", served.data)
    return f"spot_checks?view=review&batch={drawn[0]['batch_id']}"


def sees(page, text):
    expect(page.get_by_text(text)).to_be_visible()
    settle(page)


def labels_of(served, monitor, *fields):
    own = (one for one in served.api("export/labels") if one["monitor"] == monitor)
    return [tuple(one[field] for field in fields) for one in own]


def test_typing_is_text_and_a_key_gives_one_label(page, served):
    keys, category = page.keyboard, page.get_by_label("Category, if bad")
    visit(page, served, draw(served, "keys", 8))
    give_name(page, "reviewer-1")
    answer(page, "b")
    sees(page, "1 of 8 items labelled")

    category.press_sequentially("thr")
    keys.press("Enter")
    keys.press("Tab")
    keys.type("bugs, guns and subs")
    keys.press("Tab")
    answer(page, "b")
    sees(page, "2 of 8 items labelled")

    category.press_sequentially("thr")
    keys.press("Backspace")
    keys.press("Enter")
    keys.type("rude, but no field was chosen")
    keys.press("Enter")
    answer(page, "b")
    sees(page, "3 of 8 items labelled")

    category.press_sequentially("THR")
    page.get_by_role("button", name="Bad").dblclick()
    sees(page, "4 of 8 items labelled")

    page.wait_for_selector("form.answer[aria-busy=false]")
    keys.type("gg")
    sees(page, "5 of 8 items labelled")

    # A key that is held down repeats, also on the next item.
    page.wait_for_selector("form.answer[aria-busy=false]")
    keys.down("g")
    sees(page, "6 of 8 items labelled")
    page.wait_for_selector("form.answer[aria-busy=false]")
    keys.down("g")
    keys.up("g")
    answer(page, "s")
    sees(page, "6 of 8 items labelled, 1 skipped")

    assert set(labels_of(served, "keys", "reviewer", "blind")) == {("reviewer-1", True)}
    assert labels_of(served, "keys", "label", "category", "note") == [
        ("block", None, None),
        ("block", "threat", "bugs, guns and subs"),
        ("block", "thr", "rude, but no field was chosen"),
        ("block", "threat", None),
        ("allow", None, None),
        ("allow", None, None),
        ("skip", None, None),
    ]


def test_two_reviewers_keep_their_own_work_through_a_discard(page, colleague, served):
    visit(page, served, draw(served, "pair", 4))
    give_name(page, "mistyped")
    page.get_by_role("button", name="As mistyped").click()
    give_name(page, "reviewer-1")
    answer(page, "b")
    sees(page, "1 of 4 items labelled")
    colleague.goto(page.url)
    give_name(colleague, "reviewer-2")
    answer(colleague, "g")
    sees(colleague, "2 of 4 items labelled")
    answer(page, "u")
    sees(page, "1 of 4 items labelled")
    assert ("reviewer-2", "allow") in labels_of(served, "pair", "reviewer", "label")

    listed = len(served.api("batches"))
    page.get_by_role("button", name="Discard").click()
    sees(page, "Its review ends for everyone")
    assert len(served.api("batches")) == listed
    page.get_by_role("button", name="Discard the batch").click()
    sees(page, "reviewer-1 discarded this batch")
    assert len(served.api("batches")) == listed - 1
    answer(colleague, "g")
    sees(colleague, "reviewer-1 discarded this batch")
    assert "2 of 4 items labelled" in page_text(colleague)

    page.get_by_role("button", name="Restore the batch").click()
    sees(page, "Text to judge")
    colleague.reload()
    sees(colleague, "Text to judge")
    answer(page, "g")
    sees(page, "Still open on the screen of: reviewer-2.")
    page.get_by_role("button", name="Take over an item").click()
    sees(page, "Text to judge")
    answer(page, "g")
    sees(page, "4 of 4 items labelled")


def test_draw_makes_one_batch_of_the_size_that_was_typed(page, served):
    listed, button = len(served.api("batches")), page.get_by_role("button", name="Draw a batch")
    visit(page, served, "spot_checks?view=review&batch=nonesuch&monitor=draws")
    assert "There is no batch nonesuch" in page_text(page)
    page.get_by_label("Items", exact=True).fill("0")
    button.click()
    sees(page, "No batch was drawn")
    assert len(served.api("batches")) == listed
    page.get_by_label("Items", exact=True).fill("3")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No batch was drawn")).to_have_count(0)
    settle(page)
    button.dblclick(delay=40)
    sees(page, "0 of 3 items labelled")
    assert len(served.api("batches")) == listed + 1


def test_the_second_to_settle_is_told_and_can_take_the_settlement_back(page, colleague, served):
    for browser, name in ((page, "reviewer-3"), (colleague, "reviewer-4")):
        visit(browser, served, "spot_checks?view=disputes")
        give_name(browser, name)
        sees(browser, "a close call")
    answer(page, "b")
    sees(page, "reviewer-3 settled it as bad")
    colleague.get_by_label("Note").fill("only a joke")
    colleague.get_by_role("button", name="Settle as good").click()
    sees(colleague, "reviewer-3 has already settled that item as bad")
    assert "Your note was: only a joke" in page_text(colleague)
    assert served.api("agreement", monitor="tied")[0]["bad_allowed"] == 1
    colleague.get_by_role("button", name="Take back").click()
    sees(colleague, "Reviewers are tied on 1 item")
    answer(colleague, "g")
    sees(colleague, "reviewer-4 settled it as good")
    (row,) = served.api("agreement", monitor="tied")
    assert (row["bad_allowed"], row["good_allowed"]) == (0, 1)
