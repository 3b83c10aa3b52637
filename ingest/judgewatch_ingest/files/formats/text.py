"""Reads a text file's lines, within a limit."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import filterfalse

from charset_normalizer import from_bytes

from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch_ingest.files.findings import CellError, Findings
from judgewatch_ingest.files.source import MIB, RECORD_LIMIT, Source

# What Windows and Excel write where they do not write Unicode, the commonest first.
CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030", "cp950", "mac_roman"]
_UNDECODED = re.compile("[\udc80-\udcff]")


def find_encoding(source: Source, stated: str | None, findings: Findings) -> str:
    try:
        encoding = codecs.lookup(stated or json.detect_encoding(source.head())).name
        "".encode(encoding)
    except LookupError:
        raise UsageError(f"{stated!r} is no encoding. Try utf-8 or cp1252.") from None
    if encoding == "utf-8" and not stated:
        # Only lines that are not UTF-8 go to the detector, which can mistake those that are.
        blocks = iter(partial(TextFile(source, encoding).read, MIB), "")
        block = next(filterfalse(str.isascii, blocks), "")
        lines = list(filterfalse(str.isascii, block.splitlines(keepends=True)))
        if lines and all(map(_UNDECODED.search, lines)):
            sample = "".join(lines).encode("utf-8", "surrogateescape")
            found = from_bytes(sample, cp_isolation=CODE_PAGES, threshold=2)
            ranked = sorted(
                (m.chaos, CODE_PAGES.index(n)) for m in found for n in m.could_be_from_charset
            )
            encoding = CODE_PAGES[ranked[0][1]] if ranked else encoding
            findings.note(f"The text was read as {encoding}. --encoding names another.")
    return "utf-8-sig" if stated and encoding == "utf-8" else encoding


class TextFile:
    """Bytes that the encoding does not allow become lone surrogates, which `undecoded` finds."""

    def __init__(self, source: Source, encoding: str) -> None:
        self.name, self.size, self._encoding = source.name, source.size, encoding
        self._bytes = source.open()
        self._text = io.TextIOWrapper(self._bytes, encoding, "surrogateescape", newline="")

    def progress(self) -> float:
        return self._bytes.tell() / self.size

    def read(self, size: int) -> str:
        try:
            return self._text.read(size)
        except UnicodeError:
            raise self._damaged() from None

    def lines(self, limit: int = RECORD_LIMIT) -> Iterator[str]:
        number = 0
        try:
            while line := self._text.readline(limit + 1):
                number += 1
                if len(line) > limit:
                    raise JudgewatchError(
                        f"{self.name}, line {number}: longer than {limit // MIB} MiB, the limit."
                        " Put one row on each line."
                    )
                yield line
        except UnicodeError:
            raise self._damaged() from None

    def undecoded(self, text: str) -> CellError | None:
        if text.isascii() or not _UNDECODED.search(text):
            return None
        return CellError(
            f"it has bytes that are not {self._encoding}",
            "Save the file as UTF-8, or name its encoding with --encoding.",
        )

    def _damaged(self) -> JudgewatchError:
        return JudgewatchError(
            f"{self.name} is not valid {self._encoding}. Save it as UTF-8, or pass --encoding."
        )
