"""MiniDebugInfo: an xz-compressed ELF file of function names, kept in the section .gnu_debugdata.

As in Fedora, it names the functions that .dynsym does not. It is written here, since with objcopy
it would take three more passes over the whole binary.
"""

import lzma
import struct
from collections.abc import Iterator

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.mapping import c_bytes
from buildaudit.errors import InputError
from buildaudit.split import repack, sections
from buildaudit.split.refusal import VerificationError

_STB_LOCAL, _STT_GNU_IFUNC = 0, 10

_NamedFunction = tuple[bytes, int, int]  # name, address, size


def make(elf: ElfFile, target: str) -> None:
    """Write the contents of the section for `elf`."""
    loaded = [section for section in elf.sections if sections.is_loaded(section)]
    numbers = {section.number: number for number, section in enumerate(loaded, 1)}
    exported = _functions(elf, c.SHT_DYNSYM)
    rows = [row for row in _function_rows(elf, c.SHT_SYMTAB) if row[0] not in exported]
    rows.sort(key=lambda row: row[1] >> 4 != _STB_LOCAL)  # the format wants locals first
    record = struct.Struct(elf.layout("IBBHQQ" if elf.bits == 64 else "IIIBBH"))
    table, names = bytearray(record.size), bytearray(1)
    for (name, address, size), info, other, section in rows:
        about = info, other, numbers.get(section, repack.SHN_ABS)
        fields = (*about, address, size) if elf.bits == 64 else (address, size, *about)
        table += record.pack(len(names), *fields)
        names += name + b"\0"
    first_global = 1 + sum(row[1] >> 4 == _STB_LOCAL for row in rows)
    contents = repack.symbols_only(elf, loaded, table, record.size, first_global, names)
    with open(target, "xb") as file:
        file.write(lzma.compress(contents))


def prove(original: ElfFile, stripped: ElfFile) -> None:
    """Every function still has its name and address, in .dynsym or in the new section."""
    found = [s for s in stripped.sections if s.name == sections.MINI_DEBUGINFO]
    if len(found) != 1 or sections.is_loaded(found[0]):
        raise VerificationError("it does not have exactly one .gnu_debugdata section")
    try:
        mini = ElfFile(lzma.decompress(stripped.raw(found[0])), stripped.path)
        kept = _functions(mini, c.SHT_SYMTAB) | _functions(stripped, c.SHT_DYNSYM)
    except (lzma.LZMAError, InputError):
        raise VerificationError("its .gnu_debugdata section is unreadable") from None
    if not _functions(original, c.SHT_SYMTAB) <= kept:
        raise VerificationError("its .gnu_debugdata section lacks functions")


def _functions(elf: ElfFile, kind: int) -> set[_NamedFunction]:
    return {row[0] for row in _function_rows(elf, kind)}


def _function_rows(elf: ElfFile, kind: int) -> Iterator[tuple[_NamedFunction, int, int, int]]:
    """Each defined function, with its symbol's info, other and section fields."""
    table = elf.section_of_type(kind)
    if not table:
        return
    names = elf.linked(table)
    code = {section.number for section in elf.sections if sections.is_code(section)}
    for name, info, other, section, address, size in elf.symbol_rows(table):
        is_function = info & 15 in (c.STT_FUNC, _STT_GNU_IFUNC)
        # Assembly often has no .type. ARM's $x and $d mark code and data, and name nothing.
        is_label = not info & 15 and section in code and bytes(names[name : name + 1]) != b"$"
        if name and section != c.SHN_UNDEF and (is_function or is_label):
            yield (c_bytes(names, name), address, size), info, other, section
