"""judgewatch repair"""

from pathlib import Path

import click

from judgewatch.cli.options import folder_options
from judgewatch.cli.output import print_line
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.text import counted
from judgewatch.runtime.folder import Folder
from judgewatch.store.migrations import drop_lost_text
from judgewatch.store.wal import Repair, repair_log


@click.command("repair")
@click.option(
    "--drop-lost-text",
    "drops_text",
    is_flag=True,
    help="Also go on without the text that judgewatch.texts lacks. The verdicts stay.",
)
@folder_options
def command(data: Path, config: Path | None, drops_text: bool) -> None:
    """Cut a damaged log back to its last whole commit, and say what was lost.

    It works on a store and on a receiver's buffer, and keeps a copy of the damaged log.

    Example: judgewatch repair --data /var/lib/judgewatch
    """
    folder = Folder(data, config)
    if not (paths := [path for path in (folder.store, folder.buffer) if path.exists()]):
        raise JudgewatchError(f"{data} holds no store. Name the data folder with --data.")
    if not (lock := folder.try_lock()):
        raise JudgewatchError(f"A server or a command is using {data}. Stop it first.")
    try:
        for path in paths:
            repair = repair_log(path)
            print_line(_account(path, repair) if repair else f"The log of {path} is not damaged.")
        if drops_text and folder.store.exists():
            count = counted(drop_lost_text(folder.store), "verdict")
            print_line(f"Dropped the lost text of {count}. Every verdict stays.")
    finally:
        lock.release()


def _account(path: Path, repair: Repair) -> str:
    last = repair.last_arrival
    kept = (
        f"The last verdict kept arrived at {last:%Y-%m-%d %H:%M:%S %Z}. Send or import again what"
        " came after it, and redo later labels, imports and erasures."
        if last
        else "It now holds no verdict."
    )
    return (
        f"Repaired {path}. Lost: {repair.lost_bytes:,} bytes of its log, with"
        f" {repair.lost_commits:,} or more commits.\n{kept}\n"
        f"The damaged log is kept in {repair.copies}. It may hold judged content."
    )
