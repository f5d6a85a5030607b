"""What we say that a command line does, against what the real tool then does."""

import re
import shlex
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buildaudit.flags.arch import GpuCode, built_for
from tests.flags.commands import step, steps
from tests.support import need, run

PROGRAM = 'int puts(const char *); static int twice(void) { return puts("a") + puts("b"); }\n'
PROGRAM += "int main(void) { return twice() + 1; }\n"
PROGRAM += "#ifdef __OPTIMIZE__\nint was_optimized;\n#endif\n"
HOST_FLAGS = [
    "-O0",
    "-O",
    "-O2",
    "-Os",
    "-Og",
    "-g",
    "-g0",
    "-g1",
    "-ggdb",
    "-gdwarf-4",
    "-fomit-frame-pointer",
    "-fno-omit-frame-pointer",
    "-Wall",
    "-DX=-g",
]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("real-tools")
    (path / "a.c").write_text(PROGRAM)
    (path / "a.cu").write_text("__global__ void k(int *p) { *p = 1; }\n")
    need("gcc", "as", "ld")
    run("gcc", "-g", "-c", "a.c", cwd=path)
    run("gcc", "a.o", "-o", "whole", cwd=path)
    return path


@pytest.mark.parametrize("compiler", ["gcc", "clang", "aarch64-linux-gnu-gcc"])
@settings(max_examples=25)
@given(flags=st.lists(st.sampled_from(HOST_FLAGS), max_size=5))
def test_host_settings(directory, compiler, flags):
    line = [compiler, *flags, "-S", "a.c", "-o", "-"]
    assembly = run(*line, cwd=directory)
    host = step(shlex.join(line)).host
    assert host.optimized.holds == ("was_optimized" in assembly)
    assert host.debug_info.holds == bool(re.search(r"\.loc\s", assembly))
    assert host.frame_pointers.holds == bool(re.search(r"%rsp, %rbp|x29, sp", assembly))


def sections(path):
    return set(re.findall(r"\] (\.\S+)", run("readelf", "-SW", path)))


@pytest.mark.parametrize(
    "line",
    [
        "gcc a.o",
        "gcc -s a.o -g",
        "gcc a.o -Wl,-z,now,-s",
        "gcc a.o -Wl,--strip-all",
        "gcc a.o -Xlinker --strip-debug",
        "gcc a.o -Wl,-S",
        "gcc a.o -Wl,-rpath,-s",
        "gcc a.o -Xlinker -rpath -Xlinker -s",
        "gcc a.o -Wl,--build-id=none",
        "gcc a.o -Wl,--build-id=none -Wl,--build-id=sha1",
        "nvcc -cudart none a.o -Xlinker -s",
        "nvcc -cudart none a.o -Xcompiler -fPIC,-s",
        "nvcc -cudart none a.o --linker-options=--build-id=none",
        "ld -e main --unresolved-symbols=ignore-all a.o",
        "ld -e main --unresolved-symbols=ignore-all --build-id -s a.o",
    ],
)
def test_link_settings(directory, tmp_path, line):
    extra = ["--no-device-link"] if line.startswith("nvcc") else []
    need(*(["g++"] if extra else ["gcc"]))
    run(*line.split(), *extra, "-o", tmp_path / "out", cwd=directory)
    present = sections(tmp_path / "out")
    link = step(line).link
    assert link.keeps_symbols.holds == (present >= {".symtab", ".debug_line"})
    assert link.build_id.holds == (".note.gnu.build-id" in present)


@pytest.mark.parametrize(
    "line",
    [
        "strip out",
        "strip -g out",
        "strip --strip-unneeded out",
        "strip -R .comment out",
        "strip -N twice out",
        "strip whole -o out",
        "objcopy -S whole out",
        "objcopy --strip-debug out",
        "objcopy -R .comment whole out",
        "objcopy --remove-section=.debug_* whole out",
        "install -m755 whole out",
        "install -sm755 whole out",
        "install -D --strip whole out",
        "install -s --strip-program=true whole out",
    ],
)
def test_stripping_tools(directory, tmp_path, line):
    for name in ("whole", "out"):
        shutil.copy(directory / "whole", tmp_path / name)
    need("strip", "true")  # install runs them
    run(*line.split(), cwd=tmp_path)
    change = steps(line, tmp_path)[0]
    assert change.result == str(tmp_path / "out")
    assert bool(change.strips) == (not sections(tmp_path / "out") >= {".symtab", ".debug_line"})


def dry_run(nvcc, flags, directory):
    """The commands that nvcc would run, by program."""
    argv = [need(nvcc, "sh", "g++"), "--dryrun", *shlex.split(flags), "-c", "a.cu"]
    result = subprocess.run(argv, cwd=directory, capture_output=True, text=True, check=True)
    lines = [line.removeprefix("#$ ") for line in result.stderr.splitlines()]
    return {line.split()[0].strip('"').rpartition("/")[2]: line for line in lines if line.strip()}


NVCC_FLAGS = [
    *[
        "-O0",
        "-O3",
        "--optimize=2",
        "-g",
        "-G",
        "--device-debug",
        "-lineinfo",
        "--generate-line-info",
        "-dopt=on",
    ],
    *("-dopt on", "-Xcompiler -O1", "-Xcompiler=-g1,-O0", "--compiler-options '-O2 -g0'"),
    *("-Xcompiler -fno-omit-frame-pointer", "-Xptxas -O0", "-Xptxas=-v,-O3", "-I -G"),
]


@pytest.mark.parametrize("nvcc", ["nvcc", "nvcc-12"])
@settings(max_examples=60)
@given(flags=st.lists(st.sampled_from(NVCC_FLAGS), max_size=4, unique=True).map(" ".join))
def test_nvcc_settings(directory, nvcc, flags):
    commands = dry_run(nvcc, flags, directory)
    ours = step(f"nvcc {flags} -c a.cu")
    theirs = step(commands["gcc"]).host
    for name in ("optimized", "debug_info", "frame_pointers"):
        assert getattr(ours.host, name).holds == getattr(theirs, name).holds, name
    ptxas = commands["ptxas"].split()
    level = [word for word in ptxas if word.startswith("-O")][-1:]
    assert ours.device.optimized.holds == ("-g" not in ptxas and level != ["-O0"])
    assert ours.device.lineinfo.holds == bool(re.search(r" -g |line-info", commands["cicc"]))


@pytest.mark.parametrize(
    "flags",
    [
        "-arch=sm_80",
        "-arch sm_90a",
        "-arch=sm_100f",
        "--gpu-architecture=compute_80",
        "-arch=compute_80 -code=sm_80,sm_86",
        "-gencode arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=compute_90",
        "--generate-code=arch=compute_90,code=[compute_90,sm_90]",
        r"-gencode arch=compute_80,code=\"sm_86,compute_80\" -arch=sm_90",
    ],
)
def test_nvcc_architectures(directory, flags):
    images = re.findall(r"kind=(\w+),sm=(\w+)", dry_run("nvcc", flags, directory)["fatbinary"])
    expected = {GpuCode(f"sm_{number}", kind == "ptx") for kind, number in images}
    assert set(built_for(step(f"nvcc {flags} -c a.cu").options.device)) == expected
