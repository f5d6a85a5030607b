"""One pass over an ELF file and its debug file, gathering the data for every verdict."""

from collections.abc import Sequence
from typing import NamedTuple

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.code import Code
from buildaudit.binary.elf.cursor import MalformedTable
from buildaudit.binary.elf.dwarf import Unit
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.elf.functions import Functions, list_functions
from buildaudit.binary.elf.linkage import Linkage
from buildaudit.binary.elf.memory import Memory
from buildaudit.binary.elf.ownership import Ownership, classify_functions
from buildaudit.binary.elf.unwind import UnwindTable, read_unwind_tables

_NAMELESS_SHARE = 0.01  # of the functions; a linker's own stubs have no names


class Scan(NamedTuple):
    memory: Memory
    code: Code
    functions: Functions
    ownership: Ownership
    has_names: bool  # of local functions too
    symbols: Memory  # the file that names them
    unwind_tables: Sequence[UnwindTable]


def scan(
    linkage: Linkage,
    memory: Memory,
    debug: Memory,
    units: Sequence[Unit],
    full: bool,
    mini_debuginfo: Memory | None = None,
) -> Scan:
    """`debug` is the debug file, or else `memory` again."""
    symbols = debug if has_symbols(debug.elf) else mini_debuginfo or memory
    # MiniDebugInfo leaves out the names that the binary exports.
    name_sources = [memory, symbols] if symbols is mini_debuginfo else [symbols]
    try:
        tables = read_unwind_tables(memory, debug)
        code = Code(memory, tables[0])
        functions = list_functions(
            memory, tables[0], name_sources, units, full, code.main_address()
        )
    except MalformedTable as error:
        raise memory.elf.damaged(f"its unwind table is unreadable: {error}") from None
    has_names = has_symbols(symbols.elf) and (
        memory.is_object or _names_static_functions(functions, code)
    )
    ownership = classify_functions(functions, linkage, code, has_names)
    return Scan(memory, code, functions, ownership, has_names, symbols, tables)


def has_symbols(elf: ElfFile) -> bool:
    table = elf.section_of_type(c.SHT_SYMTAB)
    return bool(table and table.size > table.entry_size)


def _names_static_functions(functions: Functions, code: Code) -> bool:
    """`strip -x` and `ld -x` leave a symbol table that names no static function."""
    if not code.is_readable or any(function.is_static for function in functions.items):
        return True
    nameless = sum(not f.name and not code.is_startup(f) for f in functions.items)
    return nameless <= _NAMELESS_SHARE * len(functions.items)
