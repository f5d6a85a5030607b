"""Compilation units: each one's source file, compiler and addresses, from its first DIE alone."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from buildaudit.binary.elf.cursor import Cursor, MalformedTable
from buildaudit.binary.elf.file import parse_errors
from buildaudit.binary.elf.memory import Memory

if TYPE_CHECKING:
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
                ranges=tuple(_ranges(die)),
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


def _ranges(die: "DIE") -> Iterator[tuple[int, int]]:
    """The addresses that a unit's code has."""
    low = die.attributes.get("DW_AT_low_pc")
    base = int(low.value) if low else 0
    if high := die.attributes.get("DW_AT_high_pc"):
        is_address = high.form.startswith("DW_FORM_addr")
        yield base, high.value + (0 if is_address else base)
    elif offset := die.attributes.get("DW_AT_ranges"):
        lists: Any = die.dwarfinfo.range_lists()
        for entry in lists.get_range_list_at_offset(offset.value, die.cu):
            if hasattr(entry, "base_address"):
                base = entry.base_address
            else:
                shift = 0 if entry.is_absolute else base
                yield shift + entry.begin_offset, shift + entry.end_offset
