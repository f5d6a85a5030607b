"""Unwind tables as a list of functions: `.eh_frame`, or failing that `.debug_frame`.

They survive stripping, so they list a program's functions even when it has no symbols.
pyelftools decodes a whole table before it gives one entry: over 27 s for libtorch_cpu's 344,747,
against 0.05 s to read a sample of them through the linker's index.
"""

import contextlib
import sys
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.cursor import Cursor, MalformedTable
from buildaudit.binary.elf.file import UnknownCompression
from buildaudit.binary.elf.frames import FrameKind, classify
from buildaudit.binary.elf.memory import Memory

_MAX_PROGRAM_BYTES = 4096  # of one function's instructions; its prologue is at their start
_ABSOLUTE, _PC_RELATIVE = 0x00, 0x10
_POINTER_SIZES = {2: 2, 3: 4, 4: 8}  # by the low bits of an encoding
_SIGNED = 0x08
_USUAL_INDEX = b"\x01\x1b\x03\x3b"  # version 1, with every field four bytes


class UnwindEntry(NamedTuple):
    start: int
    size: int
    frame: FrameKind


class _Common(NamedTuple):
    """What an entry takes from its CIE."""

    encoding: int
    data_factor: int
    has_extra: bool


class UnwindTable:
    """The entries in order of address, each decoded only when it is asked for."""

    def __init__(self, memory: Memory, data: memoryview, address: int | None) -> None:
        self._elf = memory.elf
        self._data = data
        self._address = address  # None for .debug_frame
        self._commons: dict[int, _Common] = {}
        self._starts: Sequence[int] = ()
        self._places: Sequence[int] = ()
        self._start_base = self._place_base = 0

    def __len__(self) -> int:
        return len(self._starts)

    def find(self, address: int) -> int | None:
        """The index of the entry that starts at `address`."""
        start = address - self._start_base
        index = bisect_left(self._starts, start)
        return index if index < len(self._starts) and self._starts[index] == start else None

    def covers(self, address: int) -> bool:
        index = bisect_right(self._starts, address - self._start_base) - 1
        try:
            entry = self.entry(index) if index >= 0 else None
        except MalformedTable:  # as good as none to an unwinder
            return False
        return entry is not None and address < entry.start + entry.size

    def entry(self, index: int) -> UnwindEntry:
        cursor, end, common = self._open(self._places[index] + self._place_base)
        if common is None:
            raise MalformedTable("its index does not point at a function")
        start = self._pointer(cursor, common.encoding)
        size = self._pointer(cursor, common.encoding & 0x0F)
        if common.has_extra:
            cursor.skip(cursor.leb())
        program = bytes(self._data[cursor.at : min(end, cursor.at + _MAX_PROGRAM_BYTES)])
        return UnwindEntry(
            start, max(size, 0), classify(program, self._elf.machine, common.data_factor)
        )

    def use_index(self, index: memoryview, address: int) -> bool:
        """Take the linker's sorted list of entries, `.eh_frame_hdr`, if it is a usual one."""
        if index[:4] != _USUAL_INDEX or self._address is None:
            return False
        count = Cursor(index, self._elf.order, 8).fixed(4)
        if 12 + 8 * count > len(index):
            raise MalformedTable("its index is cut off")
        pairs = array("i")
        pairs.frombytes(index[12 : 12 + 8 * count])
        if (self._elf.order == "<") != (sys.byteorder == "little"):
            pairs.byteswap()
        self._starts, self._places = pairs[0::2], pairs[1::2]
        self._start_base, self._place_base = address, address - self._address
        return True

    def build_index(self) -> None:
        entries = sorted(self._walk())
        self._starts = [start for start, _ in entries]
        self._places = [place for _, place in entries]

    def _walk(self) -> Iterator[tuple[int, int]]:
        place = 0
        while place + 4 <= len(self._data):
            if self._data[place : place + 4] == bytes(4):  # an end mark, or padding
                place += 4
                continue
            cursor, end, common = self._open(place)
            if common:
                yield self._pointer(cursor, common.encoding), place
            place = end

    def _open(self, place: int) -> tuple[Cursor, int, _Common | None]:
        """A cursor after an entry's header, where it ends, and its CIE, unless it is one."""
        cursor = Cursor(self._data, self._elf.order, place)
        end, offset_size = cursor.unit_length()
        if self._address is None:
            common = cursor.fixed(offset_size)
            is_common = common == (1 << 8 * offset_size) - 1
        else:
            distance = cursor.fixed(4)
            common, is_common = cursor.at - 4 - distance, not distance
        if is_common:
            return cursor, end, None
        if common not in self._commons:
            self._commons[common] = self._read_common(common)
        return cursor, end, self._commons[common]

    def _read_common(self, place: int) -> _Common:
        cursor = Cursor(self._data, self._elf.order, place)
        _, offset_size = cursor.unit_length()
        cursor.skip(offset_size if self._address is None else 4)
        version, augmentation = cursor.fixed(1), cursor.string()
        if version not in (1, 3, 4) or len(augmentation) > 8:
            raise MalformedTable("an entry has no valid CIE")
        cursor.skip(2 if version == 4 else 0)  # the sizes of an address and a segment
        cursor.leb()  # the code alignment factor
        data_factor = cursor.leb(signed=True)
        cursor.leb()  # the return address register
        encoding = _ABSOLUTE
        if augmentation.startswith(b"z"):
            cursor.leb()
            for letter in augmentation[1:].decode("latin-1"):
                if letter == "R":
                    encoding = cursor.fixed(1)
                elif letter == "P":
                    self._pointer(cursor, cursor.fixed(1))
                elif letter == "L":
                    cursor.skip(1)
        return _Common(encoding, data_factor, augmentation.startswith(b"z"))

    def _pointer(self, cursor: Cursor, encoding: int) -> int:
        base = (self._address or 0) + cursor.at if encoding & 0x70 == _PC_RELATIVE else 0
        form, signed = encoding & 0x07, bool(encoding & _SIGNED)
        if form == 1:
            return base + cursor.leb(signed)
        return base + cursor.fixed(_POINTER_SIZES.get(form, self._elf.bits // 8), signed)


def read_unwind_tables(memory: Memory, debug: Memory) -> list[UnwindTable]:
    """The program's own table and any among its debug information, the fuller one first."""
    tables = [_eh_frame(memory)]
    if debug.elf.debug_section("frame") and debug.can_relocate:
        with contextlib.suppress(UnknownCompression):
            tables.append(UnwindTable(debug, debug.debug_data("frame"), None))
            tables[-1].build_index()
    return sorted(tables, key=len, reverse=True)


def _eh_frame(memory: Memory) -> UnwindTable:
    elf = memory.elf
    header = next((s for s in elf.segments if s.type == c.PT_GNU_EH_FRAME), None)
    index = memory.loaded(header.address)[: header.file_size] if header else elf.data[:0]
    section = elf.section(".eh_frame")
    if section and memory.can_relocate:
        table = UnwindTable(memory, memory.relocated(section), memory.address(section))
        if not (header and section.stored_size and table.use_index(index, header.address)):
            table.build_index()
    elif header and not elf.sections and index[:4] == _USUAL_INDEX:
        address = header.address + 4 + Cursor(index, elf.order, 4).fixed(4, signed=True)
        table = UnwindTable(memory, memory.loaded(address), address)
        table.use_index(index, header.address)
    else:
        table = UnwindTable(memory, elf.data[:0], 0)
    return table
