"""Theoretical occupancy: how many of a kernel's warps fit on one multiprocessor at a time.

The answers are those of the toolkit's cuda_occupancy.h for a launch with no dynamic shared
memory and the default carve-out.
"""

from typing import Literal, NamedTuple

from buildaudit.model.device import Kernel

MAX_BLOCK_SIZE = 1024
DEFAULT_BLOCK_SIZE = 256

Limiter = Literal["warps", "registers", "shared memory", "blocks", "barriers"]

_WARP = 32
_REGISTER_UNIT = 256  # a warp's registers are allocated in multiples of this
_PARTITIONS = 4  # a multiprocessor's registers are divided among its warp schedulers
_SHARED_PER_BLOCK_BEFORE_VOLTA = 48 << 10


class Multiprocessor(NamedTuple):
    threads: int
    blocks: int
    shared_kib: int
    barriers: int | None = None  # only from sm_90 on do they limit the blocks
    registers: int = 65536
    registers_per_block: int = 65536


MULTIPROCESSORS = {
    30: Multiprocessor(2048, 16, 48),
    32: Multiprocessor(2048, 16, 48, registers_per_block=32768),
    35: Multiprocessor(2048, 16, 48),
    37: Multiprocessor(2048, 16, 112, registers=131072),
    50: Multiprocessor(2048, 32, 64),
    52: Multiprocessor(2048, 32, 96),
    53: Multiprocessor(2048, 32, 64, registers_per_block=32768),
    60: Multiprocessor(2048, 32, 64),
    61: Multiprocessor(2048, 32, 96),
    62: Multiprocessor(2048, 32, 64, registers_per_block=32768),
    70: Multiprocessor(2048, 32, 96),
    72: Multiprocessor(2048, 32, 96),
    75: Multiprocessor(1024, 16, 64),
    80: Multiprocessor(2048, 32, 164),
    86: Multiprocessor(1536, 16, 100),
    87: Multiprocessor(1536, 16, 164),
    88: Multiprocessor(1536, 16, 100),
    89: Multiprocessor(1536, 24, 100),
    90: Multiprocessor(2048, 32, 228, barriers=64),
    100: Multiprocessor(2048, 32, 228, barriers=64),
    101: Multiprocessor(1536, 24, 228, barriers=24),
    103: Multiprocessor(2048, 32, 228, barriers=32),
    107: Multiprocessor(1024, 16, 228, barriers=16),
    110: Multiprocessor(1536, 24, 228, barriers=24),
    120: Multiprocessor(1536, 24, 100, barriers=24),
    121: Multiprocessor(1536, 24, 100, barriers=24),
}


class Occupancy(NamedTuple):
    block_size: int
    blocks: int  # resident on one multiprocessor
    share: float  # of the warps that it can hold
    limiters: tuple[Limiter, ...]  # each of these allows no more blocks


def sm_number(arch: str) -> int | None:
    """90 for "sm_90a"; None for what is not NVIDIA's."""
    digits = arch.removeprefix("sm_").rstrip("af")
    return int(digits) if arch.startswith("sm_") and digits.isdecimal() else None


def occupancy(arch: str, kernel: Kernel, block_size: int | None = None) -> Occupancy | None:
    """None where the architecture or the kernel's resources are not known.

    Without `block_size`, the kernel's launch bound is taken, or else DEFAULT_BLOCK_SIZE.
    """
    sm = sm_number(arch)
    if sm not in MULTIPROCESSORS or kernel.registers is None or kernel.shared is None:
        return None
    unit = MULTIPROCESSORS[sm]
    block_size = block_size or min(kernel.max_threads or DEFAULT_BLOCK_SIZE, MAX_BLOCK_SIZE)
    warps = _round_up(block_size, _WARP) // _WARP
    limits: dict[Limiter, int | None] = {
        "warps": unit.threads // _WARP // warps,
        "registers": _by_registers(sm, kernel.registers, warps),
        "shared memory": _by_shared_memory(sm, kernel.shared - kernel.shared_reserved),
        "blocks": unit.blocks,
        "barriers": unit.barriers // kernel.barriers if unit.barriers and kernel.barriers else None,
    }
    blocks = min(limit for limit in limits.values() if limit is not None)
    limiters = tuple(name for name, limit in limits.items() if limit == blocks)
    return Occupancy(block_size, blocks, blocks * warps * _WARP / unit.threads, limiters)


def _by_registers(sm: int, per_thread: int, warps: int) -> int | None:
    if not per_thread:
        return None
    unit = MULTIPROCESSORS[sm]
    per_warp = _round_up(per_thread * _WARP, _REGISTER_UNIT)
    if per_warp * _round_up(warps, _PARTITIONS) > unit.registers_per_block:
        return 0
    partitions = 2 if sm == 60 else _PARTITIONS
    return unit.registers // partitions // per_warp * partitions // warps


def _by_shared_memory(sm: int, own: int) -> int | None:
    per_block = _round_up(own + 1024, 128) if sm >= 80 else _round_up(own, 256)
    if sm < 70 and per_block > _SHARED_PER_BLOCK_BEFORE_VOLTA:
        return 0
    return (MULTIPROCESSORS[sm].shared_kib << 10) // per_block if per_block else None


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit
