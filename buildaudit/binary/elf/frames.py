"""What kind of stack frame a function's call frame instructions describe."""

import re
from enum import Enum, auto
from functools import lru_cache

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.cursor import Cursor, MalformedTable


class FrameKind(Enum):
    NONE = auto()  # nothing on the stack
    POINTER = auto()  # addressed through the frame pointer
    RECORD = auto()  # AArch64: x29 and x30 are saved as a pair; the code tells if x29 points there
    PLAIN = auto()  # a frame with no frame pointer
    FRAGMENT = auto()  # starts inside a frame: the cold part of another function
    UNKNOWN = auto()


_RBP, _X29, _X30 = 6, 29, 30
_ADVANCE, _OFFSET = 0x40, 0x80  # in an instruction's top two bits
_ADVANCE_SIZES = {0x02: 1, 0x03: 2, 0x04: 4}
_OFFSET_EXTENDED, _DEF_CFA_EXPRESSION, _EXPRESSION, _OFFSET_EXTENDED_SF = 0x05, 0x0F, 0x10, 0x11
_SETS_CFA_REGISTER = (0x0C, 0x0D, 0x12)
_SETS_CFA_OFFSET = (0x0C, 0x0E)
_MAY_USE_RBP = re.compile(rb"[\x0c\x0d\x10\x12]\x06|\x0f.[\x70-\x8f]", re.DOTALL)
# The operands of the other instructions: unsigned and signed numbers, and blocks.
_OPERANDS = {
    **dict.fromkeys((0x00, 0x0A, 0x0B, 0x2C, 0x2D), ""),
    **dict.fromkeys((0x06, 0x07, 0x08, 0x0D, 0x0E, 0x2E), "u"),
    **dict.fromkeys((0x05, 0x09, 0x0C, 0x14, 0x2F), "uu"),
    **dict.fromkeys((0x11, 0x12, 0x15), "us"),
    **dict.fromkeys((0x10, 0x16), "ub"),
    0x0F: "b",
    0x13: "s",
}


@lru_cache(maxsize=4096)  # most functions share their instructions with many others
def classify(program: bytes, machine: int, data_factor: int) -> FrameKind:
    if machine not in (c.EM_X86_64, c.EM_AARCH64):
        return FrameKind.UNKNOWN
    try:
        return _interpret(Cursor(program, "<"), machine == c.EM_X86_64, data_factor)
    except MalformedTable:
        return FrameKind.UNKNOWN


def _interpret(cursor: Cursor, x86: bool, data_factor: int) -> FrameKind:
    pointer, empty_frame = (_RBP, 8) if x86 else (_X29, 0)
    saved: dict[int, int] = {}  # each register's place in the frame
    advanced = grew = computed = False
    while cursor.at < len(cursor.data):
        code = cursor.data[cursor.at]
        cursor.at += 1
        if code & 0xC0 == _ADVANCE or code in _ADVANCE_SIZES:
            cursor.skip(_ADVANCE_SIZES.get(code, 0))
            advanced = True
        elif code & 0xC0 == _OFFSET:
            saved.setdefault(code & 0x3F, cursor.leb() * data_factor)
        elif code < _ADVANCE:
            operands = _operands(cursor, code)
            if code in (_OFFSET_EXTENDED, _OFFSET_EXTENDED_SF):
                saved.setdefault(operands[0], operands[1] * data_factor)
            # A realigned x86 frame saves rbp by an expression, and never moves the CFA to it.
            elif (code in _SETS_CFA_REGISTER or code == _EXPRESSION) and operands[0] == pointer:
                return FrameKind.POINTER if advanced else FrameKind.FRAGMENT
            elif code in _SETS_CFA_OFFSET and operands[-1] > empty_frame:
                if not advanced:
                    return FrameKind.FRAGMENT
                if x86 and not _MAY_USE_RBP.search(cursor.data):
                    return FrameKind.PLAIN  # spares most of the work
                grew = True
            computed = computed or code == _DEF_CFA_EXPRESSION
    if x86:
        return FrameKind.UNKNOWN if computed else FrameKind.PLAIN if grew else FrameKind.NONE
    if _X30 not in saved:
        return FrameKind.NONE
    return FrameKind.RECORD if saved.get(_X29) == saved[_X30] - 8 else FrameKind.PLAIN


def _operands(cursor: Cursor, code: int) -> list[int]:
    if code not in _OPERANDS:
        raise MalformedTable("an unknown instruction")
    values = []
    for kind in _OPERANDS[code]:
        values.append(cursor.leb(signed=kind == "s"))
        if kind == "b":
            cursor.skip(values[-1])
    return values
