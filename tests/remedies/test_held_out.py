import pytest

from judgewatch.agreement.items import tuning_set
from judgewatch.model.scope import Scope
from judgewatch.remedies.compare import compare
from tests.remedies.items import judged
from tests.support.traffic import configure, store, verdict

ALL = Scope()
GROUPS = ((100, "bad", "b"), (100, "bad", "a"), (300, "good", "a"))


def memorise(ws, exported):
    """A judge that has learnt the exported mistakes by heart, and nothing else."""
    items = [(f"{t}-{said}-{n}", said) for count, t, said in GROUPS for n in range(count)]
    words = {item: "block" if said == "b" or item in exported else "allow" for item, said in items}
    store(ws, [verdict("tuned", word, item_id=item) for item, word in words.items()])


def test_a_judge_that_learnt_the_export_by_heart_is_not_called_better(ws):
    judged(ws, ["live"], *GROUPS)
    exported = tuning_set(ws, ALL)["item_id"].to_pylist()
    assert 55 < len(exported) < 85 and tuning_set(ws, ALL)["item_id"].to_pylist() == exported
    memorise(ws, exported)
    found = compare(ws, ALL, "live", "tuned")
    assert (found.outcome, found.never_exported) == ("no_clear_difference", True)
    assert found.recall.first == found.recall.second == pytest.approx(0.5, abs=0.12)
    assert "no export held" in found.sentence and "catches more bad items" in found.notes[0]


def test_without_a_held_out_share_only_later_labels_are_fair(ws):
    configure(ws, "[spot_checks]\nheld_out = 0")
    judged(ws, ["live"], *GROUPS)
    memorise(ws, exported := tuning_set(ws, ALL)["item_id"].to_pylist())
    configure(ws, "")
    assert (len(exported), compare(ws, ALL, "live", "tuned").outcome) == (100, "unknown")
    judged(ws, ["live", "tuned"], (20, "bad", "bb"), (30, "bad", "ab"), (50, "good", "aa"))
    found = compare(ws, ALL, "live", "tuned")
    assert (found.outcome, found.labelled) == ("better", 100)
