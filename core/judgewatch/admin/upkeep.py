"""Housekeeping while `serve` runs."""

from judgewatch.runtime.workspace import Workspace

_STALLED_READ_SECONDS = 300


def follow_settings_and_save_counts(ws: Workspace) -> None:
    ws.refresh_settings()
    ws.notices.flush()


def fold_parts(ws: Workspace) -> None:
    """A reader that could not wait for it may have left an answer that nothing else renews."""
    if ws.verdicts.parts.is_behind:
        ws.verdicts.parts.fold(may_wait=True)


def compact_rollups(ws: Workspace) -> None:
    ws.verdicts.compact()


def end_stalled_reads(ws: Workspace) -> None:
    """A backup or an export that nobody reads would hold the store for ever."""
    ws.database.streams.end_idle(_STALLED_READ_SECONDS)
