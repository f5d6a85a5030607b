"""The structure of an ELF file of any class and byte order, checked against its bounds.

The section, segment and symbol tables are read with `struct`, since a library may hold thousands
of cubins: for libtorch_cuda's that takes 4 s, against 24 s with pyelftools' `ELFFile`. Notes are
read by pyelftools, which is imported only then.
"""

import contextlib
import io
import struct
from collections.abc import Iterator
from functools import cache, cached_property
from operator import itemgetter
from types import SimpleNamespace
from typing import Any, NamedTuple

from buildaudit.binary import streams
from buildaudit.binary.codecs import Codec
from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.cursor import Cursor, MalformedTable
from buildaudit.binary.mapping import (
    ZERO_FILLED,
    c_bytes,
    c_string,
    map_file,
    part,
    zero_tail_start,
)
from buildaudit.errors import InputError

MAX_SECTIONS = 1 << 20
MAX_SECTION_NAME_BYTES = 1 << 28  # all names together; they may overlap in the file
MAX_UNPACKED_SECTION_BYTES = 1 << 32

_NOTE_HEADER_BYTES = 16  # with the name "GNU"
_NEVER_BLANK = (c.SHT_STRTAB, c.SHT_DYNAMIC, c.SHT_NOTE)
_SHORTEST_ZERO_TAIL = 32  # the least of any table's entry

SymbolRow = tuple[int, int, int, int, int, int]  # name offset, info, other, section, value, size


class Section(NamedTuple):
    number: int
    name: str
    type: int
    flags: int
    address: int
    offset: int
    size: int  # as stored: of the compressed bytes, and of no bytes at all for SHT_NOBITS
    link: int
    info: int
    alignment: int
    entry_size: int

    @property
    def stored_size(self) -> int:
        return 0 if self.type in (c.SHT_NOBITS, c.SHT_NULL) else self.size

    @property
    def is_dwarf(self) -> bool:
        return self.name.startswith((".debug_", ".zdebug_"))


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int
    alignment: int


class Symbol(NamedTuple):
    name: str
    value: int
    size: int
    type: int
    binding: int
    other: int
    section: int


class DebugLink(NamedTuple):
    name: str
    crc: int


class AltLink(NamedTuple):
    """The file that `dwz -m` moved shared DWARF to."""

    name: str
    build_id: str


class UnknownCompression(InputError):
    """A section is compressed in a way that may be newer than buildaudit."""


def parse_errors() -> tuple[type[Exception], ...]:
    """What pyelftools raises on damaged input: it does not check every value before using it."""
    from elftools.common.exceptions import DWARFError, ELFError
    from elftools.construct import ConstructError

    unchecked = (AssertionError, AttributeError, LookupError, OverflowError, TypeError, ValueError)
    return DWARFError, ELFError, ConstructError, *unchecked


@cache
def _structs(order: str, bits: int) -> Any:
    from elftools.elf.structs import ELFStructs

    structs = ELFStructs(little_endian=order == "<", elfclass=bits)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs


class ElfFile:
    """Raises InputError, naming `path`, for whatever does not fit in the file."""

    def __init__(self, data: bytes | memoryview, path: str) -> None:
        self.data = memoryview(data)
        self.path = path
        if self.data[:4] != c.ELF_MAGIC:
            raise InputError(path, "not an ELF file")
        ident = self.slice(0, 16, "the ELF header")
        if ident[4] not in (1, 2) or ident[5] not in (1, 2):
            raise self.damaged("its class or byte order is not valid")
        self.bits = 32 * ident[4]
        self.order = "<" if ident[5] == 1 else ">"
        self.os_abi, self.abi_version = ident[7], ident[8]
        header: tuple[int, ...] = self.unpack("HHIPPPIHHHHHH", self.data, 16, "the ELF header")
        self.type, self.machine, _, self.entry, segments_at, sections_at, self.flags = header[:7]
        segment_size, segment_count, section_size, section_count, names = header[8:]
        self.sections = self._read_sections(sections_at, section_size, section_count, names)
        if segment_count == c.PN_XNUM and self.sections:
            segment_count = self.sections[0].info
        self.segments = self._read_segments(segments_at, segment_size, segment_count)
        if self._is_zero_filled(sections_at, section_size, segments_at):
            raise self.damaged(ZERO_FILLED)
        grouped_last = sorted(self.sections, key=lambda section: section.flags & c.SHF_GROUP)
        self._by_name = {section.name: section for section in reversed(grouped_last)}

    @classmethod
    def open(cls, path: str) -> "ElfFile":
        return cls(map_file(path), path)

    def damaged(self, cause: str) -> InputError:
        return InputError(self.path, f"damaged ELF file: {cause}")

    def slice(self, offset: int, size: int, what: str) -> memoryview:
        return part(self.data, offset, size, self.path, what)

    def layout(self, fields: str) -> str:
        """A struct format in this file's byte order, where P stands for an address."""
        return self.order + fields.replace("P", "Q" if self.bits == 64 else "I")

    def unpack(self, fields: str, data: memoryview, offset: int, what: str) -> tuple[Any, ...]:
        try:
            return struct.unpack_from(self.layout(fields), data, offset)
        except struct.error:
            raise InputError(self.path, f"cut off or damaged: {what} is incomplete") from None

    def rows(self, fields: str, data: memoryview) -> Iterator[tuple[Any, ...]]:
        """The whole records in a table."""
        record = struct.Struct(self.layout(fields))
        return record.iter_unpack(data[: len(data) - len(data) % record.size])

    def section(self, name: str) -> Section | None:
        """The first section of that name, preferring one that is not in a COMDAT group."""
        return self._by_name.get(name)

    def section_of_type(self, kind: int) -> Section | None:
        return next((section for section in self.sections if section.type == kind), None)

    def debug_section(self, name: str) -> Section | None:
        """`.debug_NAME`, or the older compressed `.zdebug_NAME`, if it holds anything."""
        section = self.section(f".debug_{name}") or self.section(f".zdebug_{name}")
        return section if section and section.stored_size else None

    def raw(self, section: Section) -> memoryview:
        """The section's bytes as they are in the file."""
        return self.data[section.offset : section.offset + section.stored_size]

    def contents(self, section: Section) -> memoryview:
        """The section's bytes, unpacked if they are compressed."""
        raw = self.raw(section)
        if section.flags & c.SHF_COMPRESSED and raw:
            fields = "I4xQQ" if self.bits == 64 else "III"
            method, size, _ = self.unpack(fields, raw, 0, f"section {section.name}")
            return self._inflate(section, raw[struct.calcsize(self.layout(fields)) :], method, size)
        if section.name.startswith(".zdebug") and bytes(raw[:4]) == b"ZLIB":
            size = int.from_bytes(raw[4:12], "big")
            return self._inflate(section, raw[12:], c.ELFCOMPRESS_ZLIB, size)
        return raw

    def linked(self, section: Section) -> memoryview:
        """The contents of the section that `section` links to: a symbol table's names."""
        if section.link >= len(self.sections):
            raise self.damaged(f"section {section.name} links to a section that does not exist")
        return self.contents(self.sections[section.link])

    def symbol_rows(self, table: Section) -> Iterator[SymbolRow]:
        """Symbols without their names, several times faster than `symbols`."""
        rows: Iterator[SymbolRow]
        if self.bits == 64:
            rows = self.rows("IBBHQQ", self.contents(table))
        else:
            rows = map(itemgetter(0, 3, 4, 5, 1, 2), self.rows("IIIBBH", self.contents(table)))
        large = self.section_of_type(c.SHT_SYMTAB_SHNDX)  # section numbers past 65,279
        if not large or large.link != table.number:
            return rows
        return (
            (*row[:3], number, *row[4:]) if row[3] == c.SHN_XINDEX else row
            for row, (number,) in zip(rows, self.rows("I", self.contents(large)), strict=False)
        )

    def symbols(self, kind: int = c.SHT_SYMTAB) -> Iterator[Symbol]:
        """Every entry of `.symtab`, or for SHT_DYNSYM of `.dynsym`, the null one included."""
        table = self.section_of_type(kind)
        if table:
            names = self.linked(table)
            for name, info, other, section, value, size in self.symbol_rows(table):
                yield Symbol(
                    c_string(names, name), value, size, info & 15, info >> 4, other, section
                )

    def dynamic(self) -> Iterator[tuple[str, int]]:
        """The entries of the dynamic section that have one of DYNAMIC_TAGS, by its name.

        Importing pyelftools for these alone would add a tenth to a check of libtorch_cpu.
        """
        section = self.section_of_type(c.SHT_DYNAMIC)
        for tag, value in self.rows("PP", self.raw(section)) if section else ():
            if tag == c.DT_NULL:
                return
            if tag in c.DYNAMIC_TAGS:
                yield c.DYNAMIC_TAGS[tag], value

    def notes(self) -> Iterator[Any]:
        """The notes of the sections, or else of the segments, as pyelftools gives them."""
        from elftools.elf.notes import iter_notes

        areas = [(s.offset, s.size) for s in self.sections if s.type == c.SHT_NOTE]
        if not self.sections:
            areas = [(s.offset, s.file_size) for s in self.segments if s.type == c.PT_NOTE]
        # All that iter_notes uses of an ELFFile, whose module takes twice as long to import.
        file: Any = SimpleNamespace(structs=_structs(self.order, self.bits), elfclass=self.bits)
        budget = len(self.data)  # areas may overlap, and must not multiply the work
        for offset, size in areas:
            budget -= size
            if budget < 0:
                return
            file.stream = io.BytesIO(self.data[offset : offset + size])
            with contextlib.suppress(*parse_errors()):  # some tools put other things in them
                yield from (n for n in iter_notes(file, 0, size) if len(n.n_descdata) == n.n_descsz)

    @cached_property
    def build_id(self) -> str | None:
        """The usual section is matched directly: importing pyelftools adds a quarter to `split`."""
        section = self.section(".note.gnu.build-id")
        if section and section.type == c.SHT_NOTE and section.size > _NOTE_HEADER_BYTES:
            size = section.size - _NOTE_HEADER_BYTES
            header = self.unpack("III4s", self.raw(section), 0, "the build-id")
            if header == (4, size, c.NT_GNU_BUILD_ID, b"GNU\0"):
                return self.raw(section)[_NOTE_HEADER_BYTES:].hex()
        for note in self.notes():
            if note.n_type == "NT_GNU_BUILD_ID" and note.n_name == "GNU" and note.n_desc:
                return str(note.n_desc)
        return None

    @cached_property
    def debug_link(self) -> DebugLink | None:
        section = self.section(".gnu_debuglink")
        if not section or not section.stored_size:
            return None
        raw = self.raw(section)
        crc_at = (len(c_bytes(raw, 0)) + 4) & ~3
        return DebugLink(c_string(raw, 0), *self.unpack("I", raw, crc_at, "the debug link"))

    @cached_property
    def alt_link(self) -> AltLink | None:
        section = self.section(".gnu_debugaltlink")
        if section and section.stored_size:
            raw = self.contents(section)
            return AltLink(c_string(raw, 0), raw[len(c_bytes(raw, 0)) + 1 :].hex())
        return self._debug_sup(is_supplementary=False)

    @property
    def supplementary_id(self) -> str | None:
        """What stands for the build-id in a shared file of `dwz --dwarf-5`."""
        link = self._debug_sup(is_supplementary=True)
        return link.build_id if link else None

    @property
    def debug_compression(self) -> str:
        """The codec of its debug sections, if they are compressed; zstd if both are used."""
        methods: set[int] = set()
        for section in self.sections:
            if section.is_dwarf and section.flags & c.SHF_COMPRESSED and section.stored_size:
                methods.update(self.unpack("I", self.raw(section), 0, f"section {section.name}"))
            elif section.name.startswith(".zdebug_"):
                methods.add(c.ELFCOMPRESS_ZLIB)
        if c.ELFCOMPRESS_ZSTD in methods:
            return "zstd"
        return "zlib" if c.ELFCOMPRESS_ZLIB in methods else ""

    def _debug_sup(self, is_supplementary: bool) -> AltLink | None:
        """pyelftools does not read this section's checksum, which is what identifies the file."""
        section = self.debug_section("sup")
        if not section:
            return None
        cursor = Cursor(self.contents(section), self.order, 2)  # after the version
        try:
            if bool(cursor.fixed(1)) != is_supplementary:
                return None
            name, size = cursor.string().decode(errors="surrogateescape"), cursor.leb()
        except MalformedTable:
            raise self.damaged("section .debug_sup is cut off") from None
        return AltLink(name, cursor.data[cursor.at : cursor.at + size].hex())

    def _is_zero_filled(self, sections_at: int, section_size: int, segments_at: int) -> bool:
        """Whether the zeros that the file ends with cover something that is never all zeros."""
        zeros_from = zero_tail_start(self.data)
        if len(self.data) - zeros_from < _SHORTEST_ZERO_TAIL:
            return False
        starts = [
            section.offset
            for section in self.sections
            if section.stored_size > _SHORTEST_ZERO_TAIL
            and (section.type in _NEVER_BLANK or section.flags & c.SHF_EXECINSTR)
        ]
        if len(self.sections) > 1:
            starts.append(sections_at + section_size * (len(self.sections) - 1))
        if self.segments:
            starts.append(segments_at)
        if not self.sections:
            needed = (s for s in self.segments if s.type == c.PT_DYNAMIC or s.flags & c.PF_X)
            starts += (segment.offset for segment in needed if segment.file_size)
        return max(starts, default=0) >= zeros_from

    def _table(self, fields: str, offset: int, size: int, count: int, what: str) -> list[Any]:
        spare = size - struct.calcsize(self.layout(fields))
        if spare < 0:
            raise self.damaged(f"the entries of {what} are too small")
        if count > MAX_SECTIONS:
            raise InputError(self.path, f"{what} is past the limit of {MAX_SECTIONS:,} entries")
        return list(self.rows(f"{fields}{spare}x", self.slice(offset, size * count, what)))

    def _read_sections(self, offset: int, size: int, count: int, names: int) -> tuple[Section, ...]:
        if not offset:
            return ()
        fields, what = "IIPPPPIIPP", "the section table"
        if not count or names == c.SHN_XINDEX:  # too large for the header, so kept in entry 0
            first = self._table(fields, offset, size, 1, what)[0]
            count = count or first[5]
            names = first[6] if names == c.SHN_XINDEX else names
        rows = self._table(fields, offset, size, count, what)
        if not rows:
            return ()
        if names >= count:
            raise self.damaged("the table of section names is missing")
        names_at, names_size = rows[names][4:6]
        strings = self.slice(names_at, names_size, "the table of section names") if names else b""
        sections = []
        name_bytes = 0
        for number, row in enumerate(rows):
            section = Section(number, c_string(strings, row[0]), *row[1:])
            if self.machine == c.EM_CUDA and section.type in c.CUDA_NOBITS_TYPES:
                section = section._replace(type=c.SHT_NOBITS)
            if section.offset + section.size > len(self.data):
                self.slice(section.offset, section.stored_size, f"section {section.name[:80]}")
            name_bytes += len(section.name)
            if name_bytes > MAX_SECTION_NAME_BYTES:
                raise InputError(
                    self.path, f"section names past the limit of {MAX_SECTION_NAME_BYTES:,} bytes"
                )
            sections.append(section)
        return tuple(sections)

    def _read_segments(self, offset: int, size: int, count: int) -> tuple[Segment, ...]:
        if not offset or not count:
            return ()
        fields, order = (
            ("IIQQ8xQQQ", range(7)) if self.bits == 64 else ("III4xIIII", (0, 5, 1, 2, 3, 4, 6))
        )
        rows = self._table(fields, offset, size, count, "the segment table")
        segments = tuple(Segment(*(row[field] for field in order)) for row in rows)
        # Where there are sections they were checked instead: a debug file keeps the segments
        # of the program that it came from, without their bytes.
        for segment in () if self.sections else segments:
            self.slice(segment.offset, segment.file_size, "a segment")
        return segments

    def _inflate(self, section: Section, packed: memoryview, method: int, size: int) -> memoryview:
        if size > MAX_UNPACKED_SECTION_BYTES:
            raise InputError(
                self.path,
                f"section {section.name} unpacks to {size:,} bytes, "
                f"past the limit of {MAX_UNPACKED_SECTION_BYTES:,}",
            )
        if method not in (c.ELFCOMPRESS_ZLIB, c.ELFCOMPRESS_ZSTD):
            cause = f"section {section.name} is compressed in a way that is not known ({method})"
            raise UnknownCompression(self.path, cause)
        codec: Codec = "zlib" if method == c.ELFCOMPRESS_ZLIB else "zstd"
        try:
            return streams.spool(streams.unpack(packed, codec), size)
        except streams.StreamError as error:
            raise self.damaged(f"section {section.name} {error}") from None
