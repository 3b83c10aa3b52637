"""A data folder: its files, its lock, its server's address, and edits to its settings."""

import json
import os
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from judgewatch.model.errors import JudgewatchError
from judgewatch.settings.load import load_settings
from judgewatch.settings.schema import Settings

DEFAULT_FOLDER = "judgewatch-data"


@dataclass(frozen=True)
class ServerAddress:
    url: str
    credential: str = field(repr=False)
    # Of a server on this machine that uses TLS. Its name is not the one that we reach it by.
    certificate: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Folder:
    path: Path
    config: Path | None = None  # Settings kept elsewhere.

    @property
    def store(self) -> Path:
        return self.path / "judgewatch.duckdb"

    @property
    def buffer(self) -> Path:
        return self.path / "buffer.duckdb"

    @property
    def settings_file(self) -> Path:
        return self.config or self.path / "judgewatch.toml"

    @property
    def demo_mark(self) -> Path:
        return self.path / "SIMULATED"

    @property
    def _address_file(self) -> Path:
        return self.path / "server.json"

    def try_lock(self) -> BaseFileLock | None:
        """Take the folder, unless a live process has it. The OS frees it when its holder dies."""
        lock = FileLock(self.path / "judgewatch.lock", thread_local=False)
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            return None
        except OSError as error:
            raise JudgewatchError(
                f"{self.path} cannot be the data folder: {error.strerror}."
                " Give --data a folder that you can write to."
            ) from None
        self.withdraw_address()
        return lock

    def publish_address(self, address: ServerAddress) -> None:
        temporary = self._address_file.with_suffix(".new")
        try:
            temporary.unlink(missing_ok=True)
            private = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with os.fdopen(private, "w") as file:
                json.dump(asdict(address), file)
            temporary.replace(self._address_file)
        except OSError as error:
            raise JudgewatchError(
                f"{self.path} cannot be written: {error.strerror}. Make room, then start again."
            ) from None

    def withdraw_address(self) -> None:
        self._address_file.unlink(missing_ok=True)

    def address(self) -> ServerAddress | None:
        try:
            return ServerAddress(**json.loads(self._address_file.read_text()))
        except FileNotFoundError:
            return None
        except PermissionError:
            raise JudgewatchError(
                f"Another user serves {self.path}. Run this as that user, or use --url."
            ) from None


class SettingsFile:
    """Follows edits to the settings. A broken one leaves the last good settings in force."""

    def __init__(self, folder: Folder | None, settings: Settings | None = None) -> None:
        self._folder = folder
        self._lock = threading.RLock()
        self._seen = self._stamp()
        self.settings = settings or self._read()
        self.problem: str | None = None

    def refresh(self, apply: Callable[[Settings], None] = lambda _: None) -> None:
        if self._stamp() == self._seen:
            return
        with self._lock:
            if (stamp := self._stamp()) == self._seen:
                return
            try:
                settings = self._read()
                if settings.cluster != self.settings.cluster:
                    raise JudgewatchError("[cluster] was edited. Restart judgewatch to follow it.")
            except JudgewatchError as error:
                self.problem = str(error)
            else:
                apply(settings)
                self.settings, self.problem = settings, None
            self._seen = stamp

    def _read(self) -> Settings:
        if self._folder is None:
            return Settings()
        return load_settings(self._folder.settings_file, required=self._folder.config is not None)

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = self._folder.settings_file.stat() if self._folder else None
        except OSError:
            return None
        return (status.st_mtime_ns, status.st_size) if status else None
