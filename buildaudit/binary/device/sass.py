"""Facts read from NVIDIA's machine code (SASS): scheduling bits and local loads."""

import struct

# Every instruction carries scheduling bits, and without optimisation ptxas schedules nothing.
# Up to CUDA 13.2, each instruction stalls for 15 cycles and waits on scoreboards 0 and 1.
_SCHEDULE_MASK = 0x1F81F
_UNSCHEDULED = 0x0180F
# From 13.3 or 13.4 on, each has the bits of padding: no stall and no scoreboard.
_ALL_BITS = 0x1FFFF
_NO_SCHEDULE = 0x007E0
_SAMPLE_BYTES = 128
# Kernels for sm_87 can start with 20 instructions that are the same in every mode.
_SM_87_PREAMBLE, _SM_87_PREAMBLE_BYTES = [0x7ED, 0x7F5, 0x7F4], 320

_MAXWELL, _VOLTA = 50, 70
_LOAD_LOCAL = 0x983  # the opcode of LDL, from Volta on


def instruction_count(sm: int, size: int) -> int:
    """Before Volta, one word in four (on Kepler, in eight) holds only scheduling bits."""
    return size // 16 if sm >= _VOLTA else size * 3 // 32 if sm >= _MAXWELL else size * 7 // 64


def is_unscheduled(sm: int, code: memoryview) -> bool:
    """Whether this function starts as those do that ptxas makes at -O0, as it does under -G."""
    schedules = _first_schedules(sm, code)
    if sm == 87 and schedules[: len(_SM_87_PREAMBLE)] == _SM_87_PREAMBLE:
        schedules = _first_schedules(sm, code[_SM_87_PREAMBLE_BYTES:])
    stalls = [bits & _SCHEDULE_MASK == _UNSCHEDULED for bits in schedules]
    if any(stalls[:2]):  # on Volta, a function may start with one instruction that is scheduled
        return sum(stalls) >= 2
    return sm >= _VOLTA and set(schedules) == {_NO_SCHEDULE}


def _first_schedules(sm: int, code: memoryview) -> list[int]:
    start = code[: min(_SAMPLE_BYTES, len(code) // 32 * 32)]
    if sm >= _VOLTA:
        return [word >> 41 & _ALL_BITS for (word,) in struct.iter_unpack("<8xQ", start)]
    words = struct.iter_unpack("<Q24x", start) if sm >= _MAXWELL else ()
    return [word >> shift & _ALL_BITS for (word,) in words for shift in (0, 21, 42)]


def may_refill(sm: int, code: memoryview) -> bool:
    """False where no instruction loads from local memory, so that nothing can have spilled."""
    if sm < _VOLTA:
        return True
    opcodes = set(code[: len(code) // 16 * 16].cast("H")[::8])
    return any(opcode & 0xFFF == _LOAD_LOCAL for opcode in opcodes)
