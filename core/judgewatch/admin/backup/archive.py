"""A backup on disk: a zip of Parquet files and text files, with the settings and a manifest."""

import os
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
import pyarrow.parquet as pq

from judgewatch.admin.backup.contents import (
    MANIFEST,
    MANIFEST_NAME,
    SETTINGS_NAME,
    TABLES,
    TEXTS,
    Manifest,
)
from judgewatch.model.errors import JudgewatchError
from judgewatch.runtime.folder import Folder
from judgewatch.store.durable import (
    move_into_place,
    remove_database,
    replace_store,
    rewrite_draft,
    text_folder,
)
from judgewatch.store.migrations import FORMAT, build
from judgewatch.store.texts import TextFiles

# What a restore that was cut short, or a look at the empty folder, may have left.
_HARMLESS = {"judgewatch.lock", "lost+found"}


def write_backup(files: pa.RecordBatchReader, out: Path) -> Manifest:
    """`out` appears only when it is whole and has been read back. Only its owner may read it."""
    try:
        descriptor, name = tempfile.mkstemp(".partial", f".{out.name}.", out.parent)
        draft = Path(name)
        try:
            with os.fdopen(descriptor, "wb") as file, ZipFile(file, "w") as archive:
                for batch in files:
                    for row in batch.to_pylist():
                        archive.writestr(row["name"], row["body"])
            manifest = check_backup(draft)
            move_into_place(draft, out)
        finally:
            draft.unlink(missing_ok=True)
    except (OSError, pa.ArrowException, JudgewatchError) as error:
        reason = getattr(error, "strerror", None) or str(error).splitlines()[0].rstrip(".")
        raise JudgewatchError(f"{out} was not written: {reason}. Nothing was changed.") from None
    return manifest


def check_backup(path: Path) -> Manifest:
    """Read every byte against its checksum, and count the rows against the manifest."""
    with _opened(path) as (archive, manifest):
        rows: Counter[str] = Counter()
        for table, body in _pieces(archive):
            rows[table] += pq.read_metadata(body).num_rows
        _compare(rows, manifest)
        for _ in _text_files(archive, manifest):
            pass
    return manifest


def restore_backup(path: Path, folder: Folder) -> Manifest:
    """The store gets its name last, so a restore that is cut short leaves none."""
    with _opened(path) as (archive, manifest):
        if manifest.format > FORMAT:
            raise JudgewatchError(
                f"{path} is from judgewatch {manifest.release}, whose format is newer than this"
                " release reads. Upgrade judgewatch, then restore it."
            )
        settings = archive.read(SETTINGS_NAME) if SETTINGS_NAME in archive.namelist() else None
        with _empty(folder) as draft:
            tables = ((name, pq.read_table(body)) for name, body in _pieces(archive))
            _compare(build(draft, tables), manifest)
            texts = TextFiles(text_folder(draft))
            for start, content in _text_files(archive, manifest):
                texts.add_file(start, content)
            if settings is not None:
                folder.settings_file.write_bytes(settings)
            if manifest.simulated:
                folder.demo_mark.touch()
            replace_store(draft, folder.store)
    return manifest


@contextmanager
def _opened(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    try:
        with ZipFile(path) as archive:
            yield archive, MANIFEST.validate_json(archive.read(MANIFEST_NAME))
    except (BadZipFile, KeyError, ValueError, EOFError, zlib.error, pa.ArrowException) as error:
        reason = str(error).splitlines()[0].strip('"')
        raise JudgewatchError(
            f"{path} is not a whole judgewatch backup ({reason}). Use another one."
        ) from None


def _pieces(archive: ZipFile) -> Iterator[tuple[str, pa.BufferReader]]:
    """Names in the archive choose tables, never paths."""
    for name in archive.namelist():
        if name.startswith(TABLES) and name.endswith(".parquet"):
            yield name.split("/")[1], pa.BufferReader(archive.read(name))


def _text_files(archive: ZipFile, manifest: Manifest) -> Iterator[tuple[int, bytes]]:
    names = [name for name in archive.namelist() if name.startswith(TEXTS)]
    if len(names) != manifest.text_files:
        raise ValueError(f"it has {len(names):,} text files, not {manifest.text_files:,}")
    for name in names:
        yield int(name.removeprefix(TEXTS)), archive.read(name)


def _compare(rows: dict[str, int], manifest: Manifest) -> None:
    for table, expected in manifest.rows.items():
        if rows.get(table) != expected:
            raise ValueError(f"{table} has {rows.get(table, 0):,} rows, not {expected:,}")


@contextmanager
def _empty(folder: Folder) -> Iterator[Path]:
    """Hold a folder that has nothing to lose, and give the path at which to build its store."""
    draft = rewrite_draft(folder.store)
    taken = JudgewatchError(
        f"{folder.path} is not empty, and a restore overwrites nothing."
        " Give --data a new folder, or move this one away."
    )

    def holds_something() -> bool:
        found = {file.name for file in folder.path.iterdir()} if folder.path.is_dir() else set()
        if draft.name in found:
            found -= {folder.settings_file.name, folder.demo_mark.name}
            found -= {text_folder(draft).name, text_folder(folder.store).name}
        return any(not name.startswith(draft.name) for name in found - _HARMLESS)

    # Before locking, so that a folder that is refused stays untouched; after, against a race.
    if holds_something() or not (lock := folder.try_lock()):
        raise taken
    try:
        if holds_something():
            raise taken
        remove_database(draft)
        yield draft
    except OSError as error:
        raise JudgewatchError(
            f"The restore into {folder.path} failed: {error.strerror or error}."
            " Mend that, empty the folder and run it again."
        ) from None
    finally:
        remove_database(draft)
        lock.release()
