"""Holds the rows of a returned spot-check sheet against the batch that it was written from."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Any

from judgewatch.model.label import NEW_CATEGORY
from judgewatch.model.spot_check import Draw
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files.findings import CellError, Findings, shown
from judgewatch_ingest.files.formats.chunk import column_key

_ALIKE = 0.75


class SheetRows:
    def __init__(
        self,
        settings: Settings,
        draws: Callable[[str], Sequence[Draw]] = lambda batch_id: (),
        categories: Callable[[str], Sequence[str]] = lambda monitor: (),
    ) -> None:
        self._settings, self._draws, self._categories = settings, draws, cache(categories)
        self._by_key: dict[str, dict[tuple[str, str], list[Draw]]] = {}

    def keys(self, row: dict[str, Any]) -> dict[str, str | None]:
        """Those of the row's draw: a sheet may lack a column, or have made 7 of 007."""
        if (batch_id := row["batch_id"]) not in self._by_key:
            by_key: dict[tuple[str, str], list[Draw]] = defaultdict(list)
            for draw in self._draws(batch_id):
                by_key["verdict", draw.verdict_id].append(draw)
                by_key["item", draw.item_id].append(draw)
            self._by_key[batch_id] = by_key
        today, by_key = self._settings.monitor_name, self._by_key[batch_id]
        fitting = (
            by_key.get(("verdict", row["verdict_id"]), [])
            if row["verdict_id"]
            else [
                draw
                for draw in by_key.get(("item", row["item_id"]), ())
                if today(draw.monitor) == today(row["monitor"] or "")
                and row["content_hash"] in (None, draw.content_hash)
            ]
        )
        names = ("verdict_id", "item_id", "content_hash") if len(fitting) == 1 else ()
        return {name: getattr(fitting[0], name) for name in names}

    def category(self, written: str, monitor: str, findings: Findings) -> str:
        """The monitor's own spelling. A near miss is refused, and a new name is announced."""
        name = self._settings.monitor_name(monitor)
        known = [*self._categories(name), *self._settings.monitor(name).category_aliases]
        if written in known:
            return written
        is_meant = written.lower().startswith(NEW_CATEGORY)
        if is_meant and not (written := written[len(NEW_CATEGORY) :].strip()):
            raise CellError("the new category has no name", f"Write it after {NEW_CATEGORY}")
        by_key, key = {column_key(one): one for one in known}, column_key(written)
        if key and key in by_key:
            return by_key[key]
        close = [one for one in by_key if one.startswith(key)]
        close = close or get_close_matches(key, by_key, cutoff=_ALIKE)
        if close and key and not is_meant:
            raise CellError(
                f"{shown(written)} is no category of {shown(name)}",
                f"Write {' or '.join(shown(by_key[one]) for one in close[:3])},"
                f" or {shown(f'{NEW_CATEGORY} {written}')} if it is another.",
            )
        findings.note(f"with the category {shown(written)}, which is new for {shown(name)}.", 1)
        return written
