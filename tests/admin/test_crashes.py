import duckdb
import pytest

from benchmarks import crashes
from judgewatch.runtime.folder import Folder
from tests.support.traffic import opened, store, verdicts


@pytest.mark.parametrize("kind", crashes.KINDS)
def test_kill_9_loses_nothing_and_counts_nothing_twice(kind, tmp_path):
    assert crashes.survive(kind, 2, tmp_path).total() == 2


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("INSERT INTO verdicts SELECT * FROM verdicts LIMIT 1", "twice"),
        ("DELETE FROM verdicts WHERE decision = 'block'", "rollups differ"),
        ("UPDATE day_rollups SET blocked = 0", "day_rollups differ"),
    ],
)
def test_the_check_sees_damage(data, damage, named):
    with opened(data) as ws:
        store(ws, verdicts(3, 1))
    assert len(crashes.stored_items(data)[0]) == 4
    with duckdb.connect(Folder(data).store) as file:
        file.execute(damage)
    with pytest.raises(crashes.DamageError, match=named):
        crashes.stored_items(data)


def test_a_kill_while_the_store_is_first_made_leaves_a_usable_folder(data):
    (data / "draft.duckdb").write_bytes(b"\0" * 100)
    with opened(data) as ws:
        assert store(ws, verdicts(1)).stored == 1
    assert not list(data.glob("draft*"))
