"""Bounds the number of charted series. Verdicts past the limit are stored under "(other)"."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.batch import Notice
from judgewatch.model.verdict import OTHER, pack_categories, unpack_categories
from judgewatch.store.database import Session
from judgewatch.store.mapping import distinct_rows, spread
from judgewatch.store.tables import series, verdicts

_Names = tuple[str, str | None]
_CHARTED = ("charted_monitor", "charted_categories")
_MOST_REMEMBERED = 20_000
NAMES_IN_USE = sa.select(verdicts.c.source_monitor, verdicts.c.source_categories).distinct()


class SeriesLimit:
    """Monitors and categories have a limit each, so that wild categories hide no new monitor."""

    def __init__(self, session: Session) -> None:
        self._known: set[_Names] = {(m, c) for m, c in session.execute(sa.select(series))}
        self._monitors = sum(category is None for _, category in self._known)
        self._admitted: set[_Names] = set()  # Monitors with packed categories that all fit.

    def admit(
        self, session: Session, table: pa.Table, limit: int, notices: Counter[Notice]
    ) -> dict[str, pa.Array]:
        """Register new series, and give the `charted_*` columns. Start anew after a rollback."""
        sent, places = distinct_rows([table["monitor"], table["categories"]])
        if self._admitted.issuperset(sent):
            return dict.fromkeys(_CHARTED, pa.nulls(table.num_rows, pa.string()))
        added: list[_Names] = []
        folded: list[tuple[str | None, str | None]] = []
        for (monitor, packed), count in zip(sent, np.bincount(places).tolist(), strict=True):
            categories = unpack_categories(packed)
            if not self._fits((monitor, None), limit, added):
                folded.append((OTHER, packed and pack_categories([OTHER])))
                notices[_notice("monitors", limit, "")] += count
            elif (kept := self._fitting(monitor, categories, limit, added)) != categories:
                folded.append((None, pack_categories([*kept, OTHER])))
                notices[_notice("categories", limit, monitor)] += count
            else:
                folded.append((None, None))
                if len(self._admitted) < _MOST_REMEMBERED:
                    self._admitted.add((monitor, packed))
        if added:
            monitors, names = zip(*added, strict=True)
            new = {"monitor": pa.array(monitors, "str"), "category": pa.array(names, "str")}
            session.append(series, pa.table(new))
        return {
            name: spread([pair[side] for pair in folded], places)
            for side, name in enumerate(_CHARTED)
        }

    def _fitting(
        self, monitor: str, categories: tuple[str, ...], limit: int, added: list[_Names]
    ) -> tuple[str, ...]:
        return tuple(name for name in categories if self._fits((monitor, name), limit, added))

    def _fits(self, key: _Names, limit: int, added: list[_Names]) -> bool:
        if key not in self._known:
            is_monitor = key[1] is None
            if (self._monitors if is_monitor else len(self._known) - self._monitors) >= limit:
                return False
            self._known.add(key)
            self._monitors += is_monitor
            added.append(key)
        return True


def release_unused(session: Session, names_in_use: Iterable[tuple[Any, ...]]) -> None:
    """An import that was undone must not go on using up the limit on series."""
    used = {
        (monitor, category)
        for monitor, packed in names_in_use
        for category in (None, *unpack_categories(packed))
    }
    kept = [row._asdict() for row in session.execute(sa.select(series)) if tuple(row) in used]
    session.execute(series.delete())
    if kept:
        session.append(series, pa.Table.from_pylist(kept))


def _notice(what: str, limit: int, monitor: str) -> Notice:
    return Notice(
        "warning",
        f"more than {limit:,} {what}: further ones are charted as {OTHER}",
        monitor,
        "Keep ids and free text out of these names, or raise the limit for verdicts still to come.",
        f"max_series = {2 * limit}",
    )
