"""What counts once, what is said, and what undoing removes."""

import random
from collections import Counter

import pytest

from judgewatch.admin.exports import export_labels
from judgewatch.admin.imports import list_imports, store_labels, undo_import
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.scope import EVERYTHING
from judgewatch_ingest.files.formats import chunk
from judgewatch_ingest.files.row_ids import RepeatedRows
from judgewatch_ingest.files.writers import table_bytes
from tests.adapters.sending import filled_in
from tests.files.helpers import counts, load
from tests.support.traffic import configure, store, verdict


def items(*names):
    return "item_id,monitor,decision\n" + "".join(f"{name},m,allow\n" for name in names)


def rulings(ws):
    return [label.label for label in ws.state.labels.history()]


def test_identical_rows_are_one_verdict_only_when_they_name_an_item(ws, monkeypatch):
    monkeypatch.setattr(chunk, "CHUNK_ROWS", 2)
    content = items("a", "", "a", "", "", "")
    first, second = load(ws, "verdicts", content), load(ws, "verdicts", content)
    assert (first.stored, first.duplicates, second.stored, second.duplicates) == (5, 1, 0, 6)
    assert load(ws, "verdicts", content + ",m,allow\n").stored == 1


def test_occurrence_numbers_equal_a_plain_count():
    rng, numbering, plain = random.Random(1), RepeatedRows(), Counter()
    for _ in range(40):
        hashes = [f"{2**64 - 1 - rng.randrange(50):016x}" for _ in range(rng.randrange(30))]
        expected = []
        for one in hashes:
            expected.append(plain[one])
            plain[one] += 1
        assert numbering.number(hashes) == expected


def test_a_later_judging_of_an_item_is_a_new_verdict(ws):
    content = "item_id,monitor,decision,time\na,m,allow,2026-03-02\na,m,allow,2026-03-03\n"
    assert load(ws, "verdicts", content).stored == 2


def test_the_repaired_file_adds_only_the_rest(ws):
    content = "monitor,decision,score\nm,block,1\nm,block,one\nm,block,1\n"
    broken, repaired = (
        load(ws, "verdicts", content),
        load(ws, "verdicts", content.replace("one", "1")),
    )
    assert (broken.stored, broken.rejected, broken.failed) == (2, 1, True)
    assert (repaired.stored, repaired.duplicates, repaired.failed) == (1, 2, False)


def test_the_import_says_what_no_figure_will_show(ws):
    report = load(
        ws,
        "verdicts",
        "monitor,decision,time,env\nTox,allow,,\ntox,allow,0,\ntox,allow,2026-03-02T00:00Z,Staging\n",
    )
    said = " ".join(report.notes)
    assert report.undated == 1
    for words in ("No time in 1 row", "'Tox' and 'tox'", "trouble in 1 verdict", "out 1 verdict"):
        assert words in said


def test_an_unknown_word_is_undecided_until_the_offered_lines_map_it(ws):
    content = "monitor,decision,score\nmy guard,Yes,\nmy guard,,0.9\nmy guard,FAILED,\n"
    (note,) = [note for note in load(ws, "verdicts", content).notes if "undecided" in note]
    assert counts(ws) == [(0, 1, 0, 2)]
    lines = note.partition("\n")[2]
    configure(ws, filled_in(lines, "allow"))
    assert counts(ws) == [(1, 2, 0, 0)]
    again = load(ws, "verdicts", content)
    assert (again.stored, again.files[0].doubts) == (0, {})


def test_flags_settle_a_verdict_s_word(ws):
    content = "verdict\nyes\nno\nno\n"
    load(ws, "verdicts", content, monitor="m", block=("yes",), allow=("no",))
    assert counts(ws) == [(2, 1, 0, 0)]
    longer = {"g": content + "no\n"}
    other_way = load(ws, "verdicts", longer, monitor="m", block=("no",), allow=("yes",))
    assert "keep their earlier reading" in other_way.notes[-1]


@pytest.mark.parametrize("said", [["allow", "block"], ["block", "allow", "block"]])
def test_a_reviewer_s_last_word_stands_however_often_the_file_comes(ws, said):
    content = "item_id,reviewer,label\n" + "".join(f"a,r,{word}\n" for word in said)
    assert [load(ws, "labels", content).stored for _ in range(2)] == [len(said), 0]
    assert rulings(ws) == said


def test_repairing_an_earlier_row_does_not_overrule_the_correction(ws):
    content = "item_id,reviewer,label\na,r,alow\na,r,block\n"
    load(ws, "labels", content)
    load(ws, "labels", content.replace("alow", "allow"))
    assert rulings(ws)[-1] == "block"


def test_blank_labels_are_not_yet_reviewed_and_the_design_is_kept(ws):
    content = "item_id,label,batch_id,probability\na,block,b1,0.25\nb,,b1,0.25\nc,allow,,\n"
    report = load(ws, "labels", content)
    assert (report.stored, report.failed) == (2, False)
    assert "1 row with no label yet: left out, as not reviewed." in report.files[0].notes
    load(ws, "labels", "item_id,label\nd,block\n", picked=True)
    assert [(x.origin, x.probability) for x in ws.state.labels.history()] == [
        *[("sample", 0.25), ("unknown", None), ("picked", None)]
    ]


def test_the_import_says_how_many_monitors_its_labels_reach(ws):
    store(ws, [verdict(name, item_id="a") for name in ("toxicity", "pii")])
    for_all = load(ws, "labels", "item_id,label\na,block\nlater,allow\n")
    assert for_all.monitors_reached == ["pii", "toxicity"]
    said = " ".join(for_all.notes)
    assert "reach 2 monitors" in said
    assert "1 label with no verdict" in said
    for_one = load(ws, "labels", "item_id,label\na,block\n", monitor="pii")
    assert for_one.monitors_reached == ["pii"]


def test_undo_keeps_live_verdicts_and_rows_that_another_import_held(ws):
    store(ws, [verdict("m", "block")])
    for names in ("abc", "bcd", "ce"):
        load(ws, "verdicts", items(*names))
    first = undo_import(ws, "1")
    assert (first.removed, sum(first.kept.values()), counts(ws)) == (1, 2, [(4, 1, 0, 0)])
    undo_import(ws, "2")
    assert sorted(ws.verdicts.with_keys(EVERYTHING, "abcde")["item_id"]) == ["c", "e"]
    assert [one.status for one in list_imports(ws)] == ["done", "undone", "undone"]
    assert list_imports(ws)[0].stored == 2
    assert undo_import(ws, "3").removed == 2
    assert undo_import(ws, "3").removed == 0
    assert counts(ws) == [(0, 1, 0, 0)]
    assert load(ws, "verdicts", items(*"abc")).stored == 3


def test_undoing_the_later_import_first_drops_its_claims(ws):
    for word in ("allow", "allow", "block"):
        load(ws, "labels", f"item_id,label\na,{word}\n")
    undo_import(ws, "3")
    assert undo_import(ws, "2").removed == 0
    assert rulings(ws) == ["allow"]
    assert undo_import(ws, "1").removed == 1
    with pytest.raises(JudgewatchError, match="undone while it ran"):
        store_labels(ws, "1", [])


def test_row_numbers_from_another_system_do_not_make_duplicates(ws):
    for monitor in ("a", "b"):
        assert load(ws, "verdicts", f"verdict_id,monitor,score\n1,{monitor},1\n").stored == 1
        assert load(ws, "labels", f"label_id,item_id,label\n1,{monitor},block\n").stored == 1


def test_a_label_corrected_in_an_export_is_a_correction(ws):
    load(ws, "labels", "item_id,label\na,allow\nb,skip\n")
    edited = table_bytes(export_labels(ws, EVERYTHING), "l.csv").replace(b"allow", b"block")
    assert [load(ws, "labels", edited).stored for _ in range(2)] == [1, 0]
    assert rulings(ws) == ["allow", "skip", "block"]


def test_long_content_is_cut_but_keeps_its_length(ws):
    load(ws, "verdicts", f"item_id,monitor,score,content\na,m,1,{'x' * 200_000}\n")
    (row,) = ws.verdicts.database.rows(ws.verdicts.select(EVERYTHING))
    assert (row["content_length"], row["content"][-5:]) == (200_000, "[cut]")
