import pytest

from judgewatch.admin.exports import export_verdicts
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import pack_dimensions, unpack_dimensions
from tests.files.helpers import load, read_verdicts, stored
from tests.support.traffic import store, verdict

TABLE = "item_id,monitor,decision,Locale,Dimension.TENANT,cost_usd\n"
TABLE += "1,m,block,de,acme,0.01\n1,m,block,en,,0.01\n"


def dimensions(read):
    return list(map(unpack_dimensions, read.column("dimensions")))


def test_marked_and_named_columns_are_dimensions():
    read = read_verdicts(TABLE, dimensions=("locale",))
    assert dimensions(read) == [{"locale": "de", "tenant": "acme"}, {"locale": "en"}]
    assert read.column("cost_usd") == [0.01, 0.01]


def test_nested_json_gives_the_same():
    row = '{"monitor": "m", "decision": "block", "dimensions": {"tenant": 7}}'
    assert dimensions(read_verdicts(row)) == [{"tenant": "7"}]


@pytest.mark.parametrize(
    ("name", "said"),
    [("lang", "no column 'lang'.*'Locale'"), ("stage", "built in")],
)
def test_a_column_that_cannot_be_kept_is_refused(name, said):
    with pytest.raises(JudgewatchError, match=said):
        read_verdicts(TABLE, dimensions=(name,))


def test_a_file_imported_again_with_a_dimension_counts_once(ws):
    load(ws, "verdicts", TABLE)
    report = load(ws, "verdicts", TABLE, dimensions=("Locale",))
    assert (report.stored, report.replaced, report.files[0].unread_columns) == (0, 2, [])
    assert {unpack_dimensions(one)["locale"] for (one,) in stored(ws, "dimensions")} == {"de", "en"}


def test_an_export_with_too_many_columns_is_refused(ws):
    store(ws, [verdict(dimensions=pack_dimensions({f"d{n}": "x"})) for n in range(501)])
    with pytest.raises(JudgewatchError, match="over 500 different dimensions"):
        export_verdicts(ws, Scope())
