"""Selecting a few symbols from a large table: 0.04 s for libtorch_cpu's half a million."""

import re
import struct
from bisect import bisect
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import compress, count

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile, Section, SymbolRow
from buildaudit.binary.mapping import c_string

_NAME_BYTES = 1024  # enough to know a symbol by; C++ names reach tens of thousands
_ROW = struct.Struct("=IBBHQQ")
_SECTION, _VALUE, _SIZE = 3, 4, 5  # in a SymbolRow


class SymbolTable:
    def __init__(self, elf: ElfFile, table: Section) -> None:
        self._elf = elf
        self._table = table
        self._strings = elf.linked(table)
        data = elf.contents(table)
        self._row_size = _ROW.size if elf.bits == 64 else 16
        self._data = data[: len(data) - len(data) % self._row_size]
        # In this machine's own layout, a field of every row can be had as one strided view.
        self._is_native = elf.bits == 64 and struct.pack(elf.layout("H"), 1) == struct.pack("H", 1)

    def name(self, offset: int) -> str:
        return c_string(self._strings[offset : offset + _NAME_BYTES], 0)

    def with_values(self, values: Collection[int]) -> Iterator[tuple[int, SymbolRow]]:
        """The index and row of each symbol that has one of `values`."""
        return self._matching(_VALUE, self._data.cast("Q")[1::3], set(values))

    def undefined(self) -> Iterator[tuple[int, SymbolRow]]:
        return self._matching(_SECTION, self._data.cast("H")[3::12], {c.SHN_UNDEF})

    def without_size(self) -> Iterator[tuple[int, SymbolRow]]:
        return self._matching(_SIZE, self._data.cast("Q")[2::3], {0})

    @cached_property
    def files(self) -> list[int]:
        """The indexes of the symbols that name source files."""
        kinds = bytes(self._data[4 if self._elf.bits == 64 else 12 :: self._row_size])
        return [match.start() for match in re.finditer(b"%c" % c.STT_FILE, kinds)]

    def file_before(self, index: int) -> str:
        """The source file that a local symbol is listed under."""
        if not (place := bisect(self.files, index)):
            return ""
        at = self.files[place - 1] * self._row_size
        return self.name(*self._elf.unpack("I", self._data, at, "a symbol"))

    def _matching(
        self, field: int, column: memoryview, wanted: set[int]
    ) -> Iterator[tuple[int, SymbolRow]]:
        if not self._is_native:
            rows = enumerate(self._elf.symbol_rows(self._table))
            return ((index, row) for index, row in rows if row[field] in wanted)
        indexes = compress(count(), map(wanted.__contains__, column))
        return ((index, _ROW.unpack_from(self._data, index * _ROW.size)) for index in indexes)
