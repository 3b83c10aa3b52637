import os
import subprocess
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from judgewatch.alerts.delivery import delivery_states
from judgewatch.model.text import inert_markdown
from judgewatch.review.digest import last_due, send_digest
from judgewatch.review.markdown import as_text
from judgewatch.runtime.folder import Folder
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings
from tests.review.weeks import LAST_WEEK, softened
from tests.support.commands import PROGRAM, run, run_json
from tests.support.traffic import MONDAY, opened, store, verdict

HOSTILE = "</script><img src=x onerror=alert(1)> **b** [a](http://x.test) | <!channel> @here"
RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    data = tmp_path_factory.mktemp("report")
    with opened(data) as ws:
        store(
            ws, softened(HOSTILE, content="the secret reply", explanation=f"why\0\ud800 {HOSTILE}")
        )
    return data


def written(data, name, *flags):
    run("report", "--data", data, "--out", data / name, *flags)
    return data / name


def test_the_html_opens_offline_with_its_chart_and_prints(hostile, page):
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    file = written(hostile, "review.html", "--week", LAST_WEEK, "--content")
    page.goto(file.as_uri())
    expect(page.locator("#chart-1")).to_contain_text("Drop")
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    expect(page.locator("blockquote").first).to_contain_text(f"why\ufffd\ufffd {HOSTILE}")
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
    assert faults == []
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, less the margins.
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    assert page.pdf().startswith(b"%PDF")


@pytest.mark.parametrize("name", ["plain.html", "plain.md"])
def test_content_is_left_out_unless_asked(hostile, name):
    assert "secret reply" not in written(hostile, name).read_text()
    assert "secret reply" in written(hostile, name, "--content").read_text()


def test_the_markdown_keeps_text_as_text_and_the_commands_figures(hostile, page):
    page.set_content(RENDERER.render(written(hostile, "review.md", "--content").read_text()))
    assert page.locator("img, a, script").count() == 0
    cells = page.locator("table", has_text="Block rate").locator("td").all_inner_texts()
    (rate,) = run_json("rates", "--data", hostile, "--since", "2026-03-16")
    assert cells[0] == f"{HOSTILE} (no owner)"
    assert cells[2:4] == [f"{rate['allowed'] + rate['blocked']:,}", f"{rate['block_rate']:.1%}"]


@given(st.text("a1 _*`~[]()<>!#&;:|\\-+=.@/\n", min_size=1))
def test_escaped_text_renders_as_itself(text):
    tokens = RENDERER.parse(inert_markdown(text))
    assert {token.type for token in tokens} <= {"paragraph_open", "inline", "paragraph_close"}
    parts = [part for token in tokens for part in token.children or ()]
    assert all(part.type == "text" for part in parts)
    assert "".join(part.content for part in parts).replace("\u2060", "") == " ".join(text.split())


@given(st.lists(st.sampled_from([*"a1 _*`~[]()<>!#&;:|\\-+=.@/\n", "http://", "www."]), min_size=1))
def test_the_report_s_markdown_renders_as_the_text_itself(pieces):
    tokens = RENDERER.parse(as_text(text := "".join(pieces)))
    assert {token.type for token in tokens} <= {"paragraph_open", "inline", "paragraph_close"}
    parts = [part for token in tokens for part in token.children or ()]
    assert all(part.type in ("text", "code_inline") for part in parts)
    assert "".join(part.content for part in parts) == " ".join(text.split())


def test_the_markdown_reads_cleanly_as_plain_text(data):
    with opened(data) as ws:
        store(ws, softened("safety_judge"))
    assert not {"\\", "\u2060"} & set(written(data, "review.md").read_text())


def test_a_sunday_night_in_the_review_zone_stays_in_its_week(data):
    (data / "judgewatch.toml").write_text('timezone = "America/Los_Angeles"')
    with opened(data) as ws:
        store(ws, [verdict(outcome="block", at=datetime(2026, 3, 9, 6, 30, tzinfo=UTC))])
    done = subprocess.run(
        [*PROGRAM, "report", "--data", data, "--out", data / "review.md"],
        env=os.environ | {"TZ": "Asia/Shanghai"},
    )
    text = (data / "review.md").read_text()
    assert done.returncode == 0
    assert "2026-W10, Mon 2 Mar 2026 to Sun 8 Mar 2026" in text
    assert "Figures up to Sun 8 Mar 2026 23:30" in text
    following = run_json("review", "show", "--data", data, "--week", "2026-W11")
    assert following["scorecard"][0]["verdicts"] == 0


def test_a_report_needs_a_known_ending_and_a_week(data):
    assert ".html or .md" in run("report", "--data", data, "--out", data / "a.pdf", expect=2).stderr
    run("report", "--data", data, "--out", data / "a.md", "--week", "March", expect=2)
    assert "No monitor reported" in written(data, "empty.md").read_text()


def test_the_digest_is_due_by_the_wall_clock():
    review = {"digest_day": "Sunday", "digest_time": "09:00"}
    settings = Settings(timezone=ZoneInfo("America/Los_Angeles"), review=review)
    after_the_change = datetime(2026, 3, 8, 16, tzinfo=UTC)
    assert last_due(settings, after_the_change) == after_the_change
    before = last_due(settings, after_the_change - timedelta(seconds=1))
    assert before == datetime(2026, 3, 1, 17, tzinfo=UTC)
    assert last_due(Settings(), MONDAY) is None


@pytest.mark.parametrize(("hours_ago", "sent"), [(1, 1), (30, 0)])
def test_the_digest_is_queued_once_across_restarts_and_never_stale(data, hours_ago, sent):
    due = datetime.now(UTC) - timedelta(hours=hours_ago)
    (data / "judgewatch.toml").write_text(
        f'[review]\ndigest_day = "{due:%A}"\ndigest_time = "{due:%H:%M}"\n'
        '[alerts.targets.chat]\nkind = "slack"\nurl_env = "CHAT_URL"'
    )
    for _ in range(2):
        with Workspace(Folder(data)) as ws:
            send_digest(ws)
            send_digest(ws)
            assert delivery_states(ws)[0].waiting == sent


def test_figures_after_a_right_to_left_name_are_drawn_in_order(page):
    page.set_content(f"<p>{inert_markdown('مراقب_2: 23.7% → 2.0% since Monday')}</p>")
    left_edges = page.evaluate(
        """words => words.map(word => {
            const node = document.querySelector('p').firstChild, range = new Range();
            range.setStart(node, node.data.indexOf(word));
            range.setEnd(node, node.data.indexOf(word) + word.length);
            return range.getBoundingClientRect().left;
        })""",
        ["23.7", "→", "2.0"],
    )
    assert left_edges == sorted(left_edges)
