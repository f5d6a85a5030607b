"""What a function's machine code says about how it was compiled."""

from collections.abc import Container
from functools import cached_property

from buildaudit.binary.elf import aarch64, x86
from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.frames import FrameKind
from buildaudit.binary.elf.functions import Function
from buildaudit.binary.elf.memory import Memory
from buildaudit.binary.elf.unwind import UnwindTable
from buildaudit.binary.mapping import release_pages

_SCANNED_BYTES = 1 << 13  # of one function
_STARTUP_BYTES = 128  # no start-up function is longer
_RELEASE_EVERY = 512  # functions


class Code:
    def __init__(self, memory: Memory, table: UnwindTable) -> None:
        self._memory = memory
        self._table = table
        self.is_x86 = memory.elf.machine == c.EM_X86_64
        self._machine = x86 if self.is_x86 else aarch64
        self._reads = 0
        self.is_readable = self.is_x86 or memory.elf.machine == c.EM_AARCH64

    def main_address(self) -> int | None:
        """Where `main` is, which the entry point tells without any symbols."""
        entry = self._memory.elf.entry
        if not self.is_x86 or not entry:
            return None
        return x86.main_address(bytes(self._memory.code(entry, _STARTUP_BYTES)), entry)

    def is_startup(self, function: Function) -> bool:
        """Whether it is one of the C runtime's, in a file too stripped to name them."""
        if self._memory.elf.entry and function.start == self._memory.elf.entry:
            return True
        could_be = self.is_readable and function.size <= _STARTUP_BYTES
        return could_be and self._machine.is_startup(self._bytes(function))

    def keeps_frame_pointer(self, function: Function) -> bool | None:
        """None for a function that would look the same whichever flag it was built with.

        Those are leaves, which compilers may exempt, and frames whose size or alignment is
        set at run time, which always get a pointer.
        """
        if function.frame in (FrameKind.NONE, FrameKind.UNKNOWN):
            return None
        code = self._bytes(function)
        if function.frame is FrameKind.POINTER:
            return None if self._machine.has_dynamic_frame(code) else True
        if function.frame is FrameKind.RECORD and aarch64.sets_frame_pointer(code):
            return True
        if function.frame is FrameKind.RECORD and function.size > _SCANNED_BYTES:
            return None
        return False if self._makes_calls(function, code) else None

    def breaks_frame_chain(self, function: Function, starts: Container[int]) -> bool:
        """Whether code with no unwind entry calls others, or reuses the register, with no frame.

        `starts` are the addresses of all functions.
        """
        code = self._bytes(function)
        if self._machine.sets_frame_pointer(code):
            return False
        reuses_register = self.is_x86 and x86.saves_frame_pointer(code)
        return reuses_register or self._makes_calls(function, code, starts)

    def is_optimized(self, function: Function) -> bool | None:
        return self._machine.is_optimized(self._bytes(function)) if self.is_readable else None

    def _bytes(self, function: Function) -> bytes:
        self._reads += 1
        if not self._reads % _RELEASE_EVERY:
            release_pages(self._memory.elf.data)
        return bytes(self._memory.code(function.start, min(function.size, _SCANNED_BYTES)))

    @cached_property
    def _relocated_places(self) -> set[int]:
        return self._memory.relocated_places() if self._memory.is_object else set()

    def _makes_calls(self, function: Function, code: bytes, starts: Container[int] = ()) -> bool:
        if not self.is_x86:
            return aarch64.makes_calls(code)
        # A call's opcode is also a common byte inside other instructions: trust its target only.
        for operand, offset, is_pointer in x86.call_sites(code):
            target = function.start + offset
            if function.start + operand in self._relocated_places and offset == operand + 4:
                return True
            if any(target in table and not target % 8 for table in self._memory.linkage):
                return True
            if not is_pointer and (target in starts or self._table.find(target) is not None):
                return True
        return False
