"""Finds the kinds of stored verdict that the settings now read otherwise.

Python reads one verdict of each kind, by the code that reads new ones. Trino changes the rest.
"""

import json
from collections.abc import Iterator

import pyarrow as pa
import sqlalchemy as sa

from judgewatch.settings.schema import Settings
from judgewatch.store import mapping
from judgewatch.store.dialect import Expression, looked_up
from judgewatch.store.engine import Engine
from judgewatch.store.tables import verdicts
from judgewatch.store.thresholds import score_on, side_of, threshold_of

_v = verdicts.c
_TEXTS = [name for name in mapping.SOURCES if name not in ("score", "time")]
_BETWEEN = "\x1e"  # No stored name holds it.
_CHARACTERS_AT_ONCE = 50_000  # Each key stands four times in a statement, escaped.

Update = tuple[Expression, dict[str, Expression]]


def stale_kinds(engine: Engine, settings: Settings) -> Iterator[Update]:
    """Conditions, each with the new values of the verdicts that meet it."""
    renames = {old: new for new, one in settings.monitors.items() for old in one.aliases}
    # Some emitters send a name in JSON's quotes.
    names = {name: name for name in settings.monitors} | renames
    renames = {json.dumps(old, ensure_ascii=False): new for old, new in names.items()} | names
    name = sa.func.coalesce(looked_up(_v.source_monitor, renames), _v.source_monitor)
    side = side_of(threshold_of(name, _v.time, settings))
    known = (*_v[*_TEXTS, *mapping.DERIVED], sa.cast(side, sa.String))
    kind = sa.func.concat_ws(_BETWEEN, *(sa.func.coalesce(part, "") for part in known))
    rows = sa.select(kind.label("kind"), side.label("side"), verdicts).subquery().c
    keys = rows["kind", *_TEXTS, *mapping.DERIVED]
    examples = (
        score_on(sa.func.min(rows.side)).label("score"),
        sa.func.min(rows.time).label("time"),
    )
    with engine.session() as session:
        stored = session.arrow(sa.select(*keys, *examples).group_by(*keys))
    if not stored.num_rows:
        return
    derived = pa.table(mapping.derived(stored, settings)).to_pylist()
    stale = [
        old | new for old, new in zip(stored.to_pylist(), derived, strict=True) if old | new != old
    ]
    for some in _in_lots(stale):
        values = {
            n: looked_up(kind, {row["kind"]: row[n] for row in some}) for n in mapping.DERIVED
        }
        monitors = sorted({row["source_monitor"] for row in some})
        yield _v.source_monitor.in_(monitors) & values["decision"].is_not(None), values


def _in_lots(rows: list[dict[str, str]]) -> Iterator[list[dict[str, str]]]:
    lot, size = [], 0
    for row in rows:
        lot.append(row)
        if (size := size + len(ascii(row["kind"]))) > _CHARACTERS_AT_ONCE:
            yield lot
            lot, size = [], 0
    if lot:
        yield lot
