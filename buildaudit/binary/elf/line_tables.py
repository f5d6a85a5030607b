"""The tables of `.debug_line`: whether they can be read, and which source files they name."""

import io
import posixpath
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from elftools.dwarf.enums import ENUM_DW_LNCT, DW_FORM_raw2name
from elftools.dwarf.structs import DWARFStructs

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.cursor import Cursor, MalformedTable, MissingSection, UnsupportedDwarf
from buildaudit.binary.elf.dwarf import (
    Unit,
    check_version,
    read_debug_info,
    unit_starts,
)
from buildaudit.binary.elf.file import ElfFile, parse_errors
from buildaudit.binary.elf.memory import Memory
from buildaudit.binary.mapping import c_string

_END_OF_SEQUENCE = b"\0\1\1"
_SET_ADDRESS = re.compile(rb"\0\x09\x02(?=.{8})", re.DOTALL)
_SPARE_HEADER_BYTES = 8  # ptxas adds a field of its own, and assemblers may pad
_PATH = ENUM_DW_LNCT["DW_LNCT_path"]
_STRING_SECTIONS = {"DW_FORM_line_strp": "line_str", "DW_FORM_strp": "str"}


class LineTables:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._sections = {"line": memory.debug_data("line")}
        code = [s for s in memory.elf.sections if s.flags & c.SHF_EXECINSTR]  # a debug file's too
        starts, ends = [s.address for s in code], [s.address + s.size for s in code]
        self._code_span = range(min(starts, default=0), max(ends, default=0))
        self._budget = 4 * len(self._sections["line"])  # overlaps must not multiply the work

    def check(self, unit: Unit) -> None:
        """Raises MalformedTable, MissingSection or UnsupportedDwarf if tools cannot use it."""
        header, unread, program = self._parse(unit.line_table or 0)
        if not program:
            return
        if len(unread) > _SPARE_HEADER_BYTES and any(unread):
            raise MalformedTable("its list of files ends early")
        if not header.line_range or not (header.get("file_names") or header.file_entry):
            raise MalformedTable("its header is not valid")
        if not bytes(program[-16:]).rstrip(b"\0").endswith(_END_OF_SEQUENCE):
            raise MalformedTable("its rows do not end")
        if not self._is_for_addresses_of(unit, program):
            raise MalformedTable("its rows are for other addresses than the unit's code")
        if section := _path_section(header.get("file_name_entry_format") or ()):
            strings = self._strings(section)
            offsets = [entry.DW_LNCT_path for entry in header.file_names]
            if max(offsets) >= len(strings) or not any(strings[at] for at in offsets):
                raise MissingSection(section)

    def paths(self, offset: int, directory: str) -> Iterator[str]:
        """The files of one table. `directory` is where its unit was compiled."""
        header = self._parse(offset)[0]
        if header.version >= 5:
            folders = self._entry_paths(header.directory_entry_format, header.directories)
            names = self._entry_paths(header.file_name_entry_format, header.file_names)
            indexes = [entry.get("DW_LNCT_directory_index") or 0 for entry in header.file_names]
        else:
            folders = ["", *map(_decoded, header.include_directory)]
            names = [_decoded(entry.name) for entry in header.file_entry]
            indexes = [entry.dir_index for entry in header.file_entry]
        for name, index in zip(names, indexes, strict=True):
            if name and index < len(folders):
                yield posixpath.normpath(posixpath.join(directory, folders[index], name))

    def starts(self) -> Iterator[int]:
        return unit_starts(self._sections["line"], self._memory.elf.order)

    def _parse(self, offset: int) -> tuple[Any, memoryview, memoryview]:
        """A table's header, the bytes of the header that its fields leave over, and its rows."""
        data, order = self._sections["line"], self._memory.elf.order
        cursor = Cursor(data, order, offset)
        end, offset_size = cursor.unit_length()
        self._budget -= end - offset
        if self._budget < 0:
            raise MalformedTable("it overlaps other tables")
        version = check_version(cursor.fixed(2))
        cursor.skip(2 if version >= 5 else 0)  # the sizes of an address and a segment
        header_size = cursor.fixed(offset_size)
        rows = cursor.at + header_size
        if rows > end:
            raise MalformedTable("its header is longer than it is")
        # A table's format need not be its unit's: GNU as writes 32-bit tables under -gdwarf64.
        structs = DWARFStructs(order == "<", 8 * offset_size, self._memory.elf.bits // 8, version)
        stream = io.BytesIO(data[offset:rows])
        try:
            if version >= 5:
                _check_entry_formats(Cursor(data[:rows], order, cursor.at), structs)
            header = structs.Dwarf_lineprog_header.parse_stream(stream)
        except parse_errors():
            raise MalformedTable("its header is not valid") from None
        return header, data[offset + stream.tell() : rows], data[rows:end]

    def _is_for_addresses_of(self, unit: Unit, program: memoryview) -> bool:
        """False only if it sets addresses, and none is the unit's. Rows are slow to decode."""
        elf = self._memory.elf
        # A linker leaves made-up addresses for the code that it dropped.
        live = [span for span in unit.ranges if span[0] < span[1] and span[0] in self._code_span]
        if elf.bits != 64 or self._memory.is_object or not live:
            return True
        addresses = (
            elf.unpack("Q", program, m.end(), "a row")[0] for m in _SET_ADDRESS.finditer(program)
        )
        first = next(addresses, None)
        low, high = min(start for start, _ in live), max(end for _, end in live)
        return first is None or any(low <= at <= high for at in chain([first], addresses))

    def _entry_paths(self, fields: Any, entries: Any) -> list[str]:
        if section := _path_section(fields):
            return [c_string(self._strings(section), entry.DW_LNCT_path) for entry in entries]
        return [_decoded(entry.get("DW_LNCT_path")) for entry in entries]

    def _strings(self, section: str) -> memoryview:
        if section not in self._sections:
            self._sections[section] = self._memory.debug_data(section)
        return self._sections[section]


def _check_entry_formats(cursor: Cursor, structs: DWARFStructs) -> None:
    """pyelftools would loop for ever on entries of no size, and take a new field for damage."""
    cursor.skip(5)  # to the number of the first special opcode
    cursor.skip(max(cursor.fixed(1) - 1, 0))
    for is_directories in (True, False):
        fields = [(cursor.leb(), cursor.leb()) for _ in range(cursor.fixed(1))]
        count = cursor.leb()
        forms = [DW_FORM_raw2name.get(form, "") for _, form in fields]
        path_forms = [form for (kind, _), form in zip(fields, forms, strict=True) if kind == _PATH]
        has_one_name = len(path_forms) == 1 and "_str" in path_forms[0]  # any form of string
        if count and not has_one_name:
            raise MalformedTable("its header is not valid")
        if any(kind not in ENUM_DW_LNCT.values() for kind, _ in fields):
            raise UnsupportedDwarf("its line tables have a field that is not known")
        if is_directories:
            stream = io.BytesIO(cursor.data[cursor.at :])
            parsers: list[Any] = [structs.Dwarf_dw_form[form] for form in forms]
            for _ in range(count):
                for parser in parsers:
                    parser.parse_stream(stream)
            cursor.skip(stream.tell())


def _path_section(fields: Any) -> str | None:
    """The string section that a DWARF 5 list of files or directories keeps its names in."""
    forms = (field.form for field in fields if field.content_type == "DW_LNCT_path")
    return _STRING_SECTIONS.get(next(forms, ""))


def source_paths(elf: ElfFile, shared: ElfFile | None = None) -> set[str]:
    """Every file that the line tables of a binary, a debug file or a cubin name.

    `shared` is its dwz file, which may hold the names of the directories where it was compiled.
    """
    memory = Memory(elf)
    units = read_debug_info(memory, shared).units
    directories = {unit.line_table: unit.directory for unit in units if unit.directory}
    tables = LineTables(memory)
    paths: set[str] = set()
    try:
        for start in tables.starts():
            paths.update(tables.paths(start, directories.get(start, "")))
    except (MalformedTable, UnsupportedDwarf) as error:
        raise elf.damaged(f"a line table is unreadable: {error}") from None
    return paths


def _decoded(name: object) -> str:
    return name.decode(errors="surrogateescape") if isinstance(name, bytes) else ""
