"""macOS universal files. A slice is a Mach-O file or, which lief cannot read, a static library."""

import struct
from collections.abc import Iterator

from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.source import Source
from buildaudit.errors import InputError

_SLICE_NAMES = {7: "i386", 12: "arm", 18: "ppc", 0x1000007: "x86_64", 0x100000C: "arm64"}


def members(source: Source, data: memoryview, budget: SizeBudget) -> Iterator[Source | InputError]:
    entry = struct.Struct(">I4xQQ8x" if data[3] == 0xBF else ">I4xII4x")
    count = int.from_bytes(data[4:8], "big")
    table = data[8 : 8 + count * entry.size]
    if len(table) < count * entry.size:
        raise InputError(source.path, "cut off: its table of architectures is incomplete")
    budget.spend(source.path, members=count)
    for cpu, offset, size in entry.iter_unpack(table):
        name = _SLICE_NAMES.get(cpu, f"cpu-{cpu}")
        if 8 + len(table) <= offset <= len(data) - size:
            yield Source(name, size, data[offset : offset + size].toreadonly, source)
        else:
            yield InputError(
                f"{source.path}!{name}", "cut off or damaged: it lies outside the file"
            )
