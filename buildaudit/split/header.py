"""The raw fields of the ELF header, for rewriting a file and verifying the result."""

import struct
from typing import NamedTuple

from buildaudit.binary.elf.file import ElfFile

FIELDS_AT = 16
FIELDS = "HHIPPPIHHHHHH"


class Header(NamedTuple):
    type: int
    machine: int
    version: int
    entry: int
    segments_at: int
    sections_at: int
    flags: int
    size: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    names: int


def header_of(elf: ElfFile) -> Header:
    return Header(*elf.unpack(FIELDS, elf.data, FIELDS_AT, "the ELF header"))


def header_span(elf: ElfFile) -> range:
    return range(FIELDS_AT + struct.calcsize(elf.layout(FIELDS)))


def segment_table_span(elf: ElfFile) -> range:
    """The file offsets of the program headers; the range's step is the size of one."""
    header = header_of(elf)
    end = header.segments_at + header.segment_size * len(elf.segments)
    return range(header.segments_at, end, header.segment_size) if elf.segments else range(0)
