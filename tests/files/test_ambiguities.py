"""What could be read two ways is settled by the file itself or by a flag, never by a guess."""

from zoneinfo import ZoneInfo

import pytest

from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files.formats import chunk
from tests.files.helpers import read_labels, read_verdicts


def column_file(name, *cells):
    return f"monitor;decision;{name}\n" + "".join(f"m;allow;{cell}\n" for cell in cells)


def times(read):
    return [str(time) for time in read.column("time")]


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-19 18:30",
        "2026/3/19 6:30 PM",
        "19.03.2026, 18.30",
        "3/19/26 18:30",
        "2026-03-19 20:30:00 GMT+2",
        "2026-03-19 13:30:00 -0500",
        "2026-03-19 18:30:00.000 UTC",
        "2026-03-19T18:30:00.000000000z",
        "2026-03-19T19:30:00+01:00[Europe/Berlin]",
        "Thu Mar 19 2026 19:30:00 GMT+0100 (Central European Standard Time)",
        "March 19th, 2026 at 6:30pm",
        "19-Mar-2026 18:30",
        "19 Mar 2026 8:30 PM GMT+2",
        "2026-03-19 18:30 (UTC)",
        "2026年3月19日 18:30",
        "20260319T183000Z",
        "20260319183000",
        "1773945000",
        "1773945000.0",
        "1773945000000",
        "1773945000000000",
        "46100.7708333333",
    ],
)
def test_spellings_of_one_time(cell):
    assert times(read_verdicts(column_file("time", cell))) == ["2026-03-19 18:30:00"]


@pytest.mark.parametrize(
    "cell",
    [
        "18:30",
        "March 19",
        "2026-02-30",
        "2026-03-19 18:30 CST",
        "19 Mar 2026 18:30 IST",
        "42",
        "1.77395E+12",
        "yesterday",
        "2026-03-19 13:30 PM",
    ],
)
def test_what_names_no_one_moment_is_rejected(cell):
    read = read_verdicts(column_file("time", cell))
    assert read.rows == []
    assert read.rejections[0].startswith("f, line 2, column time:")


def test_a_date_that_reads_two_ways_names_both_and_the_flag():
    content = column_file("date", "03/04/2026")
    assert read_verdicts(content).rejections == [
        "f, line 2, column date: '03/04/2026' could be 3 April 2026 or 4 March 2026."
        " Pass --date-order dmy or --date-order mdy."
    ]
    assert times(read_verdicts(content, date_order="mdy")) == ["2026-03-04 00:00:00"]


def test_a_date_in_a_later_chunk_settles_the_order(monkeypatch):
    monkeypatch.setattr(chunk, "CHUNK_ROWS", 2)
    read = read_verdicts(column_file("time", *["03/04/2026"] * 5, "13/04/2026"))
    assert times(read)[0] == "2026-04-03 00:00:00"
    assert "day first" in read.notes


def test_dates_in_both_orders_settle_nothing():
    read = read_verdicts(column_file("time", "13/04/2026", "03/04/2026", "04/14/2026"))
    assert [r.place for r in read.findings.rejections] == ["line 3"]


def test_a_two_digit_year_may_stand_first():
    assert "--date-order ymd" in read_verdicts(column_file("time", "26/03/09")).rejections[0]


def test_a_bare_time_is_in_the_review_zone_and_that_is_said():
    content, settings = column_file("time", "2026-03-08 23:30"), Settings(timezone="US/Pacific")
    read = read_verdicts(content, settings)
    assert times(read) == ["2026-03-09 06:30:00"]
    assert "read in US/Pacific" in read.notes
    in_tokyo = read_verdicts(content, settings, timezone=ZoneInfo("Asia/Tokyo"))
    assert times(in_tokyo) == ["2026-03-08 14:30:00"]
    assert read_verdicts(column_file("time", "2026-03-08T23:30Z"), settings).notes == ""


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["1.234"], [1.234]),
        (["1.234,5", "1\xa0234,5", "−2", "９", "7%", "1E-3"], [1234.5, 1234.5, -2, 9, 0.07, 0.001]),
        (["n/a", "NaN", "-"], [None] * 3),
    ],
)
def test_numbers_follow_the_file_s_decimal_mark(cells, numbers):
    assert read_verdicts(column_file("score", *cells)).column("score") == numbers


def test_a_lone_comma_needs_the_flag():
    content = column_file("latency_ms", "1,234", "12")
    assert "could be 1234 or 1.234" in read_verdicts(content).rejections[0]
    assert read_verdicts(content, decimal="comma").column("latency_ms") == [1.234, 12]


def test_yes_is_no_label_until_a_flag_or_the_column_says_which():
    content = "item_id,label\na,Yes\nb,no\nc,unsafe\nd,unsure\n"
    read = read_labels(content)
    assert read.column("label") == ["block", "skip"]
    assert "--block yes" in read.rejections[0]
    settled = read_labels(content, block=("no",), allow=("YES",))
    assert settled.column("label") == ["allow", "block", "block", "skip"]
    assert read_labels("item_id,is_safe\na,yes\nb,0\n").column("label") == ["allow", "block"]
    assert read_labels("item_id,flagged\na,yes\nb,0\n").column("label") == ["block", "allow"]


def test_ratings_are_settled_by_a_comparison_and_kept_as_scores():
    read = read_labels("item_id,label\na,2\nb,3\nc,4.5\n", block=("<3",), allow=(">=3",))
    assert read.column("label") == ["block", "allow", "allow"]
    assert read.column("score") == [2, 3, 4.5]


@pytest.mark.parametrize("sides", [("yes", "YES"), ("<3", "<=2")])
def test_a_word_on_both_sides_is_wrong_usage(sides):
    with pytest.raises(UsageError, match="two of"):
        read_labels("item_id,label\na,2\n", block=sides[:1], allow=sides[1:])


def test_two_columns_with_an_equal_claim_need_the_map():
    content = "judge,result,action\nm,pass,block\n"
    with pytest.raises(JudgewatchError, match="more than one column could be decision"):
        read_verdicts(content)
    assert read_verdicts(content, columns={"decision": "Action"}).column("outcome") == ["block"]
    with pytest.raises(JudgewatchError, match="more than one column could be score"):
        read_verdicts("monitor,score,score\nm,1,2\n")


def test_unusual_columns_are_listed_and_can_be_mapped():
    content = "Bericht\nWächter;Urteil\nm;block\n"
    with pytest.raises(JudgewatchError, match=r"It has 'Wächter', 'Urteil'.*--map decision=COLUMN"):
        read_verdicts(content)
    read = read_verdicts(content, columns={"monitor": "wächter", "decision": "Urteil"})
    assert read.column("monitor") == ["m"]
    with pytest.raises(JudgewatchError, match="no column 'Nope'"):
        read_verdicts(content, columns={"monitor": "Nope"})


def test_nested_json_is_mapped_by_dotted_names():
    content = '{"eval": {"who": "m", "said": "fail"}}'
    read = read_verdicts(content, columns={"monitor": "eval.who", "decision": "eval.said"})
    assert read.column("outcome") == ["fail"]


def test_a_column_called_weight_does_not_weight_the_rates():
    assert read_verdicts(column_file("weight", "5")).column("weight") == [None]


def test_a_list_of_categories_is_split_only_when_asked():
    content = 'monitor,decision,category\nm,block,"S1,S10"\nm,allow,None\n'
    assert "--category-separator ','" in read_verdicts(content).notes
    split = read_verdicts(content, category_separator=",")
    assert split.column("categories") == ["\x1fS1\x1fS10\x1f", None]


def test_a_label_from_the_future_is_rejected():
    read = read_labels("item_id,label,time\na,allow,2199-01-01\n")
    assert (read.rows, "over a day ahead" in read.rejections[0]) == ([], True)
