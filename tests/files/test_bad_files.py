"""A bad row costs only itself, and a bad file is refused with its place and a remedy."""

import gzip
import io
import json
import zipfile
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgewatch.model.errors import JudgewatchError
from judgewatch_ingest.files.source import MIB, RECORD_LIMIT
from tests.files.helpers import SAMPLES, read_labels, read_verdicts


def places(read):
    return sorted((int(r.place.split()[1]), r.column) for r in read.findings.rejections)


def test_each_bad_row_is_named_by_its_line_in_the_file():
    read = read_verdicts(
        "A title\n"
        "item_id,monitor,decision,score,reason\n"
        '1,m,allow,,"two\nlines"\n'
        "2,,allow,,\n"
        "3,m,#REF!,,\n"
        "4,m,allow,high,\n"
        "5,m,allow,1,too,many\n"
        '6,m,allow,1,"never closed\n'
        "7,m,allow,1\n"
        '8,m,block,1,"fine"\n'
        "9,m,blo"
    )
    assert read.column("item_id") == ["1", "7", "8"]
    assert places(read) == [
        *[(5, "monitor"), (6, "decision"), (7, "score")],
        *[(8, None), (9, None), (12, "score")],
    ]


def test_one_row_in_another_encoding_is_rejected_alone():
    content = "monitor,decision\nmé,allow\nmü,allow\n".encode() + "mé,block\n".encode("cp1252")
    read = read_verdicts(content)
    assert read.column("monitor") == ["mé", "mü"]
    assert "line 4: it has bytes that are not utf-8" in read.rejections[0]


def test_jsonl_goes_on_after_a_bad_line_even_the_first():
    good = '{"monitor": "m", "score": 1}\n'
    deep = '{"a":' * 5000 + "1" + "}" * 5000 + "\n"
    read = read_verdicts('{"monitor": \n' + good * 2 + "[1]\n" + deep + '{"Monitor":"m","SCORE":2}')
    assert read.column("score") == [1, 1, 2]
    assert places(read) == [(1, None), (4, None), (5, None)]
    assert "nested more than 32 levels" in read.rejections[2]


def test_a_json_array_longer_than_any_buffer_is_read_whole():
    rows = [{"monitor": "m", "score": n, "reason": 'é\\"' * 700} for n in range(600)]
    assert read_verdicts(json.dumps(rows)).column("score") == list(range(600))


def zipped(**members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def cut(name):
    return (SAMPLES / name).read_bytes()[:-40]


def one_long_text_on_every_row():
    texts = pa.DictionaryArray.from_arrays([0] * 5000, ["x" * (MIB // 2)])
    pq.write_table(
        pa.table({"monitor": texts, "score": [1] * 5000}), out := io.BytesIO(), store_schema=False
    )
    return out.getvalue()


REFUSED = {
    "is empty": lambda: b"",
    "no row of column names": lambda: b"\n" * 1000,
    "unfinished gzip": lambda: cut("first_verdicts.csv.gz"),
    "unfinished Parquet": lambda: cut("first_verdicts.parquet"),
    "not an XLSX workbook": lambda: cut("first_verdicts.xlsx"),
    "unpack a zip archive": lambda: zipped(a="monitor,score\nm,1\n"),
    "line 25: not valid JSON": lambda: cut("first_verdicts.json"),
    "ends inside its array": lambda: '[{"monitor": "m", "score": 1},',
    "old or password-protected Excel": lambda: b"\xd0\xcf\x11\xe0" + bytes(100),
    "nested more than 32": lambda: "[" * 100_000,
    "line 2: longer than 16 MiB": lambda: "monitor,score\n" + "x" * (RECORD_LIMIT + 1),
    "record is over 16 MiB": lambda: '[{"a": "' + "x" * 3 * RECORD_LIMIT,
    "quotes are left open again": lambda: "monitor,score\n" + 'a","\n' * 20_000,
    "unzips to more": one_long_text_on_every_row,
    "unzips to more than 128 MiB": lambda: gzip.compress(bytes(MIB)) * 1000,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_file_that_cannot_be_read_says_why(message):
    with pytest.raises(JudgewatchError, match=f"^f.*{message}"):
        read_verdicts(REFUSED[message]())


def test_the_unzipped_limit_holds_for_workbooks_and_parquet_too():
    long_texts = [f"{n}{'x' * 10_000}" for n in range(200)]
    parquet = pd.DataFrame({"monitor": "m", "score": 1, "reason": long_texts}).to_parquet()
    for content in (zipped(sheet=bytes(2 * MIB)), parquet):
        with pytest.raises(JudgewatchError, match=r"more than 1 MiB.*--max-unzipped"):
            read_verdicts(content, max_unzipped=MIB)
    assert len(read_verdicts(parquet, max_unzipped=3 * MIB).rows) == 200


SMALL = sorted(path.name for path in SAMPLES.glob("*_*.*") if path.is_file())
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4)), min_size=1, max_size=4
)


@given(st.sampled_from(SMALL), EDITS)
def test_a_damaged_sample_gives_rows_or_a_message_and_never_a_crash(name, edits):
    content = bytearray((SAMPLES / name).read_bytes())
    for share, length, replacement in edits:
        at = int(share * len(content))
        content[at : at + length] = replacement
    with suppress(JudgewatchError):
        read = (read_labels if name.startswith("labels") else read_verdicts)(bytes(content))
        assert all(r.remedy and r.place for r in read.findings.rejections)
