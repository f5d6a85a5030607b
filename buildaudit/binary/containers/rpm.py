"""RPM packages: a lead, two headers, and a compressed cpio archive.

The rpmfile library is not used because it unpacks the whole payload in memory, with no limit.
"""

import contextlib
import stat
import struct
from collections import Counter
from collections.abc import Iterator

from buildaudit.binary import streams
from buildaudit.binary.codecs import Codec, codec_of
from buildaudit.binary.containers.limits import (
    MAX_INDEX_BYTES,
    MAX_MEMBERS,
    MAX_PATH_BYTES,
    SizeBudget,
    SizeLimitError,
)
from buildaudit.binary.containers.sequential import ForwardStream, MemberFile
from buildaudit.binary.formats import HEAD_BYTES, format_of
from buildaudit.binary.mapping import c_string, part
from buildaudit.binary.source import SkippedInput, Source, normal_name
from buildaudit.errors import InputError

_LEAD_BYTES = 96
_SOURCE_PACKAGE = b"\0\1"
_HEADER_MAGIC = b"\x8e\xad\xe8\x01\0\0\0\0"
_FILE_MODES, _FILE_FLAGS, _FILE_INODES, _LONG_FILE_SIZES = 1030, 1037, 1096, 5008
_DIRECTORY_INDEXES, _BASE_NAMES, _DIRECTORY_NAMES = 1116, 1117, 1118
_PAYLOAD_FORMAT, _PAYLOAD_COMPRESSOR = 1124, 1125
_TYPE = 0o170000  # the bits of a mode that tell a file from a directory or link
_GHOST = 0x40  # a file that the package lists and does not hold
_NUMBER_FORMATS = {3: "H", 4: "I", 5: "Q"}

_CPIO_MAGICS = (b"070701", b"070702")
_INDEXED_CPIO_MAGIC = b"07070X"  # from RPM 6, and for files over 4 GiB
_TRAILER = "TRAILER!!!"


class RpmHeader:
    """A table of tags and their values. `data` starts after the header's magic number."""

    def __init__(self, data: memoryview, path: str) -> None:
        self._path = path
        count, size = struct.unpack(">II", part(data, 0, 8, path, "an RPM header"))
        self.size = 8 + 16 * count + size
        if self.size > MAX_INDEX_BYTES:
            raise SizeLimitError(path, f"a header is past the limit of {MAX_INDEX_BYTES:,} bytes")
        self._values = part(data, 8 + 16 * count, size, path, "an RPM header")
        rows = struct.iter_unpack(">4I", part(data, 8, 16 * count, path, "an RPM header"))
        self._tags = {tag: (kind, at, min(length, MAX_MEMBERS)) for tag, kind, at, length in rows}

    def __contains__(self, tag: int) -> bool:
        return tag in self._tags

    def strings(self, tag: int) -> list[str]:
        _, offset, count = self._tags.get(tag, (0, 0, 0))
        texts = bytes(self._values[offset:]).split(b"\0", count)[:count] if count else []
        return [text.decode(errors="surrogateescape") for text in texts]

    def numbers(self, tag: int) -> tuple[int, ...]:
        kind, offset, count = self._tags.get(tag, (4, 0, 0))
        try:
            return struct.unpack_from(f">{count}{_NUMBER_FORMATS[kind]}", self._values, offset)
        except (KeyError, struct.error):
            raise InputError(self._path, f"damaged RPM: tag {tag} is not valid") from None

    def files(self) -> list[tuple[str, str]]:
        """Each file's directory, which ends in a slash, and its base name."""
        directories = dict(enumerate(d[:MAX_PATH_BYTES] for d in self.strings(_DIRECTORY_NAMES)))
        pairs = zip(self.numbers(_DIRECTORY_INDEXES), self.strings(_BASE_NAMES), strict=False)
        return [(directories.get(index, ""), name) for index, name in pairs]


def members(source: Source, data: memoryview, budget: SizeBudget) -> Iterator[Source]:
    signature = _header_at(data, _LEAD_BYTES, source.path)
    start = _LEAD_BYTES + len(_HEADER_MAGIC) + signature.size + -signature.size % 8
    header = _header_at(data, start, source.path)
    if data[6:8] == _SOURCE_PACKAGE:
        raise SkippedInput(source.path, "it is a source RPM; check the packages built from it")
    if header.strings(_PAYLOAD_FORMAT) not in ([], ["cpio"]):
        raise SkippedInput(source.path, "its payload is not cpio, as in a delta RPM")
    payload = data[start + len(_HEADER_MAGIC) + header.size :]
    is_lzma = header.strings(_PAYLOAD_COMPRESSOR) == ["lzma"]  # that format has no magic number
    codec: Codec = "xz" if is_lzma else codec_of(bytes(payload[:HEAD_BYTES]))
    stream = ForwardStream(streams.unpack(payload, codec), source.path, budget)
    place = source.path
    try:
        with contextlib.closing(MemberFile()) as kept:
            for name, mode, size in _cpio_entries(stream, header):
                budget.spend(source.path, members=1)
                place = f"{source.path}!{name}"
                head = _exactly(stream, min(size, HEAD_BYTES))
                if mode & _TYPE == stat.S_IFREG and format_of(head):
                    stored, load = kept.add(head, stream.pieces(size - len(head)))
                    if stored < size:
                        raise streams.StreamError("is cut off")
                    yield Source(name, size, load, source)
                place = source.path
        stream.seek()  # a compressed stream's checksum is at its end
    except streams.StreamError as error:
        raise InputError(place, f"the RPM's payload {error}") from None


def _header_at(data: memoryview, offset: int, path: str) -> RpmHeader:
    magic = part(data, offset, len(_HEADER_MAGIC), path, "an RPM header")
    if magic[:4] != _HEADER_MAGIC[:4]:
        raise InputError(path, f"damaged RPM: no header at byte {offset:,}")
    return RpmHeader(data[offset + len(_HEADER_MAGIC) :], path)


def _cpio_entries(stream: ForwardStream, header: RpmHeader) -> Iterator[tuple[str, int, int]]:
    """Each entry's name, mode and size, with the stream at the start of its contents."""
    indexed = _IndexedFiles(header)
    while True:
        magic = _exactly(stream, 6)
        if magic in _CPIO_MAGICS:
            fields = _hex_fields(stream, 13)
            name, mode, size = c_string(_exactly(stream, fields[11]), 0), fields[1], fields[6]
        elif magic == _INDEXED_CPIO_MAGIC:
            name, mode, size = indexed.entry(_hex_fields(stream, 1)[0])
        else:
            raise streams.StreamError("is damaged: a cpio header is missing")
        if name == _TRAILER:
            return
        _exactly(stream, -stream.tell() % 4)
        end = stream.tell() + size
        yield normal_name(name), mode, size
        stream.seek(end + -end % 4)


class _IndexedFiles:
    """The package header's file list, for cpio entries that hold only an index into it."""

    def __init__(self, header: RpmHeader) -> None:
        tags = (_FILE_MODES, _LONG_FILE_SIZES, _FILE_INODES, _FILE_FLAGS)
        columns = [header.numbers(tag) for tag in tags]
        self._rows = list(zip(header.files(), *columns, strict=False))
        self._links_left = Counter(
            inode
            for _, mode, _, inode, flags in self._rows
            if mode & _TYPE == stat.S_IFREG and not flags & _GHOST
        )

    def entry(self, index: int) -> tuple[str, int, int]:
        if index >= len(self._rows):
            raise streams.StreamError("is damaged: it holds a file that the header does not list")
        (directory, name), mode, size, inode, _ = self._rows[index]
        name = directory + name
        if mode & _TYPE == stat.S_IFREG:  # of hard links, only the last is followed by the contents
            self._links_left[inode] -= 1
            return name, mode, 0 if self._links_left[inode] > 0 else size
        return name, mode, size if mode & _TYPE == stat.S_IFLNK else 0


def _exactly(stream: ForwardStream, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise streams.StreamError("is cut off")
    return data


def _hex_fields(stream: ForwardStream, count: int) -> tuple[int, ...]:
    try:
        return struct.unpack(f">{count}I", bytes.fromhex(_exactly(stream, 8 * count).decode()))
    except (ValueError, struct.error):
        raise streams.StreamError("is damaged: a cpio header is not valid") from None
