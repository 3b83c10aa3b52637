import re
from pathlib import Path
from typing import get_args

import click
import pytest
from pydantic import BaseModel

from judgewatch.cli.main import main
from judgewatch.features import OPERATIONS
from judgewatch.model.decision import KNOWN_WORDS
from judgewatch.settings.load import parse_settings
from judgewatch.settings.schema import Settings

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "docs").rglob("*.md")),
]
MANUAL = "\n".join(page.read_text() for page in PAGES)
SURFACE = (ROOT / "docs/api.md").read_text()


def commands(group=main, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def settings_keys(kind=Settings):
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield name
            yield from settings_keys(field.annotation)
    for inner in get_args(kind):
        yield from settings_keys(inner)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_command_is_documented_and_has_an_example():
    found = dict(commands())
    assert [path for path in found if f"`{path[0]}`" not in SURFACE] == []
    assert [path for path in found if not re.search(rf"\b{path[-1]}\b", MANUAL)] == []
    leaves = {path: one for path, one in found.items() if not isinstance(one, click.Group)}
    assert [path for path, one in leaves.items() if f"judgewatch {path[0]}" not in one.help] == []


def test_every_route_is_listed():
    routes = {one.route: one.method for one in OPERATIONS.values() if one.route}
    listed = (f"{'POST ' * (method == 'POST')}`{route}`" for route, method in routes.items())
    assert [route for route in listed if route not in SURFACE] == []


def test_every_setting_and_built_in_word_is_documented():
    assert [
        key for key in settings_keys() if not re.search(rf"[`\n\[. ]{key}[`\]. ]", MANUAL)
    ] == []
    page = (ROOT / "docs/settings.md").read_text()
    rows = re.findall(r"^\| `(block|allow|error)` \| (.+) \|$", page, re.MULTILINE)
    assert {word: side for side, words in rows for word in words.split(", ")} == KNOWN_WORDS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_settings_examples_are_valid(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
    for example in re.findall(r"^```toml\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        parse_settings(example)
