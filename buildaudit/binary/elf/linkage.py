"""How a file is linked: its imports, and the static runtimes that its strings reveal."""

from functools import cached_property

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.elf.symbols import SymbolTable
from buildaudit.binary.mapping import c_string, release_pages

_WINDOW_BYTES = 1 << 16  # small enough to stay in the cache
_RELEASE_BYTES = 32 << 20


class Linkage:
    def __init__(self, elf: ElfFile) -> None:
        self.elf = elf
        dynamic = elf.section_of_type(c.SHT_DYNAMIC)
        strings = elf.linked(dynamic) if dynamic else b""
        tags = dict(elf.dynamic())
        self.soname = c_string(strings, tags["DT_SONAME"]) if "DT_SONAME" in tags else ""
        interpreted = any(segment.type == c.PT_INTERP for segment in elf.segments)
        self.is_program = (
            elf.type == c.ET_EXEC
            or bool(tags.get("DT_FLAGS_1", 0) & c.DF_1_PIE)
            or (interpreted and not self.soname)
        )
        self.is_static = self.is_program and not interpreted and "DT_NEEDED" not in tags

    @cached_property
    def imports(self) -> frozenset[str]:
        """The symbols that it cannot do without: a weak reference is only a question."""
        table = self.elf.section_of_type(
            c.SHT_SYMTAB if self.elf.type == c.ET_REL else c.SHT_DYNSYM
        )
        if not table:
            return frozenset()
        symbols = SymbolTable(self.elf, table)
        rows = (row for _, row in symbols.undefined())
        return frozenset(symbols.name(row[0]) for row in rows if row[1] >> 4 == c.STB_GLOBAL)

    @cached_property
    def has_coverage_runtime(self) -> bool:
        """gcc's or LLVM's. The second text rules out a program that only sets the variable."""
        return self.has_text(b"GCOV_PREFIX_STRIP") and self.has_text(b"profiling:")

    @cached_property
    def has_sanitizer_runtime(self) -> bool:
        return self.is_program and self.has_text(b"SanitizerTool\0")

    def has_text(self, text: bytes) -> bool:
        """Whether it is among the constants, which stripping leaves."""
        section = self.elf.section(".rodata")
        data = self.elf.raw(section) if section else self.elf.data[:0]
        for at in range(0, len(data), _WINDOW_BYTES):
            if at and not at % _RELEASE_BYTES:
                release_pages(data)
            if text in bytes(data[at : at + _WINDOW_BYTES + len(text)]):
                return True
        return False
