"""A profile's GPU time by kernel, source line and stall reason, in pprof's format.

The format is gzipped protocol buffers: see profile.proto in github.com/google/pprof. It takes two
of their wire types, which is too little to be worth a dependency.
"""

import gzip
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from buildaudit.model.profile import KernelRun, Profile, SourceLine

_YEAR_2001 = 10**18  # in nanoseconds; only a time of day is as large
_MAPPING_ID = 1

_Field = tuple[int, int | bytes]  # its number, and its value


class _PprofSample(NamedTuple):
    kernel: str
    place: SourceLine | None
    stall: str
    nanoseconds: int
    pc_samples: int


def pprof_profile(profiles: Iterable[Profile]) -> bytes:
    """Each kernel's time is shared among its lines and stall reasons as its PC samples are."""
    on_timeline: Counter[str] = Counter()
    measured: Counter[str] = Counter()
    stalls: dict[str, Counter[tuple[SourceLine | None, str]]] = defaultdict(Counter)
    first, last = 1 << 63, 0
    for profile in profiles:
        for event in profile.events:
            first, last = min(first, event.start), max(last, event.end)
            if isinstance(event, KernelRun):
                on_timeline[event.name] += event.end - event.start
        for kernel in profile.kernels:
            measured[kernel.name] += kernel.duration_ns
            for instruction in kernel.instructions:
                for stall, count in instruction.stalls.items():
                    stalls[kernel.name][instruction.place, stall] += round(count)
    times = {**measured, **on_timeline}
    samples = (each for name, time in times.items() for each in _samples(name, time, +stalls[name]))
    start = first if _YEAR_2001 < first < last else 0
    return gzip.compress(_encode(samples, start, max(0, last - first)), mtime=0)


def _samples(
    kernel: str, time: int, stalls: Counter[tuple[SourceLine | None, str]]
) -> Iterator[_PprofSample]:
    if not stalls:
        yield _PprofSample(kernel, None, "", time, 0)
    total, seen, given = stalls.total(), 0, 0
    for (place, stall), count in stalls.items():
        seen += count
        share = time * seen // total - given  # so that the shares add up to the time exactly
        given += share
        yield _PprofSample(kernel, place, stall, share, count)


def _encode(samples: Iterable[_PprofSample], start: int, duration: int) -> bytes:
    strings: dict[str, int] = {"": 0}
    functions: dict[tuple[str, str], int] = {}
    locations: dict[tuple[str, str, int | None], int] = {}

    def text(value: str) -> int:
        return strings.setdefault(value, len(strings))

    time_type = protobuf_message((1, text("gpu_time")), (2, text("nanoseconds")))
    fields: list[_Field] = [
        (1, time_type),
        (1, protobuf_message((1, text("samples")), (2, text("count")))),
    ]
    for kernel, place, stall, nanoseconds, pc_samples in samples:
        path, line, _ = place or SourceLine("")
        if (kernel, path) not in functions:
            functions[kernel, path] = len(functions) + 1
            fields.append(
                (5, protobuf_message((1, len(functions)), (2, text(kernel)), (4, text(path))))
            )
        if (kernel, path, line) not in locations:
            locations[kernel, path, line] = len(locations) + 1
            source = protobuf_message((1, functions[kernel, path]), (2, max(0, line or 0)))
            fields.append((4, protobuf_message((1, len(locations)), (2, _MAPPING_ID), (4, source))))
        labels = [(3, protobuf_message((1, text("stall")), (2, text(stall))))] if stall else []
        location = locations[kernel, path, line]
        fields.append(
            (2, protobuf_message((1, location), (2, nanoseconds), (2, pc_samples), *labels))
        )
    # has_functions, has_filenames and has_line_numbers: a reader need not look for a binary.
    fields.append((3, protobuf_message((1, _MAPPING_ID), (5, text("GPU")), (7, 1), (8, 1), (9, 1))))
    fields += [(9, start), (10, duration), (11, time_type), (12, 1), (14, text("gpu_time"))]
    fields += [(6, string.encode(errors="replace")) for string in strings]
    return protobuf_message(*fields)


def protobuf_message(*fields: _Field) -> bytes:
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        else:
            parts += [_varint(number << 3 | 2), _varint(len(value)), value]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])
