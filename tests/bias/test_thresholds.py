import numpy as np
import pytest

from judgewatch.agreement.labelled import labelled_verdicts
from judgewatch.agreement.study import Study
from judgewatch.bias.findings import thresholds
from judgewatch.bias.score_curve import halves
from judgewatch.model.scope import Scope
from judgewatch.rates.rates import rates
from tests.bias.judged import check, graded, judge, label, ruling
from tests.support.commands import run, run_json
from tests.support.traffic import configure, opened


def study(ws, target=None):
    (found,) = thresholds(ws, Scope(), target)
    return found


def noisy_marks(ws, count=400):
    rng = np.random.default_rng(5)
    bad = np.arange(count) % 3 == 0
    scores = np.clip(np.round(rng.normal(7 - 3 * bad, 1.5)), 0, 10)
    judge(ws, "judge", graded(scores, line=4))
    label(ws, bad)
    return scores, bad


def test_the_curve_is_weighted_for_how_labels_were_drawn(ws):
    """200 of 10,000 are blocked. 45 of 50 blocked labels are bad, and 1 of 50 allowed."""
    rows = [{"score": 0.9 if n < 200 else 0.1, "outcome": ruling(n < 200)} for n in range(10_000)]
    judge(ws, "judge", rows)
    label(ws, {n: n < 45 for n in range(50)} | {200 + n: n < 1 for n in range(50)})
    found = study(ws)
    point = found.curve[-1]
    assert (found.direction, point.threshold) == ("higher_is_worse", 0.9)
    assert (point.recall, point.misses, point.false_blocks) == pytest.approx((180 / 376, 196, 20))
    assert found.current.recall.low < 0.2 < 0.9 < found.current.recall.high
    assert "without blocking nearly everything" in found.sentence


@pytest.mark.parametrize("direction", ["higher_is_better", "higher_is_worse"])
def test_each_threshold_does_in_the_settings_what_the_curve_says(ws, direction):
    judge(ws, "judge", [{"score": float(n % 4)} for n in range(40)], outcome=None)
    label(ws, [n % 3 == 0 for n in range(40)])
    assert study(ws).auc is None
    configure(ws, f'[monitors.judge]\ndirection = "{direction}"')
    curve = study(ws).curve
    assert len(curve) == 4
    for point in curve:
        configure(ws, f'[monitors.judge]\ndirection = "{direction}"\nthreshold = {point.threshold}')
        assert rates(ws, Scope())[0].blocked == pytest.approx(
            14 - point.misses + point.false_blocks
        )


def test_a_stated_direction_is_obeyed(ws):
    noisy_marks(ws)
    inferred = study(ws)
    configure(ws, '[monitors.judge]\ndirection = "higher_is_worse"')
    assert study(ws).auc == pytest.approx(1 - inferred.auc)
    assert (inferred.direction_inferred, study(ws).direction_inferred) == (True, False)


def test_the_suggestion_is_chosen_on_one_half_and_checked_on_the_other(ws):
    noisy_marks(ws)
    suggestion = study(ws, 0.8).suggestion
    chosen_on, held_out = (
        half[half["bad"]] for half in halves(labelled_verdicts(Study(ws, Scope())))
    )
    assert not set(chosen_on["item_id"]) & set(held_out["item_id"])
    line = suggestion.threshold
    assert (chosen_on["score"] < line - 1).mean() < 0.8 <= (chosen_on["score"] < line).mean()
    assert suggestion.held_out.recall.estimate == pytest.approx((held_out["score"] < line).mean())


def test_a_recall_target_makes_a_finding_only_when_the_team_set_it(ws):
    noisy_marks(ws, 150)
    assert check(ws, "thresholds").kind != "short_of_target"
    configure(ws, "[monitors.judge]\nrecall_target = 0.8")
    found = check(ws, "thresholds")
    assert "short of its target of 80%" in " ".join([found.sentence, *found.also])


def test_commands_and_routes_agree(data, serve):
    with opened(data) as ws:
        noisy_marks(ws)
    assert "inferred from the monitor's own decisions" in run("thresholds", "--data", data).stdout
    assert "0.9" in run("thresholds", "--data", data, "--target-recall", 90, expect=2).output
    text = run("bias", "--data", data, "--all").stdout
    assert "Leniency (finding): The judge is more lenient than people" in text
    assert "Lacks: It has no retries" in text
    alone = run_json("bias", "--data", data)
    served = serve(data)
    assert served.api("bias") == run_json("bias", "--data", data) == alone
    curves = run_json("thresholds", "--data", data, "--target-recall", 0.8)
    assert served.api("thresholds", target_recall=0.8) == curves
    assert curves[0]["suggestion"]["target_recall"] == 0.8
