"""Gives a file its name only once all of it is on disk."""

import os
import shutil
from pathlib import Path


def move_into_place(draft: Path, final: Path) -> None:
    _sync(draft)
    draft.replace(final)
    sync_folder(final.parent)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Elsewhere a folder cannot be opened.
        _sync(folder)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def rewrite_draft(store: Path) -> Path:
    return store.with_name("draft.duckdb")


def text_folder(store: Path) -> Path:
    return store.with_suffix(".texts")


def replace_store(draft: Path, store: Path) -> None:
    """Put a closed draft and its text in a store's place. The file's rename decides which holds."""
    shutil.rmtree(text_folder(store), ignore_errors=True)
    if text_folder(draft).exists():
        text_folder(draft).replace(text_folder(store))
        sync_folder(store.parent)
    remove_companions(store)
    move_into_place(draft, store)


def remove_database(path: Path) -> None:
    shutil.rmtree(text_folder(path), ignore_errors=True)
    remove_companions(path)
    path.unlink(missing_ok=True)


def remove_companions(path: Path) -> None:
    """A closed database's logs, and what it spilled from memory before a crash."""
    for ending in ("wal", "wal.checkpoint", "wal.recovery"):
        path.with_name(f"{path.name}.{ending}").unlink(missing_ok=True)
    shutil.rmtree(path.with_name(f"{path.name}.tmp"), ignore_errors=True)
