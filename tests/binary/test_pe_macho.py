"""Windows and macOS files, as clang and lld make them."""

import os
import re
import struct

import pytest

from buildaudit.binary.pdb import read_pdb
from buildaudit.errors import InputError
from tests.binary import writers
from tests.binary.builds import artifact, clang_tool, host, names, read, read_data, sh
from tests.binary.device import writers as gpu
from tests.support import buildaudit, run

SOURCE = """
    __attribute__((noinline)) static int helper(int n) { return n * n + 3; }
    int start(int n) { return helper(n) + 1; }
"""
WINDOWS = "clang --target=x86_64-pc-windows-msvc -O2 -c lib.c -o lib.obj"
LINK = "lld-link /nodefaultlib /dll /noentry /export:start lib.obj /out:lib.dll"
MACOS = "-platform_version macos 11 11"


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "lib.c").write_text(SOURCE)
    return tmp_path


def dylib(directory, flags="", arch="arm64", name="lib.dylib"):
    sh(
        directory,
        f"clang --target={arch}-apple-macos11 -O2 {flags} -c lib.c -o {arch}.o",
        f"{clang_tool('ld64.lld')} -dylib -arch {arch} {MACOS} {arch}.o -o {name}",
    )
    return directory / name


def test_nothing_is_printed_on_standard_error(directory):
    sh(directory, WINDOWS, LINK)
    assert not buildaudit("check", directory / "lib.dll", dylib(directory)).stderr


def test_a_tail_of_zeros_is_damage(directory):
    sh(directory, WINDOWS, LINK)
    for path in (directory / "lib.dll", dylib(directory)):
        data = path.read_bytes()
        assert "zeros" in read_data(directory, data[:1024].ljust(len(data), b"\0")).errors[0].cause


@pytest.mark.parametrize(
    ("flags", "lines"),
    [
        ("", False),
        ("-g -gcodeview", True),
        ("-gline-tables-only -gcodeview", True),
        ("-gdwarf", True),
    ],
)
def test_a_static_library_of_windows_objects(directory, flags, lines):
    sh(directory, f"{WINDOWS} {flags}", LINK, "llvm-ar q lib.lib lib.obj")
    (member,) = read(directory / "lib.lib").artifacts[-1:]
    assert (member.host.kind, member.host.has_code, member.host.lines) == ("object", True, lines)
    assert not any(stub.host.has_code for stub in read(directory / "lib.lib").artifacts[:-1])


@pytest.mark.parametrize("target", ["pe-x86-64", "pe-bigobj-x86-64"])
def test_gpu_code_in_a_windows_object(directory, target):
    (directory / "gpu").write_bytes(gpu.fatbin(gpu.entry(gpu.cubin(options="-g"))))
    sh(
        directory,
        "objcopy -I binary -O elf64-x86-64 --rename-section .data=.nv_fatb gpu gpu.o",
        f"objcopy -O {target} gpu.o gpu.obj",
    )
    assert [image.debug for image in artifact(directory / "gpu.obj").images] == [True]


def test_a_dll_and_its_pdb(directory):
    sh(directory, f"{WINDOWS} -g -gcodeview", f"{LINK} /debug")
    facts = host(directory / "lib.dll")
    assert (facts.format, facts.machine, facts.kind) == ("pe", "x86-64", "shared-library")
    assert (facts.symbols, facts.lines, facts.debug_file) == (
        True,
        True,
        (str(directory / "lib.pdb"), ""),
    )
    guid = re.search(
        r"GUID: \{(.*)\}", run("llvm-pdbutil", "dump", "-summary", directory / "lib.pdb")
    )[1]
    assert facts.build_id == guid.replace("-", "").lower()

    os.rename(directory / "lib.pdb", directory / "old.pdb")
    missing = artifact(directory / "lib.dll")
    assert (missing.host.symbols, missing.host.lines) == (None, None)
    assert any("PDB" in unknown.reason for unknown in missing.unknowns)

    sh(directory, WINDOWS, f"{LINK} /debug")
    assert host(directory / "lib.dll").lines is False
    os.rename(directory / "old.pdb", directory / "lib.pdb")
    assert host(directory / "lib.dll").debug_file.problem.startswith("is from another build")


def test_a_dll_with_no_pdb(directory):
    sh(directory, WINDOWS, LINK)
    facts = host(directory / "lib.dll")
    assert (facts.symbols, facts.lines, facts.build_id) == (False, False, None)
    sh(directory, f"{WINDOWS} -gdwarf", f"{LINK} /debug:dwarf")
    facts = host(directory / "lib.dll")
    assert (facts.symbols, facts.lines) == (True, True)


def test_gpu_code_in_a_dll(directory):
    fatbin = ",".join(map(str, gpu.fatbin(gpu.entry(gpu.cubin()))))
    embedded = f'__attribute__((section(".nv_fatb"))) const unsigned char code[] = {{{fatbin}}};'
    (directory / "lib.c").write_text(SOURCE + embedded)
    sh(directory, WINDOWS, f"{LINK} /include:code")
    assert [image.kind for image in artifact(directory / "lib.dll").images] == ["cubin"]


def test_a_dylib_and_its_dsym(directory):
    facts = host(dylib(directory))
    assert (facts.format, facts.machine, facts.symbols, facts.lines) == (
        "mach-o",
        "aarch64",
        True,
        False,
    )
    uuid = run("llvm-dwarfdump", "--uuid", directory / "lib.dylib").split()[1]
    assert facts.build_id == uuid.replace("-", "").lower()
    assert host(dylib(directory, "-g")).lines is None
    assert host(directory / "arm64.o").lines is True

    sh(directory, "dsymutil lib.dylib", "llvm-strip -x lib.dylib")
    facts = host(directory / "lib.dylib")
    assert (facts.symbols, facts.lines, facts.debug_file.problem) == (True, True, "")
    assert host(facts.debug_file.path).kind == "debug-file"

    dylib(directory, "-O1 -Dhelper=renamed")
    sh(directory, "llvm-strip -x lib.dylib")
    facts = host(directory / "lib.dylib")
    assert (facts.symbols, facts.debug_file.problem[:21]) == (False, "is from another build")


def test_universal_files(directory):
    slices = [dylib(directory, "-g", arch, arch) for arch in ("x86_64", "arm64")]
    run(clang_tool("llvm-lipo"), "-create", *slices, "-output", directory / "fat")
    dwarf = "fat.dSYM/Contents/Resources/DWARF"
    sh(directory, "dsymutil --flat x86_64 arm64", f"mkdir -p {dwarf}")
    sh(directory, f"{clang_tool('llvm-lipo')} -create x86_64.dwarf arm64.dwarf -output {dwarf}/fat")
    found = read(directory / "fat").artifacts
    assert names(found, directory) == ["fat!x86_64", "fat!arm64"]
    assert [(a.host.build_id, a.host.lines) for a in found] == [
        (host(s).build_id, True) for s in slices
    ]
    cut = read_data(directory, (directory / "fat").read_bytes()[:-100])
    assert (names(cut.artifacts, directory), names(cut.errors, directory)) == (
        ["input!x86_64"],
        ["input!arm64"],
    )


def test_a_name_that_is_not_text(tmp_path):
    (error,) = read_data(tmp_path, writers.macho().replace(b"__TEXT", b"_\xa1TEXT")).errors
    assert error.cause.startswith("damaged Mach-O file")


def test_cut_off_files(directory):
    sh(directory, WINDOWS, LINK)
    for whole in ((directory / "lib.dll").read_bytes(), dylib(directory).read_bytes()):
        for size in (11, 130, 200, 420, 700, len(whole) // 2, len(whole) - 1):
            reading = read_data(directory, whole[:size])
            assert (reading.artifacts, len(reading.errors)) == ((), 1), size


def test_a_pdb_whose_directory_is_beyond_any_address():
    data = bytearray(writers.pdb())
    struct.pack_into("<6I", data, 32, 0xFFFFFFFF, 0, 0, 0, 0, 0xFFFFFFFF)
    with pytest.raises(InputError, match="damaged PDB"):
        read_pdb(memoryview(data), "lib.pdb")
