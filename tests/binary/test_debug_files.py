"""Finding debug files, and telling sound ones from the rest."""

import shutil
import zipfile

import pytest

from buildaudit.binary.elf.constants import NAMES_ONLY_SECTION
from tests.binary import writers
from tests.binary.builds import KEEP, PROGRAM, artifact, built, host, read, sh
from tests.support import run, write_tree

SPLIT = (
    "objcopy --only-keep-debug out out.debug",
    "objcopy --strip-all --add-gnu-debuglink=out.debug out",
)


def split_build(directory, flags):
    sh(directory, f"gcc -O2 {flags} {PROGRAM} -o out", *SPLIT)
    return (directory / "out").read_bytes(), (directory / "out.debug").read_bytes()


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return split_build(tmp_path_factory.mktemp("pair"), f"-g {KEEP} -Wl,--build-id=0xabcdef12")


@pytest.fixture(scope="module")
def other_debug_file(tmp_path_factory):
    return split_build(tmp_path_factory.mktemp("other"), "-g")[1]


def assert_sound(facts, path):
    assert facts.debug_file == (str(path), "")
    assert (facts.symbols, facts.lines, facts.frame_pointers) == (True, True, "kept")


@pytest.mark.parametrize(
    "place",
    [
        "bin/out.debug",
        "bin/.debug/out.debug",
        "debug/.build-id/ab/cdef12.debug",
        "debug/out.debug",
        "debug{root}/bin/out.debug",
        "debug/any/name",
    ],
)
def test_places_on_disk(tmp_path, pair, place):
    place = place.format(root=tmp_path)
    write_tree(tmp_path, {"bin/app": pair[0], place: pair[1]})
    assert_sound(
        host(tmp_path / "bin/app", debug_dirs=(str(tmp_path / "debug"),)), tmp_path / place
    )


def test_through_a_symlink(tmp_path, pair):
    write_tree(tmp_path, {"real/app": pair[0], "real/out.debug": pair[1]})
    (tmp_path / "link").symlink_to("real/app")
    assert_sound(host(tmp_path / "link"), tmp_path / "real/out.debug")


def test_the_system_directory(tmp_path, pair, monkeypatch):
    monkeypatch.setattr("buildaudit.binary.debug_files.SYSTEM_DEBUG_DIR", str(tmp_path / "system"))
    write_tree(tmp_path, {"app": pair[0], "system/.build-id/ab/cdef12.debug": pair[1]})
    assert_sound(host(tmp_path / "app"), tmp_path / "system/.build-id/ab/cdef12.debug")


@pytest.mark.parametrize("pack", [writers.zipped, writers.tarred])
@pytest.mark.parametrize(
    "place", ["bin/out.debug", "usr/lib/debug/bin/out.debug", "d/.build-id/ab/cdef12.debug"]
)
def test_in_the_same_archive(tmp_path, pair, pack, place):
    write_tree(tmp_path, {"a": pack({"bin/app": pair[0], place: pair[1]})})
    program, debug = read(tmp_path / "a").artifacts
    assert_sound(program.host, f"{tmp_path}/a!{place}")
    assert (debug.host.kind, debug.host.has_code, debug.unknowns) == ("debug-file", False, ())


@pytest.mark.parametrize(
    "place", ["dist/x-1.0.debug.zip", "debug/x-1.0.debug.zip", "debug/x/_m.so.debug"]
)
def test_for_a_wheel(tmp_path, pair, place):
    is_zip = place.endswith(".zip")
    debug = writers.zipped({"x/_m.so.debug": pair[1]}, zipfile.ZIP_STORED) if is_zip else pair[1]
    write_tree(tmp_path, {"dist/x-1.0.whl": writers.zipped({"x/_m.so": pair[0]}), place: debug})
    facts = host(tmp_path / "dist/x-1.0.whl", debug_dirs=(str(tmp_path / "debug"),))
    assert_sound(facts, f"{tmp_path / place}{'!x/_m.so.debug' * is_zip}")


def test_a_wheels_damaged_debug_archive(tmp_path, pair):
    write_tree(tmp_path, {"x.whl": writers.zipped({"m.so": pair[0]}), "x.debug.zip": b"PK\3\4"})
    assert "cannot be read" in host(tmp_path / "x.whl").debug_file.problem


def test_a_debug_file_that_is_not_there_or_not_linked(tmp_path, pair):
    facts = host(write_tree(tmp_path, {"out": pair[0]}) / "out")
    assert (facts.debug_link, facts.debug_file, facts.symbols) == ("out.debug", None, False)
    write_tree(tmp_path, {"out.debug": pair[1]})
    sh(tmp_path, "objcopy -R .gnu_debuglink out")
    assert host(tmp_path / "out").symbols is False


def test_unsound_debug_files(tmp_path, pair, other_debug_file):
    for data, problem in (
        (other_debug_file, "is from another build"),
        (pair[1] + b"\0", "does not match the CRC"),
        (pair[1][:-100], "cannot be read (cut off"),
        (b"text", "cannot be read (not an ELF file)"),
    ):
        facts = host(write_tree(tmp_path, {"out": pair[0], "out.debug": data}) / "out")
        assert facts.debug_file.problem.startswith(problem)
        assert (facts.symbols, facts.lines) == (False, False)


def test_a_sound_file_wins_and_needs_no_crc_in_a_build_id_tree(tmp_path, pair, other_debug_file):
    tree = "debug/.build-id/ab/cdef12.debug"
    write_tree(tmp_path, {"out": pair[0], "out.debug": other_debug_file, tree: pair[1]})
    sh(tmp_path, f"objcopy --compress-debug-sections=zstd {tree}")
    assert_sound(host(tmp_path / "out", debug_dirs=(str(tmp_path / "debug"),)), tmp_path / tree)


def test_splitting_twice_loses_everything(tmp_path):
    facts = built(tmp_path, f"gcc -g {PROGRAM}", "strip out", *SPLIT)
    assert (facts.debug_file.problem, facts.symbols) == ("has no DWARF and no symbols", False)


def test_a_debug_file_of_names_alone_is_sound_only_if_it_says_so(tmp_path):
    facts = built(tmp_path, f"gcc {PROGRAM}", *SPLIT)
    assert (facts.debug_file.problem, facts.symbols, facts.lines) == ("has no DWARF", True, False)
    mark = f"objcopy --add-section {NAMES_ONLY_SECTION}=leaf.c out.debug"
    facts = built(tmp_path, f"gcc {PROGRAM}", SPLIT[0], mark, SPLIT[1])
    assert (facts.debug_file.problem, facts.symbols, facts.lines) == ("", True, False)


@pytest.mark.parametrize(
    "commands",
    [
        (f"gcc -O2 -g {KEEP} -static {PROGRAM} -o out", *SPLIT),
        (f"gcc -O2 -g {KEEP} -Wl,--build-id=none {PROGRAM} -o out", *SPLIT),
        (f"gcc -O2 -g {KEEP} {PROGRAM} -o out", "eu-strip -f out.debug out"),
        (f"gcc -O2 -g {KEEP} {PROGRAM} -o out", *(f"llvm-{command}" for command in SPLIT)),
        (f"gcc -O2 -g {KEEP} {PROGRAM} -o out", SPLIT[0], SPLIT[1].replace("-all", "-debug")),
    ],
)
def test_ways_of_splitting(tmp_path, commands):
    sh(tmp_path, *commands)
    assert_sound(host(tmp_path / "out"), tmp_path / "out.debug")
    assert host(tmp_path / "out.debug").kind == "debug-file"
    main = next(
        line for line in run("nm", tmp_path / "out.debug").splitlines() if line.endswith(" main")
    )
    assert "main.c:" in run("addr2line", "-e", tmp_path / "out", main.split()[0])


@pytest.mark.parametrize("compiler", ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-5"])
def test_split_dwarf(tmp_path, compiler):
    sh(tmp_path, f"{compiler} -c -O2 -gsplit-dwarf {PROGRAM}")
    facts = built(tmp_path, "gcc main.o work.o leaf.o")
    assert (facts.lines, facts.missing_dwo) == (True, ())
    assert artifact(tmp_path / "main.dwo").host.kind == "debug-file"
    shutil.move(tmp_path / "work.dwo", tmp_path / "elsewhere")
    assert host(tmp_path / "out").missing_dwo == ("work.dwo",)


def test_a_dwp_package_stands_in_for_the_dwo_files(tmp_path):
    sh(tmp_path, "gcc -c -gdwarf-4 -gsplit-dwarf work.c", "gcc -shared work.o -o out", "dwp -e out")
    (tmp_path / "work.dwo").unlink()
    assert host(tmp_path / "out").missing_dwo == ()
