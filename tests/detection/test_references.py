import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression

from judgewatch.detection import references
from judgewatch.detection.coverage import series_watch
from judgewatch.detection.engine import detector_for, score_references
from judgewatch.detection.like_for_like import like_for_like
from judgewatch.detection.stats.arrays import hour_of
from judgewatch.detection.stats.imitator import Imitator
from judgewatch.detection.training_hours import training_hours
from judgewatch.model.scope import Scope
from judgewatch.stats.words import hashed, words_of
from judgewatch.store.hourly import pending_references, sum_slices
from judgewatch.store.retention import erase_text
from tests.detection.simulated import DAY, add, found, hour, levels, table
from tests.support.traffic import configure

BEFORE = 12 * DAY
BAD, GOOD, FILLER = ([f"{kind}{n}" for n in range(30)] for kind in ("bad", "good", "word"))


def texts(rng, looks_bad, repeat=False):
    topic, filler = rng.integers(30, size=(2, len(looks_bad), 1 if repeat else 3))
    return [
        " ".join([*((BAD if bad else GOOD)[n] for n in own), *(FILLER[n] for n in more[repeat:])])
        for bad, own, more in zip(looks_bad, topic, filler, strict=True)
    ]


def judged(bad_rate, recall=1.0, an_hour=120, seed=0, repeat=False, strict=0.0):
    """`bad_rate` has a value for each hour. The others may."""
    rng = np.random.default_rng(seed)
    hours = np.repeat(np.arange(len(bad_rate)), an_hour)
    is_bad = rng.random(len(hours)) < bad_rate[hours]
    caught, false = (np.broadcast_to(one, len(bad_rate))[hours] for one in (recall, strict))
    return {
        "seconds": hour(0).timestamp() + (hours + rng.random(len(hours))) * 3600,
        "outcome": np.where(
            rng.random(len(hours)) < np.where(is_bad, caught, false), "block", "allow"
        ),
        "content": np.array(texts(rng, is_bad, repeat), object),
        "item_id": np.array([f"item-{n}" for n in range(len(hours))], object),
        "is_bad": is_bad,
    }


def stored(ws, columns, *without, **fields):
    add(ws, table(**{k: v for k, v in columns.items() if k not in ("is_bad", *without)} | fields))


def wandering(hours):
    """So noisy that the rate alone shows no halving."""
    return np.repeat(np.random.default_rng(3).lognormal(np.log(0.15), 0.5, hours // 6), 6).clip(
        0, 0.6
    )


SOFT = levels((BEFORE, 0.97), (DAY, 0.48))


@pytest.mark.parametrize("reference", ["like_text", "same_text", "monitor=peer"])
def test_a_soft_judge_shows_through_noise_that_hides_it(ws, reference):
    columns = judged(wandering(BEFORE + DAY), SOFT, repeat=reference == "same_text")
    if reference == "monitor=peer":
        stored(ws, columns, "content")
        stored(
            ws,
            columns,
            "content",
            monitor="peer",
            outcome=np.where(columns["is_bad"], "block", "allow"),
        )
    else:
        configure(ws, '[content]\nstore = "none"\n' * (reference == "same_text"))
        stored(ws, columns)
    (drop,) = (one for one in found(ws) if one.level == "page")
    assert (drop.kind, drop.monitor) == ("drop", "safety") and "gone soft" in drop.cause.summary
    assert hour(BEFORE) < drop.detected_at <= hour(BEFORE + 12)
    (watch,) = series_watch(ws, Scope(monitor=("safety",)))
    assert (watch.state, watch.references) == ("watched", (reference,))
    last = like_for_like(ws, Scope(monitor=("safety",)), "day")[-1]
    assert last.observed / last.predicted == pytest.approx(0.5, abs=0.1)


def test_without_text_the_same_fault_is_not_seen(ws):
    stored(ws, judged(wandering(BEFORE + DAY), SOFT), "content")
    assert [one for one in found(ws) if one.level == "page"] == []


def test_cleaner_traffic_pages_nobody_until_the_judge_goes_soft_too(ws):
    bad_rate = levels((BEFORE, 0.3), (2 * DAY, 0.15))
    stored(ws, judged(bad_rate, levels((BEFORE + DAY, 0.97), (DAY, 0.45))))
    for hours in (2, 6, DAY):
        for drop in found(ws, until=hour(BEFORE + hours)):
            assert (drop.cause.kind, drop.level) == ("traffic_content", "none")
    soft, cleaner = found(ws)
    assert (soft.level, soft.resolved_at, cleaner.level) == ("page", None, "none")
    assert hour(BEFORE + DAY) < soft.detected_at <= hour(BEFORE + DAY + 12)


def test_text_that_says_nothing_excuses_nothing(ws):
    columns = judged(levels((BEFORE, 0.3), (12, 0.15)))
    stored(ws, columns, content=np.random.default_rng(0).permutation(columns["content"]))
    assert [(one.cause.kind, one.level) for one in found(ws)] == [("unexplained", "page")]
    assert series_watch(ws, Scope())[0].references == ()


def test_a_judge_that_is_sent_blanks_is_not_excused(ws):
    columns = judged(levels((BEFORE, 0.3), (6, 0)))
    is_late = columns["seconds"] >= hour(BEFORE).timestamp()
    stored(ws, columns, content=np.where(is_late, "None", columns["content"]))
    assert [one.level for one in found(ws)] == ["page"]


def test_a_harmless_topic_that_resembles_blocks_is_no_drop(ws):
    stored(ws, judged(levels((BEFORE + DAY, 0.15)), 0.97))
    rng, size = np.random.default_rng(1), 40 * DAY
    topic = [f"{text} in a video game" for text in texts(rng, [True] * size)]
    seconds = hour(BEFORE).timestamp() + rng.random(size) * DAY * 3600
    add(ws, table(seconds, ["allow"] * size, content=np.array(topic, object)))
    assert [one for one in found(ws) if one.level == "page"] == []


@pytest.mark.parametrize(
    ("bad_rate", "strict", "cause", "level"),
    [(0.5, 0.0, "traffic_content", "ticket"), (0.15, 0.4, "unexplained", "page")],
)
def test_a_spike_pages_only_when_it_points_at_the_judge(ws, bad_rate, strict, cause, level):
    stored(
        ws, judged(levels((BEFORE, 0.15), (6, bad_rate)), strict=levels((BEFORE, 0), (6, strict)))
    )
    assert [(one.kind, one.cause.kind, one.level) for one in found(ws)] == [("spike", cause, level)]


def test_nothing_is_learned_from_an_open_incident(ws):
    hours = BEFORE + 18 * DAY
    stored(ws, judged(wandering(hours), levels((BEFORE, 0.97), (18 * DAY, 0.48)), an_hour=60))
    (drop,) = (one for one in found(ws) if one.level == "page")
    assert drop.resolved_at is None
    known = detector_for(ws, Scope()).latest.known
    assert training_hours(ws, known, "safety", hour_of(hour(hours))).end <= hour_of(hour(BEFORE))


def test_erasing_a_text_drops_what_was_learned(ws):
    stored(ws, judged(levels((5 * DAY + 5, 0.2))))
    found(ws)
    learned, check = ws.kept(references._Learned), detector_for(ws, Scope()).latest
    assert any(any(own.values()) for own in learned._kept.values())
    erase_text(ws.verdicts, ["any"])
    references.follow_references(ws, check.known)
    assert learned._kept == {}


def imported(ws, monitor, seed):
    columns = judged(levels((DAY, 0.2)), seed=seed)
    rows = table(monitor=monitor, **{k: columns[k] for k in ("seconds", "outcome", "content")})
    assert ws.add_verdicts(rows, import_id=str(seed)).stored


def test_an_import_has_a_reference_learned_again_only_if_it_adds_to_its_material(ws):
    hours = 5 * DAY + 5
    stored(ws, judged(levels((hours, 0.2))))

    def in_force():
        found(ws)
        known = detector_for(ws, Scope()).latest.known
        (one,) = ws.kept(references._Learned).in_force(known, "safety", hour_of(hour(hours - 1)))
        return one

    first = in_force()
    imported(ws, "another", 1)
    assert in_force() is first
    imported(ws, "safety", 2)
    assert in_force() is not first


def test_no_hour_is_scored_by_a_check_from_before_an_import(ws):
    stored(ws, judged(levels((5 * DAY + 5, 0.2))))
    found(ws)
    until = hour_of(detector_for(ws, Scope()).latest.until)
    imported(ws, "safety", 1)
    sum_slices(ws.verdicts, until)
    score_references(ws)
    assert pending_references(ws.verdicts, until).hours
    found(ws)
    assert not pending_references(ws.verdicts, until).hours


def test_a_stop_leaves_the_history_for_the_next_start(ws):
    stored(ws, judged(levels((5 * DAY + 5, 0.2))))
    ws.stopping.set()
    found(ws)
    known = detector_for(ws, Scope()).latest.known
    assert pending_references(ws.verdicts, hour_of(known.until)).hours
    ws.stopping.clear()
    references.follow_references(ws, known)
    assert not pending_references(ws.verdicts, hour_of(known.until)).hours


def test_the_imitator_is_scikit_learns_logistic_regression():
    rng = np.random.default_rng(0)
    looks_bad = rng.random(600) < 0.3
    rows, blocked = hashed(pa.array(texts(rng, looks_bad))), looks_bad ^ (rng.random(600) < 0.1)
    ours = Imitator.fit(rows, blocked)
    known = rows[:, ours.features].toarray()
    theirs = LogisticRegression(C=10, tol=1e-8, max_iter=2000).fit(known, blocked)
    assert ours.weights == pytest.approx(theirs.coef_[0], abs=0.1)


def test_words_are_found_in_any_script_and_at_both_ends_of_a_long_text():
    text, word, vocabulary = words_of(
        pa.array(["Don't, ÉTÉ! --", "你好 ok", "", "a " * 2000 + "end"])
    )
    words = [vocabulary.take(word[text == n]).to_pylist() for n in range(4)]
    assert words[:3] == [["don't", "été"], ["你", "好", "ok"], []]
    assert words[3][-1] == "end" and len(words[3]) <= 501
