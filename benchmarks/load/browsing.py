"""Times a Streamlit page in Chromium, from the click until all of it is drawn."""

from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

from tests.support.browser import PROJECTOR, UNDRAWN, launch, settle

PAGES = (
    *("This week", "Delivered", "Monitors", "Incidents", "Human agreement"),
    *("Spot checks", "Judge bias", "Data health", "Verdicts"),
)
_CLICK_AND_WAIT = """async ([title, undrawn]) => {
  const app = document.querySelector('[data-testid=stApp]');
  const links = [...document.querySelectorAll('[data-testid=stTopNavLink]')];
  let hasRun = false;
  const observer = new MutationObserver(() => { hasRun = true; });
  observer.observe(app, {attributeFilter: ['data-test-script-state']});
  const isDrawn = () => hasRun && app.dataset.testScriptState === 'notRunning'
    && !document.querySelector(`${undrawn}, [data-stale=true]`)
    && [...document.querySelectorAll('[data-testid=stPlotlyChart]')]
      .every(chart => !chart.checkVisibility() || chart.querySelector('.main-svg'));
  const started = performance.now();
  links.findLast(link => link.textContent.trim() === title).click();
  while (!isDrawn() && performance.now() - started < 600000) {
    await new Promise(resolve => setTimeout(resolve, 10));
  }
  await new Promise(requestAnimationFrame);
  observer.disconnect();
  return (performance.now() - started) / 1000;
}"""


@contextmanager
def open_page(url: str) -> Iterator[Page]:
    with sync_playwright() as playwright:
        yield page_in(launch(playwright), url)


def page_in(browser: Browser, url: str) -> Page:
    page = browser.new_context(viewport=PROJECTOR).new_page()
    page.set_default_timeout(600_000)
    page.goto(url)
    settle(page)
    return page


def time_view(page: Page, title: str) -> float:
    seconds: float = page.evaluate(_CLICK_AND_WAIT, [title, UNDRAWN])
    settle(page)
    if failed := page.get_by_text("No figures can be shown").all_inner_texts():
        raise SystemExit(f"{title}: {failed}")
    return seconds


def charts_on(page: Page) -> list[str]:
    """Each Plotly figure on the page, as JSON."""
    figures: list[str] = page.eval_on_selector_all(
        ".js-plotly-plot",
        """all => all.map(({data, layout}) =>
            JSON.stringify({data, layout}, (key, value) => key[0] === '_' ? undefined : value))""",
    )
    return figures
