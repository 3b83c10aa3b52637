import csv
import random
from datetime import timedelta

import pytest
import sqlalchemy as sa
from pandas.testing import assert_frame_equal

from judgewatch.admin.retention.expiry import expiry_steps
from judgewatch.health.summary import data_health
from judgewatch.model.batch import Batch, ParentRuling
from judgewatch.model.calendar import now
from judgewatch.model.label import Label
from judgewatch.model.scope import EVERYTHING, Scope
from judgewatch.rates.browse import browse
from judgewatch.rates.catalog import left_out
from judgewatch.rates.rates import rates
from judgewatch.store import retention, tables, writer
from judgewatch.store.expired import TOO_LATE
from judgewatch.store.tables import expired_counts
from tests.support.commands import eventually, run, run_json
from tests.support.traffic import HOUR, MONDAY, configure, opened, store, verdict, verdicts

DAY, MINUTE = timedelta(days=1), timedelta(minutes=1)
TODAY = now().replace(hour=0, minute=0, second=0, microsecond=0)
RULE = "[retention]\nverdict_days = 30\n"


def expire(ws, days_on=3):
    """As `serve` would some days from now, when the grace for new arrivals is over."""
    return sum(expiry_steps(ws, now() + days_on * DAY))


def rows_in(ws, table):
    engine = ws.verdicts.database if table is tables.verdicts else ws.database
    return engine.scalar(sa.select(sa.func.count()).select_from(table))


def totals(ws):
    found = rates(ws, Scope(), categories=False)
    return {row.monitor: (row.allowed, row.blocked, row.undecided) for row in found}


def label(item, word="block"):
    return Label(label_id=f"{item}-{word}", label=word, item_id=item, reviewer="simulated")


def expire_folder(data, rule=RULE):
    with opened(data) as ws:
        configure(ws, rule)
        assert expire(ws) > 0
    (data / "detection.cache").unlink(missing_ok=True)


def test_nothing_is_removed_by_default_or_just_after_it_arrives(ws):
    store(ws, verdicts(5, 5, content="text"))
    assert expire(ws, 1000) == 0
    configure(ws, RULE)
    assert expire(ws, 0) == 0
    assert expire(ws) == 10


def test_no_count_changes(ws, monkeypatch):
    monkeypatch.setattr(retention, "STEP_ROWS", 400)
    rng = random.Random(1)
    varied = [
        verdict(
            rng.choice(["safety", "pii"]),
            rng.choice(["allow", "allow", "block", "error", "odd"]),
            MONDAY + rng.random() * 2 * DAY,
            rng.choice([None, "a", ["a", "b"]]),
            weight=rng.choice([None, 4.0]),
            enforced=rng.choice([None, True, False]),
            error_type=rng.choice([None] * 9 + ["timeout"]),
            environment=rng.choice([None, "dev"]),
        )
        for _ in range(1500)
    ]
    store(ws, varied, [verdict(at=TODAY), verdict(at=None)])
    ragged = Scope(since=MONDAY + 7 * MINUTE, until=MONDAY + DAY + 52 * MINUTE)

    def figures():
        for scope in (EVERYTHING, ragged, ragged.only("pii")):
            for by, grain in ((["categories"], "day"), (["outcome", "error_type"], None), ([], 60)):
                frame = ws.verdicts.counts(scope, ["monitor", *by], grain)
                yield frame.sort_values(list(frame.columns), ignore_index=True)

    before = list(figures())
    configure(ws, RULE)
    assert expire(ws) == 1500
    assert rows_in(ws, tables.verdicts) == 2
    for was, is_now in zip(before, figures(), strict=True):
        assert_frame_equal(was, is_now)


def test_text_goes_first_and_labelled_items_stay_whole(ws):
    texts = {"content": "judged", "explanation": "because", "user_input": "asked"}
    ages = {"old": 60, "labelled": 60, "middle": 10, "new": 1}
    store(ws, [verdict(at=TODAY - age * DAY, item_id=item, **texts) for item, age in ages.items()])
    store(ws, [verdict("pii", at=TODAY - 60 * DAY, item_id="labelled", **texts)])
    ws.add_labels([label("labelled")])
    configure(ws, RULE + "text_days = 7")
    expire(ws)
    left = [(r.item_id, r.content, r.explanation, r.user_input) for r in browse(ws, Scope()).rows]
    whole = ("judged", "because", "asked")
    assert left == [("new", *whole), ("middle", None, None, None), *[("labelled", *whole)] * 2]
    assert browse(ws, Scope(), limit=1).total == 4
    said = " ".join(left_out(ws, Scope()))
    assert f"removed verdicts up to {TODAY - 60 * DAY:%Y-%m-%d}" in said
    assert "Text is kept for 7 days" in said
    assert left_out(ws, Scope(since=TODAY - DAY)) == []


def test_a_late_retry_is_refused_and_said_to_be_even_after_a_restart(data):
    old = verdicts(8, 2)
    event = verdict(at=MONDAY + 2 * HOUR - timedelta(seconds=1), carrier="event", twin_key=7)
    timeless = [verdict(at=None, content="x"), verdict(at=MONDAY.replace(year=1970), content="x")]
    with opened(data) as ws:
        store(ws, old, [event], timeless)
        configure(ws, RULE)
        expire(ws, 40)
        assert [row.content for row in browse(ws, Scope()).rows] == [None, None]
    twin = verdict(at=MONDAY + 2 * HOUR + timedelta(seconds=20), carrier="log", twin_key=7)
    with opened(data) as ws:
        receipt = store(ws, old, [twin], timeless)
        assert (receipt.stored, receipt.duplicates, receipt.too_late) == (0, 2, 11)
        assert totals(ws) == {"safety": (11, 2, 0)}
        assert (TOO_LATE, 11) in [(one.cause, one.count) for one in data_health(ws).counted]
        other_history = [verdict("pii"), verdict(at=MONDAY - DAY), verdict(at=MONDAY + DAY)]
        assert store(ws, other_history).stored == 3


def test_a_second_import_is_rejected_aloud_and_undo_still_works(data, tmp_path):
    def imported(name, numbers, expect=0):
        with (path := tmp_path / name).open("w", newline="") as file:
            rows = [((MONDAY + n * MINUTE).isoformat(), "safety", "block", n) for n in numbers]
            csv.writer(file).writerows([("time", "monitor", "decision", "item_id"), *rows])
        return run("import", "verdicts", path, "--data", data, expect=expect)

    def blocked():
        return sum(row["blocked"] for row in run_json("rates", "--data", data))

    imported("first.csv", range(10))
    imported("second.csv", range(7, 12))
    expire_folder(data)
    assert "Rejected 10 verdicts from a period" in imported("again.csv", range(10), 1).output
    assert blocked() == 12
    assert "removed 7 rows" in run("import", "undo", "1", "--data", data).output
    assert blocked() == 5
    run("import", "undo", "2", "--data", data)
    assert blocked() == 0
    imported("anew.csv", range(10))
    assert blocked() == 10


def test_names_and_labels_are_still_corrected(ws):
    store(ws, [verdict("old-name", word, category="x") for word in ("allow", "nope", "nope")])
    configure(ws, RULE)
    expire(ws)
    configure(
        ws,
        '[monitors.new]\naliases = ["old-name"]\nblock_labels = ["nope"]\n'
        'category_aliases = {x = "y"}',
    )
    assert totals(ws) == {"new": (1, 2, 0)}
    assert {row.category for row in rates(ws, Scope(until=MONDAY + MINUTE))} == {None, "y"}
    configure(ws, "")
    assert totals(ws) == {"old-name": (1, 0, 2)}


def test_a_threshold_that_cannot_reach_the_past_says_so(ws):
    def scoring(threshold, direction="higher_is_worse", more=""):
        rules = f'threshold = {threshold}\ndirection = "{direction}"\n{more}'
        configure(ws, f"{RULE}[monitors.safety]\n{rules}")
        warned = "cannot reach the scores removed" in " ".join(left_out(ws, Scope()))
        return totals(ws)["safety"], warned

    store(ws, [verdict(outcome=None, score=score) for score in (0.1, 0.3, 0.5)])
    assert scoring(0.5) == ((2, 1, 0), False)
    expire(ws)
    assert scoring(0.2) == ((2, 1, 0), True)
    assert scoring(0.5, "higher_is_better") == ((1, 2, 0), False)
    from_today = f'threshold_changes = [{{since = "{TODAY.isoformat()}", threshold = 0.2}}]'
    assert scoring(0.5, more=from_today) == ((2, 1, 0), False)


def test_incidents_stay_as_they_were_even_those_found_by_the_minute(data):
    burst = MONDAY + 3 * DAY + 10 * HOUR + 7 * MINUTE
    steady = verdicts(4 * 24 * 180, 4 * 24 * 20, over=4 * DAY)
    with opened(data) as ws:
        store(ws, steady, verdicts(error=90, at=burst, over=6 * MINUTE, error_type="timeout"))
    asked = ("incidents", "--data", data, "--until", (MONDAY + 4 * DAY).isoformat())
    before = run_json(*asked)
    assert [(one["kind"], one["started_at"][11:15]) for one in before] == [("errors", "10:0")]
    expire_folder(data)
    assert run_json(*asked) == before


def test_agreement_stays_and_samples_come_only_from_whole_periods(data):
    judged = []
    for day, start in (("old", MONDAY), ("new", TODAY - DAY)):
        for n in range(300):  # Each item is judged twice, and its second verdict counts.
            at, item = start + n * MINUTE, f"{day}-{n}"
            judged.append(verdict(at=at, item_id=item, score=0.5))
            word = "block" if n < 60 else "allow"
            judged.append(verdict(outcome=word, at=at + MINUTE * 0.75, item_id=item, score=0.25))
    with opened(data) as ws:
        store(ws, judged)
        ws.add_labels([label(f"old-{n}", "block" if n < 65 else "allow") for n in range(30, 100)])
    run_json("sample", "--size", 20, "--until", (MONDAY + 4 * HOUR).isoformat(), "--data", data)
    before = run_json("agreement", "--data", data)
    assert (before[0]["allowed"], before[0]["missed"]["estimate"]) == (60, 5 / 40 * 60)
    (recent,) = run_json("bias", "--data", data, "--since", (MONDAY + 5 * HOUR).isoformat())
    assert run_json("bias", "--data", data)[0]["scores"] != recent["scores"]
    expire_folder(data)
    assert run_json("agreement", "--data", data) == before
    drawn = run_json("sample", "--size", 300, "--seed", 2, "--data", data)
    assert {row["item_id"].partition("-")[0] for row in drawn} == {"new"}
    assert run_json("bias", "--data", data)[0]["scores"] == recent["scores"]


@pytest.mark.one_file
def test_the_file_stops_growing_with_traffic(ws, monkeypatch):
    configure(ws, "[retention]\nverdict_days = 14")
    rng, sizes = random.Random(2), []
    for week in range(12):
        today = MONDAY + week * 7 * DAY
        monkeypatch.setattr(writer, "now", lambda today=today: today)
        texts = (rng.randbytes(200).hex() for _ in range(6000))
        store(ws, [verdict(at=today + rng.random() * HOUR, content=text) for text in texts])
        list(expiry_steps(ws, today))
        ws.database.checkpoint()
        sizes.append(ws.folder.store.stat().st_size)
    assert totals(ws) == {"safety": (72_000, 0, 0)}
    assert (rows_in(ws, tables.verdicts), rows_in(ws, expired_counts)) == (18_000, 9 * 60)
    # Without retention the last six weeks would add 15 MB.
    assert max(sizes[6:]) < max(sizes[:6]) + 4_000_000


def test_parent_spans_expire_even_without_retention(ws):
    ws.record(Batch(rulings=[ParentRuling("t", "p", None)]))
    expire(ws, 1)
    assert rows_in(ws, tables.parent_rulings) == 1
    expire(ws, 4)
    assert rows_in(ws, tables.parent_rulings) == 0


@pytest.mark.one_file
def test_a_server_applies_a_new_rule_by_itself(data, serve, monkeypatch):
    monkeypatch.setattr(writer, "now", lambda: TODAY - 5 * DAY)
    with opened(data) as ws:
        store(ws, verdicts(8, 2), [verdict(at=TODAY - 5 * DAY)])
    served = serve(data)
    before = served.api("rates")
    (data / "judgewatch.toml").write_text(RULE)
    eventually(lambda: len(served.api("verdicts")) == 1)
    assert served.api("rates") == before
