"""Finds damage in DuckDB's write-ahead log, and cuts the log back to the last whole commit.

A log is a header, then entries: each a size, a checksum and that many bytes. DuckDB refuses a wrong
checksum. But it takes a wrong size or header for a write that a crash cut short, and drops every
later commit without a word, so `check_log` looks first.
"""

import logging
import re
import shutil
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import sqlalchemy as sa

from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError
from judgewatch.store.database import Database
from judgewatch.store.durable import move_into_place

_HEADER = re.compile(
    rb"d\0be\0\x02"  # The version,
    rb"(f\0\x10([\x80-\xff]?[\0-\x7f]){16}"  # the database's id,
    rb"g\0[\x80-\xff]*[\0-\x7f])?\xff\xff"  # and how many checkpoints it has had.
)
_FRAME = 16
_COMMIT = bytes.fromhex("e7fe7d722fed3d5e 640064ffff")  # The checksum and bytes that end one.
_BAD_ENTRY = re.compile(r"Corrupt WAL file: entry at byte position (\d+)")
_BAD_HEADER = re.compile("WAL does not match|identifier in header|WAL checkpoint iteration")
_ALREADY_MERGED = "created for an older version"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Repair:
    copies: Path  # The folder that holds the logs as they were.
    lost_bytes: int
    lost_commits: int  # At least: the damage may hide some.
    last_arrival: datetime | None  # Of the verdicts that are kept.


def check_log(path: Path) -> None:
    """Refuse a database whose log is damaged, before anything is written to it."""
    if _is_damaged(path):
        raise JudgewatchError(
            f"The log of {path} is damaged. Nothing was changed. To keep every commit before the"
            f" damage, and see what is lost, run: judgewatch repair --data {path.parent}"
        )
    for log in _logs(path):
        if tail := _unread(log):
            _log.warning(
                "%s ends in %d bytes of an unfinished commit, which are left out. After a crash"
                " that is normal, and no sender was told that they were stored.",
                log,
                len(tail),
            )


def repair_log(path: Path) -> Repair | None:
    """Keep the commits before the damage. None if the log is not damaged."""
    try:
        if not _is_damaged(path):
            return None
        copies = path.with_name(f"damaged-{path.stem}-log-{now():%Y%m%dT%H%M%S.%fZ}")
        copies.mkdir(mode=0o700)
        for log in _logs(path):
            shutil.copy(log, draft := copies / "draft")
            move_into_place(draft, copies / log.name)
        lost = _cut_until_whole(path, copies)
        commits = sum(piece.count(_COMMIT) for piece in lost)
        return Repair(copies, sum(map(len, lost)), commits, _last_arrival(path))
    except (duckdb.Error, OSError) as error:
        raise JudgewatchError(
            f"{path} cannot be repaired: {str(error).splitlines()[0]}\n"
            "Check its disk space. If the file itself is damaged, restore a backup."
        ) from None


def _is_damaged(path: Path) -> bool:
    logs = _logs(path)
    return any(_COMMIT in _unread(log) for log in logs) or bool(logs and _complaint(path))


def _complaint(path: Path) -> str:
    """What DuckDB finds wrong with the logs, if anything."""
    try:
        Database(path, read_only=True).close()
    except duckdb.Error as error:
        if not (_BAD_ENTRY.search(str(error)) or _BAD_HEADER.search(str(error))):
            raise
        return str(error)
    return ""


def _cut_until_whole(path: Path, copies: Path) -> list[bytes]:
    """Gives the pieces that are lost."""
    lost: list[bytes] = []
    while logs := _logs(path):
        if log := next((log for log in logs if _COMMIT in _unread(log)), None):
            lost += _cut(logs, log, log.stat().st_size)
        elif not (complaint := _complaint(path)):
            break
        elif _ALREADY_MERGED in complaint and lost:
            # A checkpoint had put the first log into the file, and the entry that said so is cut.
            logs[0].unlink()
            lost = []
            if (later := copies / f"{logs[0].name}.checkpoint").exists():
                shutil.copy(later, logs[0])
        else:
            entry = _BAD_ENTRY.search(complaint)
            log = logs[-1] if logs[-1].name in complaint else logs[0]
            lost += _cut(logs, log, int(entry[1]) if entry else 0)
    return lost


def _logs(path: Path) -> list[Path]:
    """In order. Commits that are made during a checkpoint go to the second."""
    names = (f"{path.name}.wal", f"{path.name}.wal.checkpoint")
    return [log for log in map(path.with_name, names) if log.exists()]


def _whole_commits(data: bytes, end: int) -> int:
    """Where the last commit before `end` ends, going by the entries' sizes."""
    if not (header := _HEADER.match(data, 0, end)):
        return 0
    at = whole = header.end()
    while (size := int.from_bytes(data[at : at + 8], "little")) and at + _FRAME + size <= end:
        after = at + _FRAME + size
        if after - at == 8 + len(_COMMIT) and data.startswith(_COMMIT, at + 8):
            whole = after
        at = after
    return whole


def _unread(log: Path) -> bytes:
    data = log.read_bytes()
    return data[_whole_commits(data, len(data)) :]


def _cut(logs: list[Path], log: Path, damage: int) -> list[bytes]:
    """Remove the commit that holds a position and all later ones, and give their bytes."""
    data = log.read_bytes()
    whole = _whole_commits(data, damage)
    lost = [data[whole:]]
    for later in logs[logs.index(log) + 1 :]:
        lost.append(later.read_bytes())
        later.unlink()
    if whole:
        with log.open("r+b") as file:
            file.truncate(whole)
    else:
        log.unlink()
    return lost


def _last_arrival(path: Path) -> datetime | None:
    """Reads a store of any format, or a receiver's buffer."""
    columns = sa.table(
        "columns", *map(sa.column, ("table_name", "column_name")), schema="information_schema"
    )
    holding = sa.select(columns.c.table_name).where(
        columns.c.table_name.in_(("verdicts", "waiting")), columns.c.column_name == "received_at"
    )
    with closing(Database(path, read_only=True)) as database:
        if not (name := database.scalar(holding)):
            return None
        table = sa.table(name, sa.column("received_at", sa.DateTime))
        last: datetime | None = database.scalar(sa.select(sa.func.max(table.c.received_at)))
    return last and last.replace(tzinfo=UTC)
