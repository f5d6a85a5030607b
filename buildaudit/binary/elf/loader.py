"""The faults in an ELF file's segments for which the kernel or ld.so would not run it."""

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile

_SMALLEST_PAGE = 4096


def require_loadable(elf: ElfFile) -> None:
    """For a program or a shared library. Raises InputError."""
    if problem := _problem(elf):
        raise elf.damaged(f"the loader would refuse it, as {problem}")


def _problem(elf: ElfFile) -> str:
    loads = [segment for segment in elf.segments if segment.type == c.PT_LOAD]
    dynamic = next((segment for segment in elf.segments if segment.type == c.PT_DYNAMIC), None)
    if not loads:
        has_code = any(section.flags & c.SHF_EXECINSTR for section in elf.sections)
        return "it has no loadable segment" if has_code and elf.segments else ""
    for segment in loads:
        if segment.file_size and segment.offset + segment.file_size > len(elf.data):
            return "a segment ends past the end of the file"
        if segment.file_size > segment.memory_size:
            return "a segment is larger in the file than in memory"
        # Firmware is copied and not mapped, so it need only keep its own alignment.
        alignment = _SMALLEST_PAGE if dynamic else min(segment.alignment or 1, _SMALLEST_PAGE)
        if (dynamic or segment.file_size) and (segment.offset - segment.address) % alignment:
            return (
                "a segment's offset and address are not aligned with each other "
                "(stripping after patchelf can do this: strip first)"
            )
    if dynamic and not any(0 <= dynamic.address - s.address < s.memory_size for s in loads):
        return "its dynamic section is in no loaded segment"
    return ""
