"""Unzips a request's body in each Content-Encoding that the Collector can send."""

import mmap
from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa

from judgewatch_ingest.otlp.budget import REQUEST_LIMIT, TOO_LARGE
from judgewatch_ingest.otlp.failures import Failure, RefusalError

_PIECE = 2**20
_SNAPPY_FRAMES = b"\xff\x06\x00\x00sNaPpY"


def _streamed(codec: str, body: bytes) -> Iterator[bytes]:
    stream = pa.CompressedInputStream(pa.BufferReader(body), codec)
    while piece := stream.read(_PIECE):
        yield piece


def _snappy(body: bytes) -> Iterator[bytes]:
    """Older Collectors send the framed form under the name of the block form."""
    import cramjam  # Only here, since few senders choose snappy.

    room = mmap.mmap(-1, REQUEST_LIMIT)  # Only the pages that are written take memory.
    try:
        if body.startswith(_SNAPPY_FRAMES):
            size = cramjam.snappy.decompress_into(body, room)
        elif cramjam.snappy.decompress_raw_len(body) > REQUEST_LIMIT:
            raise RefusalError(Failure.TOO_LARGE, TOO_LARGE)
        else:
            size = cramjam.snappy.decompress_raw_into(body, room)
    except cramjam.DecompressionError as error:
        if "write whole buffer" in str(error):
            raise RefusalError(Failure.TOO_LARGE, TOO_LARGE) from None
        raise OSError(error) from None
    yield room[:size]


# Arrow's gzip reads zlib's wrapper too, which is what "deflate" means in HTTP.
COMPRESSIONS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": partial(_streamed, "gzip"),
    "deflate": partial(_streamed, "gzip"),
    "zlib": partial(_streamed, "gzip"),
    "zstd": partial(_streamed, "zstd"),
    "lz4": partial(_streamed, "lz4"),
    "snappy": _snappy,
    "x-snappy-framed": _snappy,
}


def unzipped(compression: str, body: bytes) -> Iterator[bytes]:
    """A piece at a time, so that the caller's size limit acts before much memory is spent."""
    try:
        yield from COMPRESSIONS[compression](body) if body else ()
    except OSError as error:
        raise RefusalError(
            Failure.UNDECODABLE,
            f"The body is not whole {compression} data ({error})."
            " Send all of it, or drop the header.",
        ) from None
