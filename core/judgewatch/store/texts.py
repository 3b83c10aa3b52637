"""Keeps the verdicts' text in compressed files beside the DuckDB file.

Each text has a number, which is never used again, and the table of verdicts holds only that. Text
is on disk before its verdict is committed, so a crash can leave only text that nothing refers to.

A file is named after its first number. It holds zstd blocks of consecutive texts, and once it is
full, an index of them. Reading a text decompresses one block, and erasing one rewrites one file.
"""

import os
import struct
import threading
import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from itertools import accumulate, chain, groupby, pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from cachetools import LRUCache

from judgewatch.model.errors import JudgewatchError
from judgewatch.model.verdict import FREE_TEXT
from judgewatch.store.durable import move_into_place, sync_folder

TEXT_NUMBER = pa.uint64()  # No other column has this type.
_BLOCK_BYTES = 128 * 2**10  # Larger blocks compress better, and make each read slower.
_FILE_BYTES, _FILE_BLOCKS = 8 * 2**20, 2000
# A text that is among the last so many, or up to twice as many, is not stored again.
_REMEMBERED = 250_000
_SHORTEST_SHARED = 64
_KEPT_BYTES = 128 * 2**20
_ZSTD = pa.Codec("zstd", 3)
_HEADER = struct.Struct("<QIIII")
_TRAILER = struct.Struct("<I8s")  # How many blocks the index lists, and `_INDEXED`.
_INDEXED = b"jw\xffindex"  # Not UTF-8, so that no text which ends a file looks like it.
_GO_ON = "run `judgewatch repair --drop-lost-text` to go on without that text."
_compressors = ThreadPoolExecutor(2, "compressor")


class _Header(NamedTuple):
    first: int
    texts: int
    plain_bytes: int
    stored_bytes: int
    checksum: int


class TextFiles:
    """Any thread may read. One at a time may write, and `recover` comes before the first write."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.needs_recovery = True
        self._starts = self._listed()
        self._next = self._blocks_in_last = 0
        self._recent: dict[bytes, int] = {}
        self._earlier: dict[bytes, int] = {}
        self._kept: LRUCache[int, bytes] = LRUCache(_KEPT_BYTES, lambda text: len(text) + 300)
        self._keeping = threading.Lock()
        # A read that began before an erasure may still ask for these, and finds no text.
        self._erased: list[range] = []

    def _listed(self) -> list[int]:
        return sorted(int(file.stem) for file in self.folder.glob("[0-9]" * 15 + ".texts"))

    def path(self, start: int) -> Path:
        return self.folder / f"{start:015}.texts"

    def files(self) -> Iterator[tuple[int, bytes]]:
        """Each file's first number and bytes, for a backup."""
        for start in self._starts:
            with suppress(FileNotFoundError):
                yield start, self.path(start).read_bytes()

    def add_file(self, start: int, content: bytes) -> None:
        """Put back a file from a backup."""
        self._replace(start, [content])

    def with_text(self, rows: pa.Table, *, keep: bool = False) -> pa.Table:
        """Replace the numbers in the text columns. `keep` texts that will be asked for again."""
        if not (places := numbered_columns(rows.schema)):
            return rows
        columns = [rows.column(place).to_pylist() for place in places]
        wanted = {number for column in columns for number in column if number}
        found = self._read_and_keep(wanted) if keep else self._read(wanted)
        for place, numbers in zip(places, columns, strict=True):
            texts = pa.array([found.get(number) or None for number in numbers], pa.string())
            rows = rows.set_column(place, rows.schema.names[place], texts)
        return rows

    def _read_and_keep(self, numbers: set[int]) -> dict[int, bytes]:
        with self._keeping:
            kept = self._kept
            found = {number: kept[number] for number in numbers if number in kept}
        new = self._read(numbers - found.keys())
        with self._keeping:
            kept.update(new)  # If some were erased meanwhile, this is no longer the one in use.
        return found | new

    def _read(self, numbers: set[int]) -> dict[int, bytes]:
        found = {}
        for start, in_file in self._by_file(numbers).items():
            with suppress(FileNotFoundError), self.path(start).open("rb", buffering=0) as file:
                firsts, offsets, is_whole = _index(file)
                for block, wanted in groupby(in_file, lambda n: bisect_right(firsts, n) - 1):  # noqa: B023
                    first, plain, bounds = 0, memoryview(b""), np.zeros(1, np.int64)
                    if block >= 0:
                        first, plain, bounds = _opened(_block_at(file, offsets[block]), file)
                    for number in wanted:
                        if (place := number - first) < len(bounds) - 1:
                            found[number] = bytes(plain[bounds[place] : bounds[place + 1]])
                        elif not is_whole:
                            raise _damaged(file)
        for number in numbers - found.keys():
            if not any(number in erased for erased in reversed(self._erased)):
                raise lost_text_error(self.folder)
        return found

    def held_ranges(self) -> np.ndarray:
        """The first number of each block and the one after its last, as one ascending array."""
        bounds: list[int] = []
        for start in self._starts:
            with suppress(FileNotFoundError), self.path(start).open("rb", buffering=0) as file:
                for offset in _index(file)[1]:
                    header = _header_at(file, offset)
                    bounds += header.first, header.first + header.texts
        return np.array(bounds, np.uint64)

    def _by_file(self, numbers: Iterable[int]) -> dict[int, list[int]]:
        starts, grouped = self._starts, defaultdict(list)
        for number in sorted(numbers):
            if place := bisect_right(starts, number):
                grouped[starts[place - 1]].append(number)
        return grouped

    def with_numbers(self, rows: pa.Table) -> pa.Table:
        """Store the text columns, and replace them by numbers. On return the text is on disk."""
        names = unnumbered_columns(rows.schema)
        columns = (rows[name].cast(pa.binary()).to_numpy().tolist() for name in names)
        # Row by row, so that a verdict's texts share a block.
        numbers = np.array(self._store(chain.from_iterable(zip(*columns, strict=True))), np.uint64)
        for place, name in enumerate(names):
            own = numbers[place :: len(names)]
            column = pa.array(own, TEXT_NUMBER, mask=own == 0)
            rows = rows.set_column(rows.schema.get_field_index(name), name, column)
        return rows

    def _store(self, texts: Iterable[bytes | None]) -> list[int]:
        """Gives 0 for no text."""
        if len(self._recent) > _REMEMBERED:
            self._earlier, self._recent = self._recent, {}
        first, recent, earlier = self._next, self._recent, self._earlier
        numbers: list[int] = []
        new: list[bytes] = []
        for text in texts:
            if not text:
                numbers.append(0)
                continue
            number = unused = first + len(new)
            if len(text) >= _SHORTEST_SHARED:
                digest = sha256(text).digest()
                number = earlier.get(digest) or recent.setdefault(digest, unused)
            if number == unused:
                new.append(text)
            numbers.append(number)
        self._append(_blocks(first, new))
        return numbers

    def _append(self, blocks: list[bytes]) -> None:
        while blocks:
            with self.path(self._starts[-1]).open("ab") as file:
                while blocks and file.tell() < _FILE_BYTES and self._blocks_in_last < _FILE_BLOCKS:
                    file.write(block := blocks.pop(0))
                    header = _header(block)
                    self._next = header.first + header.texts
                    self._blocks_in_last += 1
                file.flush()
                os.fsync(file.fileno())
            if blocks:
                self._rewrite(self._starts[-1], ())

    def recover(self, end: int) -> None:
        """Erase what a crash or a failed commit left: the texts from number `end` on."""
        (self.folder / "draft").unlink(missing_ok=True)
        self._recent, self._earlier = {}, {}
        self._starts = self._listed()
        self._next, can_grow = max([1, *self._starts]), False
        if self._starts:
            with self.path(self._starts[-1]).open("r+b") as file:
                offsets, whole_bytes = _index(file)[1], 0
                if offsets:
                    last = _header(block := _block_at(file, offsets[-1]))
                    self._next, whole_bytes = last.first + last.texts, offsets[-1] + len(block)
                if can_grow := self._next >= end and not _stored_index(file):
                    file.truncate(whole_bytes)
            self._blocks_in_last = len(offsets)
        if not can_grow:
            self._next = max(self._next, end)  # Numbers whose file was lost stay taken.
            self._start_file()
        for start, stop in pairwise([*self._starts, self._next]):
            if stop > max(start, end):
                self._rewrite(start, range(end, stop))
        self.needs_recovery = False

    def erase(self, numbers: Collection[int]) -> None:
        """On return no file holds these texts."""
        erased = set(numbers)
        oldest = next(chain(self._earlier.values(), self._recent.values()), self._next)
        if erased and max(erased) >= oldest:
            self._earlier, self._recent = (
                {digest: number for digest, number in known.items() if number not in erased}
                for known in (self._earlier, self._recent)
            )
        for start, in_file in self._by_file(erased).items():
            self._erased.append(range(in_file[0], in_file[-1] + 1))
            with suppress(FileNotFoundError):
                self._rewrite(start, set(in_file))
        if erased:
            self._kept = LRUCache(_KEPT_BYTES, self._kept.getsizeof)

    def in_first_file(self, numbers: list[int]) -> list[int]:
        """Those of some ascending numbers that one step of an erasure should take."""
        later = self._starts[bisect_right(self._starts, numbers[0]) :]
        return numbers[: bisect_left(numbers, later[0])] if later else numbers

    def _rewrite(self, start: int, erased: Collection[int]) -> None:
        """Write a file anew with its index, without some texts, and with small blocks merged."""
        if start == self._starts[-1]:
            self._start_file()
        blocks: list[bytes] = []
        first, loose = 0, list[bytes]()
        with self.path(start).open("rb") as file:
            for offset in _index(file)[1]:
                header = _header(block := _block_at(file, offset))
                numbers = range(header.first, header.first + header.texts)
                is_gone = [number in erased for number in numbers] if erased else [False]
                if all(is_gone):
                    continue
                is_kept_whole = not any(is_gone) and header.plain_bytes > _BLOCK_BYTES // 4
                if is_kept_whole or header.first != first + len(loose):
                    blocks += _blocks(first, loose)
                    first, loose = header.first, []
                if is_kept_whole:
                    blocks.append(block)
                    continue
                _, plain, bounds = _opened(block, file)
                for number, (left, right) in zip(numbers, pairwise(bounds.tolist()), strict=True):
                    loose.append(b"" if number in erased else bytes(plain[left:right]))
        if blocks := blocks + _blocks(first, loose):
            offsets = accumulate(map(len, blocks[:-1]), initial=0)
            index = np.array([[_header(block).first for block in blocks], list(offsets)], "<u8")
            self._replace(start, [*blocks, index.tobytes(), _TRAILER.pack(len(blocks), _INDEXED)])
        else:
            self._starts = [other for other in self._starts if other != start]
            self.path(start).unlink()
            sync_folder(self.folder)

    def _start_file(self) -> None:
        """The last file has no index, and its name keeps the next number even while it is empty."""
        self._replace(self._next, [])
        self._blocks_in_last = 0

    def _replace(self, start: int, parts: Iterable[bytes]) -> None:
        if not self.folder.exists():
            self.folder.mkdir(0o700)
            sync_folder(self.folder.parent)
        draft = self.folder / "draft"
        with draft.open("wb") as file:
            file.writelines(parts)
        move_into_place(draft, self.path(start))
        self._starts = sorted({*self._starts, start})


def numbered_columns(schema: pa.Schema) -> list[int]:
    return [n for n, f in enumerate(schema) if f.name in FREE_TEXT and f.type == TEXT_NUMBER]


def unnumbered_columns(schema: pa.Schema) -> list[str]:
    return [f.name for f in schema if f.name in FREE_TEXT and f.type != TEXT_NUMBER]


def _blocks(first: int, texts: Sequence[bytes]) -> list[bytes]:
    """Compress consecutive texts. An erased one is empty, and a block of only those is left out."""
    lengths = np.fromiter(map(len, texts), "<u4", len(texts))
    block_of = (np.cumsum(lengths + 4, dtype=np.int64) - lengths) // _BLOCK_BYTES
    edges = [*np.flatnonzero(np.diff(block_of, prepend=-1)).tolist(), len(texts)]

    def block(span: tuple[int, int]) -> bytes:
        left, right = span
        plain = b"".join([lengths[left:right].tobytes(), *texts[left:right]])
        body: bytes = _ZSTD.compress(plain, asbytes=True)
        sizes = first + left, right - left, len(plain), len(body)
        return _HEADER.pack(*sizes, _checksum(sizes, body)) + body

    spans = [(left, right) for left, right in pairwise(edges) if lengths[left:right].any()]
    return list(_compressors.map(block, spans) if len(spans) > 2 else map(block, spans))


def _checksum(sizes: Sequence[int], body: bytes | memoryview) -> int:
    return zlib.crc32(body, zlib.crc32(_HEADER.pack(*sizes, 0)))


def _header(block: bytes) -> _Header:
    return _Header(*_HEADER.unpack_from(block))


def _header_at(file: BinaryIO, offset: int) -> _Header:
    file.seek(offset)
    if len(head := file.read(_HEADER.size)) < _HEADER.size:
        raise _damaged(file)
    return _header(head)


def _block_at(file: BinaryIO, offset: int) -> bytes:
    header = _header_at(file, offset)
    return _HEADER.pack(*header) + file.read(header.stored_bytes)


def _opened(block: bytes, file: BinaryIO) -> tuple[int, memoryview, np.ndarray]:
    """A block's first number, its plain bytes, and where in those each text starts and ends."""
    header, body = _header(block), memoryview(block)[_HEADER.size :]
    if _checksum(header[:-1], body) != header.checksum:
        raise _damaged(file)
    plain = memoryview(_ZSTD.decompress(body, header.plain_bytes))
    lengths = np.frombuffer(plain, "<u4", header.texts)
    return header.first, plain, np.cumsum(np.append(lengths.nbytes, lengths), dtype=np.int64)


def _stored_index(file: BinaryIO) -> list[list[int]] | None:
    if (size := file.seek(0, os.SEEK_END)) < _TRAILER.size:
        return None
    file.seek(size - _TRAILER.size)
    count, mark = _TRAILER.unpack(file.read(_TRAILER.size))
    if mark != _INDEXED:
        return None
    file.seek(size - _TRAILER.size - 16 * count)
    index: list[list[int]] = np.frombuffer(file.read(16 * count), "<u8").reshape(2, -1).tolist()
    return index


def _index(file: BinaryIO) -> tuple[list[int], list[int], bool]:
    """Each block's first number and offset, and whether the file ends where they do."""
    if stored := _stored_index(file):
        return stored[0], stored[1], True
    size = file.seek(0, os.SEEK_END)
    firsts, offsets, offset, expected = [], [], 0, int(Path(file.name).stem)
    while offset + _HEADER.size <= size:
        header = _header_at(file, offset)
        if header.first != expected or offset + _HEADER.size + header.stored_bytes > size:
            break
        firsts.append(header.first)
        offsets.append(offset)
        offset, expected = offset + _HEADER.size + header.stored_bytes, expected + header.texts
    return firsts, offsets, offset == size


def _damaged(file: BinaryIO) -> JudgewatchError:
    return JudgewatchError(
        f"{file.name} is damaged. Restore a backup, or delete that file and {_GO_ON}"
    )


def lost_text_error(folder: Path) -> JudgewatchError:
    state = "lacks the text of some verdicts" if folder.exists() else "is missing"
    return JudgewatchError(
        f"{folder} {state}. A store is its .duckdb file and all of that folder, from the same"
        f" moment. Put back what is missing, restore a backup, or {_GO_ON}"
    )
