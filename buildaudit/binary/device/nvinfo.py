"""The records of a cubin's `.nv.info` sections: what each function needs in order to run."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

_RECORD = struct.Struct("<BBH")  # format, attribute, and a value or the length of what follows
_SIZED = 4

_MAX_THREADS, _EXTERNS, _REQUIRED_THREADS = 0x05, 0x0F, 0x10
_FRAME, _STACK, _REGISTERS = 0x11, 0x12, 0x2F
_TOOLKIT, _BARRIERS, _ANNOTATIONS = 0x37, 0x4C, 0x55
_SPILL = 1
_UNBOUNDED = 0xFFFFFFFF  # the stack of a kernel that recurses


class FunctionSizes(NamedTuple):
    """Each by symbol index."""

    registers: dict[int, int]
    frames: dict[int, int]  # a function's own
    stacks: dict[int, int | None]  # with its callees'; only once linked


class FunctionAttributes(NamedTuple):
    max_threads: int | None
    barriers: int | None
    spills: int
    externs: tuple[int, ...]  # symbol indices
    toolkit: int  # 124 for CUDA 12.4


def read_sizes(data: memoryview) -> FunctionSizes:
    sizes = FunctionSizes({}, {}, {})
    for attribute, _, words in _records(data, {_FRAME, _STACK, _REGISTERS}):
        if len(words) != 2:
            continue
        symbol, value = words
        if attribute == _STACK:
            sizes.stacks[symbol] = None if value == _UNBOUNDED else value
        else:
            (sizes.frames if attribute == _FRAME else sizes.registers)[symbol] = value
    return sizes


_OF_A_FUNCTION = {_MAX_THREADS, _EXTERNS, _REQUIRED_THREADS, _TOOLKIT, _BARRIERS, _ANNOTATIONS}


def read_attributes(data: memoryview) -> FunctionAttributes:
    max_threads = barriers = None
    spills = toolkit = 0
    externs: list[int] = []
    for attribute, value, words in _records(data, _OF_A_FUNCTION):
        if attribute == _BARRIERS:
            barriers = value
        elif attribute == _ANNOTATIONS:
            spills += words[::2].count(_SPILL)
        elif attribute == _EXTERNS:
            externs += words
        elif attribute == _TOOLKIT:
            toolkit = words[0] if words else 0
        elif len(words) == 3:
            max_threads = words[0] * words[1] * words[2]
    return FunctionAttributes(max_threads, barriers, spills, tuple(externs), toolkit)


def _records(data: memoryview, wanted: set[int]) -> Iterator[tuple[int, int, tuple[int, ...]]]:
    """Raises struct.error where a record runs past the section."""
    at, end = 0, len(data)
    header = _RECORD.unpack_from
    while at < end:
        form, attribute, value = header(data, at)
        length = value if form == _SIZED else 0
        if attribute in wanted:
            yield attribute, value, struct.unpack_from(f"<{length // 4}I", data, at + 4)
        at += 4 + length
