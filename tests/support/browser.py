"""Drives the real app in Chromium, at a projector's size."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PROJECTOR = {"width": 1280, "height": 720}
UNDRAWN = (
    "[data-testid=stSkeleton],"
    " [data-testid=stBidiComponentRegular]:not(:has(li, tr, form), [class*=st-key-_keep_] *)"
)
expect.set_options(timeout=60_000)


def chromium_path():
    names = ("chromium", "chromium-browser", "google-chrome")
    return os.environ.get("JUDGEWATCH_CHROMIUM") or next(
        filter(None, map(shutil.which, names)), None
    )


def launch(playwright):
    return playwright.chromium.launch(executable_path=chromium_path(), args=_FLAGS)


def settle(page):
    """Wait until the page's script has run, and fail on an exception."""
    page.wait_for_timeout(300)
    page.wait_for_selector("[data-testid=stElementContainer]", state="attached")
    page.wait_for_selector("[data-testid=stApp][data-test-script-state=notRunning]")
    expect(page.locator(UNDRAWN)).to_have_count(0)
    assert page.get_by_test_id("stException").all_inner_texts() == []


def visit(page, served, path=""):
    page.goto(f"{served.dashboard}/{path}")
    settle(page)


def give_name(page, name):
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")
    typing = page.locator("input:focus:not([role=dialog] *)")  # A dialog keeps the focus inside.
    assert typing.count() == 0, "the next key would be added to the name"
    page.wait_for_function("name => window.keptName === name", arg=name)
    settle(page)


def answer(page, key):
    """Press a reviewer's key, once the item has been on screen long enough to take it."""
    page.wait_for_selector("form.answer[aria-busy=false]")
    page.keyboard.press(key)


def page_text(page):
    """The text as a reader sees it: without the invisible joiners that keep Markdown inert."""
    return page.get_by_test_id("stMain").inner_text().replace("\u2060", "")


# Not for the whole session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(scope="module")
def browser():
    if not chromium_path():
        pytest.skip("no Chromium on PATH or in JUDGEWATCH_CHROMIUM")
    with sync_playwright() as playwright:
        yield launch(playwright)


@contextmanager
def own_page(browser):
    """A page that shares no cookie with any other."""
    with browser.new_context(viewport=PROJECTOR) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


@pytest.fixture
def page(browser):
    with own_page(browser) as page:
        yield page


@pytest.fixture
def colleague(browser):
    """A second person's page."""
    with own_page(browser) as page:
        yield page
