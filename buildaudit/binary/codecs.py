"""The compression formats, and their magic numbers."""

from typing import Literal

Codec = Literal["none", "deflate", "zlib", "gzip", "bzip2", "xz", "zip-lzma", "zstd"]

# How each stream starts, for the formats that allow several in a row.
STREAM_MAGIC: dict[Codec, bytes] = {
    "gzip": b"\x1f\x8b\x08",
    "bzip2": b"BZh",
    "xz": b"\xfd7zXZ\0",
    "zstd": b"\x28\xb5\x2f\xfd",
}


def codec_of(head: bytes) -> Codec:
    if head.startswith(STREAM_MAGIC["bzip2"]) and head[4:10] != b"1AY&SY":  # text can start "BZh"
        return "none"
    return next((name for name, magic in STREAM_MAGIC.items() if head.startswith(magic)), "none")
