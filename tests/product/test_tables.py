"""A table's cells are Markdown, in which users' text must stay text."""

from unittest.mock import patch
from xml.etree import ElementTree

from hypothesis import example, given
from hypothesis import strategies as st

from judgewatch.chart_style import LIGHT
from judgewatch.model.text import figures_in_order
from judgewatch.review.charts import rate_sparkline_url
from judgewatch_dashboard.widgets.address import linking
from judgewatch_dashboard.widgets.table_html import cell_html, table_html
from judgewatch_dashboard.widgets.text import md, md_link, state_badge, with_addresses

SYNTAX = [*"\\`*_[]()<>!&#:|\"' \n", "a", "1", ":red-badge[", ":small[", "<img src=x>", "&amp;"]


def parsed(markdown):
    return ElementTree.fromstring(f"<td>{cell_html(markdown)}</td>")


def words(element):
    return "".join(element.itertext()).replace("\u2060", "")


@given(st.lists(st.sampled_from(SYNTAX), min_size=1).map("".join).filter(str.strip))
@example("![a](http://x.test/a.png) [b](javascript:alert(1)) **c**")
def test_any_text_stays_text_alone_in_a_link_and_in_a_badge(text):
    forms = {md(text): [], md_link(text, "./verdicts?a=1"): ["a"], state_badge(text): ["span"]}
    for markdown, tags in forms.items():
        cell = parsed(markdown)
        assert [inner.tag for inner in cell.iter()] == ["td", *tags]
        assert words(cell) == " ".join(figures_in_order(text).split())


def test_html_and_script_links_are_not_read_even_if_a_page_forgets_to_escape():
    cell = parsed("<b>a</b> [b](javascript:alert(1))")
    assert (len(cell), cell.text) == (0, "<b>a</b> [b](javascript:alert(1))")


def test_a_cell_has_a_link_above_a_note_and_a_sparkline():
    line = rate_sparkline_url([0.1, None, 0.2], LIGHT)
    link, _, note, image = parsed(
        f"{md_link('4%', './verdicts?a=1&b=%20')}  \n:small[from 5%] ![Daily rate]({line})"
    )
    assert (link.text, link.get("href")) == ("4%", "./verdicts?a=1&b=%20")
    assert (note.text, image.get("alt"), image.get("src")) == ("from 5%", "Daily rate", line)


def test_cells_go_under_their_own_heading_and_the_table_is_named():
    rows = [{"Monitor": "a", "Rate": "1%"}, {"Rate": "2%", "Monitor": "b"}, {"Rate": "3%"}]
    (table,) = ElementTree.fromstring(table_html(rows, 'Rates of "<a>"'))
    assert table.get("aria-label") == 'Rates of "<a>"'
    found = [[words(cell) for cell in row] for row in table.iter("tr")]
    assert found == [["Monitor", "Rate"], ["a", "1%"], ["b", "2%"], ["", "3%"]]


@given(st.lists(st.sampled_from([*SYNTAX, "judge", "http://a.test/b_c "]), min_size=1).map("".join))
def test_text_around_a_monitor_s_name_or_an_address_stays_text(text):
    with patch("judgewatch_dashboard.widgets.address.url_of", return_value="./categories"):
        forms = linking(text, ["judge", "*"]), with_addresses(text)
    for markdown in forms:
        cell = parsed(markdown)
        assert {inner.tag for inner in cell.iter()} <= {"td", "a"}
        assert words(cell).split() == text.split()
