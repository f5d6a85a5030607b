"""What an ELF file is made of: where its bytes go, and what two builds can be compared by."""

from collections.abc import Iterator, Sequence

from buildaudit.binary import facts
from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.dwarf import Unit
from buildaudit.binary.elf.file import ElfFile, Section
from buildaudit.binary.elf.functions import source_name
from buildaudit.binary.elf.linkage import Linkage
from buildaudit.binary.elf.runtime_names import FOREIGN
from buildaudit.binary.elf.scan import Scan
from buildaudit.model.artifact import Contents, LoadedSection

DEVICE_SECTIONS = (".nv_fatbin", "__nv_relfatbin", ".hip_fatbin")


def sizes(elf: ElfFile) -> tuple[tuple[str, int], ...]:
    parts = ((_use(section), section.stored_size) for section in elf.sections)
    return facts.size_table((part for part in parts if part[0]), len(elf.data))


def contents(linkage: Linkage, units: Sequence[Unit], found: Scan) -> Contents:
    is_complete = found.has_names and found.functions.weight == 1
    names = (f.name for f in found.functions.items if f.name and not FOREIGN.match(f.name))
    return Contents(
        frozenset((source_name(unit.name), unit.producer) for unit in units),
        linkage.imports if linkage.elf.section_of_type(c.SHT_DYNSYM) else None,
        frozenset(names) if is_complete else None,
    )


def _use(section: Section) -> str:
    if section.name in DEVICE_SECTIONS:
        return facts.GPU_CODE
    if section.is_dwarf or section.name.startswith((".rela.debug_", ".gnu_debugdata")):
        return facts.DEBUG_INFO
    if section.name in (".symtab", ".strtab"):
        return facts.SYMBOLS
    if section.name.startswith((".eh_frame", ".gcc_except_table")):
        return facts.UNWIND_TABLES
    if section.flags & c.SHF_EXECINSTR:
        return facts.HOST_CODE
    return facts.DATA if section.flags & c.SHF_ALLOC and section.type == c.SHT_PROGBITS else ""


def layout(elf: ElfFile) -> Iterator[LoadedSection]:
    copied = (s for s in elf.sections if s.flags & c.SHF_EXECINSTR or _holds_literals(s))
    if sum(section.stored_size for section in copied) > len(elf.data):
        raise elf.damaged("its code sections overlap")
    for section in elf.sections:
        if section.flags & c.SHF_ALLOC:
            loaded = LoadedSection(section.name, section.address, section.size, None)
            if section.flags & c.SHF_EXECINSTR:
                loaded = loaded._replace(code=bytes(elf.raw(section)))
            elif _holds_literals(section):
                loaded = loaded._replace(constants=bytes(elf.raw(section)))
            yield loaded


def _holds_literals(section: Section) -> bool:
    return section.name == ".rodata" or section.name.startswith(".rodata.cst")
