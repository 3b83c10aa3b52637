"""Compresses a body as the Collector's HTTP exporter does."""

import gzip
import zlib

import cramjam
import pyarrow as pa

# For each form, its Content-Encoding and how to make it. Where two libraries can, this is the one
# that the receiver does not use.
FORMS = {
    "gzip": ("gzip", gzip.compress),
    "deflate": ("deflate", zlib.compress),
    "zlib": ("zlib", zlib.compress),
    "zstd": ("zstd", lambda body: bytes(cramjam.zstd.compress(body))),
    "lz4": ("lz4", lambda body: bytes(cramjam.lz4.compress(body))),
    "snappy": ("snappy", lambda body: pa.compress(body, "snappy", asbytes=True)),
    "older snappy": ("snappy", lambda body: bytes(cramjam.snappy.compress(body))),
    "framed snappy": ("x-snappy-framed", lambda body: bytes(cramjam.snappy.compress(body))),
}
