"""--where and --split, on a team's own dimensions and on built-in ones."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect
from pytest import approx

from judgewatch.admin.retention.expiry import expiry_steps
from judgewatch.agreement.figures import agreement
from judgewatch.bias.findings import bias
from judgewatch.model.calendar import now
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import pack_dimensions
from judgewatch.rates.catalog import left_out, notes_on_split
from judgewatch.rates.rates import rates
from judgewatch.spot_checks.drawing import sample
from tests.bias.judged import graded, judge, label
from tests.support.browser import visit
from tests.support.commands import run, run_json
from tests.support.traffic import HOUR, configure, opened, store, verdict, verdicts


def in_locale(locale, allow, block, **fields):
    return verdicts(allow, block, dimensions=pack_dimensions({"locale": locale}), **fields)


def counts(rows):
    return {row["split"]: (row["allowed"], row["blocked"]) for row in rows}


def test_commands_filter_and_split(data):
    with opened(data) as ws:
        store(ws, in_locale("de", 9, 1, stage="input"), in_locale("en", 15, 5, service="shop"))
        store(ws, verdicts(3))

    def asked(*flags):
        return counts(run_json("rates", "--data", data, *flags))

    assert asked("--split=locale") == {"en": (15, 5), "de": (9, 1), "(not set)": (3, 0)}
    assert asked("--where=locale=de", "--where=locale=en") == {None: (24, 6)}
    assert asked("--where=locale=de", "--where=locale=en", "--split=locale")["de"] == (9, 1)
    assert asked("--where=locale!=en", "--split=stage") == {"input": (9, 1), "(not set)": (3, 0)}
    assert asked("--where=service=shop", "--split=outcome") == {"allow": (15, 0), "block": (0, 5)}
    assert len(run_json("verdicts", "--data", data, "--where=locale=de")) == 10
    assert "Is it locale?" in run("rates", "--data", data, "--where=local=de").stderr
    assert "Is it locale?" in run("rates", "--data", data, "--split=local", expect=2).stderr
    assert "NAME=VALUE" in run("rates", "--data", data, "--where=de", expect=2).stderr


def test_very_many_values_keep_the_busiest_and_sum_the_rest(ws):
    store(ws, in_locale("busy", 5, 1), *(in_locale(f"n{n}", 1, 0) for n in range(200)))
    rows = rates(ws, Scope(), split="locale")
    assert (len(rows), rows[0].split, rows[-1].split) == (21, "busy", "(other)")
    assert (rows[-1].allowed, sum(row.total for row in rows)) == (181, 206)
    assert "20 busiest" in notes_on_split(ws, Scope(), "locale")[0]


def test_the_parts_of_an_item_count_once_in_a_slice(ws):
    own = {"dimensions": pack_dimensions({"locale": "de"}), "item_id": "reply", "trace_id": "t"}
    store(ws, [verdict(outcome=one, **own) for one in ("allow", "allow", "block")], verdicts(2))
    (row,) = rates(ws, Scope(where=("locale=de",)))
    assert (row.allowed, row.block_rate) == (2, 1)


def label_drawn(ws, scope, bad):
    drawn = sample(ws, scope, 40, seed=1)
    ws.add_labels(
        [Label(label_id=one.item_id, item_id=one.item_id, label=bad(one.item_id)) for one in drawn]
    )
    return drawn


@pytest.fixture
def soft_in_german(ws):
    """Of the bad German items it blocks a fifth. All the English ones that it allows are good."""
    start = now() - timedelta(days=30)
    german, english = (in_locale(name, 80, 20, at=start) for name in ("de", "en"))
    store(ws, german, english, in_locale("de", 7, 3, at=now() - 2 * HOUR))
    bad = {one.item_id for one in german + english if one in german or one.outcome == "block"}
    old = Scope(until=start + HOUR, where=("locale=de",))
    drawn = label_drawn(ws, old, lambda item: "block" if item in bad else "allow")
    assert {one.item_id for one in drawn} <= {one.item_id for one in german}


def test_a_batch_from_a_slice_stands_only_for_that_slice(ws, soft_in_german):
    (whole,) = agreement(ws, Scope())
    assert (whole.recall.estimate, whole.covers.share) == (approx(0.2), approx(100 / 210))
    by_locale = {row.split: row.recall for row in agreement(ws, Scope(), split="locale")}
    assert (by_locale["de"].estimate, by_locale["en"]) == (approx(0.2), None)


def test_after_retention_a_slice_is_not_counted_from_its_labelled_verdicts(ws, soft_in_german):
    configure(ws, "[retention]\nverdict_days = 14")
    assert sum(expiry_steps(ws, now() + timedelta(days=3)))
    german = Scope(where=("locale=de",))
    assert [(row.allowed, row.blocked) for row in rates(ws, german)] == [(7, 3)]
    assert "start after that" in " ".join(left_out(ws, german))
    assert sum(row.total for row in rates(ws, Scope(), split="outcome")) == 210
    assert [row.recall for row in agreement(ws, Scope())] == [None]


@pytest.mark.one_file
def test_pages_split_by_a_dimension_and_keep_its_filter(page, serve, data):
    with opened(data) as ws:
        store(ws, in_locale("*de*", 98, 2), in_locale("en", 90, 10))
    visit(page, serve(data, dashboard=True), "categories?split=locale")
    expect(page.get_by_role("row", name="*de*")).to_contain_text("2 of 100")
    page.get_by_role("button", name="Filters").click()
    page.get_by_role("combobox", name="Slice", exact=True).fill("locale!=en")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Only locale other than en.")).to_be_visible()
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Verdicts", exact=True).first.click()
    expect(page.get_by_text("100 verdicts in all data, with")).to_be_visible()


def test_a_slice_that_is_all_the_traffic_gives_the_same_bias_and_agreement(ws):
    own = pack_dimensions({"locale": "de"})
    for monitor, model, shift in (("judge", "gpt-4o", 2), ("peer", "claude-3", 0)):
        judge(
            ws,
            monitor,
            graded(n % 8 + shift for n in range(120)),
            judge_model=model,
            dimensions=own,
        )
    label(ws, [n % 8 < 5 for n in range(90)])
    for question in (bias, agreement):
        assert question(ws, Scope(where=("locale=de",))) == question(ws, Scope())
    assert bias(ws, Scope(where=("judge_model=gpt-4o",))) == bias(ws, Scope(monitor=("judge",)))
