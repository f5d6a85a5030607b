"""The .dwo file or .dwp package that lies beside a program."""

import struct

from buildaudit.binary.debug_files import DebugFinder
from buildaudit.binary.elf.dwarf import Unit
from buildaudit.binary.elf.split_dwarf import check_split_dwarf
from buildaudit.binary.source import Source
from tests.binary import writers
from tests.binary.writers import Section

UNIT = Unit(0, "a.c", "", "", "a.dwo", dwo_id=7, line_table=0, ranges=())


def seeds():
    unit_id = struct.pack("<Q", UNIT.dwo_id)
    sections = [Section(f".debug_{name}.dwo", unit_id) for name in ("info", "abbrev", "str")]
    index = Section(".debug_cu_index", struct.pack("<4I", 5, 1, 1, 1) + unit_id)
    return [
        writers.elf([*sections, index], kind=1),
        writers.elf([*map(writers.compressed, sections)]),
    ]


def run(data):
    for name in ("a.dwo", "app.dwp"):
        archive = Source("/fuzz", 0, None)
        archive.members = {name: Source(name, len(data), memoryview(data).toreadonly, archive)}
        check_split_dwarf(Source("app", 0, None, archive), None, [UNIT], DebugFinder(()))
