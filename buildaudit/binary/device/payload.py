"""One image as its container stores it, and how to get at its bytes."""

import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from buildaudit.binary import streams
from buildaudit.errors import InputError
from buildaudit.model.device import ImageKind

if TYPE_CHECKING:
    import zstandard

MAX_IMAGES = 1 << 18  # in one section or file
MAX_IMAGE_BYTES = 1 << 31  # one image or bundle, unpacked
MAX_LZ4_IMAGE_BYTES = 1 << 29  # an LZ4 block can only be unpacked whole, in memory
MAX_EXPANSION = 1000  # of a whole section, beyond what is always allowed; PyTorch's is 20

_ALWAYS_ALLOWED_BYTES = 1 << 30
_IN_MEMORY_BYTES = 48 << 20
_LZ4_BEST_RATIO = 255
# Not a divisor of zstd's block size: a read that ends with a block has the next one decoded too.
_PIECE_BYTES = 40_000

_per_thread = threading.local()

ImageCodec = Literal["none", "lz4", "zstd"]


class Payload(NamedTuple):
    kind: ImageKind
    arch: str  # as the container gives it; empty for a bare image
    stored: memoryview
    size: int  # of the image, unpacked
    file_size: int  # what it takes in the file, with its header
    codec: ImageCodec = "none"
    options: str = ""  # compiler options, where the container records them
    source: str = ""
    problem: str = ""  # why the bytes cannot be decoded, though nothing is damaged
    bundle_codec: str = ""  # how the bundle that it was unpacked from is compressed

    @property
    def compression(self) -> str:
        return self.bundle_codec if self.codec == "none" else self.codec


class Allowance:
    """What one section or file of GPU code may come to, checked before anything is unpacked."""

    def __init__(self, stored: int, path: str) -> None:
        self._path = path
        self._limit = max(stored * MAX_EXPANSION, _ALWAYS_ALLOWED_BYTES)
        self._images = self._bytes = 0

    def add_images(self, count: int) -> None:
        self._images += count
        if self._images > MAX_IMAGES:
            raise InputError(self._path, f"holds more GPU images than the limit of {MAX_IMAGES:,}")

    def add_bytes(self, size: int) -> None:
        self._bytes += size
        _check_size(size, MAX_IMAGE_BYTES, self._path)
        _check_size(self._bytes, self._limit, self._path)


def _check_size(size: int, limit: int, path: str) -> None:
    if size > limit:
        raise InputError(path, f"GPU code unpacks to {size:,} bytes, past the limit of {limit:,}")


def unpack(payload: Payload, path: str) -> memoryview:
    """The whole image. Raises StreamError if it is not what its header declares."""
    if payload.codec == "none":
        return payload.stored
    if payload.codec == "lz4":
        _check_size(payload.size, MAX_LZ4_IMAGE_BYTES, path)
        data = _unpack_lz4(payload)
    elif payload.size <= _IN_MEMORY_BYTES:
        data = memoryview(next(_zstd_pieces(payload, payload.size + 1), b""))
    else:
        return streams.spool(streams.unpack(payload.stored, "zstd"), payload.size)
    if len(data) != payload.size:
        raise streams.StreamError(f"does not hold the {payload.size:,} bytes that it declares")
    return data


def pieces(payload: Payload, path: str) -> Iterator[bytes]:
    """The image from its start, unpacking as little as its codec allows."""
    if payload.codec == "zstd":
        return _zstd_pieces(payload, _PIECE_BYTES)
    return map(bytes, streams.pieces(unpack(payload, path), _PIECE_BYTES))


def _unpack_lz4(payload: Payload) -> memoryview:
    import cramjam  # unlike the lz4 package, it has wheels for musl

    if payload.size > _LZ4_BEST_RATIO * len(payload.stored):
        raise streams.StreamError(f"cannot hold the {payload.size:,} bytes that it declares")
    image = bytearray(payload.size)
    try:
        size = cramjam.lz4.decompress_block_into(payload.stored, image, output_len=payload.size)
    except cramjam.DecompressionError:
        raise streams.StreamError("is not valid LZ4 data") from None
    return memoryview(image)[:size]


def _zstd_pieces(payload: Payload, size: int) -> Iterator[bytes]:
    import zstandard

    left = payload.size
    try:
        reader = _zstd_decoder().stream_reader(payload.stored, read_size=len(payload.stored) or 1)
        while left >= 0 and (piece := reader.read(size)):
            left -= len(piece)
            yield piece
    except zstandard.ZstdError:
        raise streams.StreamError("is not valid zstd data") from None


def _zstd_decoder() -> "zstandard.ZstdDecompressor":
    """Kept from image to image, because a new one must fault its window in again."""
    import zstandard

    if not hasattr(_per_thread, "decoder"):
        _per_thread.decoder = zstandard.ZstdDecompressor(max_window_size=streams.MAX_WINDOW_BYTES)
    decoder: zstandard.ZstdDecompressor = _per_thread.decoder
    return decoder
