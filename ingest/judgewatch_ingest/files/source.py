"""Opens a file: unzips it within a limit, and tells its format from its first bytes."""

import gzip
import hashlib
import io
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Literal

from judgewatch.model.errors import JudgewatchError

MIB = 2**20
RECORD_LIMIT = 16 * MIB  # One line, row or JSON record.
_ALWAYS_UNZIPPED = 128 * MIB
_UNZIP_RATIO = 100

NamedFile = tuple[str, Path | IO[bytes]]
Container = Literal["parquet", "xlsx", "other"]
_REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as plain .xlsx or CSV",
    b"%PDF-": "a PDF. Export the table as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
}


@dataclass(frozen=True)
class Source:
    """A file's plain bytes. Any number of readers may go through them at once."""

    name: str
    size: int
    unzip_limit: int
    _file: IO[bytes]

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(_View(self._file, self.size), 64 * 1024)

    def head(self, size: int = 4096) -> bytes:
        return self.open().read(size)

    @cached_property
    def digest(self) -> str:
        return hashlib.file_digest(self.open(), "sha256").hexdigest()

    @property
    def container(self) -> Container:
        head = self.head(8)
        for magic, what in _REFUSED.items():
            if head.startswith(magic):
                raise JudgewatchError(f"{self.name} is {what}.")
        if head.startswith(b"PAR1"):
            return "parquet"
        return "xlsx" if head.startswith(b"PK\x03\x04") else "other"


class _View(io.RawIOBase):
    """A position of its own in a shared file, which closing leaves open."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._size, self._position = file, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("seek before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if self._position >= self._size:
            return 0
        self._file.seek(self._position)
        data = self._file.read(min(len(buffer), self._size - self._position))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


@contextmanager
def open_source(
    file: Path | IO[bytes], name: str | None = None, max_unzipped: int | None = None
) -> Iterator[Source]:
    """Unzipping comes first, so that a damaged or outsize file is refused before a row is kept."""
    name = name or str(file)
    with ExitStack() as stack:
        try:
            stream = stack.enter_context(file.open("rb")) if isinstance(file, Path) else file
            if not stream.seekable():
                piped, stream = stream, stack.enter_context(TemporaryFile())
                shutil.copyfileobj(piped, stream)
            limit = max_unzipped or max(_ALWAYS_UNZIPPED, _UNZIP_RATIO * _size(stream))
            stream.seek(0)
            if stream.read(2) == b"\x1f\x8b":
                zipped, stream = stream, stack.enter_context(TemporaryFile())
                _unzip(zipped, stream, name, limit)
        except OSError as error:
            raise JudgewatchError(
                f"{name}: {error.strerror or error}. Check the path, and the room in TMPDIR."
            ) from None
        if not (size := _size(stream)):
            raise JudgewatchError(f"{name} is empty. Export it again.")
        yield Source(name, size, limit, stream)


def too_large(name: str, limit: int) -> JudgewatchError:
    return JudgewatchError(
        f"{name} unzips to more than {limit / MIB:,.0f} MiB, the limit for a file of its size."
        " If you trust it, raise the limit with --max-unzipped MIB."
    )


def _size(stream: IO[bytes]) -> int:
    return stream.seek(0, io.SEEK_END)


def _unzip(zipped: IO[bytes], out: IO[bytes], name: str, limit: int) -> None:
    zipped.seek(0)
    try:
        with gzip.GzipFile(fileobj=zipped, mode="rb") as unzipped:
            while block := unzipped.read(MIB):
                if out.tell() + len(block) > limit:
                    raise too_large(name, limit)
                out.write(block)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise JudgewatchError(
            f"{name} is a damaged or unfinished gzip file ({error}). Copy or export it again."
        ) from None
