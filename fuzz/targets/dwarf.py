"""The DWARF sections of one file, with a marker between them."""

import struct

from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.elf.line_tables import source_paths
from fuzz.host_code import read
from tests.binary import writers

MARKER = b"|SECTION|"
EXTRA = {
    ".debug_str_offsets": bytes(16),
    ".debug_addr": bytes(16),
    ".debug_line_str": b"unit.c\0",
    ".debug_aranges": struct.pack("<IHI", 6, 2, 0),
    ".debug_sup": b"\5\0\1\0\2id",
    ".gnu_debugaltlink": b"",
}
NAMES = [*(section.name for section in writers.dwarf(0)), *EXTRA]


def seeds():
    plain = [
        MARKER.join([*(section.data for section in writers.dwarf(48, version)), *EXTRA.values()])
        for version in (4, 5)
    ]
    by_clang = plain[1].replace(b"GNU C17 12", b"clang version 19")
    return [*plain, by_clang, plain[0] + b"common\0id"]


def run(data):
    library = writers.library(extra=list(map(writers.Section, NAMES, data.split(MARKER))))
    read(library)
    source_paths(ElfFile(library, "/input"))
