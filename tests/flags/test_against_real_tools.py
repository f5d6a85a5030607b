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
    "--debug=0",
    "-DX=-g",
]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("real-tools")
    (path / "a.c").write_text(PROGRAM)
    (path / "a.cu").write_text("__global__ void k(int *p) { *p = 1; }\n")
    (path / "a.f90").write_text("subroutine twice(n)\ncall f(n)\ncall f(n)\nn = n + 1\nend\n")
    (path / "a.rs").write_text('pub fn main() { println!("a"); println!("b"); }\n')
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
        "gcc a.o -Wl,--strip-a",
        "gcc a.o -Wl,-x",
        "gcc a.o -Wl,-discard-all,-X",
        "gcc a.o -Wl,--retain-symbols-file=/dev/null",
        "nvcc -cudart none a.o -Xcompiler '\"-Wl,-s\"'",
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
    run(*shlex.split(line), *extra, "-o", tmp_path / "out", cwd=directory)
    present = sections(tmp_path / "out")
    link = step(line).link
    has_names = " twice" in run("readelf", "-sW", tmp_path / "out")
    assert link.keeps_symbols.holds == (has_names and ".debug_line" in present)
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


@pytest.mark.parametrize(
    "line",
    [
        "gcc -O2 -gtoggle a.c",
        "gcc -O2 -gtoggle -g a.c",
        "gcc -O2 -Wp,-g --no-omit-frame-pointer a.c",
        "gcc -O2 -pg a.c",
        "gcc -O2 -pg -mfentry -fno-pie a.c",
        "gcc -O2 -fno-asynchronous-unwind-tables a.c",
        "gcc -O2 -fno-asynchronous-unwind-tables -fexceptions a.c",
        "gcc -O2 -fno-asynchronous-unwind-tables -g a.c",
        "clang -O2 -Xclang -mframe-pointer=all -fomit-frame-pointer a.c",
        "gfortran -O2 -g1 a.f90",
        "flang-new-19 a.f90",
        "flang-new-19 -O2 -gline-tables-only -fno-omit-frame-pointer a.f90",
        "rustc --crate-type=lib a.rs",
        "rustc --crate-type=lib -O -g -C force_frame_pointers=yes a.rs",
        "rustc --crate-type=lib -g -Cdebuginfo=0 --codegen force-frame-pointers=off a.rs",
    ],
)
def test_rarer_spellings_and_other_languages(directory, line):
    only_assembly = "--emit=asm" if line.startswith("rustc") else "-S"
    assembly = run(*line.split(), only_assembly, "-o", "-", cwd=directory)
    host = step(line).host
    assert host.debug_info.holds == bool(re.search(r"\.loc\s", assembly))
    assert host.frame_pointers.holds == ("%rsp, %rbp" in assembly)
    assert host.unwind_tables.holds == (".cfi_startproc" in assembly)


@pytest.mark.parametrize(
    "flags",
    [
        "-g -C strip=symbols",
        "-g -Cstrip=symbols -Cstrip=none",
        "-g -Cstrip=debuginfo -Csplit-debuginfo=packed",
        "-g -Clink-args=-Wl,-S",
    ],
)
def test_rustc_links(directory, tmp_path, flags):
    need("rustc", "cc")
    run("rustc", *flags.split(), "a.rs", "-o", tmp_path / "out", cwd=directory)
    keeps = sections(tmp_path / "out") >= {".symtab", ".debug_line"}
    assert step(f"rustc {flags} a.rs").link.keeps_symbols.holds == keeps


@pytest.mark.parametrize(
    "flags",
    [
        "--offload-arch=sm_80,sm_86 -Xarch_sm_80 -O0",
        "--offload-arch=sm_80 --offload-arch=sm_86 --no-offload-arch=sm_86",
        "--offload-arch=sm_80,sm_86 --no-cuda-include-ptx=all --cuda-include-ptx=sm_86",
    ],
)
def test_clang_offload_options(directory, flags):
    line = f"clang-19 -O2 {flags} -nocudainc -nocudalib -c a.cu"
    argv = [need("clang-19"), "-###", *line.split()[1:]]
    jobs = subprocess.run(argv, cwd=directory, capture_output=True, text=True).stderr
    images = re.findall(r"profile=(sm|compute)_(\w+)", jobs)
    built = step(line)
    assert set(built_for(built.options.device)) == {
        GpuCode(f"sm_{number}", kind == "compute") for kind, number in images
    }
    assert built.host.optimized.holds
    assert built.device.optimized.holds == ('"-O0"' not in jobs)
