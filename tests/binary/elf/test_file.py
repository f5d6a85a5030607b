"""The structure of ELF files, against readelf."""

import re
import struct
import zlib

import pytest

from buildaudit.binary.elf import file as elf_file
from buildaudit.binary.elf.dwarf import read_units
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.elf.memory import Memory
from buildaudit.binary.elf.unwind import read_unwind_tables
from buildaudit.errors import InputError
from tests.binary import writers
from tests.binary.builds import ARM_GCC, PROGRAM, sh
from tests.support import run

FREESTANDING = "-O2 -g -shared -fPIC -nostdlib -fuse-ld=lld -Wl,--build-id"


@pytest.fixture(
    scope="module",
    params=[
        "gcc -O2 -g",
        "gcc -O2 -gdwarf-2 -no-pie",
        "gcc -O2 -gdwarf-4 -ffunction-sections",
        "gcc -O2 -g -gdwarf64 -gz",
        "clang -O2 -gdwarf-5 -ffunction-sections",
        f"{ARM_GCC} -O2 -g",
        f"clang --target=i386-linux-gnu {FREESTANDING}",
        f"clang --target=powerpc-linux-gnu {FREESTANDING}",
        f"clang --target=aarch64_be-linux-gnu {FREESTANDING}",
    ],
)
def program(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("program")
    sh(directory, f"{request.param} {PROGRAM} -o out")
    return ElfFile.open(str(directory / "out"))


def readelf(elf, option, pattern):
    found = re.findall(pattern, run("readelf", "-W", option, elf.path), re.MULTILINE)
    assert found
    return found


def test_sections_and_segments(program):
    sections = readelf(program, "-S", r"^ *\[ *[1-9]\d*\] (\S+) +\S+ +(\w+) (\w+) (\w+)")
    assert [(s.name, s.address, s.offset, s.size) for s in program.sections[1:]] == [
        (name, *(int(number, 16) for number in numbers)) for name, *numbers in sections
    ]
    segments = readelf(program, "-l", r"^  \w+ +0x(\w+) 0x(\w+) 0x\w+ 0x(\w+) 0x(\w+)")
    assert [(s.offset, s.address, s.file_size, s.memory_size) for s in program.segments] == [
        tuple(int(number, 16) for number in row) for row in segments
    ]


def test_symbols_and_build_id(program):
    functions = readelf(program, "-s", r"(\w+) +(\d+) FUNC +\w+ +\w+ +\d+ (\S+)$")
    assert {(s.value, s.size, s.name) for s in program.symbols() if s.type == 2 and s.section} == {
        (int(value, 16), int(size), name) for value, size, name in functions
    }
    assert [program.build_id] == readelf(program, "-n", r"Build ID: (\w+)")


def test_unwind_entries(program):
    memory = Memory(program)
    table = read_unwind_tables(memory, memory)[0]
    ranges = readelf(program, "--debug-dump=frames", r"FDE cie=\w+ pc=(\w+)\.\.(\w+)")
    assert [(e.start, e.start + e.size) for e in map(table.entry, range(len(table)))] == sorted(
        (int(start, 16), int(end, 16)) for start, end in ranges
    )


def test_units_cover_their_functions(program):
    units = {unit.name: unit for unit in read_units(Memory(program))}
    assert list(units) == PROGRAM.split()
    addresses = {symbol.name: symbol.value for symbol in program.symbols()}
    for function, source in (("main", "main.c"), ("twice", "main.c"), ("step", "work.c")):
        owners = [n for n, u in units.items() for a, b in u.ranges if a <= addresses[function] < b]
        assert owners == [source]
    assert all(re.match("GNU C|.*clang", unit.producer) for unit in units.values())


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections_unpack_to_the_original(tmp_path, method):
    sh(
        tmp_path,
        f"gcc -g {PROGRAM} -o plain",
        f"objcopy --compress-debug-sections={method} plain packed",
    )
    plain, packed = (ElfFile.open(str(tmp_path / name)) for name in ("plain", "packed"))
    section = packed.debug_section("info")
    assert section.size < plain.debug_section("info").size
    assert packed.contents(section) == plain.raw(plain.debug_section("info"))


def test_a_build_id_in_another_section(tmp_path):
    sh(tmp_path, f"gcc {PROGRAM} -o out", "objcopy --rename-section .note.gnu.build-id=.notes out")
    elf = ElfFile.open(str(tmp_path / "out"))
    assert [elf.build_id] == readelf(elf, "-n", r"Build ID: (\w+)")


def test_debug_link(tmp_path):
    sh(tmp_path, f"gcc {PROGRAM} -o out", "objcopy --add-gnu-debuglink=leaf.c out")
    crc = zlib.crc32((tmp_path / "leaf.c").read_bytes())
    assert ElfFile.open(str(tmp_path / "out")).debug_link == ("leaf.c", crc)


def test_more_sections_than_the_header_can_count(tmp_path):
    filler = "".join(f'.section .s{number},"a"\n' for number in range(65_300))
    (tmp_path / "many.s").write_text(filler + '.section .last,"ax"\nlast: nop\n')
    sh(tmp_path, "gcc -c many.s")
    elf = ElfFile.open(str(tmp_path / "many.o"))
    (last,) = (symbol for symbol in elf.symbols() if symbol.name == "last")
    assert elf.sections[last.section].name == ".last"


def test_every_cut_is_noticed():
    whole = writers.library()
    for size in range(4, len(whole)):
        with pytest.raises(InputError, match="cut off"):
            ElfFile(whole[:size], "/cut")


@pytest.mark.parametrize(
    ("size", "cause"),
    [(1 << 40, "past the limit"), (1 << 31, "cut off after 5 of"), (2, "holds more than")],
)
def test_a_compressed_section_that_lies_about_its_size(size, cause):
    section = writers.compressed(writers.Section(".debug_info", b"12345"), size)
    elf = ElfFile(writers.elf([section]), "/lies")
    with pytest.raises(InputError, match=cause):
        elf.contents(elf.sections[1])


def test_a_section_count_past_the_limit():
    data = bytearray(writers.elf([]))
    struct.pack_into("<H", data, 60, 0)
    struct.pack_into("<Q", data, len(data) - 128 + 32, elf_file.MAX_SECTIONS + 1)
    with pytest.raises(InputError, match="past the limit"):
        ElfFile(bytes(data), "/many")
