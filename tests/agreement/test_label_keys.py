"""Other programs' spellings of ids."""

import pytest

from judgewatch.model.label_keys import respelled, spellings
from tests.files.helpers import load
from tests.spot_checks.reviewing import cells, label, row
from tests.support.traffic import store, verdict

TRACE, SPAN = "0af7651916cd43dd8448eb211c80319c", "00f067aa0ba902b7"


@pytest.mark.parametrize(
    ("field", "written", "stored"),
    [
        ("item_id", "1001.0", "1001"),
        ("item_id", "1001,00", "1001"),
        ("item_id", "1001", "1001.0"),
        ("item_id", "0AF76519-16CD-43DD-8448-EB211C80319C", TRACE),
        ("trace_id", "0af76519-16cd-43dd-8448-eb211c80319c", TRACE),
        ("trace_id", "1-0af76519-16cd43dd8448eb211c80319c", TRACE),
        ("trace_id", f"tr-{TRACE}", TRACE),
        ("trace_id", f"trace_{TRACE}", TRACE),
        ("trace_id", TRACE[1:], TRACE),
        ("trace_id", TRACE[16:], TRACE[16:].zfill(32)),
        ("trace_id", "CvdlGRbNQ92ESOshHIAxnA==", TRACE),
        ("trace_id", str(int(TRACE, 16)), TRACE),
        ("trace_id", f"00-{TRACE}-{SPAN}-01", TRACE),
        ("span_id", f"00-{TRACE}-{SPAN}-01", SPAN),
        ("span_id", "APBnqgupArc=", SPAN),
        ("span_id", "67667974448284343", SPAN),
        ("span_id", SPAN[2:], SPAN),
    ],
)
def test_an_id_is_found_under_its_other_spelling(field, written, stored):
    given = label(**{"item_id": None, field: written}, ruling="block")
    assert {written, stored} <= spellings(given)
    assert getattr(respelled(given, {stored}), field) == stored
    assert respelled(given, {stored, written}) == given


@pytest.mark.parametrize(
    ("written", "other"),
    [
        ("007", "7"),
        ("7", "007"),
        ("007.0", "7"),
        ("1.10", "1.1"),
        ("A", "a"),
        ("7" * 14, "00" + "7" * 14),
    ],
)
def test_different_ids_stay_different(written, other):
    assert other not in spellings(label(written, "block"))


def test_labels_in_other_spellings_meet_their_verdicts(ws):
    judged = [
        verdict(outcome="block", item_id="1001"),
        verdict(outcome="block", item_id="1002.0"),
        verdict(item_id="a", trace_id=TRACE),
        verdict(item_id="7"),
    ]
    store(ws, judged)
    keys = ["1001.0,", "1002.0,", ",0af76519-16cd-43dd-8448-eb211c80319c", "007,"]
    report = load(ws, "labels", "item_id,trace_id,label\n" + "".join(f"{k},bad\n" for k in keys))
    assert cells(row(ws)) == (2, 1, 0, 0)
    assert "1 label with no verdict yet" in " ".join(report.notes)
