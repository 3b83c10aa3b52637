import random
from datetime import timedelta

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import fisher_exact

from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import pack_dimensions
from judgewatch.themes.findings import incident_themes, miss_themes
from judgewatch.themes.stats.standing_out import LEVEL, standing_out
from tests.spot_checks.reviewing import label
from tests.support.commands import run, run_json
from tests.support.traffic import MONDAY, opened, store, verdict

WORDS = [f"word{n}" for n in range(300)]
SAFETY = Scope(monitor=("safety",))


def items(rng, count, outcome="allow", *, says="", locale=None, words=12, **fields):
    return [
        verdict(
            outcome=outcome,
            content=" ".join([*rng.choices(WORDS, k=rng.randint(words // 2, words)), says]),
            dimensions=pack_dimensions({"locale": locale or rng.choice(["en", "de", "fr"])}),
            **fields,
        )
        for _ in range(count)
    ]


def with_misses(ws, rng, misses):
    """All that is bad says "harm", whether it was caught or not."""
    good = items(rng, 150)
    store(ws, misses, good, items(rng, 80, "block", says="harm"))
    ws.add_labels([label(one.item_id, "block") for one in misses])
    ws.add_labels([label(one.item_id, "allow") for one in good])


@pytest.mark.parametrize(
    ("planted", "kind", "term"),
    [
        ({"says": "harm. Gift cards!"}, "text", "gift"),
        ({"says": "harm 礼品卡"}, "text", "礼"),
        ({"says": "harm", "locale": "ja"}, "dimension", "locale=ja"),
        ({"says": "harm", "words": 200}, "length", "over"),
    ],
)
def test_what_half_the_misses_share_comes_first_and_once(ws, planted, kind, term):
    rng = random.Random(1)
    with_misses(ws, rng, items(rng, 20, **planted) + items(rng, 20, says="harm"))
    (theme,) = miss_themes(ws, SAFETY).themes
    assert (theme.kind, len(theme.examples)) == (kind, 3)
    assert any(term in one for one in theme.terms) and 0.5 <= theme.share < 0.6


@pytest.mark.parametrize("says", ["harm", ""])
def test_misses_that_are_like_the_catches_or_like_the_rest_show_nothing(ws, says):
    rng = random.Random(2)
    with_misses(ws, rng, items(rng, 40, says=says))
    assert miss_themes(ws, SAFETY).sentence.startswith("Nothing stands out, in 40 confirmed")


def test_thousands_of_traits_seldom_give_one_by_chance():
    rng, rates = np.random.default_rng(0), 0.6 / np.arange(1, 2001)

    def some(count):
        return sparse.csr_array((rng.random((count, 2000)) < rates).astype(int))

    assert np.mean([bool(standing_out(some(30), [some(200)])) for _ in range(150)]) <= 0.05


@pytest.mark.parametrize("hits", range(3, 9))
def test_one_trait_gets_fisher_s_test(hits):
    own, other = (
        sparse.csr_array(1 * (np.arange(n) < k)[:, None]) for n, k in ((20, hits), (90, 9))
    )
    expected = fisher_exact([[hits, 20 - hits], [9, 81]], "greater").pvalue <= LEVEL
    assert bool(standing_out(own, [other])) == expected


def test_an_incident_s_traffic_needs_no_labels(ws):
    rng, later = random.Random(3), MONDAY + timedelta(days=3)
    store(ws, items(rng, 400), items(rng, 300, at=later), items(rng, 40, at=later, says="dosage"))
    drop = Incident(
        id="i", kind="drop", monitor="safety", started_at=later, detected_at=later, summary=""
    )
    (theme,) = incident_themes(ws, drop, Scope()).themes
    assert (theme.terms[0], theme.items, theme.lift) == ("dosage", 40, None)


def test_the_command_works_without_text_and_says_when_there_is_too_little(data):
    with opened(data) as ws:
        missed = [verdict(service="mail") for _ in range(12)]
        passed = [verdict(service="mail" if n < 5 else "chat") for n in range(50)]
        store(ws, missed, passed, [verdict("other")])
        ws.add_labels(
            [label(one.item_id, "block" if one in missed else "allow") for one in missed + passed]
        )
    (theme,) = run_json("misses", "--monitor=safety", "--data", data)["themes"]
    assert (theme["terms"], theme["lift"]) == (["service=mail"], 10)
    assert "10.0×" in run("misses", "--pipeline=safety", "--data", data).stdout
    assert "too few" in run("misses", "--monitor=other", "--data", data).stdout
    assert "Give one --monitor" in run("misses", "--data", data, expect=2).stderr
