from collections import Counter
from dataclasses import replace

import pytest

from judgewatch.alerts.notifier import Notifier
from judgewatch.model.batch import Batch, Notice
from judgewatch.model.incident import Cause
from tests.alerts.rig import CHAT, HOOK, MINUTE, Rig
from tests.alerts.targets import control_sequences, shown
from tests.support.traffic import verdicts

DAY = 24 * 60
DROP = "safety is blocking less than usual"
MIX = {"actionable": False, "cause": Cause("traffic_mix", "Traffic moved to another segment.")}


def test_an_incident_is_told_once_on_opening_and_once_on_resolving(rig, hook, slack):
    monitor = '[monitors.safety]\nowner = "safety-team"\nrunbook = "https://wiki.example/safety"\n'
    rig.configure(HOOK, CHAT, monitor)
    drop = rig.drop()
    rig.see(drop)
    rig.see(replace(drop, observed_rate=0.011, also_categories=("pii",)))
    rig.see(replace(drop, resolved_at=rig.at))
    rig.see(replace(drop, resolved_at=rig.at))

    assert hook.story == [("d1", "firing"), ("d1", "recovered")]
    assert slack.titles == [f"Page: {DROP}", "Resolved: safety blocked less than usual"]
    opened, resolved = hook.alerts
    link = "https://judgewatch.example/incidents?incident=d1"
    assert (opened["expected_rate"], opened["observed_rate"]) == (0.041, 0.012)
    assert (opened["cause"]["kind"], opened["link"]) == ("judge_version", link)
    assert (opened["owner"], opened["level"]) == ("safety-team", "page")
    assert opened["resolved_at"] is None and resolved["resolved_at"].endswith("+00:00")
    for words in ("4.1% → 1.2%", "judge version v8", "Owner: safety-team"):
        assert words in shown(slack.accepted[0])
    assert control_sequences(slack.accepted[0]) == [
        f"{link}|Open in judgewatch",
        "https://wiki.example/safety|Runbook",
    ]


def test_the_rates_are_given_even_where_the_summary_lacks_them(rig, hook):
    rig.see(rig.drop(summary="Far fewer blocks"))
    assert "Expected 4.1%, observed 1.2%." in hook.alerts[0]["text"]


SILENCERS = {
    "muted": lambda rig, drop: rig.act(drop, "mute", until=rig.minute(60)),
    "closed": lambda rig, drop: rig.act(drop, "close", outcome="real"),
    "retired": lambda rig, _: rig.configure(HOOK, CHAT, "[monitors.safety]\nretired = true"),
    "level_none": lambda rig, _: rig.configure(HOOK, CHAT, '[monitors.safety]\nlevel = "none"'),
}


@pytest.mark.parametrize("reason", SILENCERS)
def test_a_silenced_incident_tells_nobody(rig, hook, slack, reason):
    drop = rig.drop()
    SILENCERS[reason](rig, drop)
    rig.see(drop)
    assert rig.reasons(drop) == {"d1": reason}
    rig.see(replace(drop, resolved_at=rig.at))
    assert hook.accepted == slack.accepted == []


@pytest.mark.parametrize("reason", SILENCERS)
def test_silencing_a_firing_alert_ends_it_for_machines_and_not_in_chat(rig, hook, slack, reason):
    drop = rig.drop()
    rig.see(drop)
    SILENCERS[reason](rig, drop)
    rig.see(drop)
    if reason != "closed":
        rig.see(replace(drop, resolved_at=rig.at))
    assert hook.story == [("d1", "firing"), ("d1", reason)]
    assert slack.titles == [f"Page: {DROP}"]


@pytest.mark.parametrize("first", ["closed", "muted"])
def test_the_recovery_of_an_incident_closed_as_real_is_told_once(rig, hook, slack, first):
    drop = rig.drop()
    rig.see(drop)
    for reason in (first, "closed"):
        SILENCERS[reason](rig, drop)
        rig.see(drop)
    for _ in range(2):
        rig.restart()
        rig.see(replace(drop, resolved_at=rig.at))
    assert hook.story == [("d1", "firing"), ("d1", first), ("d1", "recovered")]
    assert len({alert["event_id"] for alert in hook.alerts}) == 3
    assert slack.titles == [f"Page: {DROP}", "Resolved: safety blocked less than usual"]


def test_the_end_of_an_outage_closed_as_real_is_told(rig, slack):
    rig.traffic("pii")
    silences = rig.silence("safety"), rig.silence("pii")
    rig.see(*silences)
    for silence in silences:
        rig.act(silence, "close", outcome="real")
    rig.see(*silences)
    rig.traffic("safety", start=0, end=0.01)
    rig.see(*silences)
    assert slack.titles == ["Page: All monitors went silent", "Resolved: All monitors went silent"]


def test_it_fires_when_a_mute_runs_out(rig, hook):
    drop = rig.drop()
    rig.act(drop, "mute", until=rig.minute(60))
    rig.see(drop)
    rig.at = rig.minute(60)
    rig.see(drop)
    assert hook.story == [("d1", "firing")]


def test_acknowledging_leaves_it_firing(rig, hook):
    drop = rig.drop()
    rig.see(drop)
    rig.act(drop, "acknowledge")
    rig.see(drop)
    assert hook.story == [("d1", "firing")]


def test_a_mix_shift_pages_nobody_until_it_turns_into_a_real_fall(rig, hook):
    rig.see(rig.drop(**MIX))
    assert hook.story == []
    rig.see(rig.drop())
    rig.see(rig.drop(**MIX))
    assert hook.story == [("d1", "firing"), ("d1", "harmless")]


def test_an_incident_that_vanishes_is_withdrawn_even_across_a_restart(rig, hook, slack):
    rig.see(rig.drop())
    rig.restart()
    rig.see()
    assert hook.story == [("d1", "firing"), ("d1", "withdrawn")]
    assert slack.titles[1] == f"Withdrawn: {DROP}"


def test_each_monitor_reaches_its_own_targets_at_its_own_level(rig, hook, slack):
    rig.traffic("pii", "tone")
    rig.configure(
        HOOK + 'levels = ["page"]\n',
        CHAT,
        '[monitors.pii]\ntarget = "hook"\n[monitors.tone]\nlevel = "ticket"\n',
    )
    rig.see(*(rig.drop(name, name) for name in ("safety", "pii", "tone")))
    assert hook.story == [("safety", "firing"), ("pii", "firing")]
    assert slack.titles == [f"Page: {DROP}", "Ticket: tone is blocking less than usual"]


def test_raising_the_level_of_a_firing_alert_tells_of_it_anew(rig, hook):
    rig.configure(HOOK, '[monitors.safety]\nlevel = "ticket"')
    rig.see(rig.drop())
    rig.configure(HOOK)
    rig.see(rig.drop())
    told = [(alert["status"], alert["level"]) for alert in hook.alerts]
    assert told == [("firing", "ticket"), ("resolved", "ticket"), ("firing", "page")]


def test_non_production_traffic_alone_pages_nobody(tmp_path):
    rig = Rig(tmp_path)
    with rig.ws:
        rig.traffic("safety", environment="staging")
        assert rig.reasons(rig.drop()) == {"d1": "non_production"}


@pytest.mark.parametrize("import_id", ["1", None], ids=["imported", "back-filled"])
def test_old_history_pages_nobody(rig, hook, import_id):
    old = verdicts(500, 20, monitor="old", at=rig.minute(-9 * DAY), over=7 * DAY * MINUTE)
    rig.ws.record(Batch(old), import_id)
    times = {"started_at": rig.minute(-3 * DAY), "detected_at": rig.minute(-3 * DAY + 60)}
    left_open = rig.drop("left-open", "old", **times)
    disagreement = rig.drop("labels", "old", kind="agreement", **times)
    over = rig.drop("over", "old", resolved_at=rig.minute(-2 * DAY), **times)
    silence = rig.silence("old", -2 * DAY, -2 * DAY + 60)

    rig.see(over, left_open, disagreement, silence)
    assert set(rig.reasons(left_open, disagreement, silence).values()) == {"history"}

    # Healthy live traffic begins, and detection has not yet resolved what the history left open.
    rig.traffic("old", start=-50, end=0, allow=96, block=4)
    rig.at += 2 * MINUTE
    rig.see(over, left_open, silence)
    assert hook.accepted == []


def test_a_fault_found_in_history_fires_once_live_traffic_shows_it_too(rig, hook):
    drop = rig.drop(monitor="old", started_at=rig.minute(-DAY), detected_at=rig.minute(-DAY + 60))
    rig.traffic("old", start=-2 * DAY, end=-120)
    rig.traffic("old", start=-5, end=0)
    rig.see(drop)
    assert hook.story == []
    rig.traffic("old", start=-40, end=-5, allow=100)
    rig.at += 2 * MINUTE
    rig.see(drop)
    assert hook.story == [("d1", "firing")]


def test_the_end_of_a_recent_file_is_no_silence(rig):
    rig.ws.record(Batch(verdicts(50, monitor="file", at=rig.minute(-50), over=30 * MINUTE)), "1")
    assert rig.reasons(rig.silence("file")) == {"s-file": "history"}


def test_senders_that_are_always_late_can_be_declared_live(rig):
    rig.traffic("batch", start=-300, end=-200)
    drop = rig.drop(monitor="batch", started_at=rig.minute(-280), detected_at=rig.minute(-210))
    assert rig.reasons(drop) == {"d1": "history"}
    rig.configure("[alerts]\nmax_delay_minutes = 360\n")
    assert rig.reasons(drop) == {"d1": "open"}


def test_one_silent_monitor_gets_its_own_alert(rig, hook):
    rig.traffic("pii", start=-50, end=0)
    rig.see(rig.silence("safety"))
    assert hook.story == [("s-safety", "firing")]


def test_the_only_monitor_going_silent_is_not_blamed_on_the_pipeline(rig, hook):
    rig.see(rig.silence("safety"))
    assert hook.story == [("s-safety", "firing")]


def test_all_monitors_going_silent_is_one_alert_though_they_are_missed_one_by_one(rig, hook, slack):
    rig.traffic("pii", "tone")
    busy, slower = rig.silence("safety"), rig.silence("pii", detected=-1)
    slowest = rig.silence("tone", detected=0)
    rig.see(busy)
    rig.restart()
    rig.see(busy, slower, slowest)
    assert slack.titles == ["Page: All monitors went silent"]
    assert "3 monitors: pii, safety, tone" in hook.alerts[0]["text"]

    # Traffic comes back. Detection lags, and one monitor never returns.
    rig.traffic("safety", start=0, end=0.01)
    rig.see(busy, slower, slowest)
    rig.at += 10 * MINUTE
    rig.see(replace(busy, resolved_at=rig.at), replace(slower, resolved_at=rig.at), slowest)
    assert slack.titles[1:] == ["Resolved: All monitors went silent"]
    rig.at += 11 * MINUTE
    rig.see(slowest)
    assert slack.titles[2:] == ["Page: tone has stopped reporting"]


def test_the_pipeline_alert_reaches_the_targets_of_the_monitors_that_it_stands_for(rig, hook):
    rig.traffic("pii")
    rig.configure('[alerts]\ntarget = "chat"\n', HOOK, CHAT, '[monitors.pii]\ntarget = "hook"')
    rig.see(rig.silence("safety"), rig.silence("pii"))
    assert [alert["kind"] for alert in hook.alerts] == ["pipeline"]


def test_the_pipeline_alert_says_when_judgewatch_itself_turns_verdicts_away(rig, hook):
    rig.traffic("pii")
    rig.ws.notices.add(Counter([Notice("rejected", "request without the right token")]))
    rig.see(rig.silence("safety"))
    assert "request without the right token" in hook.alerts[0]["text"]


def test_muting_all_its_incidents_ends_the_pipeline_alert_without_claiming_recovery(rig, hook):
    rig.traffic("pii")
    silences = rig.silence("safety"), rig.silence("pii")
    rig.see(*silences)
    for silence in silences:
        rig.act(silence, "mute", until=rig.minute(60))
    rig.see(*silences)
    assert [reason for _, reason in hook.story] == ["firing", "muted"]


@pytest.mark.parametrize("back_before_the_first_check", [False, True])
def test_the_servers_own_downtime_pages_nobody(rig, hook, back_before_the_first_check):
    rig.traffic("pii")
    rig.ws.serving = True
    rig.ws.kept(Notifier).started_at = rig.began
    rig.at += MINUTE / 2
    silences = rig.silence("safety"), rig.silence("pii")
    if not back_before_the_first_check:
        rig.see(*silences)
    rig.traffic("safety", start=0, end=0.01)
    rig.see(*silences)
    assert set(rig.reasons(*silences).values()) == {"starting"}
    rig.at += 2 * MINUTE
    rig.see(silences[1])
    assert hook.story == []


def test_a_restart_does_not_end_the_pipeline_alert(rig, hook):
    rig.traffic("pii")
    rig.see(rig.silence("safety"))
    rig.restart()
    rig.ws.serving = True
    rig.see(rig.silence("safety"))
    assert [reason for _, reason in hook.story] == ["firing"]


def test_a_check_that_has_stopped_is_an_alert_until_it_runs_again(rig, hook):
    def check_after(minutes, checked_at):
        rig.at += minutes * MINUTE
        rig.ws.kept(Notifier).note_last_check(checked_at, rig.at)
        rig.deliver()

    rig.see()
    check_after(10, rig.began)
    assert hook.story == []
    check_after(10, rig.began)
    rig.restart()
    rig.ws.kept(Notifier).started_at = rig.at
    check_after(1, None)
    assert hook.story == [("stalled", "firing")]
    rig.review()
    check_after(1, rig.at)
    assert hook.story == [("stalled", "firing"), ("stalled", "recovered")]
