"""Zip files and wheels.

zipfile reads the directory. The members are unpacked here, with a faster inflate and with a bound
on what one piece can grow to, which zipfile lacks for bzip2 and LZMA.
"""

import io
import struct
import zipfile
from collections.abc import Iterator
from functools import partial

from buildaudit.binary import streams
from buildaudit.binary.codecs import Codec
from buildaudit.binary.containers.limits import MAX_INDEX_BYTES, SizeBudget, SizeLimitError
from buildaudit.binary.formats import HEAD_BYTES, format_of
from buildaudit.binary.mapping import release_pages
from buildaudit.binary.source import Source
from buildaudit.errors import InputError

_CODECS: dict[int, Codec] = {0: "none", 8: "deflate", 12: "bzip2", 14: "zip-lzma", 93: "zstd"}
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED = 0x1
_RELEASE_EVERY = 512  # members


class _IndexFile(io.RawIOBase):
    """The file as zipfile sees it, which takes the whole directory in one read."""

    def __init__(self, data: memoryview, path: str) -> None:
        self._data, self._path, self._position = data, path, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, len(self._data))[whence]
        if position < 0:
            raise OSError("before the start of the file")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        part = self._data[self._position :][: size if size >= 0 else None]
        if len(part) > MAX_INDEX_BYTES:
            raise SizeLimitError(
                self._path, f"its directory is past the limit of {MAX_INDEX_BYTES:,} bytes"
            )
        self._position += len(part)
        return bytes(part)


def members(source: Source, data: memoryview, budget: SizeBudget) -> Iterator[Source | InputError]:
    try:
        entries = zipfile.ZipFile(_IndexFile(data, source.path)).infolist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError, struct.error):
        raise InputError(
            source.path, "cut off or damaged: its zip directory is unreadable"
        ) from None
    budget.spend(source.path, members=len(entries))
    # A zip bomb's entries overlap, so that a small file takes hours to unpack.
    if sum(entry.compress_size for entry in entries) > len(data):
        raise InputError(source.path, "damaged zip file: its members are larger than it is")
    for number, entry in enumerate(entries):
        if not number % _RELEASE_EVERY:
            release_pages(data)
        if not entry.file_size:
            continue
        name = entry.filename.replace("\\", "/")
        path = f"{source.path}!{name}"
        try:
            packed, codec = _packed(entry, data)
            if format_of(streams.first_bytes(packed, codec, min(HEAD_BYTES, entry.file_size))):
                budget.spend(path, size=entry.file_size)
                yield Source(name, entry.file_size, partial(_load, entry, data, path), source)
        except streams.StreamError as error:
            yield InputError(path, f"the member {error}")
        except SizeLimitError as error:
            yield error


def _packed(entry: zipfile.ZipInfo, data: memoryview) -> tuple[memoryview, Codec]:
    if entry.flag_bits & _ENCRYPTED:
        raise streams.StreamError("is encrypted")
    if entry.compress_type not in _CODECS:
        raise streams.StreamError(
            f"uses compression method {entry.compress_type}, which is not supported"
        )
    if not 0 <= entry.header_offset <= len(data) - _LOCAL_HEADER.size:
        raise streams.StreamError("lies outside the archive")
    magic, name_size, extra_size = _LOCAL_HEADER.unpack_from(data, entry.header_offset)
    if magic != b"PK\x03\x04":
        raise streams.StreamError("has a damaged header")
    start = entry.header_offset + _LOCAL_HEADER.size + name_size + extra_size
    return data[start : start + entry.compress_size], _CODECS[entry.compress_type]


def _load(entry: zipfile.ZipInfo, data: memoryview, path: str) -> memoryview:
    def checked() -> streams.Pieces:
        crc = size = 0
        for piece in streams.unpack(*_packed(entry, data)):
            crc = streams.zlib_module().crc32(piece, crc)
            size += len(piece)
            yield piece
            if size == entry.file_size:  # an LZMA member need not mark its end
                break
        if size == entry.file_size and crc != entry.CRC:
            raise streams.StreamError("is damaged: its CRC does not match")

    try:
        return streams.spool(checked(), entry.file_size)
    except streams.StreamError as error:
        raise InputError(path, f"the member {error}") from None
    finally:
        release_pages(data)
