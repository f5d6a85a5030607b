"""Compilation units: each one's source file, compiler and addresses, from its first DIE alone."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from buildaudit.binary.elf.cursor import Cursor, MalformedTable, MissingSection, UnsupportedDwarf
from buildaudit.binary.elf.file import ElfFile, UnknownCompression, parse_errors
from buildaudit.binary.elf.memory import Memory
from buildaudit.binary.mapping import is_blank
from buildaudit.errors import InputError
from buildaudit.model.artifact import DebugFault

if TYPE_CHECKING:
    from elftools.dwarf.die import DIE
    from elftools.dwarf.dwarfinfo import DWARFInfo

_FIRST_DIE_BYTES = 512  # as far into a unit as its first DIE's relocations are looked for
_CODE_UNIT_TYPES = (1, 4)  # DW_UT_compile and DW_UT_skeleton
_RANGE_SECTIONS = ("ranges", "rnglists")  # gdb can find lines without them
_KNOWN_VERSIONS = range(2, 6)
_FUTURE_VERSIONS = range(6, 16)  # any other number is taken for damage


class Unit(NamedTuple):
    offset: int  # in .debug_info
    name: str
    directory: str
    producer: str
    dwo: str  # the file that holds the rest of it, under -gsplit-dwarf
    dwo_id: int | None
    line_table: int | None  # its offset in .debug_line
    ranges: tuple[tuple[int, int], ...]

    @property
    def has_lines(self) -> bool:
        return self.line_table is not None


class DebugInfo(NamedTuple):
    units: Sequence[Unit] = ()
    faults: tuple[DebugFault, ...] = ()
    unsupported: str = ""  # why some units were not read


def has_dwarf(elf: ElfFile) -> bool:
    return bool(elf.debug_section("info") and elf.debug_section("line"))


def read_debug_info(memory: Memory, shared: ElfFile | None = None) -> DebugInfo:
    """`shared` is its dwz file. Raises InputError if the DWARF is damaged."""
    expected: tuple[type[Exception], ...] = (MalformedTable, MissingSection, UnknownCompression)
    try:
        return _read(memory, shared)
    except expected + parse_errors() as raised:
        error: BaseException = raised
    # pyelftools wraps what a section's stream raises in errors of its own.
    while isinstance(error, parse_errors()) and error.__context__:
        error = error.__context__
    if isinstance(error, UnknownCompression):
        return DebugInfo(unsupported="its DWARF is compressed in a way that is not known")
    if isinstance(error, MissingSection) and str(error) in _RANGE_SECTIONS:
        return DebugInfo(
            unsupported=f"without `.debug_{error}`, its units' addresses are not known"
        )
    if isinstance(error, MissingSection):
        return DebugInfo(faults=(missing_section_fault(error),))
    if isinstance(error, InputError):
        raise error
    cause = error if isinstance(error, MalformedTable) else "a unit is not valid"
    raise memory.elf.damaged(f"its DWARF is unreadable: {cause}")


def read_units(memory: Memory) -> Sequence[Unit]:
    return read_debug_info(memory).units


def missing_section_fault(error: MissingSection) -> DebugFault:
    detail = f"its DWARF refers to `.debug_{error}`, which is missing, blank or cut short"
    return DebugFault("missing-section", detail)


def check_version(version: int) -> int:
    if version in _FUTURE_VERSIONS:
        raise UnsupportedDwarf(f"DWARF {version} is newer than buildaudit")
    if version not in _KNOWN_VERSIONS:
        raise MalformedTable(f"a unit has version {version}")
    return version


def unit_starts(section: memoryview, order: str) -> Iterator[int]:
    """Unlike `DWARFInfo.iter_CUs`, this steps over the padding that some linkers leave."""
    cursor = Cursor(section, order)
    while (start := cursor.at) + 4 <= len(section):
        end, _ = cursor.unit_length()
        if end > cursor.at:
            yield start
        cursor.at = end


def _read(memory: Memory, shared: ElfFile | None) -> DebugInfo:
    section = memory.elf.debug_section("info")
    if not section or not memory.can_relocate:
        return DebugInfo()
    from buildaudit.binary.elf.dwarf_info import MappedDwarfInfo

    strings = memory.elf.debug_section("str")
    if strings and strings.size > 1 and is_blank(memory.elf.raw(strings)):
        raise MissingSection("str")
    info = memory.elf.contents(section)
    starts = list(unit_starts(info, memory.elf.order))
    if memory.is_object and starts:
        info = memory.relocated(section, before=starts[-1] + _FIRST_DIE_BYTES)
    dwarf = MappedDwarfInfo(memory, info)
    if shared:
        dwarf.supplementary_dwarfinfo = MappedDwarfInfo(Memory(shared), info[:0])
    units: list[Unit] = []
    unsupported = ""
    for start in starts:
        try:
            if _holds_code(Cursor(info, memory.elf.order, start)):
                units += _unit(dwarf, start)
        except UnsupportedDwarf as error:
            unsupported = str(error)
    return DebugInfo(units, unsupported=unsupported)


def _holds_code(cursor: Cursor) -> bool:
    """Checks what pyelftools would take for damage in the header of a valid unit."""
    _, offset_size = cursor.unit_length()
    if check_version(cursor.fixed(2)) < 5:
        cursor.skip(offset_size)
    elif cursor.fixed(1) not in _CODE_UNIT_TYPES:
        return False
    if cursor.fixed(1) == 2:
        raise UnsupportedDwarf("DWARF with 16-bit addresses is not read")
    return True


def _unit(dwarf: "DWARFInfo", start: int) -> Iterator[Unit]:
    """Nothing for a unit that is empty."""
    unit = dwarf.get_CU_at(start)
    die = unit.get_top_DIE()
    if die.offset + die.size > start + unit.size:
        raise MalformedTable("an entry runs past its end")
    if die.tag:
        yield Unit(
            start,
            name=_text(die, "DW_AT_name"),
            directory=_text(die, "DW_AT_comp_dir"),
            producer=_text(die, "DW_AT_producer"),
            dwo=_text(die, "DW_AT_dwo_name") or _text(die, "DW_AT_GNU_dwo_name"),
            dwo_id=unit.header.get("dwo_id") or _number(die, "DW_AT_GNU_dwo_id"),
            line_table=_number(die, "DW_AT_stmt_list"),
            ranges=tuple(_ranges(die)),
        )


def _number(die: "DIE", name: str) -> int | None:
    return int(die.attributes[name].value) % (1 << 64) if name in die.attributes else None


def _text(die: "DIE", name: str) -> str:
    if name not in die.attributes:
        return ""
    attribute = die.attributes[name]
    if attribute.value is None:  # what pyelftools gives for an offset past the section's end
        raise MissingSection("line_str" if attribute.form == "DW_FORM_line_strp" else "str")
    is_text = isinstance(attribute.value, bytes)
    return attribute.value.decode(errors="surrogateescape") if is_text else ""


def _ranges(die: "DIE") -> Iterator[tuple[int, int]]:
    """The addresses that a unit's code has."""
    base = _number(die, "DW_AT_low_pc") or 0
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
