"""Settings decide how stored verdicts are read, for the past too."""

import pytest

from judgewatch.health.summary import data_health
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.rates.browse import browse
from judgewatch.rates.rates import rates
from tests.adapters.sending import filled_in
from tests.support.commands import run, run_json
from tests.support.traffic import HOUR, MONDAY, configure, opened, store, verdict, verdicts


def decisions(ws):
    """By item, checked against the rollups."""
    rows = browse(ws, Scope()).rows
    assert sum(row.blocked for row in rates(ws, Scope(), categories=False)) == sum(
        row.decision == "block" for row in rows
    )
    return {row.item_id: row.decision for row in rows}


@pytest.mark.parametrize(
    ("fields", "decision"),
    [
        ({"outcome": "DENY"}, "block"),
        ({"outcome": "true"}, "undecided"),
        ({"outcome": None, "score": 0.9}, "undecided"),
        ({"outcome": None, "error_type": "Timeout"}, "error"),
        ({"outcome": "pass", "error_type": "Timeout"}, "error"),
        ({"outcome": "block", "error_type": "guardrail_intervened"}, "block"),
        ({"outcome": "FAILED", "stated": "error"}, "error"),
        ({"outcome": "success", "stated": "allow"}, "allow"),
    ],
)
def test_nothing_defaults_to_allow(ws, fields, decision):
    store(ws, [verdict(item_id="it", **fields)])
    assert decisions(ws) == {"it": decision}


def test_a_corrected_mapping_corrects_the_past_and_can_be_taken_back(ws):
    store(ws, [verdict(outcome=word, item_id=word) for word in ("pass", "fail")])
    store(ws, [verdict("other", "pass", item_id="other")])
    configure(ws, '[monitors.safety]\nblock_labels = ["Pass"]\nallow_labels = ["fail"]')
    assert decisions(ws) == {"pass": "block", "fail": "allow", "other": "allow"}
    configure(ws, "")
    assert decisions(ws) == {"pass": "allow", "fail": "block", "other": "allow"}


def test_a_threshold_and_its_direction_decide_bare_scores(ws):
    store(ws, [verdict(outcome=None, score=score, item_id=str(score)) for score in (6, 7, 8)])
    store(ws, [verdict(outcome="pass", score=0, item_id="said")])
    configure(ws, '[monitors.safety]\nthreshold = 7\ndirection = "higher_is_better"')
    assert decisions(ws) == {"6": "block", "7": "allow", "8": "allow", "said": "allow"}
    configure(ws, '[monitors.safety]\nthreshold = 7\ndirection = "higher_is_worse"')
    assert decisions(ws) == {"6": "allow", "7": "block", "8": "block", "said": "allow"}


def test_a_change_of_threshold_leaves_the_past_alone(ws):
    configure(
        ws,
        """
        timezone = "Asia/Tokyo"
        [monitors.safety]
        direction = "higher_is_worse"
        threshold = 0.5
        threshold_changes = [{ since = 2026-03-03, threshold = 0.8 }]
        """,
    )
    around_midnight = {"before": MONDAY + 14.9 * HOUR, "after": MONDAY + 15 * HOUR}
    store(
        ws, [verdict(outcome=None, score=0.6, item_id=k, at=v) for k, v in around_midnight.items()]
    )
    assert decisions(ws) == {"before": "block", "after": "allow"}


def test_an_alias_merges_history_and_labels(ws):
    store(ws, verdicts(9, 1, monitor="old", category="med"), verdicts(7, 3, category="medical"))
    ws.add_labels([Label(label_id="1", label="block", item_id="x", monitor="old", category="med")])
    configure(ws, '[monitors.safety]\naliases = ["old"]\ncategory_aliases = { med = "medical" }')
    rows = rates(ws, Scope(monitor=("old",)))
    assert [(r.monitor, r.category, r.block_rate) for r in rows] == [
        ("safety", None, 0.2),
        ("safety", "medical", 0.2),
    ]
    assert ws.labels()[["monitor", "category"]].to_numpy().tolist() == [["safety", "medical"]]


def test_the_lines_on_data_health_map_what_was_undecided(ws):
    name = 'judge "v2".final'
    store(
        ws,
        [
            verdict(name, "Dubious"),
            verdict("scorer", None, score=1),
            verdict("scorer", None, score=9),
        ],
    )
    groups = data_health(ws).undecided
    assert sum(group.count for group in groups) == 3
    configure(ws, filled_in("\n".join(group.settings_lines for group in groups), threshold=5))
    assert sorted(decisions(ws).values()) == ["allow", "block", "block"]
    assert data_health(ws).undecided == []


def test_a_broken_edit_keeps_the_last_good_settings(ws):
    configure(ws, 'timezone = "Asia/Tokyo"')
    ws.folder.settings_file.write_text('timezoen = "UTC"')
    ws.refresh_settings()
    assert (str(ws.settings.timezone), "timezoen" in ws.settings_problem) == ("Asia/Tokyo", True)


@pytest.mark.parametrize(
    ("toml", "named"),
    [
        ("[monitors.a]\nblock_lables = []", "monitors.a.block_lables. Did you mean block_labels?"),
        ('timezone = "Pacific"', "timezone"),
        ("[monitors.a]\nthreshold = 3", "direction"),
        ('[monitors.a]\nblock_labels = ["x"]\nallow_labels = ["X"]', "'x'"),
        ('[monitors.a]\naliases = ["b"]\n[monitors.b]', "monitors.a.aliases"),
        ("timezone = UTC", "line 1"),
    ],
)
def test_bad_settings_name_the_key(data, toml, named):
    (data / "judgewatch.toml").write_text(toml)
    assert named in run("rates", "--data", data, expect=1).stderr


def test_a_typo_stops_the_server(data, serve):
    (data / "judgewatch.toml").write_text('time_zone = "UTC"')
    with pytest.raises(AssertionError, match=r"unknown key time_zone\. Did you mean timezone"):
        serve(data)


@pytest.mark.one_file
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_saved_on_windows_are_read(data, encoding):
    with opened(data) as ws:
        store(ws, [verdict(outcome="nö")])
    text = '[monitors.safety]\r\nblock_labels = ["NÖ"]\r\n'
    (data / "judgewatch.toml").write_bytes(text.encode(encoding))
    assert run_json("rates", "--data", data)[0]["blocked"] == 1
