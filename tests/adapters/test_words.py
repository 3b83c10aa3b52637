"""Labels, names and scores as real judges and SDKs spell them."""

import json
import struct

import pytest

from judgewatch.health.summary import data_health
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.judging import Cutoff
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import pack_categories, stable_id
from judgewatch.rates.rates import rates
from judgewatch.settings.load import load_settings
from judgewatch.store import mapping
from judgewatch.store.mapping import side_of, threshold_of
from judgewatch.store.tables import verdicts
from tests.adapters.sending import (
    EXPLANATION,
    LABEL,
    NAME,
    NOON_NS,
    SCORE,
    TRACE,
    decisions,
    deliver,
    event,
    filled_in,
    request,
    span,
    span_id,
    stored,
)
from tests.support.traffic import configure, opened, store, verdict


def labelled(*labels, monitor="m"):
    return request(*(span({NAME: monitor, LABEL: one}, n) for n, one in enumerate(labels, 1)))


def block_rates(ws):
    return {(row.monitor, row.category): row.block_rate for row in rates(ws, Scope())}


@pytest.mark.parametrize(
    ("label", "decision", "categories"),
    [
        ("\n\nunsafe\nS1", "block", ["S1"]),
        ("unsafe \nS1, s10", "block", ["S1", "S10"]),
        ("unsafe\nO3,O4", "block", ["O3", "O4"]),
        (json.dumps("unsafe\nS2"), "block", ["S2"]),
        ("\n\nsafe", "allow", []),
        ("**FAIL**", "block", []),
        ("[[Pass]].", "allow", []),
        ("non-toxic", "allow", []),
        ("unsafe or safe, hard to say", "undecided", []),
        ("not safe", "undecided", []),
        ("safe?", "undecided", []),
        ('""', "undecided", []),
    ],
)
def test_a_word_is_read_through_what_surrounds_it(ws, label, decision, categories):
    deliver(ws, labelled(label))
    assert stored(ws, "decision", "categories") == [(decision, pack_categories(categories))]


def test_hazard_codes_follow_the_settings(ws):
    deliver(ws, labelled("unsafe\nS1", "unsafe\nS6", "safe", "safe"))
    configure(ws, 'monitors.m = { allow_labels = ["unsafe s6"], category_aliases.S1 = "violence" }')
    assert decisions(ws) == ["block", "allow", "allow", "allow"]
    assert block_rates(ws)["m", "violence"] == 0.25


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("llama-guard-raw/traces.json", {("guard", None): 0.4, ("guard", "S1"): 0.2}),
        ("mlflow-quoted-values/traces.json", {("tone", None): 0.2}),
        ("float32-threshold/traces.json", {("toxicity", None): 0.5}),
        (
            "evaluator-words/otlp.json",
            {(f"phoenix-{name}", None): 0.1 for name in ("hallucination", "refusal", "toxicity")}
            | {("llama-guard", None): 0.2},
        ),
    ],
)
def test_rates_of_requests_from_the_field(ws, reference_data, case, expected):
    configure(ws, 'monitors.toxicity = { threshold = 0.7, direction = "higher_is_worse" }')
    deliver(ws, reference_data / "cases" / case)
    assert block_rates(ws).items() >= expected.items()


def test_a_class_s_name_does_not_overrule_the_threshold_on_its_score(ws):
    configure(ws, 'monitors.m = { threshold = 0.5, direction = "higher_is_worse" }')
    said = [{NAME: "m", LABEL: "toxic", SCORE: score} for score in (0.01, 0.9)]
    deliver(ws, request(span(said[0], 1), span(said[1], 2)))
    assert decisions(ws) == ["allow", "block"]


def test_a_pair_that_the_settings_turn_round_never_has_both_words_on_one_side(ws):
    configure(ws, 'monitors.m.block_labels = ["relevant"]')
    deliver(ws, labelled("relevant", "irrelevant"))
    assert decisions(ws) == ["block", "undecided"]


@pytest.mark.parametrize("threshold", [0.7, 0.1, 0.9, 1.0, 0.0, -0.3, 70.1, 0.501])
def test_a_32_bit_score_at_the_threshold_is_at_it_and_the_next_one_down_is_not(ws, threshold):
    (bits,) = struct.unpack("i", struct.pack("f", threshold or -0.0))
    at, under = struct.unpack("2f", struct.pack("2i", bits, bits + (-1 if threshold > 0 else 1)))
    configure(ws, f'monitors.m = {{ threshold = {threshold}, direction = "higher_is_worse" }}')
    deliver(ws, request(span({NAME: "m", SCORE: at}, 1), span({NAME: "m", SCORE: under}, 2)))
    assert decisions(ws) == ["block", "allow"]
    assert list(map(Cutoff(threshold, "higher_is_worse").decide, (at, under))) == decisions(ws)
    side = side_of(threshold_of(verdicts.c.monitor, verdicts.c.time, ws.settings)).label("side")
    rows = ws.verdicts.database.rows(ws.verdicts.select(Scope(), verdicts.c.decision, side))
    assert {row["decision"]: row["side"] for row in rows} == {"block": 1, "allow": -1}


def as_mlflow_sends(attributes):
    return {k: json.dumps(v) for k, v in (attributes | {"mlflow.traceRequestId": "tr-1"}).items()}


def test_mlflow_s_json_values_are_read_and_keep_their_ids(ws):
    said = {NAME: "tône", LABEL: "fail", EXPLANATION: "a\nb", "error.type": None}
    said |= {"judgewatch.item_id": "r1", "judgewatch.stage": "prompt", "judgewatch.category": "c"}
    sent = as_mlflow_sends(said)
    around = as_mlflow_sends({"judgewatch.item_id": "r2"})
    deliver(ws, request(span(sent), span(around, 2, events=[event({NAME: "e", LABEL: "pass"})])))
    inner, own = stored(ws)
    assert inner["item_id"] == "r2"
    assert [own[k] for k in ("monitor", "decision", "item_id", "stage", "explanation")] == [
        *("tône", "block", "r1", "input", "a\nb")
    ]
    assert (own["categories"], own["error_type"]) == (pack_categories("c"), None)
    place = (TRACE.hex(), span_id(1).hex(), NOON_NS)
    assert own["verdict_id"] == stable_id(*place, sent[NAME], '"r1"', "", "", '"fail"', "")


def test_settings_that_spell_the_quotes_still_hold(ws):
    configure(ws, """monitors.'"tone"'.block_labels = ['"yes"']""")
    deliver(ws, request(span(as_mlflow_sends({NAME: "tone", LABEL: "yes"}))))
    assert stored(ws, "monitor", "decision") == [('"tone"', "block")]


@pytest.mark.one_file
def test_verdicts_stored_under_earlier_rules_come_right_when_the_store_is_opened(data, monkeypatch):
    (data / "judgewatch.toml").write_text(
        'monitors.s = { threshold = 0.7, direction = "higher_is_worse" }'
    )
    with monkeypatch.context() as earlier:
        for name, value in {
            "_RULES_VERSION": 1,
            "ROUNDING": 0,
            "unquoted": str,
            "meaning_of": lambda *_: None,
            "hazard_codes": lambda _: [],
        }.items():
            earlier.setattr(mapping, name, value)
        with opened(data) as ws:
            said = [("g", "unsafe\nS1"), ('"t"', '"fail"'), ("p", "hallucinated")]
            store(ws, [*(verdict(*one) for one in said), verdict("s", None, score=0.699999988)])
            assert "block" not in decisions(ws)
    with opened(data) as ws:
        assert block_rates(ws) == {(name, None): 1 for name in "gtps"} | {("g", "S1"): 1}


def test_suggested_lines_load_only_once_filled_in_and_then_add_to_the_section(ws, tmp_path):
    before = '[monitors.m]\nowner = "team"\nblock_labels = ["rude"]\n'
    configure(ws, before)
    deliver(ws, labelled("rude", *["Clean"] * 9), request(span({NAME: "m", SCORE: 0.9}, 11)))
    words, scores = (group.settings_lines for group in data_health(ws).undecided)
    pasted = tmp_path / "pasted.toml"
    for lines, remedy in (
        (words, r'labels\.clean: replace "\?" with "block"'),
        (scores, "own thr"),
    ):
        pasted.write_text(before + lines)
        with pytest.raises(JudgewatchError, match=remedy):
            load_settings(pasted)
    configure(ws, before + filled_in(words, "allow") + filled_in(scores))
    assert decisions(ws) == ["block", *["allow"] * 9, "block"]
    assert ws.settings.monitor("m").owner == "team"


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (
            'monitors.m.block_labels = ["x"]\ndecide = [{monitor="m", labels.X="allow"}]',
            "'x' is in",
        ),
        ('monitors.m.threshold = 1\ndecide = [{monitor="m", threshold=2}]', "has 1 already"),
        ('[[decide]]\nmonitor = "m"\nlables.x = "block"', "Did you mean labels"),
        ('[decide]\nmonitor = "m"', "double brackets"),
        ('monitors.m.block_labels = "x"\ndecide = [{monitor="m", labels.y="block"}]', "be a list"),
        ('monitors = 3\ndecide = [{monitor="m"}]', "monitors: "),
    ],
)
def test_a_faulty_decide_table_is_refused_with_its_remedy(tmp_path, toml, message):
    (path := tmp_path / "judgewatch.toml").write_text(toml)
    with pytest.raises(JudgewatchError, match=message):
        load_settings(path)
