"""Go programs, which have no unwind tables to judge, and record their build settings instead."""

import re

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile

_INLINE_STRINGS = 0x2  # in the header's flags, from Go 1.18 on
_FLAGS_AT = 15
_INSTRUMENTING = re.compile(rb"\nbuild\t(-race|-asan|-msan|-cover)=true")
_NO_OPTIMIZATION = re.compile(rb'\nbuild\t-gcflags=[^\n]*(?<=[ ="])-N(?=[ "\n])')


def is_go(elf: ElfFile) -> bool:
    return bool(elf.section(".go.buildinfo"))


def keeps_frame_pointers(elf: ElfFile) -> bool:
    """Go's compiler always does on these machines, and has no flag to omit them."""
    return elf.machine in (c.EM_X86_64, c.EM_AARCH64)


def instrumentation(elf: ElfFile) -> set[str]:
    """The options of `go build` that instrument the code, of those that were given."""
    return {option.decode() for option in _INSTRUMENTING.findall(_settings(elf))}


def is_optimized(elf: ElfFile) -> bool | None:
    settings = _settings(elf)
    if len(settings) <= _FLAGS_AT or not settings[_FLAGS_AT] & _INLINE_STRINGS:
        return None
    return not _NO_OPTIMIZATION.search(settings)


def _settings(elf: ElfFile) -> memoryview:
    section = elf.section(".go.buildinfo")
    return elf.raw(section) if section else elf.data[:0]
