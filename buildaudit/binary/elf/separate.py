"""The debug information that is kept outside an ELF file, and whether it is usable."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from buildaudit.binary import streams
from buildaudit.binary.debug_files import DebugFinder
from buildaudit.binary.elf.constants import NAMES_ONLY_SECTION
from buildaudit.binary.elf.dwarf import DebugInfo, has_dwarf, read_debug_info
from buildaudit.binary.elf.file import AltLink, ElfFile
from buildaudit.binary.elf.memory import Memory
from buildaudit.binary.elf.scan import has_symbols
from buildaudit.binary.elf.usability import without_lines
from buildaudit.binary.source import Source, existing_file
from buildaudit.errors import InputError
from buildaudit.model.artifact import DebugFault, DebugFile

MAX_MINI_DEBUGINFO_BYTES = 1 << 29


class Separate(NamedTuple):
    file: DebugFile
    memory: Memory | None = None  # None unless it is this binary's, and tools will take it
    info: DebugInfo = DebugInfo()


def read_dwarf(holder: Source, memory: Memory, finder: DebugFinder) -> DebugInfo:
    """The DWARF in a binary or a debug file, with the part that dwz moved to a shared file."""
    if not has_dwarf(memory.elf):
        return DebugInfo()
    link = memory.elf.alt_link
    if not link:
        return read_debug_info(memory)
    problem = "was not found"
    for candidate in _shared_candidates(holder, link, finder):
        try:
            shared = ElfFile(candidate.load(), candidate.path)
        except InputError as error:
            problem = f"cannot be read ({error.cause})"
            continue
        if link.build_id not in (shared.build_id, shared.supplementary_id):
            problem = "is from another build"
        elif not shared.debug_section("str"):
            problem = "is stripped"
        else:
            return read_debug_info(memory, shared)
    fault = DebugFault("shared-dwarf", f"its shared DWARF file {link.name} {problem}")
    return without_lines(read_debug_info(memory))._replace(faults=(fault,))


def _shared_candidates(holder: Source, link: AltLink, finder: DebugFinder) -> Iterator[Source]:
    if not holder.archive:  # a relative link starts from where a symlink leads
        directory = os.path.dirname(os.path.realpath(holder.name))
        yield from filter(None, [existing_file(os.path.join(directory, link.name))])
    elif member := holder.beside(link.name):
        yield member
    yield from finder.by_build_id(holder, link.build_id)
    yield from finder.named(holder, os.path.basename(link.name))


def find_debug_file(source: Source, elf: ElfFile, finder: DebugFinder) -> Separate | None:
    """The first usable debug file, or else the first unusable one."""
    link = elf.debug_link.name if elf.debug_link else None
    faulty = None
    for candidate in finder.for_elf(source, elf.build_id, link):
        separate = _examine(elf, candidate, finder)
        if separate and not separate.file.problem and not separate.info.faults:
            return separate
        faulty = faulty or separate
    return faulty


def read_mini_debuginfo(elf: ElfFile) -> Memory | None:
    """The small ELF file of function names that `.gnu_debugdata` holds, compressed with xz."""
    section = elf.section(".gnu_debugdata")
    if not section or not section.stored_size:
        return None
    data = bytearray()
    try:
        for piece in streams.unpack(elf.raw(section), "xz"):
            data += piece
            if len(data) > MAX_MINI_DEBUGINFO_BYTES:
                limit = f"{MAX_MINI_DEBUGINFO_BYTES:,} bytes"
                raise InputError(elf.path, f"its MiniDebugInfo unpacks past the limit of {limit}")
    except streams.StreamError as error:
        raise elf.damaged(f"section .gnu_debugdata {error}") from None
    try:
        return Memory(ElfFile(memoryview(data), elf.path))
    except InputError as error:
        raise elf.damaged(f"section .gnu_debugdata: {error.cause}") from None


def _examine(elf: ElfFile, candidate: Source, finder: DebugFinder) -> Separate | None:
    """None if `candidate` is only another stripped copy of the binary."""
    try:
        debug = ElfFile(candidate.load(), candidate.path)
        text = debug.section(".text")
        if text and text.stored_size and not has_dwarf(debug):
            return None
        if problem := _mismatch(elf, debug, candidate):
            return Separate(DebugFile(candidate.path, problem))
        memory = Memory(debug)
        info = read_dwarf(candidate, memory, finder)
    except InputError as error:
        return Separate(DebugFile(candidate.path, f"cannot be read ({error.cause})"))
    if any(info) or _never_had_lines(debug):
        return Separate(DebugFile(candidate.path), memory, info)
    lacks = "DWARF" if has_symbols(debug) else "DWARF and no symbols"
    return Separate(DebugFile(candidate.path, f"has no {lacks}"), memory)


def _never_had_lines(debug: ElfFile) -> bool:
    """Stripping removes every debug section, so one that is left, such as `.debug_frame`, tells."""
    is_unstripped = any(s.is_dwarf and s.stored_size for s in debug.sections)
    lost_its_lines = debug.debug_section("info") or debug.debug_section("line")
    is_marked = debug.section(NAMES_ONLY_SECTION)
    return has_symbols(debug) and bool(is_marked or (is_unstripped and not lost_its_lines))


def _mismatch(elf: ElfFile, debug: ElfFile, candidate: Source) -> str:
    link = elf.debug_link
    # A binary that has lost its build-id can still be matched by the CRC.
    if elf.build_id != debug.build_id and (elf.build_id or not link):
        theirs, ours = debug.build_id or "none", elf.build_id or "none"
        return f"is from another build: its build-id is {theirs}, not {ours}"
    # gdb and addr2line check the CRC of a file that they reach by the debug link, and only then.
    by_link = link and candidate.base_name == link.name and ".build-id/" not in candidate.name
    if link and (by_link or not elf.build_id):
        if streams.crc32(debug.data) != link.crc:
            return "does not match the CRC in the binary's debug link"
    elif not elf.build_id:
        return "cannot be matched to it, as the binary has no build-id and no debug link"
    return ""
