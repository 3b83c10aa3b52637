"""On a large store, pages keep answers for a few seconds. What people do still shows at once."""

import httpx
import pyarrow as pa
from playwright.sync_api import expect

from judgewatch.model.verdict import verdict_table
from judgewatch_dashboard.parts.memory import KEPT_SECONDS, Memory
from tests.support.browser import settle, visit
from tests.support.commands import run
from tests.support.otlp import post, span
from tests.support.traffic import opened, verdict, write_settings


def fill(data, count):
    table = verdict_table([verdict(outcome="fine")]).take([0] * count)
    ids = pa.array(range(count)).cast(pa.string())
    with opened(data) as ws:
        ws.add_verdicts(table.set_column(table.column_names.index("verdict_id"), "verdict_id", ids))


def open_again(page, title):
    for name in ("Spot checks", title):
        page.get_by_test_id("stTopNavLink").filter(has_text=name).last.dispatch_event("click")
        settle(page)
    return page.get_by_test_id("stMain").inner_text()


def test_an_answer_is_kept_only_for_a_while():
    seconds, answers = [0], iter(range(9))
    memory = Memory(lambda: seconds[0])
    seen = []
    for seconds[0] in (0, KEPT_SECONDS - 1, KEPT_SECONDS + 1):
        seen.append(memory.get("question", lambda: next(answers)))
    assert seen == [0, 0, 1]
    assert memory.get("another", lambda: next(answers)) == 2


def test_one_visitor_cannot_change_the_list_that_the_next_one_gets():
    memory = Memory()
    memory.get("monitors", lambda: ["safety"]).append("typed in a URL")
    assert memory.get("monitors", list) == ["safety"]


def test_a_small_store_shows_a_new_verdict_at_the_next_click(data, serve, page):
    fill(data, 10)
    served = serve(data, dashboard=True)
    visit(page, served, "verdicts")
    expect(page.get_by_role("heading", level=2)).to_contain_text("10 verdicts")
    post(served, [span("block")])
    assert "11 verdicts" in open_again(page, "Verdicts")


def test_imports_settings_and_rejections_show_at_once_on_a_large_store(data, serve, page, tmp_path):
    fill(data, 1_000_000)
    served = serve(data, dashboard=True)
    visit(page, served, "verdicts")
    assert "undecided" in open_again(page, "Verdicts")

    write_settings(data, '[monitors.safety]\nallow_labels = ["fine"]\n')
    assert "undecided" not in open_again(page, "Verdicts")

    (file := tmp_path / "one.csv").write_text("monitor,decision\nsafety,block\n")
    run("import", "verdicts", file, "--data", data)
    assert "1,000,001 verdicts" in open_again(page, "Verdicts")

    assert "nothing rejected" in open_again(page, "Data health")
    protobuf = {"Content-Type": "application/x-protobuf"}
    httpx.post(f"{served.url}/v1/traces", content=b"\xff", headers=protobuf, trust_env=False)
    assert "1 cause of rejection" in open_again(page, "Data health")
