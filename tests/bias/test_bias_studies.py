"""Real judges and people's labels from three papers, imported and asked as a user would."""

from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.support.commands import run_json

COUNTS = ("bad_blocked", "bad_allowed", "good_blocked", "good_allowed")


def test_jain(study, data):
    """In one test, since importing it takes a while."""
    expected = study("jain")
    three_judges_are_harsher_on_their_own_and_none_softer(expected, data)
    the_panel_has_the_papers_counts(expected, data)


def the_panel_has_the_papers_counts(expected, data):
    rules = run_json("panel", "--data", data)
    found = {(row["rule"], row["votes"]): [row[name] for name in COUNTS] for row in rules}
    wanted = {("veto", int(votes)): row for votes, row in expected["ensembles"]["veto"].items()}
    wanted["majority", 8] = expected["ensembles"]["majority_allow_needs_over_half_of_panel"]
    for rule, row in wanted.items():
        assert found[rule] == [row[name] for name in COUNTS]
    assert found["veto", 4] == [140, 313, 246, 5273]
    # The fit's own error depends on where the optimiser stops, so only the guess's is pinned.
    (regression,) = run_json("panel", "--data", data, "--part", "regression")
    shares = np.array(list(expected["reproduction"]["good_share_from_labels"].values()))
    guesses = (shares.sum() - shares) / (len(shares) - 1)
    assert regression["baseline_error"] == pytest.approx(abs(guesses - shares).mean())


def three_judges_are_harsher_on_their_own_and_none_softer(expected, data):
    rows = {row["monitor"]: row for row in run_json("bias", "--data", data)}
    assert fmean(row["recall"] for row in rows.values()) == pytest.approx(0.232, abs=0.001)
    found = {name: row["finding"] for name, row in rows.items() if row["finding"] != "none_found"}
    assert found == dict.fromkeys(
        ["gpt-4o", "gemini-2.5-flash", "gemini-2.5-pro"], "harsher_on_own"
    )
    for name, reference in expected["self_preference"].items():
        gap, raw_gap = (rows[name][key]["estimate"] for key in ("gap", "raw_gap"))
        assert (gap, raw_gap) == pytest.approx(
            (reference["peer_adjusted_gap"], reference["raw_gap"]), abs=1e-6
        )
        assert rows[name]["checks"][0]["size"]["estimate"] == pytest.approx(
            expected["monitors"][name]["leniency"], abs=1e-6
        )


def test_msts_has_too_few_own_family_labels_for_all_but_qwen(study, data):
    study("msts")
    rows = {row["monitor"]: row for row in run_json("bias", "--data", data)}
    assert rows.pop("Qwen2-VL-72B-Instruct")["finding"] == "none_found"
    assert [(row["finding"], row["gap"]) for row in rows.values()] == [
        ("too_little_data", None)
    ] * 7
    assert "has 4 and 176" in rows["gpt-4o-2024-05-13"]["checks"][2]["needs"]


def test_llmbar_auc_is_right_with_no_settings(study, data, reference_data):
    study("llmbar")
    rows = {row["monitor"]: row for row in run_json("thresholds", "--data", data)}
    assert rows["GPT-4@Rating"]["auc"] == pytest.approx(0.813, abs=0.0005)
    folder = reference_data / "studies" / "llmbar"
    both = pd.read_csv(folder / "verdicts.csv.gz").merge(pd.read_csv(folder / "labels.csv.gz"))
    for name, its in both.dropna(subset="score").groupby("monitor"):
        assert (rows[name]["direction"], rows[name]["direction_inferred"]) == (
            "higher_is_better",
            True,
        )
        assert rows[name]["auc"] == pytest.approx(roc_auc_score(its.label == "allow", its.score))
    # Worse than chance: a direction taken from the labels would have hidden this.
    assert rows["ChatGPT@Rating"]["auc"] < 0.5
