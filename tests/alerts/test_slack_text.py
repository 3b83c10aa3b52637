import html
import re

from hypothesis import given
from hypothesis import strategies as st

from judgewatch.alerts.formats import FORMATS, slack_body
from judgewatch.alerts.policy import Alert, Event
from judgewatch.model.incident import Cause
from judgewatch.settings.schema import Settings
from tests.alerts.targets import control_sequences, invalid_for_slack, shown, text_objects
from tests.support.traffic import MONDAY

CALENDAR = Settings().calendar
MARKUP = "<!channel> <@U123> @here *bold* `code` <https://x.example|bank> :fire: a&b 安全"
PIECES = st.sampled_from([*MARKUP.split(), "&amp;", "\n", " ", "😀" * 80, "&" * 700, "x" * 1700])
TEXT = st.lists(PIECES, max_size=5).map("".join)


def test_names_with_mentions_links_and_markup_stay_text(rig, slack):
    rig.traffic(MARKUP)
    rig.see(rig.drop(monitor=MARKUP, cause=Cause("judge_version", f"Version {MARKUP}")))
    (body,) = slack.accepted
    assert f"Version {MARKUP}" in shown(body) and f"Page: {MARKUP}" in shown(body)
    link = "https://judgewatch.example/incidents?incident=d1|Open in judgewatch"
    assert control_sequences(body) == [link]
    assert [t["text"] for t in text_objects(body) if t["type"] != "plain_text"] == [f"<{link}>"]
    assert body["mrkdwn"] is False


@given(TEXT, st.lists(TEXT, max_size=6), TEXT, TEXT, st.sampled_from(["firing", "message"]))
def test_any_text_gives_a_message_that_slack_accepts(title, lines, owner, path, status):
    runbook = f"https://wiki.example/{path}"
    alert = Alert(id="a", kind="drop", title=title, lines=lines, owner=owner, runbook=runbook)
    event = Event(id="e", status=status, alert=alert, at=MONDAY)
    body = slack_body(
        [event] * (1 if status == "message" else FORMATS["slack"].most_events), MONDAY, CALENDAR
    )
    assert invalid_for_slack(body) is None
    for sequence in control_sequences(body):
        assert re.fullmatch(r"https://wiki\.example/[^|\s]*\|Runbook", sequence)
    for text in text_objects(body):
        assert html.escape(html.unescape(text["text"]), quote=False) == text["text"] or (
            text["type"] == "mrkdwn"
        )


def test_a_long_digest_is_split_between_lines_and_not_cut():
    lines = tuple(f"monitor-{number}: {'x' * 60}" for number in range(100))
    alert = Alert(id="a", kind="message", title="Review", lines=lines)
    body = slack_body([Event(id="e", status="message", alert=alert, at=MONDAY)], MONDAY, CALENDAR)
    assert shown(body).splitlines() == ["Review", *lines]
