"""Housekeeping while `serve` runs."""

from judgewatch.runtime.operations import routine
from judgewatch.runtime.workspace import Workspace


@routine(seconds=2)
def follow_settings_and_save_counts(ws: Workspace) -> None:
    ws.refresh_settings()
    ws.notices.flush()


@routine(seconds=2)
def fold_parts(ws: Workspace) -> None:
    """A reader that could not wait for it may have left an answer that nothing else renews."""
    if ws.verdicts.parts.is_behind:
        ws.verdicts.parts.fold(may_wait=True)


@routine(seconds=60)
def compact_rollups(ws: Workspace) -> None:
    ws.verdicts.compact()
