"""Files of the right length that are damaged all the same, and files that are not for a CPU."""

import struct
import subprocess
import sys

import pytest

from buildaudit.binary.elf.file import ElfFile
from tests.binary.builds import PROGRAM, artifact, read, read_data, sh
from tests.binary.device import writers as gpu
from tests.support import buildaudit, write_tree

LIBRARY = "gcc -O2 -g -shared -fPIC work.c -o out"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("library")
    sh(directory, LIBRARY)
    return (directory / "out").read_bytes()


def zeroed_from(data, start):
    return data[:start] + bytes(len(data) - start)


def test_a_tail_of_zeros_wherever_it_starts(tmp_path, library):
    for data in (library, gpu.cubin()):
        for start in range(64, len(data) - 64, len(data) // 40):
            assert read_data(tmp_path, zeroed_from(data, start)).errors, start
    assert read_data(tmp_path, gpu.ptx().partition(b".visible")[0] + bytes(500)).errors


@pytest.mark.parametrize(
    "step",
    ["patchelf --set-rpath /a/long/new/search/path out", "llvm-objcopy --strip-sections out"],
)
def test_a_tail_of_zeros_with_no_section_table_at_the_end(tmp_path, step):
    sh(tmp_path, LIBRARY, step)
    data = (tmp_path / "out").read_bytes()
    assert not read(tmp_path / "out").errors
    dynamic = next(segment for segment in ElfFile(data, "").segments if segment.type == 2)
    assert "zeros" in read_data(tmp_path, zeroed_from(data, dynamic.offset)).errors[0].cause


def test_padding_after_the_end_is_no_damage(tmp_path, library):
    assert not read_data(tmp_path, library + bytes(100_000)).errors


@pytest.mark.parametrize(
    ("kind", "field", "change"),
    [(1, 8, 8), (1, 8, 1 << 20), (1, 16, 16), (2, 16, 1 << 30), (1, 48, 0)],
    ids=["offset", "past the end", "address", "dynamic section", "unchanged"],
)
def test_segments_are_judged_as_the_loader_does(tmp_path, library, kind, field, change):
    data = bytearray(library)
    last = max(n for n, segment in enumerate(ElfFile(library, "").segments) if segment.type == kind)
    at = 64 + 56 * last + field
    struct.pack_into("<Q", data, at, struct.unpack_from("<Q", data, at)[0] + change)
    errors = read_data(tmp_path, bytes(data)).errors
    load = [sys.executable, "-c", f"import ctypes; ctypes.CDLL({str(tmp_path / 'input')!r})"]
    loads = subprocess.run(load, capture_output=True).returncode == 0
    assert loads == (not change) == (not errors)


@pytest.mark.parametrize(
    ("kind", "at", "field", "value"),
    [
        (None, 16, "H", 9),
        (None, 24, "Q", 1 << 30),
        (None, 56, "H", 0),
        (3, 32, "Q", 5),
        (2, 0, "I", 0),
        (None, 16, "H", 3),
    ],
    ids=["type", "entry", "no segments", "interpreter", "no dynamic segment", "unchanged"],
)
def test_programs_are_judged_as_the_kernel_does(tmp_path, kind, at, field, value):
    sh(tmp_path, f"gcc -O2 -pie -fPIE {PROGRAM} -o out")
    data = bytearray((tmp_path / "out").read_bytes())
    if kind:
        at += 64 + 56 * [segment.type for segment in ElfFile(data, "").segments].index(kind)
    struct.pack_into(f"<{field}", data, at, value)
    (tmp_path / "out").write_bytes(data)
    try:
        runs = subprocess.run([tmp_path / "out"], capture_output=True).returncode >= 0
    except OSError:
        runs = False
    assert runs == (value == 3) == (not read(tmp_path / "out").errors)


@pytest.mark.parametrize("name", [".text", ".dynamic", ".dynsym", ".strtab", ".debug_str"])
def test_a_hole_of_zeros(tmp_path, library, name):
    section = ElfFile(library, "").section(name)
    end = section.offset + section.size
    reading = read_data(tmp_path, zeroed_from(library[:end], section.offset) + library[end:])
    assert reading.errors or reading.artifacts[0].host.debug_faults


def test_a_library_that_is_all_zeros(tmp_path, library):
    write_tree(tmp_path, {"dist/libx.so.1": bytes(len(library)), "dist/liby.so": library})
    result = buildaudit("check", "dist", cwd=tmp_path)
    assert result.returncode == 2 and "libx.so.1" in result.stderr


def test_firmware_need_not_be_page_aligned(tmp_path):
    sh(tmp_path, "gcc -O2 -nostdlib -static -Wl,-N,-Ttext=0x1234,-e,leaf leaf.c -o out")
    assert not read(tmp_path / "out").errors


@pytest.mark.parametrize("machine", [0xAF5B, 205, 247])
def test_code_that_is_not_for_a_cpu_is_unknown(tmp_path, library, machine):
    (tmp_path / "out").write_bytes(library[:18] + struct.pack("<H", machine) + library[20:])
    found = artifact(tmp_path / "out")
    assert (found.host, len(found.unknowns)) == (None, 1)
