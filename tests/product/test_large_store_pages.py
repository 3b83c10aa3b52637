"""On a large store, pages keep answers for a few seconds. What people do still shows at once."""

import httpx
import pyarrow as pa
import pytest
from playwright.sync_api import expect

from judgewatch.incidents.check import run_check
from judgewatch.model.calendar import now
from judgewatch.model.verdict import verdict_table
from judgewatch.runtime.context import context
from judgewatch_dashboard.widgets.memory import KEPT_SECONDS, WANTED_SECONDS, Memory
from tests.support.browser import settle, visit
from tests.support.commands import run
from tests.support.otlp import post, span
from tests.support.traffic import HOUR, opened, store, verdict, verdicts, write_settings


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


class Visit:
    """A memory on a clock of its own, whose answers are the times at which they were given."""

    def __init__(self, cost=0):
        self.seconds, self.cost, self.asked, self.is_down = 0, cost, [], False
        self.memory = Memory(lambda: self.seconds)

    def answer(self):
        if self.is_down:
            raise ConnectionError
        self.asked.append(self.seconds)
        self.seconds += self.cost
        return self.asked[-1]

    def get(self, key="question"):
        return self.memory.get(key, self.answer, is_renewed=True)

    def linger(self, seconds):
        end = self.seconds + seconds
        while self.seconds < end:
            self.seconds += 1
            self.memory.renew()


def test_whoever_lingers_finds_a_recent_answer_ready():
    visitor = Visit()
    visitor.get()
    for pause in (30, 7, 500, 500):
        visitor.linger(pause)
        asked = len(visitor.asked)
        assert visitor.seconds - visitor.get() < KEPT_SECONDS
        assert len(visitor.asked) == asked


def test_renewing_ends_when_nobody_comes_back_or_the_standing_changes():
    visitor = Visit()
    visitor.get()
    visitor.linger(3 * WANTED_SECONDS)
    assert WANTED_SECONDS - KEPT_SECONDS < visitor.asked[-1] <= WANTED_SECONDS
    last = visitor.get()
    visitor.memory.follow("after a label")
    visitor.linger(60)
    assert visitor.asked[-1] == last


def test_renewing_takes_a_small_share_of_the_time_and_favours_the_latest_page():
    visitor = Visit(cost=1)
    for key in range(40):
        visitor.get(key)
    visitor.linger(400)
    assert 40 < len(visitor.asked[40:]) < 0.22 * 400
    asked = len(visitor.asked)
    visitor.get(39)
    assert len(visitor.asked) == asked


def test_a_slow_question_such_as_a_search_is_not_asked_again():
    visitor = Visit(cost=10)
    visitor.get()
    visitor.linger(100)
    assert visitor.asked == [0]


def test_a_failed_renewal_leaves_no_answer_to_hide_the_failure():
    visitor = Visit()
    visitor.get()
    visitor.is_down = True
    visitor.linger(KEPT_SECONDS - 1)
    with pytest.raises(ConnectionError):
        visitor.get()


def test_a_check_ends_the_kept_answers_only_when_it_finds_something(ws):
    hours = [now() - n * HOUR for n in range(15 * 24, 0, -1)]
    store(ws, *(verdicts(48, 12, at=at) for at in hours[:-8]))
    standing = context(ws).standing
    store(ws, verdicts(48, 12, at=hours[-8]))
    run_check(ws)
    assert context(ws).standing == standing
    store(ws, *(verdicts(60, at=at) for at in hours[-7:]))
    run_check(ws)
    assert context(ws).standing != standing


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
