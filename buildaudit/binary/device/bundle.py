"""Clang's offload bundles, plain and compressed, which hold HIP's code objects."""

import re
import struct
import zlib
from collections.abc import Iterator

from buildaudit.binary import streams
from buildaudit.binary.codecs import Codec
from buildaudit.binary.device.fatbin import skip_padding
from buildaudit.binary.device.payload import Allowance, Payload
from buildaudit.binary.elf.constants import ELF_MAGIC
from buildaudit.binary.mapping import c_string
from buildaudit.errors import InputError

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"
MAX_TARGET_BYTES = 1 << 10

_COUNT = struct.Struct("<24xQ")
_ENTRY = struct.Struct("<QQQ")  # offset, size, length of the target's name
_COMPRESSED = struct.Struct("<4xHH")  # version, method
# By version: the size with this header, which version 1 lacks, and the unpacked size.
_COMPRESSED_SIZES = {
    1: struct.Struct("<8xI8x"),
    2: struct.Struct("<8xII8x"),
    3: struct.Struct("<8xQQ8x"),
}
_METHODS: dict[int, Codec] = {0: "zlib", 1: "zstd"}
_PROCESSOR = re.compile(r"gfx[0-9a-z-]+(?=:|$)|amdgcnspirv")
_FEED_BYTES = 2048  # at a time, since zstd can make 32 kB of each


def bundles(data: memoryview, path: str) -> Iterator[list[Payload]]:
    allowance = Allowance(len(data), path)
    at = 0
    while at < len(data):
        compressed = data[at : at + len(COMPRESSED_MAGIC)] == COMPRESSED_MAGIC
        try:
            payloads, size = (_compressed if compressed else _plain)(data[at:], allowance)
        except struct.error:
            raise _damaged(path, at, "is cut off") from None
        except streams.StreamError as error:
            raise _damaged(path, at, str(error)) from None
        yield payloads
        at = skip_padding(data, at + size)


def _plain(data: memoryview, allowance: Allowance) -> tuple[list[Payload], int]:
    """The images of the bundle that `data` starts with, and its size."""
    if data[: len(MAGIC)] != MAGIC:
        raise streams.StreamError("does not start with a bundle header")
    (count,) = _COUNT.unpack_from(data)
    allowance.add_images(count or 1)
    payloads = []
    at = end = _COUNT.size
    total = 0
    for _ in range(count):
        offset, size, length = _ENTRY.unpack_from(data, at)
        at += _ENTRY.size + length
        end = max(end, at, offset + size)
        total += size
        if length > MAX_TARGET_BYTES or end > len(data) or total > len(data):
            raise streams.StreamError("is cut off, or has an entry whose sizes do not fit")
        target = c_string(data[at - length : at], 0)
        if size and not target.startswith("host-"):
            payloads.append(_payload(target, data[offset : offset + size]))
    return payloads, end


def _payload(target: str, stored: memoryview) -> Payload:
    processor = _PROCESSOR.search(target)
    payload = Payload(
        "amdgpu" if "amdgcn" in target else "unknown",
        processor[0] if processor else target,
        stored,
        len(stored),
        len(stored),
    )
    if payload.kind == "amdgpu" and stored[:4] == ELF_MAGIC:
        return payload
    return payload._replace(problem="it is not an AMD code object (LLVM bitcode or SPIR-V?)")


def _compressed(data: memoryview, allowance: Allowance) -> tuple[list[Payload], int]:
    version, method = _COMPRESSED.unpack_from(data)
    header = _COMPRESSED_SIZES.get(version)
    if not header or method not in _METHODS:
        problem = f"its bundle's compression (version {version}, method {method}) is not known"
        return [Payload("amdgpu", "unknown", data, 0, len(data), problem=problem)], len(data)
    *declared, unpacked = header.unpack_from(data)
    allowance.add_bytes(unpacked)
    codec, stream = _METHODS[method], data[header.size :]
    size = declared[0] if declared else header.size + _stream_size(stream, codec, unpacked)
    if not header.size <= size <= len(data):
        raise streams.StreamError("is cut off")
    plain = streams.spool(streams.unpack(data[header.size : size], codec), unpacked)
    payloads, _ = _plain(plain, allowance)
    return [
        p._replace(file_size=p.size * size // unpacked, bundle_codec=codec) for p in payloads
    ], size


def _stream_size(data: memoryview, codec: Codec, unpacked: int) -> int:
    """How long the stream that `data` starts with is, which only unpacking it can tell."""
    import zstandard

    zstd = zstandard.ZstdDecompressor(max_window_size=streams.MAX_WINDOW_BYTES)
    decoder = zstd.decompressobj() if codec == "zstd" else zlib.decompressobj()
    used = 0
    try:
        for piece in streams.pieces(data, _FEED_BYTES):
            used += len(piece)
            unpacked -= len(decoder.decompress(bytes(piece)))
            if decoder.eof or unpacked < 0:
                return used - len(decoder.unused_data)
    except (zlib.error, zstandard.ZstdError):
        raise streams.StreamError(f"is not valid {codec} data") from None
    raise streams.StreamError("is cut off")


def _damaged(path: str, offset: int, cause: str) -> InputError:
    return InputError(path, f"damaged GPU code: the offload bundle at byte {offset:,} {cause}")
