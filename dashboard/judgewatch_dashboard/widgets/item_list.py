"""Lists of items with their links and buttons, each list drawn as one element."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

from judgewatch_dashboard.widgets.component import html_block
from judgewatch_dashboard.widgets.table_html import cell_html


@dataclass(frozen=True)
class ListItem:
    markdown: str
    links: Mapping[str, str]  # By plain label.
    buttons: Mapping[str, str] = field(default_factory=dict)  # Values, by plain label.
    picture: str = ""  # Markdown for a small chart and its caption.


@dataclass(frozen=True)
class Folded:
    """An item that opens on a click. Only its title is Markdown."""

    title: str
    texts: Sequence[str]
    links: Mapping[str, str | None]
    small_print: str = ""


def item_list(items: Sequence[ListItem], key: str, *, boxed: bool = False) -> str:
    """Gives the value of the button that was just pressed, if one was."""
    return _draw([item_html(item) for item in items], key, "boxed" if boxed else "plain")


def folded_list(items: Sequence[Folded], key: str, *, is_open: bool = False) -> None:
    _draw([folded_html(item, is_open=is_open) for item in items], key, "folded")


def item_html(item: ListItem) -> str:
    pressable = "".join(
        f'<button value="{escape(value)}">{escape(label)}</button>'
        for label, value in item.buttons.items()
    )
    picture = item.picture and f"<figure>{cell_html(item.picture)}</figure>"
    return f"{picture}<p>{cell_html(item.markdown)}</p>{_links(item.links)}{pressable}"


def folded_html(item: Folded, *, is_open: bool) -> str:
    body = _each("p", item.texts) + _each("small", [item.small_print])
    opening = '<details open="">' if is_open else "<details>"
    summary = f"<summary>{cell_html(item.title)}</summary>"
    return f"{opening}{summary}<div>{body}<nav>{_links(item.links)}</nav></div></details>"


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts if text)


def _links(urls: Mapping[str, str | None]) -> str:
    """A view from `url_of` opens in place, a web address in a new tab, and nothing else at all."""
    links = []
    for label, url in urls.items():
        if url and url.startswith(("./", "http://", "https://")):
            away = "" if url.startswith("./") else ' target="_blank" rel="noreferrer"'
            links.append(f'<a href="{escape(url)}"{away}>{escape(label)}</a>')
    return "".join(links)


def _draw(items: Sequence[str], key: str, look: str) -> str:
    if not items:
        return ""
    lines = "".join(f"<li>{item}</li>" for item in items)
    return html_block(f'<ul class="items {look}">{lines}</ul>', key)
