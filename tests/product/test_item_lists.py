"""Lists that are drawn as one element: users' text stays text, and links keep the session."""

from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from judgewatch_dashboard.widgets.item_list import Folded, ListItem, folded_html, item_html
from tests.support.browser import settle, visit
from tests.support.traffic import configure, opened, store, verdict

MARKUP = [*"<>&\"'*\n", "a", "</p>", "<img src=x onerror=alert(1)>", "&amp;"]
texts = st.lists(st.sampled_from(MARKUP), min_size=1).map("".join)


def elements(html):
    return list(ElementTree.fromstring(f"<li>{html}</li>").iter())[1:]


@given(texts)
def test_any_text_stays_text_in_an_opened_item(text):
    found = elements(folded_html(Folded("t", [text], {text: "./"}, text), is_open=True))
    assert [one.tag for one in found] == ["details", "summary", "div", "p", "small", "nav", "a"]
    assert [one.text for one in found if one.tag in ("p", "small", "a")] == [text] * 3


@given(texts.filter(lambda text: "\n" not in text))
def test_a_key_or_an_address_cannot_leave_its_attribute(text):
    _, link, button = elements(item_html(ListItem("t", {"Chart": f"./?a={text}"}, {"Act": text})))
    assert (link.attrib, button.attrib) == ({"href": f"./?a={text}"}, {"value": text})


def test_only_views_and_web_addresses_become_links():
    urls = {"view": "./verdicts", "web": "https://traces.test/1", "script": "javascript:alert(1)"}
    _, *links = elements(item_html(ListItem("t", urls)))
    assert [(one.text, one.get("target")) for one in links] == [("view", None), ("web", "_blank")]


def test_a_link_far_down_a_list_opens_its_view_in_place(data, serve, page):
    item = "a&b=c #1?/ü"
    with opened(data) as ws:
        configure(ws, 'trace_url = "https://traces.test/{trace_id}"')
        store(ws, [verdict(f"judge-{n}", item_id=item, trace_id="ab12") for n in range(10)])
    visit(page, serve(data, dashboard=True), "verdicts")
    page.locator("summary").last.click()
    trace = page.get_by_role("link", name="Open the trace")
    expect(trace).to_have_attribute("href", "https://traces.test/ab12")

    page.evaluate("window.notReloaded = true")
    page.get_by_role("link", name="Every ruling on this item").click()
    heading = page.get_by_role("heading", name="10 rulings by 10 monitors")
    expect(heading).to_be_in_viewport()
    settle(page)
    expect(page.get_by_role("textbox", name="Search")).to_have_value(item)
    assert page.evaluate("window.notReloaded")

    page.go_back()
    expect(page.get_by_role("heading", name="10 verdicts in all data")).to_be_visible()
