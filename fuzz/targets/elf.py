"""Whole ELF files, of every kind, class and byte order."""

import lzma
import struct

from fuzz.host_code import read
from tests.binary import writers
from tests.binary.writers import Section

run = read


def seeds():
    extra = [
        Section(".note.gnu.build-id", struct.pack("<III4s4s", 4, 4, 3, b"GNU", b"abcd"), 7),
        Section(".gnu_debuglink", b"a.debug\0" + bytes(4)),
        Section(".dynamic", struct.pack("<4Q", 14, 1, 0, 0), 6, link=4),
        Section(".rodata", b"/rustc/\0cudaErrorMissingConfiguration\0libcuda.so\0"),
        Section(".rela.eh_frame", struct.pack("<QQq", 28, 2 << 32 | 2, 0), 4, link=3, info=2),
    ]
    runtime = ["_start", "main", *(f"_IO_{number}" for number in range(9))]
    keeps = [True, False]
    return [
        writers.library(extra=extra),
        writers.library(extra=extra + writers.dwarf(48), kind=1),
        writers.library(
            [True] * 11, [writers.compressed(s) for s in writers.dwarf(48)], runtime, kind=2
        ),
        writers.library(machine=183),
        writers.library(extra=[Section(".go.buildinfo", bytes(15) + b"\2\nbuild\t-gcflags=-N\n")]),
        writers.elf(
            [writers.text(keeps), Section(".gnu_debugdata", lzma.compress(writers.library(keeps)))]
        ),
        writers.elf([writers.text(keeps), writers.eh_frame(keeps), extra[3]]),
        writers.elf([writers.text(keeps)], machine=20, bits=32, order=">"),
    ]
