"""An ELF file by address.

An object has no addresses yet, so each of its loaded sections is given its file offset for one.
With its relocations applied to match, an object is read just as a linked file is.
"""

import struct
from bisect import bisect_right

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile, Section

# By machine and type: how many bytes a relocation fills, and whether it is relative to its place.
_RELOCATIONS = {
    c.EM_X86_64: {1: (8, False), 2: (4, True), 10: (4, False), 11: (4, False), 24: (8, True)},
    c.EM_AARCH64: {257: (8, False), 258: (4, False), 260: (8, True), 261: (4, True)},
}
# What calls to other libraries go through.
_LINKAGE = (".plt", ".plt.got", ".plt.sec", ".iplt", ".got", ".got.plt")


class Memory:
    def __init__(self, elf: ElfFile) -> None:
        self.elf = elf
        self.is_object = elf.type == c.ET_REL
        executable = [s for s in elf.sections if s.flags & c.SHF_EXECINSTR and s.stored_size]
        areas = [(self.address(s), s.size, s.offset) for s in executable if s.name not in _LINKAGE]
        linkage = filter(None, map(elf.section, _LINKAGE))
        self.linkage = [range(s.address, s.address + s.size) for s in linkage]
        if not elf.sections:
            loaded = [s for s in elf.segments if s.type == c.PT_LOAD and s.flags & c.PF_X]
            areas = [(s.address, s.file_size, s.offset) for s in loaded]
        self._areas = sorted(areas)
        self._starts = [start for start, _, _ in self._areas]
        self.code_size = sum(size for _, size, _ in areas)
        self._relocation_tables = {s.info: s for s in elf.sections if s.type == c.SHT_RELA}
        self._symbol_addresses: list[int] | None = None

    @property
    def can_relocate(self) -> bool:
        return not self.is_object or (self.elf.machine in _RELOCATIONS and self.elf.bits == 64)

    def address(self, section: Section) -> int:
        if self.is_object:
            return section.offset if section.flags & c.SHF_ALLOC else 0
        return section.address

    def symbol_address(self, section: int, value: int) -> int:
        if self.is_object and section < len(self.elf.sections):
            return self.address(self.elf.sections[section]) + value
        return value

    def code(self, address: int, size: int) -> memoryview:
        """At most `size` bytes of code; none if `address` is not in code, or is in the PLT."""
        index = bisect_right(self._starts, address) - 1
        if index < 0:
            return self.elf.data[:0]
        start, length, offset = self._areas[index]
        return self.elf.data[
            offset + address - start : offset + min(address - start + size, length)
        ]

    def loaded(self, address: int) -> memoryview:
        """The bytes from `address` to the end of its segment."""
        for segment in self.elf.segments:
            skip = address - segment.address
            if segment.type == c.PT_LOAD and 0 <= skip < segment.file_size:
                return self.elf.data[segment.offset + skip : segment.offset + segment.file_size]
        return self.elf.data[:0]

    def relocated_places(self) -> set[int]:
        """The addresses in an object's code that the linker is to fill in."""
        places: set[int] = set()
        budget = len(self.elf.data)  # tables may overlap, and must not multiply the work
        for section in self.elf.sections:
            table = self._relocation_tables.get(section.number)
            if table and section.flags & c.SHF_EXECINSTR and (budget := budget - table.size) >= 0:
                rows = self.elf.rows("Q16x", self.elf.raw(table))
                places.update(section.offset + place for (place,) in rows)
        return places

    def relocated(self, section: Section, before: int = 1 << 64) -> memoryview:
        """A section's contents; in an object, relocated as far as the offset `before`."""
        contents = self.elf.contents(section)
        table = self._relocation_tables.get(section.number)
        if not self.is_object or not table or not self.can_relocate:
            return contents
        data = bytearray(contents)
        kinds, symbols = _RELOCATIONS[self.elf.machine], self._symbols()
        layouts = {4: self.elf.order + "I", 8: self.elf.order + "Q"}
        try:
            for place, info, addend in self.elf.rows("QQq", self.elf.contents(table)):
                if place < before and (kind := kinds.get(info & 0xFFFFFFFF)):
                    width, relative = kind
                    value = symbols[info >> 32] + addend
                    value -= self.address(section) + place if relative else 0
                    struct.pack_into(layouts[width], data, place, value % (1 << 8 * width))
        except (IndexError, OverflowError, struct.error):
            raise self.elf.damaged(f"a relocation of {section.name} is out of range") from None
        return memoryview(data)

    def debug_data(self, name: str) -> memoryview:
        """The contents of `.debug_NAME`, unpacked and relocated; empty if there is none."""
        section = self.elf.debug_section(name)
        return self.relocated(section) if section else memoryview(b"")

    def _symbols(self) -> list[int]:
        if self._symbol_addresses is None:
            table = self.elf.section_of_type(c.SHT_SYMTAB)
            rows = self.elf.symbol_rows(table) if table else ()
            self._symbol_addresses = [self.symbol_address(row[3], row[4]) for row in rows]
        return self._symbol_addresses
