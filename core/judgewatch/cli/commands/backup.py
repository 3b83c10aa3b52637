"""judgewatch backup"""

from pathlib import Path

import click

from judgewatch.admin.backup.archive import write_backup
from judgewatch.admin.backup.contents import backup_files
from judgewatch.cli.options import folder_options, json_option, open_session
from judgewatch.cli.output import print_json, print_line
from judgewatch.model.errors import UsageError
from judgewatch.runtime.folder import Folder


@click.command("backup")
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@click.option("--replace", is_flag=True, help="Replace FILE, once the new backup is whole.")
@json_option
@folder_options
@click.option("--url", envvar="JUDGEWATCH_URL", help="Back up a remote server.")
def command(
    file: Path, replace: bool, as_json: bool, data: Path, config: Path | None, url: str | None
) -> None:
    """Copy the store and its settings, as of one moment, into a zip file.

    It works while `serve` runs. Example: judgewatch backup /backups/judgewatch-monday.zip
    """
    if file.suffix != ".zip":
        raise UsageError(f"A backup is a zip file. Give a name that ends in .zip, not {file.name}.")
    if file.exists() and not replace:
        raise UsageError(f"{file} exists. Choose another name, or add --replace.")
    with open_session(Folder(data, config), url, create=False) as session:
        manifest = write_backup(session.client.call(backup_files), file)
    if as_json:
        print_json(manifest, session.calendar)
    else:
        print_line(f"Backed up {manifest.summary} to {file} ({file.stat().st_size / 1e6:,.1f} MB).")
