"""Decompressing a piece at a time, so that memory use does not depend on a declared size."""

import io
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from buildaudit.binary.codecs import STREAM_MAGIC, Codec
from buildaudit.binary.mapping import map_descriptor, release_pages

PIECE_BYTES = 1 << 20
IN_MEMORY_BYTES = 16 << 20  # anything larger is unpacked to a nameless temporary file
MAX_WINDOW_BYTES = 1 << 28  # what an xz or zstd stream may ask its decoder to allocate
_RELEASE_BYTES = 16 << 20

Pieces = Iterator[bytes | memoryview]


class StreamError(Exception):
    """Its text completes a sentence about the data: "is cut off"."""


def pieces(data: memoryview, size: int = PIECE_BYTES) -> Iterator[memoryview]:
    """`data` from start to end, without keeping it in memory."""
    for start in range(0, len(data), size):
        if start and not start % _RELEASE_BYTES:
            release_pages(data)
        yield data[start : start + size]


def crc32(data: memoryview) -> int:
    from isal import isal_zlib

    crc = 0
    for piece in pieces(data):
        crc = isal_zlib.crc32(piece, crc)
    return crc


def unpack(data: memoryview, codec: Codec, size: int = PIECE_BYTES) -> Pieces:
    """What `data` holds, in pieces of at most `size` bytes."""
    if codec == "none":
        return pieces(data, size)
    if codec == "zstd":
        return _unpack_zstd(data, size)
    if codec == "zip-lzma":  # the .lzma format, but for its header; "size unknown" completes it
        header = bytes(data[4:9]) + b"\xff" * 8
        return _unpack_streams(itertools.chain([header], pieces(data[9:], size)), codec, size)
    return _unpack_streams(pieces(data, size), codec, size)


def first_bytes(data: memoryview, codec: Codec, size: int) -> bytes:
    """The first `size` bytes that `data` holds, or all of them if they are fewer."""
    start = b""
    for piece in unpack(data, codec, size):
        start += piece
        if len(start) >= size:
            break
    return start[:size]


def spool(source: Iterable[bytes | memoryview], size: int) -> memoryview:
    """All of `source`, which must come to exactly `size` bytes, as one buffer."""
    with io.BytesIO() if size <= IN_MEMORY_BYTES else temporary_file() as store:
        for piece in source:
            if store.tell() + len(piece) > size:
                raise StreamError(f"holds more than the {size:,} bytes that it declares")
            store.write(piece)
        if store.tell() < size:
            raise StreamError(f"is cut off after {store.tell():,} of {size:,} bytes")
        if isinstance(store, io.BytesIO):
            return memoryview(store.getvalue())
        store.flush()
        return map_descriptor(store.fileno())


def temporary_file() -> io.BufferedRandom:
    """A file with no name, so that nothing is left behind however the process ends."""
    import tempfile

    return tempfile.TemporaryFile()


def _decoder(codec: Codec) -> tuple[Any, Any]:
    """An object with the interface of bz2.BZ2Decompressor, and what it raises."""
    if codec == "bzip2":
        import bz2

        return bz2.BZ2Decompressor(), OSError
    if codec in ("xz", "zip-lzma"):
        import lzma

        return lzma.LZMADecompressor(memlimit=MAX_WINDOW_BYTES), lzma.LZMAError
    from isal import igzip_lib  # twice as fast as zlib, and inflating is most of a wheel's audit

    flag = getattr(igzip_lib, f"DECOMP_{codec.upper()}")
    return igzip_lib.IgzipDecompressor(flag), igzip_lib.IsalError


def _unpack_streams(source: Pieces, codec: Codec, size: int) -> Pieces:
    decoder, failure = _decoder(codec)
    try:
        while True:
            packed: bytes | memoryview | None = b""
            if decoder.eof:
                packed = decoder.unused_data
                if len(packed) < size:
                    packed += next(source, b"")
                if codec not in STREAM_MAGIC or not packed.startswith(STREAM_MAGIC[codec]):
                    return
                decoder, _ = _decoder(codec)
            elif decoder.needs_input:
                packed = next(source, None)
            piece = decoder.decompress(packed or b"", size)
            if packed is None and not piece and not decoder.eof:
                raise StreamError("is cut off")
            yield piece
    except failure:
        raise StreamError(f"is not valid {codec} data") from None


def _unpack_zstd(data: memoryview, size: int) -> Pieces:
    import zstandard

    decoder = zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW_BYTES)
    unpacked = 0
    try:
        with decoder.stream_reader(data, read_across_frames=True) as reader:
            while piece := reader.read(size):
                unpacked += size
                if not unpacked % _RELEASE_BYTES:
                    release_pages(data)
                yield piece
    except zstandard.ZstdError:
        raise StreamError("is not valid zstd data") from None
