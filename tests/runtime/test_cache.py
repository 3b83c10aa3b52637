"""An answer is kept until what it read changes, and misses live verdicts only for a while."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from judgewatch.agreement.figures import agreement
from judgewatch.bias.findings import bias
from judgewatch.causes.deploys import record_deploy
from judgewatch.incidents.check import run_check
from judgewatch.model.calendar import now
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.rates.catalog import catalog
from judgewatch.review.weekly import weekly_review
from judgewatch.runtime.cache import MINUTE, QUARTER_HOUR
from judgewatch.runtime.client import LocalClient
from judgewatch.runtime.operations import operation
from judgewatch.runtime.recall import WANTED_SECONDS, recall, renew_pages, renew_slow_answers
from judgewatch.runtime.workspace import Workspace
from tests.runtime.clock import as_large_and_served
from tests.support.traffic import HOUR, MONDAY, configure, store, verdicts


@pytest.fixture
def clock(ws, monkeypatch):
    store(ws, verdicts(1, item_id="labelled"))
    return as_large_and_served(ws, monkeypatch)


def count(ws, max_age, key="count"):
    return ws.cache.get(key, lambda: int(ws.verdicts.counts(Scope())["allowed"].sum()), max_age)


@pytest.mark.parametrize("max_age", [MINUTE, QUARTER_HOUR])
def test_live_verdicts_are_missed_until_the_answer_is_as_old_as_allowed(ws, clock, max_age):
    assert count(ws, max_age) == 1
    store(ws, verdicts(1))
    clock.seconds = max_age - 1
    assert count(ws, max_age) == 1
    clock.seconds = max_age
    assert count(ws, max_age) == 2


def test_no_verdict_is_missed_without_a_server_or_by_an_exact_answer(ws, clock):
    assert count(ws, MINUTE) == count(ws, 0, "exact") == 1
    store(ws, verdicts(1))
    assert count(ws, 0, "exact") == 2
    ws.serving = False
    assert count(ws, MINUTE) == 2


def test_a_small_store_allows_its_share_of_the_time(ws, monkeypatch):
    store(ws, verdicts(10))
    clock = as_large_and_served(ws, monkeypatch, large=100)
    assert count(ws, MINUTE) == 10
    store(ws, verdicts(1))
    clock.seconds = 5
    assert count(ws, MINUTE) == 10
    clock.seconds = 7
    assert count(ws, MINUTE) == 11


def test_the_time_spent_computing_counts_towards_the_age(ws, clock):
    def slowly():
        found = count(ws, 0)
        store(ws, verdicts(1))
        clock.seconds += MINUTE
        return found

    assert [ws.cache.get("slow", slowly, MINUTE) for _ in range(2)] == [1, 2]


def test_an_answer_is_as_old_as_the_oldest_one_that_it_read(ws, clock):
    def outer():
        return ws.cache.get("outer", lambda: count(ws, MINUTE), MINUTE)

    count(ws, MINUTE)
    store(ws, verdicts(1))
    clock.seconds = MINUTE - 1
    assert outer() == 1
    clock.seconds = MINUTE
    assert outer() == 2


def test_a_new_monitor_reaches_the_bias_report_though_no_verdict_follows(ws, clock):
    def monitors():
        return {one.monitor for one in bias(ws, Scope())}

    assert monitors() == {"safety"}
    store(ws, verdicts(200, monitor="new"))
    clock.seconds = QUARTER_HOUR - 1
    ws.add_labels([Label(label_id="one", label="block", item_id="labelled")])
    assert monitors() == {"safety"}  # A new report, from the old survey of the verdicts.
    clock.seconds = QUARTER_HOUR
    assert monitors() == {"safety", "new"}


def test_only_late_verdicts_end_an_answer_about_the_past(ws, clock):
    def past():
        return ws.cache.get("past", object, until=MONDAY + HOUR)

    first = past()
    store(ws, verdicts(1, at=MONDAY + HOUR))
    assert past() is first
    store(ws, verdicts(1))
    assert past() is not first


def test_an_edit_ends_only_the_answers_that_read_what_it_changed(ws, clock):
    def answers():
        return agreement(ws, Scope())[0], bias(ws, Scope()), catalog(ws)

    def kept():
        before, last[:] = last.copy(), answers()
        return [old is new for old, new in zip(before, last, strict=True)]

    last = list(answers())
    record_deploy(ws, "v2")
    assert kept() == [True, True, True]
    ws.add_labels([Label(label_id="one", label="block", item_id="labelled")])
    assert kept() == [False, False, True]
    configure(ws, "[monitors.safety]\nowner = 'trust'")
    assert kept() == [False, False, False]


def test_threads_that_ask_the_same_question_share_one_computation(ws):
    started, may_finish = threading.Event(), threading.Event()

    def compute():
        started.set()
        assert may_finish.wait(60)
        return object()

    with ThreadPoolExecutor(4) as pool:
        asked = [pool.submit(ws.cache.get, "question", compute) for _ in range(4)]
        assert started.wait(60)
        may_finish.set()
    assert len({one.result() for one in asked}) == 1


class Visitor:
    """Asks a question whose answers are the times at which they were computed."""

    def __init__(self, ws, clock):
        self.ws, self.clock, self.asked = ws, clock, []
        self.cost, self.meanwhile = 0, lambda: None

    def get(self, key=0):
        return recall(LocalClient(self.ws), time_of_answering, key)[0][0]

    def linger(self, seconds):
        end = self.clock.seconds + seconds
        while self.clock.seconds < end:
            self.clock.seconds += 1
            renew_pages(self.ws)


@operation
def time_of_answering(ws: Workspace, key: int) -> list[float]:
    visitor = ws.visitor
    visitor.meanwhile()
    visitor.asked.append(visitor.clock.seconds)
    visitor.clock.seconds += visitor.cost
    return visitor.asked[-1:]


@pytest.fixture
def visitor(ws, clock):
    ws.visitor = Visitor(ws, clock)
    return ws.visitor


def test_a_page_keeps_an_answer_only_for_a_while_and_is_told_its_age(ws, visitor, clock):
    seen = []
    for clock.seconds in (0, MINUTE - 1, MINUTE + 1):
        seen.append(recall(LocalClient(ws), time_of_answering, 0))
    assert seen == [([0], {MINUTE: 0}), ([0], {MINUTE: MINUTE - 1}), ([MINUTE + 1], {MINUTE: 0})]
    clock.seconds += 1
    assert visitor.get(key=1) == MINUTE + 2


def test_one_visitor_cannot_change_the_list_that_the_next_one_gets(ws, visitor):
    recall(LocalClient(ws), time_of_answering, 0)[0].append("typed in a URL")
    assert recall(LocalClient(ws), time_of_answering, 0)[0] == [0]


def test_whoever_lingers_finds_a_recent_answer_ready(visitor, clock):
    visitor.get()
    for pause in (70, 7, 500, 500):
        visitor.linger(pause)
        asked = len(visitor.asked)
        assert clock.seconds - visitor.get() < MINUTE
        assert len(visitor.asked) == asked


def test_renewing_ends_when_nobody_comes_back(visitor):
    visitor.get()
    visitor.linger(3 * WANTED_SECONDS)
    assert WANTED_SECONDS - MINUTE < visitor.asked[-1] <= WANTED_SECONDS


def test_a_small_store_renews_nothing(ws, visitor, monkeypatch):
    visitor.clock = as_large_and_served(ws, monkeypatch, large=2)
    visitor.get()
    visitor.linger(100)
    assert visitor.asked == [0]


def test_renewing_takes_a_small_share_of_the_time_and_favours_the_latest_page(visitor):
    visitor.cost = 1
    for key in range(40):
        visitor.get(key)
    visitor.linger(400)
    assert 40 < len(visitor.asked[40:]) < 0.22 * 400
    asked = len(visitor.asked)
    visitor.get(39)
    assert len(visitor.asked) == asked


def test_a_slow_question_such_as_a_search_is_not_asked_again(visitor):
    visitor.cost = 10
    visitor.get()
    visitor.linger(100)
    assert visitor.asked == [0]


def test_a_failed_renewal_leaves_no_answer_to_hide_the_failure(visitor):
    visitor.get()
    visitor.meanwhile = lambda: 1 / 0
    visitor.linger(MINUTE - 1)
    with pytest.raises(ZeroDivisionError):
        visitor.get()


def test_slow_parts_are_renewed_while_the_old_answer_serves(ws, visitor, clock):
    started, may_finish, counts = threading.Event(), threading.Event(), []

    def survey():
        started.set()
        assert not counts or may_finish.wait(60)
        counts.append(count(ws, 0))

    visitor.meanwhile = lambda: ws.cache.get("survey", survey, QUARTER_HOUR)
    visitor.get()
    store(ws, verdicts(1))
    for _ in range(2):
        visitor.linger(QUARTER_HOUR / 3)
        visitor.get()
    started.clear()
    (renewing := threading.Thread(target=renew_slow_answers, args=[ws])).start()
    assert started.wait(60)
    visitor.linger(2 * MINUTE)
    assert clock.seconds - visitor.get() < MINUTE
    assert counts == [1]
    may_finish.set()
    renewing.join()
    assert counts == [1, 2]


def test_a_check_ends_the_kept_review_only_when_it_finds_something(ws, monkeypatch):
    def review():
        return recall(LocalClient(ws), weekly_review, Scope())[0]

    hours = [now() - n * HOUR for n in range(15 * 24, 0, -1)]
    store(ws, *(verdicts(48, 12, at=at) for at in hours))
    as_large_and_served(ws, monkeypatch)
    run_check(ws)
    first = review()
    assert "incident" not in {item.topic for item in first.agenda}
    store(ws, verdicts(4, 1, at=hours[-1]))
    run_check(ws)
    assert review().made_at == first.made_at
    store(ws, *(verdicts(block=60, at=at) for at in hours[-7:]))
    run_check(ws)
    assert "incident" in {item.topic for item in review().agenda}
