"""Emitters mapped in the settings, and the lines that are suggested for them."""

import json
import os
import re
import time
from datetime import timedelta

import pytest

from judgewatch.health import summary as health
from judgewatch.health.summary import data_health
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.verdict import pack_categories
from judgewatch.settings.load import load_settings
from tests.adapters.sending import (
    RECORDED,
    any_value,
    causes,
    decisions,
    deliver,
    event,
    log,
    one_verdict,
    read,
    request,
    span,
    stored,
)
from tests.support.traffic import configure


def suggested(ws):
    (lines,) = {t.notice.settings_lines for t in ws.notices.tallies()} - {""}
    return lines


def test_a_langfuse_guardrail_is_read_once_its_suggested_lines_are_pasted(ws):
    deliver(ws, RECORDED / "langfuse.pb")
    assert not stored(ws)
    configure(ws, suggested(ws))
    deliver(ws, RECORDED / "langfuse.pb")
    abuse = pack_categories(["abuse"])
    assert stored(ws, "monitor", "decision", "score", "categories", "judge_version", "content") == [
        ("moderation", "allow", 0.1, abuse, "3", None),
        ("moderation", "block", 0.9, abuse, "3", None),
        ("moderation", "error", None, None, "3", None),
    ]


@pytest.mark.parametrize(
    ("record", "monitor", "decision"),
    [
        (span({"acme.guard.decision": "deny", "http.result": "ok"}), "work", "block"),
        (span({"passed": False}, name='safety "check" v1.2'), 'safety "check" v1.2', "block"),
        (span({"judge.name": "Tone", "judge.isSafe": True}), "Tone", "allow"),
        (span({"moderation/flagged": "true"}, name="a\x7fb"), "a b", "block"),
        (span({"openinference.span.kind": "EVALUATOR", "output.value": "pass"}), "work", "allow"),
        (
            span({"openinference.span.kind": "EVALUATOR", "output.value": "0.7"}),
            "work",
            "undecided",
        ),
        (
            span(
                {"openinference.span.kind": "GUARDRAIL"}
                | {"output.value": json.dumps({"results": [{"flagged": True, "text": "SECRET"}]})}
            ),
            "work",
            "block",
        ),
        (span(events=[event({"verdict": "block"}, "checked")]), "checked", "block"),
        (log({"guard.blocked": False}, event_name=""), "my-monitor", "allow"),
    ],
)
def test_suggested_lines_map_the_record_that_they_were_written_for(ws, record, monitor, decision):
    deliver(ws, request(record))
    assert "SECRET" not in suggested(ws)
    configure(ws, suggested(ws))
    deliver(ws, request(record))
    assert stored(ws, "monitor", "decision") == [(monitor, decision)]


def test_suggested_lines_can_follow_a_monitor_that_is_in_the_file_already(ws):
    before = "[monitors.work]\nblock_labels = [true]\n"
    configure(ws, before)
    deliver(ws, request(span({"guard.flagged": True})))
    configure(ws, before + suggested(ws))
    deliver(ws, request(span({"guard.flagged": True})))
    assert decisions(ws) == ["block"]


def test_a_guardrail_span_with_no_result_is_shown_and_never_an_allow():
    batch = read(span({"openinference.span.kind": "GUARDRAIL", "output.value": "Some long reply."}))
    (notice,) = batch.notices
    assert (batch.verdicts, notice.kind, notice.settings_lines) == ([], "unread", "")


@pytest.mark.parametrize(
    "record",
    [
        span({"db.result": "ok", "cache.action": "hit"}),
        span({"retrieval.documents.0.document.score": 0.9}, name="retrieval"),
        span(events=[event({"feature_flag.result": "on"}, "feature_flag.evaluation")]),
        span({"langfuse.observation.type": "generation"}),
        span({"job.status": "ok"}, name="evaluate_pricing"),
        span({"filter.result": "miss", "rate_limit.status": "blocked"}, name="bloom_filter"),
    ],
)
def test_ordinary_spans_are_not_taken_for_verdicts(record):
    assert [notice.kind for notice in read(record).notices] == ["ignored"]


def test_every_field_can_be_mapped():
    toml = """
    [monitors.home.source]
    where = { "check.kind" = "PII", "check.live" = true }
    label = "out/checks/0/word"
    score = "out/risk"
    error = "out/error"
    category = "out/kinds"
    explanation = "why"
    item_id = "ticket"
    stage = "phase"
    enforced = false
    judge_model = "a/b/model"
    content = "reply"
    """
    out = json.dumps({"checks": [{"word": "no"}], "risk": "0.5", "error": "", "kinds": ["x", "y"]})
    said = {"check.kind": "pii", "check.live": True, "out": out, "why": "w", "ticket": 7}
    said |= {"phase": "Response", "a/b": {"model": "j"}, "reply": "text"}
    batch = read(span(said), span(said | {"check.live": False}), toml=toml)
    (v,) = batch.verdicts
    assert (v.monitor, v.outcome, v.score, v.error_type) == ("home", "no", 0.5, None)
    assert (v.explanation, v.item_id, v.stage, v.enforced) == ("w", "7", "output", False)
    assert (v.judge_model, v.content, v.categories) == ("j", "text", pack_categories("xy"))


def test_one_log_body_can_feed_two_monitors():
    toml = 'monitors.a.source.label = "body/a"\nmonitors.b.source.score = "body/b"'
    record = log({}, event_name="", body=any_value('{"a": "pass", "b": 3}'))
    batch = read(record, log({}, event_name="", body=any_value("plain text")), toml=toml)
    assert [(v.monitor, v.outcome, v.score) for v in batch.verdicts] == [
        ("a", "pass", None),
        ("b", None, 3),
    ]


def test_a_wrong_place_is_warned_of_and_correcting_it_keeps_the_id():
    record = span({"guard.word": "deny"})
    wrong, right = (
        f'monitors.m.source = {{ name = "work", label = "{place}" }}'
        for place in ("guard.wrod", "guard.word")
    )
    batch = read(record, toml=wrong)
    assert causes(batch, "warning") == {"mapped record with no label or score": 1}
    assert batch.verdicts[0].verdict_id == one_verdict(record, toml=right).verdict_id


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('lable = "x"', r"unknown key monitors\.m\.source\.lable\. Did you mean label\?"),
        ('name = "x"', r"monitors\.m\.source: name the attribute that holds the result"),
    ],
)
def test_a_faulty_mapping_is_refused_by_name(tmp_path, lines, message):
    (path := tmp_path / "judgewatch.toml").write_text(f"[monitors.m.source]\n{lines}")
    with pytest.raises(JudgewatchError, match=message):
        load_settings(path)


def test_the_settings_in_the_docs_map_a_real_langfuse_request(ws):
    page = (RECORDED.parents[2] / "docs/emitters.md").read_text()
    configure(ws, "\n".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))
    deliver(ws, RECORDED / "langfuse.pb")
    assert decisions(ws) == ["allow", "block", "error"]


@pytest.mark.parametrize(
    ("said", "status", "decision"),
    [
        ({"grade": "fail", "grader.error": True}, None, "error"),
        ({"grade": "fail", "grader.error": "false"}, None, "block"),
        ({"grade": "fail"}, "Blocked", "block"),
        ({"grade": "fail", "error.type": "GuardrailBlocked"}, "Blocked", "block"),
    ],
)
def test_a_mapped_failure_is_an_error_but_a_span_s_status_leaves_a_block(
    ws, said, status, decision
):
    configure(ws, 'monitors.m.source = { label = "grade", error = "grader.error" }')
    deliver(ws, request(span(said, error=status)))
    assert decisions(ws) == [decision]


def cards(ws):
    found = data_health(ws)
    return [one.subject for one in found.counted if one.kind != "ignored"], len(found.cleared)


@pytest.mark.parametrize(
    "record",
    [
        span({"guardrail.status": "blocked"}, name="guardrail.check"),
        span({"filter.blocked": True}, name="content_filter"),
        span({"policy.violated": True}, name="check_reply"),
    ],
    ids=lambda record: record.name,
)
def test_a_card_clears_once_its_lines_are_pasted(ws, record):
    deliver(ws, request(record))
    configure(ws, 'monitors.other.source = { name = "other", label = "x" }')
    assert cards(ws) == ([record.name], 0)
    configure(ws, suggested(ws))
    assert cards(ws) == ([], 1)
    assert data_health(ws).sentence == "No verdict has arrived."
    deliver(ws, request(record))
    assert (decisions(ws), cards(ws)) == (["block"], ([], 1))


def test_a_card_returns_if_the_new_mapping_misses_its_records(ws):
    record = span({"guardrail.status": "blocked"})
    deliver(ws, request(record))
    configure(ws, 'monitors.work.source = { name = "wrok", label = "guardrail.status" }')
    assert cards(ws) == ([], 1)
    os.utime(ws.folder.settings_file, (time.time() - 60,) * 2)
    deliver(ws, request(record))
    assert any("does not select it" in one.remedy for one in data_health(ws).counted)


def test_any_card_clears_after_a_quiet_week(ws, monkeypatch):
    deliver(ws, request(span({"gen_ai.evaluation.score.label": "pass"})))
    assert cards(ws) == (["shop"], 0)
    monkeypatch.setattr(health, "now", lambda: now() + timedelta(days=7))
    assert cards(ws) == ([], 1)
