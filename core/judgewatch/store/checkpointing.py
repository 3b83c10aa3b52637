"""Times checkpoints to fall just before DuckDB's row groups are full.

A checkpoint closes the last row group however empty it is, and a later one rewrites such groups to
merge them. Left to the size of the log, that nearly doubles the work. The rollups' groups are
never full, so under heavy traffic most checkpoints leave the merging to a later one.
"""

import time
from contextlib import suppress
from pathlib import Path

_FULL_ROWS = 2 * 122_880  # Two row groups are compressed side by side.
_HEAVY_SECONDS = 60  # Traffic is heavy if it fills them sooner.
_MOST_UNMERGED = 8


class CheckpointTiming:
    def __init__(self, store: Path | None) -> None:
        self._log = store and store.with_name(f"{store.name}.wal")
        self._log_bytes = self._rows = self._unmerged = 0
        self._first_row_at = time.monotonic()

    def is_due_with(self, rows: int) -> bool:
        """Count a commit's verdicts, and say whether another like it would start a third group."""
        size = 0
        with suppress(OSError):
            size = self._log.stat().st_size if self._log else 0
        if size < self._log_bytes or not size:
            self._rows = 0
        if not self._rows:
            self._first_row_at = time.monotonic()
        self._log_bytes, self._rows = size, self._rows + rows
        return self._rows + rows > _FULL_ROWS

    def puts_off_merging(self) -> bool:
        """Ask once for each checkpoint that is due."""
        is_heavy = time.monotonic() - self._first_row_at < _HEAVY_SECONDS
        self._unmerged = self._unmerged + 1 if is_heavy and self._unmerged < _MOST_UNMERGED else 0
        return self._unmerged > 0
