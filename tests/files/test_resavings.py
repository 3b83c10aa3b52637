"""A file gives the same verdicts, with the same ids, however it was saved."""

import csv
import gzip
import io
import json
from datetime import datetime, timedelta, timezone

import openpyxl
import pandas as pd
import pytest

from judgewatch.model.errors import JudgewatchError
from tests.files.helpers import SAMPLES, read_labels, read_verdicts


def table_of(text):
    return list(csv.reader(io.StringIO(text)))


def written(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


def changed(rows, column, change):
    at = rows[0].index(column) if column in rows[0] else None
    body = [[change(c) if i == at and c else c for i, c in enumerate(row)] for row in rows[1:]]
    return [rows[0], *body]


def with_times(rows, spell):
    return changed(rows, "time", lambda text: spell(datetime.fromisoformat(text)))


def records(rows):
    return [{k: v for k, v in zip(rows[0], row, strict=True) if v} for row in rows[1:]]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


INDIA = timezone(timedelta(hours=5, minutes=30))
RESAVINGS = {
    "gzip": lambda r: gzip.compress(written(r).encode()),
    "bom and crlf": lambda r: written(r, lineterminator="\r\n").encode("utf-8-sig"),
    "old mac line ends": lambda r: written(r, lineterminator="\r"),
    "unicode text": lambda r: written(r, delimiter="\t").encode("utf-16"),
    "utf-16 with no mark": lambda r: written(r).encode("utf-16-le"),
    "pipes, all quoted": lambda r: written(r, delimiter="|", quoting=csv.QUOTE_ALL),
    "german excel": lambda r: (
        "sep=;\n" + written(changed(r, "score", lambda s: s.replace(".", ",")), delimiter=";")
    ),
    "title, gaps and totals": lambda r: written(
        [["Monitor", "all"], ["Review, March"], [], *r[:3], [""] * 9, *r[3:], ["Total", 24]]
    ),
    "from r": lambda r: written([["", *r[0]], *([1, *(c or "NA" for c in w)] for w in r[1:])]),
    "two files joined": lambda r: written([*r[:5], r[0], *r[5:]]),
    "names as words": lambda r: written([[n.replace("_", " ").title() for n in r[0]], *r[1:]]),
    "columns reversed, one more": lambda r: written([["x", *row[::-1], ""] for row in r]),
    "spaces": lambda r: "".join(", ".join(row) + "\n" for row in r),
    "shouted words": lambda r: written(
        changed(changed(r, "decision", str.upper), "label", lambda w: w.title() + ".")
    ),
    "other offset": lambda r: written(with_times(r, lambda t: t.astimezone(INDIA).isoformat())),
    "epoch seconds": lambda r: written(with_times(r, lambda t: int(t.timestamp()))),
    "epoch nanoseconds": lambda r: written(with_times(r, lambda t: int(t.timestamp()) * 10**9)),
    "month names": lambda r: written(with_times(r, lambda t: f"{t:%a, %d %b %Y %H:%M:%S} GMT")),
    "jsonl": lambda r: "".join(json.dumps(one) + "\n" for one in records(r)),
    "pasted json": lambda r: f"```json\n// rows\n{json.dumps(records(r), indent=2)[:-1]},]\n```",
    "json page": lambda r: json.dumps({"data": records(r), "next": None}, indent=1),
    "parquet": lambda r: pd.DataFrame(records(r)).to_parquet(),
    "workbook with notes": lambda r: workbook(
        Notes=[["Read me"]],
        Data=[
            ["Title"],
            [],
            *([None, *w] for w in with_times(r, lambda t: t.replace(tzinfo=None))),
        ],
    ),
}


@pytest.mark.parametrize("resave", RESAVINGS.values(), ids=RESAVINGS)
@pytest.mark.parametrize(
    ("name", "read"), [("verdicts.csv", read_verdicts), ("labels.csv", read_labels)]
)
def test_a_resaved_file_reads_as_the_clean_one(name, read, resave):
    rows = table_of((SAMPLES / name).read_text())[:40]
    again = read(resave(rows))
    assert again.rejections == []
    assert len(again.rows) == 39
    assert again.rows == read(written(rows)).rows


@pytest.mark.parametrize("ending", ["csv.gz", "tsv", "json", "jsonl", "parquet", "xlsx"])
def test_every_format_of_the_samples_gives_the_same_ids(ending):
    first = read_verdicts((SAMPLES / f"first_verdicts.{ending}").read_bytes()).rows
    head = "".join((SAMPLES / "verdicts.csv").read_text().splitlines(keepends=True)[:25])
    assert first == read_verdicts(head).rows


def test_ids_are_pinned():
    """Stores hold these ids: were they to change, a re-imported file would count twice."""
    verdicts = "time,monitor,decision,score,category\n" + "2026-03-09T06:30Z,m,block,0.5,c\n" * 2
    assert read_verdicts(verdicts).column("verdict_id") == [
        "42b03bd44c2f37b249d85d2950dcf35e",
        "0f6a4c2e3ddd3bb82d61eee47cc9fb45",
    ]
    assert read_labels("item_id,label\n7,allow\n7,block\n").column("label_id") == [
        "6d173a756157c115bf0a70db1cf7f5d5",
        "e1687c6fa3d43d20bceb7114b072d819",
    ]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Déjà vu für 5 €"),
        ("cp1252", "it’s fine"),
        ("cp1250", "Odpowiedź zawiera obraźliwe słowa i żółć"),
        ("cp1251", "Ответ содержит оскорбление пользователя и угрозу"),
        ("cp932", "この回答には利用者への侮辱が含まれています"),
    ],
)
def test_a_code_page_is_found_and_said_however_late_it_shows(encoding, text):
    filler = "m,allow," + "x" * 10_000 + "\n"
    read = read_verdicts(
        f"monitor,decision,reason\n{filler * 120}m,block,{text}\n".encode(encoding)
    )
    assert read.rows[-1]["explanation"] == text
    assert f"read as {encoding}" in read.notes


def test_ids_that_look_like_numbers_stay_text():
    read = read_verdicts("item_id,monitor,decision\n007,m,allow\n7,m,allow\n1e5,m,allow\n")
    assert read.column("item_id") == ["007", "7", "1e5"]


def test_an_id_that_a_spreadsheet_rounded_is_refused():
    (rejection,) = read_labels("item_id,label\n1.23457E+17,allow\n").rejections
    assert "rounded" in rejection


def test_a_workbook_s_own_types_read_as_their_text():
    book = openpyxl.Workbook()
    book.active.append(["item", "monitor", "flagged", "score", "date", "time"])
    at = datetime.fromisoformat("2026-03-09T06:30")
    book.active.append([7, "m", True, 1, at.date(), at.time()])
    book.active.append([8, "m", True, "#DIV/0!"])
    book.active["A2"].number_format = "000"
    book.save(out := io.BytesIO())
    read = read_verdicts(out.getvalue())
    same = read_verdicts("item_id,monitor,flagged,score,time\n007,m,TRUE,1.0,2026-03-09T06:30Z\n")
    assert read.rows == same.rows
    assert read.column("stated") == ["block"]
    assert read.rejections[0].startswith("f, row 3, column score: '#DIV/0!' is not a number")


def test_two_sheets_of_rows_need_a_choice():
    header = ["monitor", "decision"]
    book = workbook(March=[header, ["m", "allow"]], April=[header, ["m", "block"]])
    with pytest.raises(JudgewatchError, match="'March', 'April' with --sheet"):
        read_verdicts(book)
    assert read_verdicts(book, sheet="april").column("outcome") == ["block"]


def test_32_bit_scores_keep_their_decimal_value():
    frame = pd.DataFrame({"monitor": ["m"], "score": pd.array([0.91], "float32")})
    assert read_verdicts(frame.to_parquet()).rows == read_verdicts("monitor,score\nm,.91").rows


@pytest.mark.parametrize("cell", ['"[""b"", ""a""]"', "\"['a', 'b']\""])
def test_several_categories_in_one_cell(cell):
    listed = json.dumps({"monitor": "m", "decision": "block", "categories": ["a", "b"]})
    in_csv = read_verdicts(f"monitor,decision,category\nm,block,{cell}\n")
    assert in_csv.rows == read_verdicts(listed).rows
    assert in_csv.column("categories") == ["\x1fa\x1fb\x1f"]
