"""`buildaudit compare` on real builds."""

import json
import shutil
import zipfile

import pytest

from tests.binary.device.builds import COMPILERS, HIP, KERNELS, TILE, compile_hip, compile_to
from tests.binary.device.writers import Function, cubin, entry, fatbin
from tests.support import buildaudit, need, run, write_tree

PROFILING = "-g -fno-omit-frame-pointer -Wl,--build-id"
PROGRAM = """
#include <stdio.h>
int total = 3;
__attribute__((section(".padding"), used)) static const char padding[PADDING] = {1};
__attribute__((noinline)) int step(int n) { printf("%d", n); return n * 37 + total++; }
int main(int count, char** words) { return step(count) + step(words[0][0]); }
"""


def program(path, flags, source=PROGRAM, padding=1, compiler="gcc"):
    return compile_to(path, source.replace("PADDING", str(padding)), f"{compiler} {flags}", ".c")


def compared(first, second, *options):
    result = buildaudit("compare", "--format", "json", first, second, *options)
    report = json.loads(result.stdout)
    assert (result.returncode, report["schema"]) == (int(report["drift"]), 1), result.stderr
    return report


def aspects(report):
    every = [*(each for pair in report["pairs"] for each in pair["aspects"]), *report["aspects"]]
    return {each["subject"]: (each["status"], each["detail"]) for each in every}


def statuses(report):
    return {subject: status for subject, (status, _) in aspects(report).items()}


def changes(report):
    found = report["pairs"][0]["differences"]
    return {d["name"]: d["changes"] for d in found if d["image_kind"] != "ptx"}


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("rdc", ["", "-rdc=true"])
def test_a_profiling_build_made_elsewhere_has_no_drift(tmp_path, compiler, rdc):
    source = KERNELS + "int main() { launch(); tile<<<1, 1>>>(0); crowded<<<1, 1>>>(0); }"
    command = f"{compiler} -O2 -arch=sm_80 {rdc}"
    release = compile_to(tmp_path / "release/app", source, f"{command} -Xlinker -s")
    profiling = f"{command} -g -lineinfo -Xcompiler -fno-omit-frame-pointer"
    profile = compile_to(tmp_path / "a/longer/path/app", source, profiling)
    report = compared(release, profile)
    assert statuses(report) == {"gpu": "same", "host": "expected", "flags": "unknown"}
    assert "B adds frame pointers" in aspects(report)["host"][1]
    assert report["pairs"][0]["identical_kernels"] == 4


def test_only_the_kernel_that_changed_is_named(tmp_path):
    first = compile_to(tmp_path / "a.fatbin", KERNELS, "nvcc -fatbin -arch=sm_80")
    changed = KERNELS.replace("* 3.f", "* 4.f")
    second = compile_to(tmp_path / "b.fatbin", changed, "nvcc -fatbin -arch=sm_80 -lineinfo")
    report = compared(first, second)
    assert changes(report) == {"tile(float*)": ["other instructions"]}
    assert (report["drift"], report["pairs"][0]["identical_kernels"]) == (True, 3)
    text = buildaudit("compare", first, second).stdout
    assert "  kernel tile(float*)\n    sm_80, sm_80 PTX: other instructions\n" in text
    assert text.endswith("Compared 1 pair of binaries: drift in GPU code.\n")


CONSTANT = "__constant__ int c[2] = {1, 2}; __global__ void k(int* p) { *p = c[*p]; }"
LITERAL = "__global__ void k(double* p) { *p = *p * 1.2345678; }"
CALL = "__device__ int f(), g(); __global__ void k(int* p) { *p = f(); }"


@pytest.mark.parametrize(
    ("flags", "before", "after", "name", "change"),
    [
        (
            "",
            TILE,
            TILE.replace("s[512]", "s[600]"),
            "tile(float*)",
            "shared memory 2,048 -> 2,400",
        ),
        ("", TILE, TILE + LITERAL, "k(double*)", "only in B"),
        ("", CONSTANT, CONSTANT.replace("1, 2", "1, 3"), "c", "other initial value"),
        ("", LITERAL, LITERAL.replace("678", "679"), "k(double*)", "other constants or callees"),
        ("-rdc=true", CALL, CALL.replace("= f", "= g"), "k(int*)", "other constants or callees"),
    ],
    ids=["shared", "added", "constant", "literal", "callee"],
)
def test_what_differs_is_said(tmp_path, flags, before, after, name, change):
    first = compile_to(tmp_path / "a.cubin", before, f"nvcc -cubin -arch=sm_80 {flags}")
    second = compile_to(tmp_path / "b.cubin", after, f"nvcc -cubin -arch=sm_80 {flags}")
    found = changes(compared(first, second))
    assert list(found) == [name]
    assert change in found[name][0]


def test_device_debug_is_drift(tmp_path):
    first = compile_to(tmp_path / "a.cubin", TILE, "nvcc -cubin")
    second = compile_to(tmp_path / "b.cubin", TILE, "nvcc -cubin -G")
    assert changes(compared(first, second))["tile(float*)"][0] == "unoptimised in B"


def test_hip(tmp_path):
    flags = "-O2 --offload-arch=gfx906 --cuda-device-only -c"
    plain = compile_hip(tmp_path / "a.co", "clang-19", flags)
    lines = compile_hip(tmp_path / "b.co", "clang-19", f"{flags} -gline-tables-only")
    other = compile_hip(tmp_path / "c.co", "clang-19", flags, HIP.replace("p[2]", "p[3]"))
    assert statuses(compared(plain, lines)) == {"gpu": "same"}
    assert list(changes(compared(plain, other))) == ["tile(float*)"]


def test_an_architecture_on_one_side_only_is_drift(tmp_path):
    sm_80, sm_90 = entry(cubin()), entry(cubin(sm=90), sm=90)
    write_tree(tmp_path, {"a": fatbin(sm_80, sm_90), "b": fatbin(sm_80)})
    report = compared(tmp_path / "a", tmp_path / "b")
    assert aspects(report)["gpu"] == ("drift", "only A has code for sm_90")


def test_namesakes_in_different_units_match_in_any_order(tmp_path):
    one, two, three = (fatbin(entry(cubin([Function(registers=n)]))) for n in (8, 16, 24))
    write_tree(tmp_path, {"a": one + two, "b": two + one, "c": three + one})
    assert not compared(tmp_path / "a", tmp_path / "b")["drift"]
    assert changes(compared(tmp_path / "a", tmp_path / "c")) == {
        "tile(float*)": ["registers 16 -> 24"]
    }


def test_what_cannot_be_compared_is_said_and_never_passes_alone(tmp_path):
    lto = entry(b"ir", kind=8, sm=90, key=1, options="-O3")
    write_tree(tmp_path, {"both": fatbin(entry(cubin()), lto), "lto": fatbin(lto)})
    result = buildaudit("compare", "both", "both", cwd=tmp_path)
    assert (result.returncode, "sm_90 LTO-IR not compared" in result.stdout) == (0, True)
    result = buildaudit("compare", "lto", "lto", cwd=tmp_path)
    assert (result.returncode, "nothing to compare" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("first", "second", "host", "flags", "said"),
    [
        ("-O2 -s", "-O2 -g", "same", "unknown", "A records none"),
        ("-O2 -g", f"-O2 {PROFILING}", "expected", "expected", "B adds -fno-omit-frame-pointer"),
        (f"-O2 {PROFILING}", "-O2 -s", "expected", "unknown", "A adds frame pointers"),
        ("-O2 -g", f"-O3 {PROFILING}", "expected", "drift", "-O2 -> -O3"),
        ("-O2 -g", "-O2 -g -ffast-math", None, "drift", "-ffast-math only in B"),
        ("-O2 -s", f"-O0 {PROFILING}", "drift", "unknown", "B is not optimised"),
        ("-O2", f"-O2 {PROFILING} -fsanitize=address", "drift", "unknown", "AddressSanitizer"),
    ],
)
def test_host_flags(tmp_path, first, second, host, flags, said):
    report = compared(program(tmp_path / "a", first), program(tmp_path / "b", second))
    assert statuses(report)["flags"] == flags
    assert statuses(report)["host"] == host or not host
    assert said in str(aspects(report))


@pytest.mark.parametrize("compiler", ["clang", "aarch64-linux-gnu-gcc"])
def test_frame_pointers_in_leaf_functions_alone_are_expected(tmp_path, compiler):
    leaf, flags = "int twice(int n) { return 2 * n; }", "-O2 -shared -fPIC"
    release = program(tmp_path / "a", f"{flags} -s", leaf, compiler=compiler)
    flags += f" {PROFILING} -mno-omit-leaf-frame-pointer"
    profile = program(tmp_path / "b", flags, leaf, compiler=compiler)
    assert statuses(compared(release, profile))["host"] == "expected"


def test_flags_are_read_from_a_debug_file(tmp_path):
    first, second = program(tmp_path / "a", "-O2 -g"), program(tmp_path / "b", f"-O3 {PROFILING}")
    assert buildaudit("split", first, "--debug-dir", tmp_path / "debug").returncode == 0
    assert not compared(first, second)["drift"]
    assert compared(first, second, "--debug-dir", tmp_path / "debug")["drift"]


@pytest.mark.parametrize("flags", ["-O2 -s", f"-O2 {PROFILING}"])
def test_other_host_code_under_the_same_flags_is_drift(tmp_path, flags):
    longer = PROGRAM + "int more(int n) { return step(n) + 1; }"
    report = compared(program(tmp_path / "a", flags), program(tmp_path / "b", flags, longer))
    assert statuses(report)["host"] == "drift"


@pytest.mark.parametrize(
    "compiler", ["gcc", "gcc -no-pie -fno-pie", "clang -fuse-ld=lld", "aarch64-linux-gnu-gcc"]
)
def test_moved_data_is_not_changed_code(tmp_path, compiler):
    first = program(tmp_path / "a", "-O2", compiler=compiler)
    moved = program(tmp_path / "b", "-O2", padding=70_004, compiler=compiler)
    changed = program(tmp_path / "c", "-O2", PROGRAM.replace("[0][0]", "[0][1]"), 70_004, compiler)
    status, detail = aspects(compared(first, moved))["host"]
    assert (status, "data that has moved" in detail) == ("same", True)
    assert statuses(compared(first, changed))["host"] == "drift"


def test_other_machines_are_drift(tmp_path):
    arm = program(tmp_path / "b", "-O2", compiler="aarch64-linux-gnu-gcc")
    assert statuses(compared(program(tmp_path / "a", "-O2"), arm))["host"] == "drift"


@pytest.fixture(scope="module")
def cmake_project(tmp_path_factory):
    lists = """
    cmake_minimum_required(VERSION 3.18)
    project(p C)
    add_executable(app main.c)
    target_compile_definitions(app PRIVATE PADDING=1 HERE="${CMAKE_BINARY_DIR}")
    add_library(part SHARED part.c)
    set_target_properties(part PROPERTIES VERSION 1.2)
    """
    files = {"CMakeLists.txt": lists, "main.c": PROGRAM, "part.c": "int part() { return 1; }"}
    root = write_tree(tmp_path_factory.mktemp("cmake"), files)
    builds = {"build": "-O2 -s", "build/profile": f"-O2 {PROFILING}", "other": f"-O3 {PROFILING}"}
    for directory, flags in builds.items():
        run(need("cmake", "make", "cc"), "-B", directory, f"-DCMAKE_C_FLAGS={flags}", cwd=root)
        run("cmake", "--build", directory, cwd=root)
    return root


def test_build_directories_pair_their_final_binaries(cmake_project):
    report = compared(cmake_project / "build", cmake_project / "build/profile")
    assert [pair["b"].rpartition("/")[2] for pair in report["pairs"]] == ["app", "libpart.so.1.2"]
    assert (report["drift"], report["only_in_a"], report["only_in_b"]) == (False, [], [])
    assert statuses(report)["flags"] == "expected"


def test_build_directories_give_the_flags_that_a_stripped_binary_lacks(cmake_project):
    report = compared(cmake_project / "build", cmake_project / "other")
    assert aspects(report)["flags"] == ("drift", "differ in the commands for 2 sources: -O2 -> -O3")


def test_build_directories_of_two_checkouts(cmake_project, tmp_path):
    for name in ("CMakeLists.txt", "main.c", "part.c"):
        shutil.copy(cmake_project / name, tmp_path)
    run(need("cmake", "make", "cc"), "-B", "build", "-DCMAKE_C_FLAGS=-O2 -DEXTRA", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    report = compared(cmake_project / "build", tmp_path / "build")
    assert aspects(report)["flags"][1].endswith("2 sources: -DEXTRA only in B")


def test_a_binary_without_a_counterpart_is_drift_only_between_archives(tmp_path):
    write_tree(tmp_path, {"a/one": cubin(), "a/two": cubin(), "b/bin/one": cubin()})
    report = compared(tmp_path / "a", tmp_path / "b")
    assert (report["drift"], len(report["only_in_a"])) == (False, 1)
    assert statuses(report) == {"gpu": "same", "contents": "unknown"}
    first, second = (shutil.make_archive(tmp_path / name, "zip", tmp_path / name) for name in "ab")
    assert statuses(compared(first, second)) == {"gpu": "same", "contents": "drift"}


def test_a_damaged_member_exits_2_and_hides_no_drift(tmp_path):
    for name, registers, tail in (("a.zip", 8, None), ("b.zip", 16, -9)):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("one.cubin", cubin([Function(registers=registers)]))
            archive.writestr("two.cubin", cubin()[:tail])
    result = buildaudit("compare", "a.zip", "b.zip", cwd=tmp_path)
    assert (result.returncode, "registers 8 -> 16" in result.stdout) == (2, True)
    assert result.stderr.startswith("error: b.zip!two.cubin: cut off")


@pytest.mark.parametrize(
    ("second", "cause"),
    [("missing", "no such file"), ("text", "not a binary"), ("empty", "no binary in")],
)
def test_nothing_to_compare_exits_2(tmp_path, second, cause):
    write_tree(tmp_path, {"a": cubin(), "text": "words", "empty/notes.txt": "words"})
    result = buildaudit("compare", "a", second, cwd=tmp_path)
    assert (result.returncode, result.stdout, cause in result.stderr) == (2, "", True)


@pytest.mark.parametrize(("level", "status"), [("-O2", "expected"), ("-O3", "drift")])
def test_a_source_that_only_one_side_gave_debug_info_is_not_drift(tmp_path, level, status):
    source = PROGRAM.replace("PADDING", "1")
    write_tree(tmp_path, {"src/util.c": source, "deps/util.c": "int part() { return 1; }"})
    for output, ours, theirs in (("a", "-O2 -g", ""), ("b", f"{level} {PROFILING}", PROFILING)):
        run("gcc", "-O3", "-std=c99", *theirs.split(), "-c", "deps/util.c", cwd=tmp_path)
        run("gcc", *ours.split(), "src/util.c", "util.o", "-o", output, cwd=tmp_path)
    for first, second in ("ab", "ba"):
        found, detail = aspects(compared(tmp_path / first, tmp_path / second))["flags"]
        assert (found, "1 of 2 sources" in detail, "-std" in detail) == (status, True, False)


@pytest.mark.parametrize(
    ("flags", "addition", "said"),
    [
        ("-O2", "int more(int n) { return step(n) + 1; }", "only B has more"),
        ("-O2 -s", "int more(void) { return getchar() + puts(0); }", "only B uses getc"),
    ],
)
def test_frame_pointers_do_not_hide_another_function(tmp_path, flags, addition, said):
    second = program(tmp_path / "b", f"-O2 {PROFILING}", PROGRAM + addition)
    status, detail = aspects(compared(program(tmp_path / "a", flags), second))["host"]
    assert (status, said in detail) == ("drift", True)


@pytest.mark.parametrize("flags", ["-O2", "-O2 -c"])
def test_another_number_is_drift_and_another_string_is_not(tmp_path, flags):
    source = 'int puts(const char*); int main(int n) { return puts("in /one/a.c") * 0.37; }'
    first = program(tmp_path / "a", flags, source)
    moved = program(tmp_path / "b", flags, source.replace("one", "two"))
    changed = program(tmp_path / "c", flags, source.replace("0.37", "0.38"))
    assert statuses(compared(first, moved))["host"] == "same"
    assert aspects(compared(first, changed))["host"][1].endswith("but other constants")
