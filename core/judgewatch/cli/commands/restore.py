"""judgewatch restore"""

from pathlib import Path

import click

from judgewatch.admin.backup.archive import check_backup, restore_backup
from judgewatch.cli.options import folder_options
from judgewatch.cli.output import print_line, say
from judgewatch.runtime.folder import Folder


@click.command("restore")
@click.argument("file", type=click.Path(path_type=Path, exists=True, dir_okay=False))
@click.option("--check", is_flag=True, help="Only check that FILE is whole.")
@folder_options
def command(file: Path, check: bool, data: Path, config: Path | None) -> None:
    """Restore a backup into a new or empty data folder.

    Example: judgewatch restore /backups/judgewatch-monday.zip --data /var/lib/judgewatch
    """
    manifest = check_backup(file) if check else restore_backup(file, Folder(data))
    held = f"{manifest.summary}, as of {manifest.taken_at:%Y-%m-%d %H:%M %Z}"
    print_line(f"{file} is whole: {held}." if check else f"Restored {held}, into {data}.")
    if config and not check:
        say(f"{config} was left as it is. Any settings that the backup held are in {data}.")
