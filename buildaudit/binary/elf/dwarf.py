"""Compilation units: each one's source file, compiler and addresses, from its first DIE alone."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from buildaudit.binary.elf.cursor import Cursor, MalformedTable
from buildaudit.binary.elf.file import parse_errors
from buildaudit.binary.elf.memory import Memory

if TYPE_CHECKING:
    from elftools.dwarf.compileunit import CompileUnit
    from elftools.dwarf.die import DIE

_FIRST_DIE_BYTES = 512  # as far into a unit as its first DIE's relocations are looked for
_CODE_UNIT_TYPES = ("DW_UT_compile", "DW_UT_skeleton")


class Unit(NamedTuple):
    name: str
    directory: str
    producer: str
    dwo: str  # the file that holds the rest of it, under -gsplit-dwarf
    has_lines: bool
    ranges: tuple[tuple[int, int], ...]


def read_units(memory: Memory) -> list[Unit]:
    """Raises InputError if the DWARF is damaged."""
    try:
        return list(_units(memory))
    except MalformedTable as error:
        raise memory.elf.damaged(f"its DWARF is unreadable: {error}") from None
    except parse_errors():
        raise memory.elf.damaged("its DWARF is unreadable: a unit is not valid") from None


def _units(memory: Memory) -> Iterator[Unit]:
    section = memory.elf.debug_section("info")
    if not section or not memory.can_relocate:
        return
    from buildaudit.binary.elf.dwarf_info import MappedDwarfInfo

    info = memory.elf.contents(section)
    starts = list(_unit_starts(info, memory.elf.order))
    if memory.is_object and starts:
        info = memory.relocated(section, before=starts[-1] + _FIRST_DIE_BYTES)
    dwarf = MappedDwarfInfo(memory, info)
    range_lists = _RangeLists(memory)
    for start in starts:
        unit = dwarf.get_CU_at(start)
        if unit.header.get("unit_type", "DW_UT_compile") not in _CODE_UNIT_TYPES:
            continue
        die = unit.get_top_DIE()
        if die.offset + die.size > start + unit.size:
            raise MalformedTable("an entry runs past its end")
        if die.tag:
            yield Unit(
                name=_text(die, "DW_AT_name"),
                directory=_text(die, "DW_AT_comp_dir"),
                producer=_text(die, "DW_AT_producer"),
                dwo=_text(die, "DW_AT_dwo_name") or _text(die, "DW_AT_GNU_dwo_name"),
                has_lines="DW_AT_stmt_list" in die.attributes,
                ranges=tuple(range_lists.of(unit)),
            )


def _unit_starts(info: memoryview, order: str) -> Iterator[int]:
    """Unlike `DWARFInfo.iter_CUs`, this steps over the padding that some linkers leave."""
    cursor = Cursor(info, order)
    while (start := cursor.at) + 4 <= len(info):
        end, _ = cursor.unit_length()
        if end > cursor.at:
            yield start
        cursor.at = end


def _text(die: "DIE", name: str) -> str:
    value = die.attributes[name].value if name in die.attributes else None
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else ""


class _RangeLists:
    """The addresses of units. C++ has a range for each function, so this is a hot path.

    pyelftools takes 6.8 microseconds for each entry of a range list, and this takes 1.8.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._sections: dict[str, memoryview] = {}
        self._bytes_read = 0

    def of(self, unit: "CompileUnit") -> Iterator[tuple[int, int]]:
        attributes = unit.get_top_DIE().attributes
        low = int(attributes["DW_AT_low_pc"].value) if "DW_AT_low_pc" in attributes else 0
        if high := attributes.get("DW_AT_high_pc"):
            is_address = high.form.startswith("DW_FORM_addr")
            yield low, high.value + (0 if is_address else low)
        elif ranges := attributes.get("DW_AT_ranges"):
            name = "rnglists" if unit["version"] >= 5 else "ranges"
            if name not in self._sections:
                self._sections[name] = self._memory.debug_data(name)
            cursor = Cursor(self._sections[name], self._memory.elf.order, ranges.value)
            read = _range_list if name == "rnglists" else _range_pairs
            yield from read(unit, cursor, low)
            self._bytes_read += cursor.at - ranges.value
            if self._bytes_read > 4 * sum(map(len, self._sections.values())):
                raise MalformedTable("its units claim the same addresses over and over")


def _range_pairs(unit: "CompileUnit", cursor: Cursor, base: int) -> Iterator[tuple[int, int]]:
    size = unit["address_size"]
    while (pair := (cursor.fixed(size), cursor.fixed(size))) != (0, 0):
        if pair[0] == (1 << 8 * size) - 1:
            base = pair[1]
        else:
            yield base + pair[0], base + pair[1]


def _range_list(unit: "CompileUnit", cursor: Cursor, base: int) -> Iterator[tuple[int, int]]:
    size = unit["address_size"]

    def address(indexed: bool) -> int:
        return unit.dwarfinfo.get_addr(unit, cursor.leb()) if indexed else cursor.fixed(size)

    while kind := cursor.fixed(1):  # DW_RLE_*: 1 to 3 are 5 to 7 with indexes for addresses
        indexed = kind < 4
        if kind in (1, 5):
            base = address(indexed)
        elif kind in (2, 6):
            yield address(indexed), address(indexed)
        elif kind in (3, 7):
            start = address(indexed)
            yield start, start + cursor.leb()
        elif kind == 4:
            yield base + cursor.leb(), base + cursor.leb()
        else:
            raise MalformedTable("a range list has an unknown entry")
