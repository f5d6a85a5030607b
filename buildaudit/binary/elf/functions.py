"""A file's functions: from its unwind table, named by its symbols, placed by its DWARF."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.dwarf import Unit
from buildaudit.binary.elf.frames import FrameKind
from buildaudit.binary.elf.memory import Memory
from buildaudit.binary.elf.symbols import SymbolTable
from buildaudit.binary.elf.unwind import UnwindEntry, UnwindTable
from buildaudit.binary.mapping import release_pages

SAMPLE_ABOVE = 10_000  # functions
SAMPLE_SIZE = 1_000
_RELEASE_EVERY = 1024  # names
_NO_SOURCE = re.compile(r"(?:\.o|>|-cgu\.\d+)$")  # an object, or a unit that a compiler made up
_NVCC_TEMPORARY = re.compile(r"(?:.*/)?tmpxft_\w+-\d+_(.+?)(?:\.compute_\w+)?\.cudafe1\.cpp")


class Function(NamedTuple):
    start: int
    size: int
    frame: FrameKind
    name: str = ""
    file: str = ""  # from the symbol table, which knows it of local functions only
    unit: Unit | None = None
    is_static: bool = False

    @property
    def source(self) -> str:
        """The source file that it was compiled from, if that is known."""
        name = self.unit.name if self.unit else ""
        if not name or name == "<artificial>":  # split DWARF, or a unit made by LTO
            name = "" if _NO_SOURCE.search(self.file) else self.file
        return source_name(name.partition("/@/")[0])  # rustc adds the name of a codegen unit


def source_name(recorded: str) -> str:
    """The user's name for a file, which nvcc hands to the host compiler under another."""
    temporary = _NVCC_TEMPORARY.fullmatch(recorded)
    return f"{temporary[1]}.cu" if temporary else recorded and posixpath.normpath(recorded)


class Functions(NamedTuple):
    items: list[Function]  # in order of address
    total: int  # how many there are, of which `items` may be a sample

    @property
    def weight(self) -> float:
        """How many functions each item stands for."""
        return self.total / SAMPLE_SIZE if self.total > len(self.items) else 1


class _Name(NamedTuple):
    text: str
    size: int
    file: str
    is_static: bool


def list_functions(
    memory: Memory,
    table: UnwindTable,
    name_sources: Sequence[Memory],
    units: Sequence[Unit],
    full: bool,
    main: int | None,
) -> Functions:
    """Every function, or an even sample of them and the one at `main`."""
    total = len(table)
    if total > SAMPLE_ABOVE and not full:
        chosen = {*_spread(total), table.find(main) if main else None}
        entries = {(e := table.entry(i)).start: e for i in chosen if i is not None}
        names = _all_names(name_sources, entries.keys())
    else:
        entries = {(e := table.entry(i)).start: e for i in range(total)}
        names = _all_names(name_sources, None)
        for start, name in names.items():  # code with no unwind entry
            size = name.size or int(name.text == "frame_dummy")  # a landmark that has no size
            if size and start not in entries:
                entries[start] = UnwindEntry(start, size, FrameKind.UNKNOWN)
        total = 0
    release_pages(memory.elf.data)
    unit_at = _UnitMap(units, memory)
    functions = []
    for start, size, frame in sorted(entries.values(), key=lambda entry: entry.start):
        text, _, file, is_static = names.get(start) or ("", 0, "", False)
        is_part = frame is FrameKind.FRAGMENT or ".cold" in text
        if size and not is_part and memory.code(start, 1):
            functions.append(
                Function(start, size, frame, text, file, unit_at.find(start), is_static)
            )
    return Functions(functions, total or len(functions))


def _spread(total: int) -> Iterable[int]:
    return ((2 * step + 1) * total // (2 * SAMPLE_SIZE) for step in range(SAMPLE_SIZE))


def _all_names(sources: Sequence[Memory], wanted: Collection[int] | None) -> dict[int, _Name]:
    return {start: name for source in sources for start, name in _names(source, wanted).items()}


def _names(memory: Memory, wanted: Collection[int] | None) -> dict[int, _Name]:
    """The names of the functions at the `wanted` addresses, or of all."""
    elf = memory.elf
    table = elf.section_of_type(c.SHT_SYMTAB) or elf.section_of_type(c.SHT_DYNSYM)
    if not table:
        return {}
    symbols = SymbolTable(elf, table)
    is_sample = wanted is not None and not memory.is_object
    rows = symbols.with_values(wanted or ()) if is_sample else enumerate(elf.symbol_rows(table))
    names: dict[int, _Name] = {}
    for count, (index, (at, info, other, section, value, size)) in enumerate(rows, 1):
        if not count % _RELEASE_EVERY:
            release_pages(elf.data)
        if info & 15 in (c.STT_FUNC, c.STT_GNU_IFUNC) and section != c.SHN_UNDEF:
            start, text = memory.symbol_address(section, value), symbols.name(at)
            # Of a function's aliases, the one with underscores is what gives a runtime away.
            if start not in names or _underscores(text) > _underscores(names[start].text):
                is_static = info >> 4 == c.STB_LOCAL and not other & 3
                has_file = is_static or (memory.is_object and len(symbols.files) == 1)
                file = symbols.file_before(index) if has_file else ""
                names[start] = _Name(text, size, file, is_static)
    return names


def _underscores(name: str) -> int:
    return len(name) - len(name.lstrip("_"))


class _UnitMap:
    def __init__(self, units: Sequence[Unit], memory: Memory) -> None:
        # A linker leaves the ranges of the code that it dropped at or near address 0.
        self._ranges = sorted(
            (start, end, number)
            for number, unit in enumerate(units)
            for start, end in unit.ranges
            if start < end and memory.code(start, 1)
        )
        self._starts = [start for start, _, _ in self._ranges]
        self._units = units

    def find(self, address: int) -> Unit | None:
        index = bisect_right(self._starts, address) - 1
        if index < 0 or address >= self._ranges[index][1]:
            return None
        return self._units[self._ranges[index][2]]
