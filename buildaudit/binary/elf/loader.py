"""The faults in a linked ELF file for which the kernel or ld.so would not run it."""

from collections.abc import Sequence

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile, Segment
from buildaudit.binary.mapping import is_blank

_SMALLEST_PAGE = 4096
_FIRST_VENDOR_TYPE = 0xFE00
_NEVER_BLANK = (".text", ".interp", ".dynamic", ".dynsym", ".dynstr", ".symtab", ".strtab")


def require_loadable(elf: ElfFile) -> None:
    """For a program or a shared library. Raises InputError."""
    loads = [segment for segment in elf.segments if segment.type == c.PT_LOAD]
    if problem := _segment_problem(elf, loads) or _dynamic_problem(elf, loads):
        raise elf.damaged(f"the loader would refuse it, as {problem}")
    for section in filter(None, map(elf.section, _NEVER_BLANK)):
        if section.size > max(section.entry_size, 1) and is_blank(elf.raw(section)):
            raise elf.damaged(f"section {section.name} holds only zeros")


def _segment_problem(elf: ElfFile, loads: Sequence[Segment]) -> str:
    if elf.type not in (c.ET_EXEC, c.ET_DYN) and elf.type < _FIRST_VENDOR_TYPE:
        return "it is neither a program nor a library"
    if elf.segments and not loads and any(s.flags & c.SHF_EXECINSTR for s in elf.sections):
        return "it has no loadable segment"
    is_mapped = any(segment.type == c.PT_DYNAMIC for segment in elf.segments)
    for segment in loads:
        if segment.file_size and segment.offset + segment.file_size > len(elf.data):
            return "a segment ends past the end of the file"
        if segment.file_size > segment.memory_size:
            return "a segment is larger in the file than in memory"
        # Firmware is copied and not mapped, so it need only keep its own alignment.
        alignment = _SMALLEST_PAGE if is_mapped else min(segment.alignment or 1, _SMALLEST_PAGE)
        if (is_mapped or segment.file_size) and (segment.offset - segment.address) % alignment:
            return (
                "a segment's offset and address are not aligned with each other "
                "(stripping after patchelf can do this: strip first)"
            )
    return ""


def _dynamic_problem(elf: ElfFile, loads: Sequence[Segment]) -> str:
    """Kernels and firmware lay themselves out freely, so this asks only of what ld.so loads."""
    by_type = {segment.type: segment for segment in elf.segments}
    dynamic, interpreter = by_type.get(c.PT_DYNAMIC), by_type.get(c.PT_INTERP)
    if not dynamic:
        needs_libraries = any(tag == "DT_NEEDED" for tag, _ in elf.dynamic())
        return "no segment describes its dynamic section" if needs_libraries else ""
    needed = {"dynamic section": dynamic.address}
    if (text := elf.section(".text")) and text.size:
        needed["code"] = text.address
    if interpreter and elf.entry:
        needed["entry point"] = elf.entry
    for what, address in needed.items():
        if not any(0 <= address - load.address < load.memory_size for load in loads):
            return f"its {what} is in no loaded segment"
    if not interpreter:
        is_reversed = elf.type == c.ET_DYN and loads[0].address > loads[-1].address
        return "its segments are out of order" if is_reversed else ""
    path = elf.slice(interpreter.offset, interpreter.file_size, "its interpreter's name")
    return "" if bytes(path[-1:]) == b"\0" else "its interpreter's name is cut off"
