"""Facts read from NVIDIA's machine code (SASS): scheduling bits and local loads."""

import struct

# Every instruction carries scheduling bits. Without optimisation ptxas schedules nothing: each
# instruction stalls for 15 cycles, does not yield, and waits on scoreboards 0 and 1.
_SCHEDULE_MASK = 0x1F81F
_UNSCHEDULED = 0x0180F
_SAMPLE_BYTES = 128

_MAXWELL, _VOLTA = 50, 70
_LOAD_LOCAL = 0x983  # the opcode of LDL, from Volta on


def instruction_count(sm: int, size: int) -> int:
    """Before Volta, one word in four (on Kepler, in eight) holds only scheduling bits."""
    return size // 16 if sm >= _VOLTA else size * 3 // 32 if sm >= _MAXWELL else size * 7 // 64


def is_unoptimized(sm: int, code: memoryview) -> bool | None:
    """Whether ptxas made this function at -O0, as it does under -G."""
    start = code[: min(_SAMPLE_BYTES, len(code) // 32 * 32)]
    if sm < _MAXWELL or not start:
        return None
    if sm >= _VOLTA:
        schedules = [word >> 41 for (word,) in struct.iter_unpack("<8xQ", start)]
    else:
        words = struct.iter_unpack("<Q24x", start)
        schedules = [word >> shift for (word,) in words for shift in (0, 21, 42)]
    if schedules[0] & _SCHEDULE_MASK != _UNSCHEDULED:
        return False
    return any(bits & _SCHEDULE_MASK == _UNSCHEDULED for bits in schedules[1:])


def may_refill(sm: int, code: memoryview) -> bool:
    """False where no instruction loads from local memory, so that nothing can have spilled."""
    if sm < _VOLTA:
        return True
    opcodes = set(code[: len(code) // 16 * 16].cast("H")[::8])
    return any(opcode & 0xFFF == _LOAD_LOCAL for opcode in opcodes)
