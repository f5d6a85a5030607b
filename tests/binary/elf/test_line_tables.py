import struct

import pytest

from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.elf.line_tables import source_paths
from buildaudit.errors import InputError
from tests.binary import writers


@pytest.mark.parametrize("opcode_base", [0, 1])
def test_endless_directories_of_no_size_are_refused(opcode_base):
    no_fields, count = b"\0", b"\xff" * 6 + b"\0"
    header = bytes([1, 1, 1, 0, 0, opcode_base]) + no_fields + count
    table = struct.pack("<HBBI", 5, 8, 0, len(header)) + header
    line = writers.Section(".debug_line", struct.pack("<I", len(table)) + table)
    library = writers.library(extra=[*writers.dwarf(48, 5)[:-1], line])
    with pytest.raises(InputError, match="its header is not valid"):
        source_paths(ElfFile(library, "/input"))
