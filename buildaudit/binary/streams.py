"""Decompressing a piece at a time, so that memory use does not depend on a declared size."""

import functools
import importlib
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


@functools.cache
def zlib_module() -> Any:
    """isal's, if installed: twice as fast, and inflating is most of a wheel's time."""
    try:
        return importlib.import_module("isal.isal_zlib")
    except ImportError:
        return importlib.import_module("zlib")


def crc32(data: memoryview) -> int:
    crc = 0
    for piece in pieces(data):
        crc = zlib_module().crc32(piece, crc)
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


class _Inflater:
    """The standard library's zlib decoder, with the interface of the others."""

    def __init__(self, codec: Codec) -> None:
        self._decoder = zlib_module().decompressobj({"deflate": -15, "zlib": 15, "gzip": 31}[codec])
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes | memoryview, size: int) -> bytes:
        piece: bytes = self._decoder.decompress(self._decoder.unconsumed_tail or data, size)
        self.eof, self.unused_data = self._decoder.eof, self._decoder.unused_data
        self.needs_input = not self._decoder.unconsumed_tail
        return piece


def _decoder(codec: Codec) -> tuple[Any, Any]:
    """An object with the interface of bz2.BZ2Decompressor, and what it raises."""
    if codec == "bzip2":
        import bz2

        return bz2.BZ2Decompressor(), OSError
    if codec in ("xz", "zip-lzma"):
        import lzma

        return lzma.LZMADecompressor(memlimit=MAX_WINDOW_BYTES), lzma.LZMAError
    if zlib_module().__name__ == "zlib":
        return _Inflater(codec), zlib_module().error
    from isal import igzip_lib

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
    if _zstd_end(data) > len(data):  # the library ends quietly where its input does
        raise StreamError("is cut off")


def _zstd_end(data: memoryview) -> int:
    """Where the frames in `data` end, going by the sizes in their headers (RFC 8878)."""
    at = 0
    while at < len(data):
        if data[at : at + 4] != STREAM_MAGIC["zstd"]:  # a skippable frame
            at += 8 + int.from_bytes(data[at + 4 : at + 8], "little")
            continue
        flags = int.from_bytes(data[at + 4 : at + 5], "little")
        has_window = not flags & 0x20
        size_bytes = (int(not has_window), 2, 4, 8)[flags >> 6]
        at += 5 + has_window + (0, 1, 2, 4)[flags & 3] + size_bytes
        block = 0
        while not block & 1 and at <= len(data):
            block = int.from_bytes(data[at : at + 3], "little")
            is_repeated_byte = block >> 1 & 3 == 1
            at += 3 + (1 if is_repeated_byte else block >> 3)
        at += 4 if flags & 4 else 0  # a checksum
    return at
