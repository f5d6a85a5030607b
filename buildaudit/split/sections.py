"""Which sections of a binary move to its debug file, and which have to stay."""

import os
from typing import NamedTuple

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile, Section
from buildaudit.split.header import header_of

DEBUG_LINK = ".gnu_debuglink"
MINI_DEBUGINFO = ".gnu_debugdata"

_DWARF_PREFIXES = (".debug_", ".zdebug_")
_DEBUG_PREFIXES = (*_DWARF_PREFIXES, ".gdb_index", ".stab", ".gnu_debugaltlink")


class Stripping(NamedTuple):
    """What a stripped file keeps of its symbols."""

    keep_symbols: bool = False
    mini_debuginfo: str = ""  # a file with the contents of its new .gnu_debugdata


def is_loaded(section: Section) -> bool:
    return bool(section.flags & c.SHF_ALLOC)


def is_code(section: Section) -> bool:
    return is_loaded(section) and bool(section.flags & c.SHF_EXECINSTR)


def is_debug_info(section: Section) -> bool:
    return section.name.startswith(_DEBUG_PREFIXES) and not is_loaded(section)


def is_link_time_relocations(section: Section) -> bool:
    return section.type in (c.SHT_REL, c.SHT_RELA) and not is_loaded(section)


def has_dwarf(elf: ElfFile) -> bool:
    return any(
        section.name.startswith(_DWARF_PREFIXES) and section.stored_size and not is_loaded(section)
        for section in reversed(elf.sections)  # it comes last
    )


def has_symbols(elf: ElfFile) -> bool:
    return elf.section_of_type(c.SHT_SYMTAB) is not None


def is_whole_debug_data(debug: ElfFile) -> bool:
    return has_dwarf(debug) or (has_symbols(debug) and bool(debug.section(c.NAMES_ONLY_SECTION)))


def debug_link_to(name: str) -> bytes:
    """The contents of a debug link whose CRC is still zero."""
    encoded = os.fsencode(name)
    return encoded + bytes(4 - len(encoded) % 4 + 4)


def is_debug_file(elf: ElfFile) -> bool:
    """A debug file lists the program's code and data, and holds none of their bytes."""
    loaded = [s for s in elf.sections if is_loaded(s) and s.size and s.type != c.SHT_NOTE]
    deciding = [section for section in loaded if is_code(section)] or loaded
    return bool(deciding) and not any(section.stored_size for section in deciding)


def is_shared_dwarf(elf: ElfFile) -> bool:
    """A dwz file has DWARF, and nothing that is loaded. A .dwo file's sections have other names."""
    has_own_dwarf = any(map(elf.debug_section, ("info", "str")))
    return has_own_dwarf and not any(is_loaded(s) and s.type != c.SHT_NOTE for s in elf.sections)


def staying(elf: ElfFile, stripping: Stripping) -> list[Section]:
    """The sections that a stripped file has as they were: not its section names or debug link."""
    renewed = (DEBUG_LINK, MINI_DEBUGINFO) if stripping.mini_debuginfo else (DEBUG_LINK,)
    leaving = {0, *(s.number for s in elf.sections if is_debug_info(s) or s.name in renewed)}
    leaving |= {s.number for s in elf.sections if is_link_time_relocations(s) and s.info in leaving}
    names = header_of(elf).names
    leaving.add(elf.sections[0].link if names == c.SHN_XINDEX else names)
    for section in elf.sections:
        if section.type in (c.SHT_SYMTAB, c.SHT_SYMTAB_SHNDX):
            table = {section.number, section.link}
            leaving = leaving - table if stripping.keep_symbols else leaving | table
    return [s for s in elf.sections if s.number not in leaving or is_loaded(s)]
