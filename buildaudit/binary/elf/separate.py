"""The debug information that is kept outside an ELF file, and whether it is usable."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from buildaudit.binary.debug_files import DebugFinder
from buildaudit.binary.elf.dwarf import Unit, read_units
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.elf.memory import Memory
from buildaudit.binary.elf.scan import has_symbols
from buildaudit.binary.source import Source, existing_file
from buildaudit.binary.streams import crc32
from buildaudit.errors import InputError
from buildaudit.model.artifact import DebugFile

# `split` marks the debug file of a build that had no DWARF, to tell it from one that lost it.
NAMES_ONLY_SECTION = ".buildaudit.names_only"


class Separate(NamedTuple):
    file: DebugFile
    memory: Memory | None = None  # None unless it is this binary's, and tools will take it
    units: Sequence[Unit] = ()


def has_dwarf(elf: ElfFile) -> bool:
    return bool(elf.debug_section("info") and elf.debug_section("line"))


def find_debug_file(source: Source, elf: ElfFile, finder: DebugFinder) -> Separate | None:
    """The first usable debug file, or else the first unusable one."""
    link = elf.debug_link.name if elf.debug_link else None
    faulty = None
    for candidate in finder.for_elf(source, elf.build_id, link):
        separate = _examine(elf, candidate)
        if separate and not separate.file.problem:
            return separate
        faulty = faulty or separate
    return faulty


def missing_dwo_files(
    source: Source, units: Iterable[Unit], finder: DebugFinder
) -> tuple[str, ...]:
    """The .dwo files of -gsplit-dwarf that are neither where they were built nor nearby."""
    wanted = {os.path.join(unit.directory, unit.dwo): unit.dwo for unit in units if unit.dwo}
    if not wanted or any(finder.named(source, f"{source.base_name}.dwp")):
        return ()
    return tuple(
        os.path.normpath(name)
        for built, name in wanted.items()
        if not (existing_file(built) if os.path.isabs(built) else source.beside(built))
        and not any(finder.named(source, name))
        and not any(finder.named(source, os.path.basename(name)))
    )


def _examine(elf: ElfFile, candidate: Source) -> Separate | None:
    """None if `candidate` is only another stripped copy of the binary."""
    try:
        debug = ElfFile(candidate.load(), candidate.path)
        text = debug.section(".text")
        if text and text.stored_size and not has_dwarf(debug):
            return None
        if problem := _mismatch(elf, debug, candidate):
            return Separate(DebugFile(candidate.path, problem))
        memory = Memory(debug)
        units = read_units(memory) if has_dwarf(debug) else []
    except InputError as error:
        return Separate(DebugFile(candidate.path, f"cannot be read ({error.cause})"))
    if units or (has_symbols(debug) and debug.section(NAMES_ONLY_SECTION)):
        return Separate(DebugFile(candidate.path), memory, units)
    lacks = "DWARF" if has_symbols(debug) else "DWARF and no symbols"
    return Separate(DebugFile(candidate.path, f"has no {lacks}"), memory)


def _mismatch(elf: ElfFile, debug: ElfFile, candidate: Source) -> str:
    if elf.build_id != debug.build_id:
        theirs, ours = debug.build_id or "none", elf.build_id or "none"
        return f"is from another build: its build-id is {theirs}, not {ours}"
    # gdb and addr2line check the CRC of a file that they reach by the debug link, and only then.
    link = elf.debug_link
    by_link = link and candidate.base_name == link.name and ".build-id/" not in candidate.name
    if link and (by_link or not elf.build_id):
        if crc32(debug.data) != link.crc:
            return "does not match the CRC in the binary's debug link"
    elif not elf.build_id:
        return "cannot be matched to it, as the binary has no build-id and no debug link"
    return ""
