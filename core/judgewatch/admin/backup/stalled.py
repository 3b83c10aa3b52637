"""Keeps a backup or an export that nobody reads from holding the store for ever."""

from judgewatch.runtime.operations import routine
from judgewatch.runtime.workspace import Workspace

_PATIENCE_SECONDS = 300


@routine(seconds=5)
def end_stalled_reads(ws: Workspace) -> None:
    ws.database.streams.end_idle(_PATIENCE_SECONDS)
