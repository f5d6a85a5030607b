"""Functions that a profiler cannot unwind through, or cannot give a name and an extent."""

from bisect import bisect_right
from collections.abc import Iterator

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf import runtime_names
from buildaudit.binary.elf.frames import FrameKind
from buildaudit.binary.elf.functions import Function
from buildaudit.binary.elf.scan import Scan
from buildaudit.binary.elf.symbols import SymbolTable

_BOUNDARIES = ("_start", "_begin", "_end")  # labels that mark a region, and are never called


def cannot_unwind(found: Scan) -> list[Function]:
    """The user's functions that have no unwind entry, and break the chain of frame pointers."""
    elf = found.memory.elf
    if not found.code.is_readable or elf.section(".orc_unwind") or elf.section(".sframe"):
        return []
    starts = {function.start for function in found.functions.items}
    return [
        function
        for function in found.ownership.own
        if function.frame is FrameKind.UNKNOWN
        and not any(table.covers(function.start) for table in found.unwind_tables)
        and found.code.breaks_frame_chain(function, starts)
    ]


def untyped_symbols(found: Scan) -> Iterator[str]:
    """Global labels in code that lack `.type` or `.size`, and lie in no other function."""
    memory, functions = found.symbols, found.functions
    table = memory.elf.section_of_type(c.SHT_SYMTAB)
    if not table or functions.weight > 1:
        return
    named = [function for function in functions.items if function.name]
    starts = [function.start for function in named]
    symbols = SymbolTable(memory.elf, table)
    for _, (name_at, info, _, section, value, _) in symbols.without_size():
        is_code = 0 < section < len(memory.elf.sections) and info & 15 in (c.STT_NOTYPE, c.STT_FUNC)
        if not is_code or info >> 4 == c.STB_LOCAL:
            continue
        address, home = memory.symbol_address(section, value), memory.elf.sections[section]
        if not home.flags & c.SHF_EXECINSTR or not 0 <= address - memory.address(home) < home.size:
            continue
        name = symbols.name(name_at)
        before = named[index - 1] if (index := bisect_right(starts, address)) else None
        is_inside = before and before.name != name and address < before.start + before.size
        is_toolchains = name.startswith("__") or runtime_names.STARTUP.match(name)
        if name and not is_inside and not is_toolchains and not name.endswith(_BOUNDARIES):
            yield name
