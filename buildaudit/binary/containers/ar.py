"""Static libraries and Debian packages: GNU, BSD and Windows ar files, and thin archives."""

import contextlib
import re
from collections.abc import Iterator

from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.formats import HEAD_BYTES, THIN_ARCHIVE_MAGIC, format_of
from buildaudit.binary.source import Source, file_source
from buildaudit.errors import InputError

_HEADER_BYTES = 60
_MAX_NAME_BYTES = 4096
_LONG_NAME = re.compile(rb"[^\n\0]*")
_NAME_REFERENCE = re.compile(rb"/(\d+)(?::(\d+))?[ /]*")
_INDEXES = (b"/", b"/SYM64/", b"/<ECSYMBOLS>/")
# How COFF objects start: x86-64, x86, ARM64, and the entries of an import library.
_COFF_STARTS = (b"\x64\x86", b"\x4c\x01", b"\x64\xaa", b"\0\0\xff\xff")


def members(source: Source, data: memoryview, budget: SizeBudget) -> Iterator[Source | InputError]:
    thin = data[:8] == THIN_ARCHIVE_MAGIC
    if thin and source.archive and source.archive.format == "ar":
        raise InputError(source.path, "damaged static library: a thin archive inside another")
    long_names = data[:0]
    last_listed = 0  # where the symbol index says that the last member starts
    has_payload = source.format != "deb"
    at = len(THIN_ARCHIVE_MAGIC)
    while at < len(data):
        budget.spend(source.path, members=1)
        label, size = _header(data, at, source.path)
        at += _HEADER_BYTES
        is_table = label == b"//" or label in _INDEXES
        stored = size if is_table or not thin else 0
        name, body = _name(label, long_names, data[at : at + stored])
        if at + stored > len(data):
            place = source.path if is_table else f"{source.path}!{name}"
            raise InputError(place, f"cut off after {len(data) - at:,} of {size:,} bytes")
        at += stored + stored % 2
        has_payload = has_payload or name.startswith("data.tar")
        if label == b"/" and not last_listed:
            last_listed = _last_offset(body)
        elif label == b"//":
            long_names = body
        elif thin and not is_table:
            yield _thin_member(source, name, size, label)
        elif not is_table and not name.startswith("__.SYMDEF"):
            yield Source(name, len(body), body.toreadonly, source)
    if last_listed >= len(data) or not has_payload:  # nothing else marks the end of an archive
        raise InputError(source.path, "cut off: its last members are missing")


def holds_foreign_objects(path: str) -> bool:
    """Whether a static library is for Windows or macOS, going by its first object."""
    library = file_source(path)
    with contextlib.suppress(InputError):
        first = next(members(library, library.load(), SizeBudget(library.size)), None)
        if isinstance(first, Source):
            head = bytes(first.load()[:HEAD_BYTES])
            return head.startswith(_COFF_STARTS) or format_of(head) == "mach-o"
    return False


def _last_offset(index: memoryview) -> int:
    """A symbol index holds a count, and then each symbol's member as an offset, in order."""
    count = int.from_bytes(index[:4], "big")
    return int.from_bytes(index[4 * count : 4 * count + 4], "big")


def _header(data: memoryview, at: int, path: str) -> tuple[bytes, int]:
    header = bytes(data[at : at + _HEADER_BYTES])
    if header[58:] != b"`\n" or not header[48:58].strip().isdigit():
        raise InputError(
            path, f"cut off or damaged static library: no member header at byte {at:,}"
        )
    return header[:16].rstrip(), int(header[48:58])


def _name(label: bytes, long_names: memoryview, body: memoryview) -> tuple[str, memoryview]:
    """A member's name, and its bytes: BSD keeps a long name at their start."""
    name = label
    if label.startswith(b"#1/") and label[3:].isdigit():
        size = int(label[3:])
        name, body = bytes(body[: min(size, _MAX_NAME_BYTES)]).rstrip(b"\0"), body[size:]
    elif reference := _NAME_REFERENCE.fullmatch(label):
        line = _LONG_NAME.match(long_names[int(reference[1]) :][:_MAX_NAME_BYTES])
        name = line[0] if line and line[0] else label
    return name.removesuffix(b"/").decode(errors="surrogateescape"), body


def _thin_member(source: Source, name: str, size: int, label: bytes) -> Source | InputError:
    """A thin archive names a file, or a place in an ordinary archive."""
    file = source.beside(name)
    if not file:
        return InputError(f"{source.path}!{name}", "the thin archive's member is missing")
    reference = _NAME_REFERENCE.fullmatch(label)
    if not reference or not reference[2]:
        return Source(name, file.size, file.load, source)
    at = int(reference[2])

    def load() -> memoryview:
        data = file.load()
        return data[at + _HEADER_BYTES :][: _header(data, at, file.path)[1]]

    return Source(f"{name}@{at}", size, load, source)
