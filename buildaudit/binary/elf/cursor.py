"""Reading the numbers that DWARF and unwind tables are written in, and what can go wrong."""

from typing import Literal

from buildaudit.binary.mapping import c_bytes

_MAX_LEB_BITS = 140  # twice what a number needs: assemblers may pad


class MalformedTable(Exception):
    """A DWARF or unwind table is damaged. The message says how."""


class UnsupportedDwarf(Exception):
    """Valid DWARF, as far as can be told, of a kind that is not read. The message says which."""


class MissingSection(Exception):
    """The DWARF refers to data that the file lacks. The argument is the NAME of `.debug_NAME`."""


class Cursor:
    __slots__ = ("_order", "at", "data")

    def __init__(self, data: memoryview | bytes, order: str, at: int = 0) -> None:
        self.data = data
        self.at = at
        self._order: Literal["little", "big"] = "little" if order == "<" else "big"

    def fixed(self, size: int, signed: bool = False) -> int:
        end = self.at + size
        if end > len(self.data) or self.at < 0:
            raise MalformedTable("an entry runs past its end")
        value = int.from_bytes(self.data[self.at : end], self._order, signed=signed)
        self.at = end
        return value

    def leb(self, signed: bool = False) -> int:
        value = 0
        for shift in range(0, _MAX_LEB_BITS, 7):
            if self.at >= len(self.data):
                raise MalformedTable("an entry runs past its end")
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value - (0x80 << shift) if signed and byte & 0x40 else value
        raise MalformedTable("a number never ends")

    def skip(self, size: int) -> None:
        self.at += size

    def string(self) -> bytes:
        text = c_bytes(self.data, self.at)
        self.at += len(text) + 1
        return text

    def unit_length(self) -> tuple[int, int]:
        """Where the unit that starts here ends, and the size of its offsets: 4, or 8 in DWARF64."""
        length, offset_size = self.fixed(4), 4
        if length == 0xFFFFFFFF:
            length, offset_size = self.fixed(8), 8
        if self.at + length > len(self.data):
            raise MalformedTable("an entry is longer than the section")
        return self.at + length, offset_size
