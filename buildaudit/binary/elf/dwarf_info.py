"""pyelftools' DWARF reader, over sections that are mapped, unpacked and relocated on demand.

`ELFFile.get_dwarf_info` would copy every debug section into memory, and cannot unpack zstd.
"""

import io
import re
from collections.abc import Callable
from functools import cache, cached_property, partial
from types import SimpleNamespace
from typing import Any

from elftools.dwarf.abbrevtable import AbbrevDecl
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from buildaudit.binary.elf.cursor import Cursor, MalformedTable, MissingSection, UnsupportedDwarf
from buildaudit.binary.elf.memory import Memory

_BUFFER_BYTES = 128
_MAX_READS = 64  # of each byte: entries may share their data, and must not multiply the work
_USED = ("abbrev", "addr", "line_str", "ranges", "rnglists", "str", "str_offsets")
_UNUSED = ("aranges", "frame", "line", "loc", "loclists", "pubnames", "pubtypes", "sup", "types")

# One abbreviation: its code, tag and children flag, then pairs of attribute and form, of which
# implicit_const (0x21) has a value after it.
_LEB = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
_LONG_LEB = rb"[\x80-\xff]{1,9}[\x00-\x7f]"
_PAIR = rb"(?:[\x01-\x7f]|%b)(?:[^\x21\x80-\xff]|\x21%b|%b)" % (_LONG_LEB, _LEB, _LONG_LEB)
_ABBREVIATION = re.compile(rb"(%b)(%b[\0\1](?:%b){0,256}\0\0)" % (_LEB, _LEB, _PAIR))


class _SectionStream(io.RawIOBase):
    def __init__(self, load: Callable[[], memoryview]) -> None:
        self._load = load
        self._position = self._bytes_read = 0

    @cached_property
    def data(self) -> memoryview:
        return self._load()

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (self._position if whence == io.SEEK_CUR else 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        piece = self.data[self._position : self._position + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        self._bytes_read += len(piece)
        if self._bytes_read > _MAX_READS * max(len(self.data), 1 << 16):
            raise MalformedTable("its entries refer to the same data over and over")
        return len(piece)


def _required(memory: Memory, name: str) -> memoryview:
    if not memory.elf.debug_section(name):
        raise MissingSection(name)
    return memory.debug_data(name)


class MappedDwarfInfo(DWARFInfo):
    """`info` is the contents of `.debug_info`."""

    def __init__(self, memory: Memory, info: memoryview) -> None:
        self._streams = {name: _SectionStream(partial(_required, memory, name)) for name in _USED}
        self._streams["info"] = _SectionStream(lambda: info)
        sections: dict[str, DebugSectionDescriptor | None] = {}
        for name, stream in self._streams.items():
            size = len(info) if name == "info" else 0  # no other section's size is used
            buffered = io.BufferedReader(stream, _BUFFER_BYTES)
            sections[f"debug_{name}_sec"] = DebugSectionDescriptor(buffered, name, 0, size, 0)
        sections.update((f"debug_{name}_sec", None) for name in _UNUSED)
        config = DwarfConfig(memory.elf.order == "<", "", memory.elf.bits // 8)
        super().__init__(config, eh_frame_sec=None, gnu_debugaltlink_sec=None, **sections)
        self._search = cache(self._search_table)
        self._parse = cache(self.structs.Dwarf_abbrev_declaration.parse)
        self._searched_bytes = 0

    def get_abbrev_table(self, offset: int) -> Any:
        """A table that parses only the abbreviations that are asked for.

        pyelftools parses each unit's whole table to read its first DIE: 2.5 s for glibc's 2,063
        units, against 0.3 s to step over the other abbreviations with a regular expression.
        """
        return SimpleNamespace(get_abbrev=partial(self._abbreviation, offset))

    def _abbreviation(self, table: int, code: int) -> AbbrevDecl:
        declaration = self._parse(self._search(table, code))
        for attribute in declaration.attr_spec:
            if attribute.form not in self.structs.Dwarf_dw_form:
                raise UnsupportedDwarf(f"its DWARF has a form that is not known ({attribute.form})")
        return AbbrevDecl(code, declaration)

    def _search_table(self, at: int, code: int) -> bytes:
        data = self._streams["abbrev"].data
        while (entry := _ABBREVIATION.match(data, at)) and data[at]:
            label = entry[1]
            if (label[0] if len(label) == 1 else Cursor(label, "<").leb()) == code:
                return entry[2]
            self._searched_bytes += entry.end() - at
            if self._searched_bytes > 16 * len(data):  # units may share a table
                break
            at = entry.end()
        raise MalformedTable("a unit's abbreviation is missing")
