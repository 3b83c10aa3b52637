"""What the store knows of files that were imported before, for telling a new one from them."""

from dataclasses import dataclass
from pathlib import PurePath

import pyarrow as pa

from judgewatch.admin.imports import Reading, list_imports, readings
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import rereading as queries
from judgewatch.store.imports import Import

_MOST_UNRECORDED = 5


@dataclass(frozen=True)
class Unrecorded:
    """An import whose options are not known, with what its verdicts show of them."""

    found: Import
    filled: list[str]
    monitor: str | None  # If it has only one.


@operation
def earlier_readings(
    ws: Workspace, name: str, digest: str
) -> tuple[list[Reading], list[Unrecorded]]:
    """Of files with this name or these bytes, in imports that stand. Newest come first."""

    def is_named(other: str) -> bool:
        return PurePath(other).name == PurePath(name).name

    recorded = readings(ws).all()
    known: list[Reading] = []
    unknown: list[Unrecorded] = []
    for one in list_imports(ws):
        if one.kind != "verdicts" or one.status == "undone":
            continue
        if one.id in recorded:
            known += [r for r in recorded[one.id] if r.digest == digest or is_named(r.name)]
        elif any(map(is_named, one.files)) and len(unknown) < _MOST_UNRECORDED:
            filled, monitors = queries.filled_fields(ws.verdicts, one.id)
            unknown.append(Unrecorded(one, filled, monitors[0] if len(monitors) == 1 else None))
    return known, unknown


@operation
def count_held(ws: Workspace, import_id: str, row_ids: list[str]) -> int:
    """How many of these rows the import holds."""
    known = queries.stored_ids(ws.verdicts, row_ids)
    ids = [known.get(one, one) for one in row_ids]
    return sum(map(queries.held_by(ws.verdicts, ids, [import_id]).__contains__, ids))


@operation
def stored_ids(ws: Workspace, row_ids: list[str]) -> dict[str, str]:
    """The ids of the verdicts of those rows that are stored under an earlier reading's id."""
    return queries.stored_ids(ws.verdicts, row_ids)


@operation
def imported_on(ws: Workspace, item_ids: list[str], fields: list[str]) -> pa.Table:
    return queries.imported_on(ws.verdicts, item_ids, fields)
