"""Debug information that is present and may not be usable. gdb says which it is."""

import lzma
import re
import struct
import subprocess

import pytest

from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.elf.line_tables import source_paths
from tests.binary import writers
from tests.binary.builds import ARM_GCC, KEEP, PROGRAM, artifact, built, host, read, sh
from tests.binary.device.builds import TILE, compile_to
from tests.support import check, need, rules_in, run, write_tree

GCC = f"gcc -O2 -g {KEEP}"


def gdb_says(path, command):
    gdb = [need("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off"]
    return subprocess.run([*gdb, "-ex", command, path], capture_output=True).stdout


def gdb_finds_lines(path):
    return bool(re.search(rb'Line \d+ of ".*main\.c"', gdb_says(path, "info line twice")))


def gdb_describes(path, function):
    """With DWARF 4, gdb takes a stale file without a word, and describes the other build."""
    return b"(int)" in gdb_says(path, f"whatis {function}")


def faults(path, **options):
    return [fault.kind for fault in host(path, **options).debug_faults]


def edit_section(path, name, edit):
    data = bytearray(path.read_bytes())
    section = ElfFile(bytes(data), "").section(name)
    edit(memoryview(data)[section.offset : section.offset + section.size])
    path.write_bytes(data)


@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -gdwarf-2",
        "gcc -gdwarf-4 -gz",
        "gcc -g -gdwarf64",
        "gcc -g3 -flto",
        "gcc -g -ffunction-sections -Wl,--gc-sections -fuse-ld=gold",
        "gcc -g -ffile-prefix-map={}=.",
        "gcc -g -ffile-prefix-map={}/=/build/",
        "gcc -g -gsplit-dwarf -gdwarf-4",
        "clang -gdwarf-5 -gembed-source -fuse-ld=lld",
        "clang -g -gsplit-dwarf",
    ],
)
def test_sound_dwarf_has_no_fault(tmp_path, compiler):
    sources = " ".join(str(tmp_path / name) for name in PROGRAM.split())
    facts = built(tmp_path, f"{compiler.format(tmp_path)} -O2 {sources}")
    assert gdb_finds_lines(tmp_path / "out")
    assert (facts.lines, facts.debug_faults, facts.missing_dwo) == (True, (), ())


@pytest.mark.parametrize(
    ("compiler", "section"),
    [
        ("gcc", "str"),
        ("gcc", "line_str"),
        ("gcc", "abbrev"),
        ("clang", "line_str"),
        ("clang", "str_offsets"),
        ("clang", "addr"),
    ],
)
def test_a_missing_section(tmp_path, compiler, section):
    sh(tmp_path, f"{compiler} -O2 -gdwarf-5 {PROGRAM} -o out", f"objcopy -R .debug_{section} out")
    assert not gdb_finds_lines(tmp_path / "out")
    facts = host(tmp_path / "out")
    (fault,) = facts.debug_faults
    assert (facts.lines, f"`.debug_{section}`" in fault.detail) == (False, True)


def test_the_fault_is_one_finding_in_a_debug_file_too(tmp_path):
    sh(
        tmp_path,
        f"{GCC} {PROGRAM} -o out",
        "objcopy --only-keep-debug -R .debug_str out out.debug",
        "objcopy -S --add-gnu-debuglink=out.debug out",
    )
    assert rules_in(check("out", cwd=tmp_path)) == {"unusable-debug-info"}


def zero_all(table):
    table[:] = bytes(len(table))


def zero_rows(table):
    length, _, header = struct.unpack_from("<IHI", table)
    zero_all(table[10 + header : 4 + length])


def end_the_file_list_early(table):
    at = bytes(table).index(b"main.c")
    zero_all(table[at : at + 2])


def lengthen(table):
    table[3] = 0x7F


def move_rows(table):
    table[:] = re.sub(rb"(?s)(\0\x09\x02...).", b"\\1\x01", bytes(table))


@pytest.mark.parametrize(
    "edit", [zero_all, zero_rows, end_the_file_list_early, lengthen, move_rows]
)
def test_a_broken_line_table(tmp_path, edit):
    write_tree(tmp_path, {"types.h": "extern struct { int n; } shared; int *p = &shared.n;"})
    sh(tmp_path, f"{GCC} -gdwarf-4 -shared -fPIC -include types.h main.c -o out")
    edit_section(tmp_path / "out", ".debug_line", edit)
    assert not gdb_finds_lines(tmp_path / "out")
    assert (faults(tmp_path / "out"), host(tmp_path / "out").lines) == (["line-table"], False)


@pytest.mark.parametrize("compiler", ["gcc -gdwarf-4", "clang -gdwarf-4", "clang -gdwarf-5"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_a_unit_whose_code_the_linker_dropped_is_not_broken(tmp_path, compiler, linker):
    write_tree(tmp_path, {"unused.c": "int a(int n) { return n; } int b(int n) { return -n; }"})
    flags = f"-O2 -ffunction-sections -Wl,--gc-sections -fuse-ld={linker}"
    facts = built(tmp_path, f"{compiler} {flags} {PROGRAM} unused.c")
    assert (facts.lines, facts.debug_faults) == (True, ())


@pytest.mark.parametrize(
    ("directories", "lines", "kinds"),
    [
        (b"\0\xff\xff\xff\xff\xff\xff\1\0", False, ["line-table"]),  # countless, of no size
        (b"\2\1\x08\x09\x0b\1/\0\0", None, []),  # with a field of a later DWARF
    ],
)
def test_the_directories_of_a_dwarf_5_table(tmp_path, directories, lines, kinds):
    library = writers.library(extra=writers.dwarf(48, 5))
    (tmp_path / "out").write_bytes(library.replace(b"\1\1\x08\1/src\0", directories))
    assert (host(tmp_path / "out").lines, faults(tmp_path / "out")) == (lines, kinds)


def test_file_names_that_are_blanked(tmp_path):
    sh(tmp_path, f"{GCC} -gdwarf-5 {PROGRAM} -o out")
    edit_section(tmp_path / "out", ".debug_line_str", zero_all)
    assert not gdb_finds_lines(tmp_path / "out")
    assert faults(tmp_path / "out") == ["missing-section"]


def set_version(section):
    section[4] = 6


def set_unknown_compression(section):
    section[0] = 3


@pytest.mark.parametrize(
    ("section", "edit"),
    [("info", set_version), ("line", set_version), ("info", set_unknown_compression)],
)
def test_a_newer_format_is_unknown_and_the_rest_is_judged(tmp_path, section, edit):
    packing = "-gz" if edit is set_unknown_compression else ""
    sh(tmp_path, f"gcc -O2 -g {packing} -shared -fPIC main.c -o out")
    edit_section(tmp_path / "out", f".debug_{section}", edit)
    found = artifact(tmp_path / "out")
    assert (found.host.lines, found.host.frame_pointers) == (None, "absent")
    assert ["no-debug-info" in unknown.rules for unknown in found.unknowns] == [True]


@pytest.mark.parametrize("new", [".", "/build"])
def test_a_prefix_map_that_swallows_a_slash(tmp_path, new):
    write_tree(tmp_path, {"src/main.c": "int twice(int n) { return 2 * n; }"})
    sh(tmp_path, f"{GCC} -shared -fdebug-prefix-map={tmp_path}/={new} {tmp_path}/src/main.c -o out")
    (fault,) = host(tmp_path / "out").debug_faults
    assert f"src/main.c as {new}src/main.c" in fault.detail


@pytest.mark.parametrize("source", ["main.c", "lib/main.c"])
@pytest.mark.parametrize(("new", "found"), [("/src", ["source-path"]), ("/src/", [])])
def test_a_prefix_map_in_a_build_directory(tmp_path, source, new, found):
    write_tree(tmp_path, {source: "int twice(int n) { return 2 * n; }"})
    flags = [f"-ffile-prefix-map={tmp_path}/={new}", "-g", "-shared", "-o", "out"]
    (tmp_path / "build").mkdir()
    run("gcc", *flags, tmp_path / source, cwd=tmp_path / "build")
    assert faults(tmp_path / "build/out") == found


def test_a_source_that_is_gone_and_ends_like_another(tmp_path):
    write_tree(tmp_path, {"domain.c": "int twice(int n) { return 2 * n; }"})
    sh(tmp_path, f"{GCC} -shared {tmp_path}/domain.c -o out", "rm domain.c")
    assert (tmp_path / "main.c").exists() and faults(tmp_path / "out") == []


@pytest.mark.parametrize("options", ["", "--dwarf-5"])
def test_a_shared_dwz_file(tmp_path, options):
    sh(tmp_path, f"{GCC} {PROGRAM} -o out", "cp out twin", f"dwz {options} -m common out twin")
    out = tmp_path / "out"
    assert gdb_finds_lines(out) or options  # gdb 13 does not read .debug_sup
    assert (faults(out), host(out).lines) == ([], True)
    assert any("-O2" in flags for flags in host(out).recorded_flags)  # kept in the shared file
    (tmp_path / "store").mkdir()
    (tmp_path / "common").rename(tmp_path / "store/common")
    assert not gdb_finds_lines(out)
    assert (faults(out), host(out).lines) == (["shared-dwarf"], False)
    assert faults(out, debug_dirs=(str(tmp_path / "store"),)) == []
    sh(tmp_path, f"gcc -g {PROGRAM} -o a", "cp a b", f"dwz {options} -m common a b")
    assert not gdb_finds_lines(out)
    assert "another build" in host(out).debug_faults[0].detail


@pytest.mark.parametrize("compiler", ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-5"])
def test_a_stale_dwo_file(tmp_path, compiler):
    command = f"{compiler} -O2 -gsplit-dwarf -fPIC -c main.c"
    sh(tmp_path, command, "gcc -shared main.o -o out")
    out = tmp_path / "out"
    assert (gdb_describes(out, "twice"), faults(out)) == (True, [])
    sh(tmp_path, f"{command} -Dtwice=renamed")
    assert (gdb_describes(out, "twice"), faults(out)) == (False, ["split-dwarf"])


def test_a_stale_dwp_file_hides_sound_dwo_files(tmp_path):
    command, link = "gcc -gdwarf-4 -O2 -gsplit-dwarf -fPIC -c main.c", "gcc -shared main.o -o out"
    sh(tmp_path, command, link, "dwp -e out", "rm main.dwo")
    out = tmp_path / "out"
    assert (gdb_describes(out, "twice"), faults(out)) == (True, [])
    sh(tmp_path, f"{command} -Dtwice=renamed", link)
    assert (gdb_describes(out, "renamed"), faults(out)) == (False, ["split-dwarf"])


@pytest.mark.parametrize(
    ("compiler", "lacks"), [("gcc", False), ("clang", True), ("clang -gdwarf-aranges", False)]
)
def test_aranges(tmp_path, compiler, lacks):
    assert built(tmp_path, f"{compiler} -O2 -g {PROGRAM}").lacks_aranges is lacks
    listing = run("readelf", "--debug-dump=aranges", tmp_path / "out")
    assert bool(listing.strip()) is not lacks


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_the_codec_of_debug_sections(tmp_path, method):
    facts = built(tmp_path, f"{GCC} {PROGRAM}", f"objcopy --compress-debug-sections={method} out")
    assert (facts.debug_compression, facts.lines) == (method.removesuffix("-gnu"), True)


def test_mini_debuginfo_is_names_without_lines(tmp_path):
    sh(
        tmp_path,
        f"{GCC} -shared -fPIC {PROGRAM} -o out",
        "objcopy --only-keep-debug out mini",
        "objcopy -S -K report -K step mini",
    )
    (tmp_path / "mini.xz").write_bytes(lzma.compress((tmp_path / "mini").read_bytes()))
    sh(tmp_path, "objcopy -S --add-section .gnu_debugdata=mini.xz out")
    assert "is at" in run("gdb", "-nx", "-batch", "-ex", "info address report", tmp_path / "out")
    assert rules_in(check("out", cwd=tmp_path)) == {"no-debug-info"}
    edit_section(tmp_path / "out", ".gnu_debugdata", lambda data: zero_all(data[20:]))
    assert ".gnu_debugdata" in read(tmp_path / "out").errors[0].cause


def test_a_debug_link_serves_a_binary_that_lost_its_build_id(tmp_path):
    facts = built(
        tmp_path,
        f"{GCC} {PROGRAM}",
        "objcopy --only-keep-debug out out.debug",
        "objcopy -S -R .note.gnu.build-id --add-gnu-debuglink=out.debug out",
    )
    assert gdb_finds_lines(tmp_path / "out")
    assert (facts.lines, facts.debug_file.problem) == (True, "")


def test_a_debug_file_of_names_and_unwind_tables_is_sound(tmp_path):
    facts = built(
        tmp_path,
        f"gcc -O2 -g -fno-asynchronous-unwind-tables {PROGRAM}",
        "objcopy -R .debug_* -R !.debug_frame out",
        "objcopy --only-keep-debug out out.debug",
        "objcopy -S --add-gnu-debuglink=out.debug out",
    )
    assert (facts.symbols, facts.lines, facts.debug_file.problem) == (True, False, "")


@pytest.mark.parametrize("compiler", ["gcc", "clang", ARM_GCC])
@pytest.mark.parametrize(
    ("flags", "expected"),
    [("-fomit-frame-pointer", True), ("-fomit-frame-pointer -g", False), (KEEP, False)],
)
def test_code_with_no_unwind_tables(tmp_path, compiler, flags, expected):
    """-g brings `.debug_frame`."""
    without = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
    assert (
        bool(built(tmp_path, f"{compiler} -O2 {without} {flags} {PROGRAM}").not_unwindable)
        is expected
    )


@pytest.mark.parametrize(
    ("before", "body", "after", "unwindable", "typed"),
    [
        ("", "nop", "", True, False),
        (".type f, @function", "nop", "", True, False),
        (".type f, @function", ".globl inner; inner: nop", ".size f, . - f", True, True),
        (".type f, @function", "push %rbp; pop %rbp", ".size f, . - f", False, True),
        (
            ".type f, @function",
            ".cfi_startproc; push %rbp",
            ".cfi_endproc; .size f, . - f",
            True,
            True,
        ),
    ],
)
def test_assembly(tmp_path, before, body, after, unwindable, typed):
    write_tree(tmp_path, {"f.s": f".globl f; {before}; f: {body}; ret; {after}\n"})
    facts = built(tmp_path, f"{GCC} -Wa,--noexecstack {PROGRAM} f.s")
    assert (not facts.not_unwindable, facts.untyped_symbols) == (
        unwindable,
        () if typed else ("f",),
    )


@pytest.mark.parametrize("compiler", ["gcc -gdwarf-4", "gcc -gdwarf-5 -gz", "clang -gdwarf-5"])
def test_source_paths(tmp_path, compiler):
    write_tree(tmp_path, {"inc/extra.h": "int extra(int n) { return n; }"})
    sh(tmp_path, f"{compiler} -shared -fPIC -include inc/extra.h main.c -o out")
    paths = source_paths(ElfFile.open(str(tmp_path / "out")))
    assert {str(tmp_path / "main.c"), str(tmp_path / "inc/extra.h")} <= paths


def test_source_paths_of_a_cubin(tmp_path):
    cubin = compile_to(tmp_path / "k.cubin", TILE, "nvcc -cubin -lineinfo")
    assert source_paths(ElfFile.open(str(cubin))) == {str(tmp_path / "k.cu")}
