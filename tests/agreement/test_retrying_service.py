"""From a service that retries, through two reviewers' browsers, to the recall on the page."""

import json
import re
import subprocess
import sys
from collections import Counter

from playwright.sync_api import expect

from tests.agreement import retrying_service
from tests.support.browser import give_name, page_text, visit
from tests.support.commands import run_json
from tests.support.traffic import write_settings

SIZE = 50


def review_one(page):
    """Label the item on screen by its text, without waiting for the next. False if none is left."""
    page.wait_for_selector("form.answer[aria-busy=false]")
    if "Text to judge" not in (text := page_text(page)):
        return False
    page.keyboard.press("b" if retrying_service.INSULT in text else "g")
    return True


def test_the_pages_interval_holds_the_recall_of_a_judge_whose_blocks_are_retried(
    data, serve, page, colleague
):
    write_settings(data, '[monitors.tone]\npolicy = "No insults."')
    served = serve(data, dashboard=True)
    service = [sys.executable, retrying_service.__file__, served.url]
    truth = json.loads(subprocess.run(service, capture_output=True, check=True).stdout)
    recall = 100 * truth["bad_block"] / (truth["bad_block"] + truth["bad_allow"])
    assert 75 < recall < 85
    (rate,) = served.api("rates")
    assert rate["allowed"] + rate["blocked"] == sum(truth.values())

    # One draw in twenty may miss the truth, so the seed is fixed.
    run_json("sample", "--size", SIZE, "--seed", 0, "--data", data)
    reviewing = [page, colleague]
    for number, browser in enumerate(reviewing, 1):
        visit(browser, served, "spot_checks")
        give_name(browser, f"reviewer-{number}")
    while reviewing:
        reviewing = [browser for browser in reviewing if review_one(browser)]

    (batch,) = served.api("batches")
    assert (batch["labelled"], batch["await_second_review"]) == (SIZE, 0)
    labels = Counter(label["reviewer"] for label in served.api("export/labels"))
    assert labels.total() == SIZE + SIZE // 10, "only the items meant for two were seen by both"
    assert min(labels["reviewer-1"], labels["reviewer-2"]) > SIZE / 3

    visit(page, served, "human_agreement")
    shown = page.get_by_test_id("stMetric").filter(has_text="Bad caught").inner_text()
    low, high = map(
        float, re.search(r"([\d.]+)% to ([\d.]+)%", shown.replace("\u2060", "")).groups()
    )
    assert 50 < low <= recall <= high < 100, shown
    page.get_by_text("Label counts, kappa and method").click()
    expect(page.get_by_text(f"{SIZE} labelled items")).to_be_visible()
