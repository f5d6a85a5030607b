"""NVIDIA's fatbin: containers back to back, each holding one translation unit's images."""

import re
import struct
from collections.abc import Iterator

from buildaudit.binary.device.payload import Allowance, ImageCodec, Payload
from buildaudit.binary.mapping import MAX_NAME_BYTES, c_string
from buildaudit.binary.optional import is_installed, needs_package
from buildaudit.errors import InputError
from buildaudit.model.device import ImageKind

MAGIC = b"\x50\xed\x55\xba"

_CONTAINER = struct.Struct("<4sHHQ")  # magic, version, header size, size of the entries
# Kind, header size, padded payload size, compressed size, offset of the options' place, SM number,
# the identifier's offset and length, flags, obfuscation key, unpacked size.
_ENTRY = struct.Struct("<H2xIQII4xIIIQQQ")
_PLACE = struct.Struct("<II")
_PADDING = re.compile(rb"\0*")

_NEWEST_VERSION = 1
_KINDS: dict[int, ImageKind] = {1: "ptx", 2: "cubin", 8: "lto"}
_LZ4, _ZSTD = 0x2000, 0x8000
_ARCH_SPECIFIC, _FAMILY_SPECIFIC = 0x100000, 0x200000


def skip_padding(data: memoryview, offset: int) -> int:
    padding = _PADDING.match(data, offset)
    return padding.end() if padding else offset


def containers(data: memoryview, path: str) -> Iterator[list[Payload]]:
    allowance = Allowance(len(data), path)
    at = skip_padding(data, 0)
    while at < len(data):
        if at + _CONTAINER.size > len(data):
            raise _damaged(path, at, "is cut off")
        magic, version, header_size, size = _CONTAINER.unpack_from(data, at)
        if magic != MAGIC or header_size < _CONTAINER.size:
            raise _damaged(path, at, "does not start with a fatbin header")
        if version > _NEWEST_VERSION:  # so where it ends is not known either
            problem = f"its fatbin format (version {version}) is newer than buildaudit"
            yield [Payload("unknown", "unknown", data[at:], 0, len(data) - at, problem=problem)]
            return
        end = at + header_size + size
        if end > len(data):
            raise _damaged(path, at, f"is cut off: {end - len(data):,} bytes are missing")
        payloads = []
        at += header_size
        while at < end:
            payloads.append(_entry(data[at:end], path, at))
            allowance.add_images(1)
            allowance.add_bytes(payloads[-1].size)
            at += payloads[-1].file_size
        allowance.add_images(0 if payloads else 1)  # so that empty containers are limited too
        yield payloads
        at = skip_padding(data, end)


def _entry(data: memoryview, path: str, at: int) -> Payload:
    if len(data) < _ENTRY.size:
        raise _damaged(path, at, "is cut off")
    number, header_size, padded, packed, options_at, sm, *name, flags, key, unpacked = (
        _ENTRY.unpack_from(data)
    )
    if header_size < _ENTRY.size or header_size + padded > len(data) or packed > padded:
        raise _damaged(path, at, "has an entry whose sizes do not fit")
    header = data[:header_size]
    kind = _KINDS.get(number, "unknown")
    codec: ImageCodec = "zstd" if flags & _ZSTD else "lz4" if flags & _LZ4 else "none"
    size = padded if codec == "none" else unpacked
    suffix = "a" if flags & _ARCH_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
    options = ""
    if kind != "cubin" and 0 < options_at <= header_size - _PLACE.size:
        options = _text(header, *_PLACE.unpack_from(header, options_at))
    problem = ""
    if kind == "unknown":
        problem = f"its kind of fatbin entry ({number}) is not known"
    elif key:
        problem = "it is obfuscated"
    elif packed and codec == "none":
        problem = "it is compressed in a way that is not known"
    elif codec == "lz4" and kind != "lto" and not is_installed("cramjam"):
        problem = f"unpacking it {needs_package('cramjam')}"
    return Payload(
        kind,
        f"sm_{sm}{suffix}",
        data[header_size : header_size + (packed or padded)],
        size,
        header_size + padded,
        codec,
        options,
        _text(header, *name).strip(),
        problem,
    )


def _text(header: memoryview, offset: int, length: int) -> str:
    return c_string(header[offset : offset + min(length, MAX_NAME_BYTES)], 0)


def _damaged(path: str, offset: int, cause: str) -> InputError:
    return InputError(path, f"damaged GPU code: the fatbin at byte {offset:,} {cause}")
