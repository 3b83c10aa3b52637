import logging
from dataclasses import replace
from datetime import timedelta
from email.utils import format_datetime
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgewatch.alerts.delivery import Dispatcher, send_trial
from judgewatch.alerts.outbox import MOST_WAITING, SendFailure, TargetQueue, queue_message
from judgewatch.alerts.policy import Alert, Ending, Event
from judgewatch.model.calendar import now
from judgewatch.model.errors import UnavailableError, UsageError
from judgewatch.store.state import Collection
from tests.alerts.rig import CHAT, HOOK
from tests.alerts.targets import SECRET, shown
from tests.support.commands import eventually
from tests.support.traffic import MONDAY


def test_messages_outlive_an_outage_and_a_restart_in_order_and_once(rig, hook):
    hook.stop()
    first, second = rig.drop("first"), rig.drop("second")
    rig.see(first)
    rig.see(replace(first, resolved_at=rig.at))
    rig.see(second)
    state = rig.state("hook")
    assert (state.state, state.waiting) == ("failing", 3)
    assert "No connection" in state.summary

    rig.restart()
    hook.start()
    rig.review(second)
    rig.deliver(seconds=61)
    rig.restart()
    rig.see(second)
    assert hook.story == [("first", "firing"), ("first", "recovered"), ("second", "firing")]
    state = rig.state("hook")
    assert (state.state, state.waiting, state.delivered) == ("ok", 0, 3)


def test_a_failing_target_is_tried_less_and_less_often_but_at_least_each_minute(rig, hook):
    hook.replies = [(503, {}, "")] * 100
    rig.review(rig.drop())
    tried_at = []
    for second in range(0, 260, 2):
        before = len(hook.arrivals)
        rig.deliver(rounds=1)
        tried_at += [second] * (len(hook.arrivals) - before)
    pauses = [later - earlier for earlier, later in pairwise(tried_at)]
    assert pauses == sorted(pauses) and pauses[0] <= 4 and 60 <= pauses[-1] <= 64


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed_across_a_restart_and_by_a_trial(rig, hook, as_date):
    date = format_datetime(now() + timedelta(seconds=300), usegmt=True)
    hook.replies = [(429, {"Retry-After": date if as_date else 300}, "")]
    rig.review(rig.drop())
    rig.deliver(rounds=1, seconds=270)
    rig.restart()
    rig.deliver(rounds=1, seconds=60)
    assert "asked for a pause" in send_trial(rig.ws, ("hook",))[0].problem
    assert len(hook.arrivals) == 1
    rig.deliver(rounds=1)
    assert hook.story == [("d1", "firing")]


@pytest.mark.parametrize("nonsense", ["soon", "nan", "-5", "1e99", "Thu, 01 Jan 1970 00:00:00 GMT"])
def test_a_senseless_retry_after_does_not_stop_delivery(rig, hook, nonsense):
    hook.replies = [(429, {"Retry-After": nonsense}, "")]
    rig.review(rig.drop())
    rig.deliver(rounds=2, seconds=3700)
    assert hook.story == [("d1", "firing")]


def test_a_burst_is_grouped_and_stays_within_slacks_limits(paced_rig, slack):
    paced_rig.configure(CHAT)
    paced_rig.see(*(paced_rig.drop(f"d{n}", category=f"c{n}") for n in range(25)))
    assert slack.titles == [f"Page: safety / c{n} is blocking less than usual" for n in range(25)]
    assert (len(slack.accepted), slack.refused) == (3, [])
    assert slack.accepted[0]["text"].startswith("10 alerts opened: safety / c0")


def test_a_target_that_hangs_holds_up_neither_others_nor_the_store(rig, hook, slack):
    hook.answering.clear()
    rig.review(rig.drop())
    rig.ws.kept(Dispatcher).answer_wait_seconds = 0.01
    rig.ws.kept(Dispatcher).send_due(rig.at)
    eventually(lambda: slack.accepted and hook.arrivals)
    rig.traffic("pii")
    rig.review(rig.drop(), rig.drop("d2", "pii"))
    rig.ws.kept(Dispatcher).send_due(rig.at)
    assert (len(hook.arrivals), rig.state("hook").waiting) == (1, 2)
    hook.answering.set()
    eventually(lambda: rig.deliver(rounds=1) or not rig.state("hook").waiting)
    assert hook.story == [("d1", "firing"), ("d2", "firing")]


def test_a_message_that_is_always_refused_is_given_up_alone(rig, hook):
    hook.judge = lambda body: (400 if "poison" in str(body) else 200, {}, "")
    rig.review(rig.drop("before"), rig.drop("poison"), rig.drop("after"))
    rig.deliver(rounds=12, seconds=61)
    assert hook.story == [("before", "firing"), ("after", "firing")]
    assert rig.state("hook").dropped == 1
    assert "given up" in rig.state("hook").summary


def test_a_revoked_webhook_loses_nothing_and_a_late_message_says_so(rig, slack):
    slack.replies = [(410, {}, "channel_is_archived")] * 10
    rig.review(rig.drop())
    rig.deliver(rounds=10, seconds=61)
    assert "410 (channel_is_archived)" in rig.state("chat").problem
    rig.deliver()
    assert "Delayed" in shown(slack.accepted[0])


def test_alerts_go_out_once_while_the_store_cannot_be_written(rig, hook, monkeypatch):
    def refuse(_, values, delete=()):
        if values:
            raise UnavailableError("No space left on device")

    rig.configure(HOOK)
    with monkeypatch.context() as full_disk:
        full_disk.setattr(Collection, "put_many", refuse)
        for step in (lambda: rig.review(rig.drop()), rig.deliver) * 2:
            with pytest.raises(UnavailableError):
                step()
    rig.deliver()
    rig.restart()
    rig.see(rig.drop())
    assert hook.story == [("d1", "firing")]


def test_secrets_reach_the_target_and_nothing_else(rig, hook, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("HOOK_TOKEN", "s3cr3tToken\n")
    monkeypatch.setenv("CHAT_URL", f"htp://127.0.0.1/{SECRET}")
    rig.configure(HOOK, 'token_env = "HOOK_TOKEN"\n', CHAT)
    rig.ws.serving = True
    echo = f"Cannot POST {hook.url} with s3cr3tToken"
    hook.replies = [(404, {}, echo), (500, {}, echo)]
    rig.review(rig.drop())
    seen = []
    for _ in range(3):
        rig.deliver(rounds=1, seconds=61)
        seen += [rig.state("hook"), rig.state("chat")]
    assert hook.headers[0]["Authorization"] == "Bearer s3cr3tToken"
    assert "404" in caplog.text and "CHAT_URL does not hold" in seen[1].problem
    rig.restart()
    stored = b"".join(file.read_bytes() for file in rig.ws.folder.path.iterdir() if file.is_file())
    records = rig.ws.state.collection("alert_mailbox", TargetQueue).all()
    assert "s3cr3t" not in f"{seen} {records} {caplog.text}" and b"s3cr3t" not in stored


def test_a_password_in_the_url_is_sent_as_basic_auth(rig, hook, monkeypatch):
    monkeypatch.setenv("HOOK_URL", hook.url.replace("//", "//user:pass@"))
    rig.see(rig.drop())
    assert hook.headers[0]["Authorization"] == "Basic dXNlcjpwYXNz"


def test_a_redirect_is_not_followed(rig, hook, slack):
    rig.configure(HOOK)
    hook.replies = [(307, {"Location": slack.url}, "")]
    assert "final URL" in send_trial(rig.ws)[0].problem
    assert slack.arrivals == []


def test_a_message_is_sent_once_for_its_key_across_restarts(rig, hook, slack):
    def digest(week):
        return queue_message(rig.ws, week, f"Review {week}", ["All quiet."], "https://x.example/")

    assert digest("2026-W12") == ["hook", "chat"]
    rig.restart()
    assert digest("2026-W12") == []
    rig.deliver()
    rig.restart()
    digest("2026-W12")
    digest("2026-W13")
    rig.deliver()
    assert slack.titles == ["Review 2026-W12", "Review 2026-W13"]
    assert hook.story == [("2026-W12", "message"), ("2026-W13", "message")]


def test_a_message_skips_pagers_and_a_trial_reaches_only_known_targets(rig):
    manager = '[alerts.targets.am]\nkind = "alertmanager"\nurl_env = "AM_URL"\n'
    rig.configure(HOOK, 'levels = "page"\n', CHAT, manager)
    assert queue_message(rig.ws, "a", "Title", [], None) == ["chat"]
    assert [trial.target for trial in send_trial(rig.ws, ("am",))] == ["am"]
    with pytest.raises(UsageError, match="Choose from: hook, chat, am"):
        send_trial(rig.ws, ("chta",))


def alert(id):
    return Alert(id=id, kind="drop", title=id, lines=(), level="page")


def test_the_queue_is_bounded_in_size_and_age_and_counts_what_it_drops():
    queue = TargetQueue()
    for number in range(MOST_WAITING + 3):
        queue.add(Event(id=str(number), status="message", alert=alert("m"), at=MONDAY))
    assert (queue.waiting[0].id, queue.dropped) == ("3", 3)
    queue.follow({"open": alert("open")}, {}, MONDAY, chat=False)
    queue.expire(MONDAY + timedelta(days=8))
    assert [event.alert.id for event in queue.waiting] == ["open"]


@given(st.lists(st.tuples(st.sets(st.sampled_from("abc")), st.booleans(), st.integers(1, 3))))
def test_whatever_fails_a_target_hears_openings_and_endings_in_turn(steps):
    queue, heard, at = TargetQueue(), [], MONDAY
    endings = dict.fromkeys("abc", Ending("recovered"))
    expected, before = [], set()
    for firing, is_up, most in [*steps, *[(set(), True, 3)] * (6 * len(steps))]:
        at += timedelta(minutes=1)
        queue.follow({key: alert(key) for key in firing}, endings, at, chat=False)
        expected += [(key, "firing" if key in firing else "resolved") for key in firing ^ before]
        before, group = firing, queue.next_group(most)
        if is_up:
            heard += group
            queue.succeeded(group, at)
        else:
            queue.failed(group, SendFailure("down"), at)
    for key in "abc":
        told = [event.status for event in heard if event.alert.id == key]
        assert told == [status for one, status in expected if one == key]
    assert len({event.id for event in heard}) == len(heard)
