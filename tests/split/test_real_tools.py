"""After a split the program runs, and gdb, addr2line and perf still know its static functions."""

import json
import subprocess

import pytest

from tests.split.support import (
    HIDDEN_LINE,
    OFFLINE,
    assert_resolves,
    assert_sound,
    call_library,
    in_tree,
    put,
    section_names,
    split,
)
from tests.support import buildaudit, check, need, rules_in, run, unavailable

GDB_QUESTION = ["-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "info line hidden"]


def gdb_knows_hidden(*argv, cwd):
    need("gdb")
    result = subprocess.run(argv, cwd=cwd, capture_output=True, text=True)
    return 'Line 4 of "app.c"' in result.stdout and "<hidden>" in result.stdout


def perf_report(directory, prepare="true"):
    need("perf")
    env = {**OFFLINE, "HOME": str(directory)}  # perf's cache of debug files is under it
    if subprocess.run(
        ["perf", "stat", "-e", "cpu-clock:u", "true"], capture_output=True
    ).returncode:
        unavailable("the right to use perf")
    run("sh", "-c", prepare, cwd=directory, env=env)
    record = [
        "perf",
        "record",
        "-e",
        "cpu-clock:u",
        "-F",
        "200",
        "-o",
        "perf.data",
        "./app",
        "200000000",
    ]
    run(*record, cwd=directory, env=env)
    return run(
        "perf",
        "report",
        "-i",
        "perf.data",
        "--stdio",
        "--sort",
        "symbol,srcline",
        cwd=directory,
        env=env,
    )


@pytest.mark.parametrize("options", [(), ("--compress",)])
def test_every_tool_finds_the_debug_file_beside_the_binary(app, program, tmp_path, options):
    split("app", *options, cwd=tmp_path)
    assert run(app) == "42\n"
    assert_sound(app, tmp_path / "app.debug", program)
    assert_resolves(app, program)
    assert gdb_knows_hidden("gdb", *GDB_QUESTION, "app", cwd=tmp_path)
    report = perf_report(tmp_path)
    assert "hidden" in report and HIDDEN_LINE in report


def test_the_printed_commands_make_gdb_and_perf_use_a_tree(app, program, tmp_path):
    result = buildaudit("split", "app", "--debug-dir", "my $ymbols", "--format=json", cwd=tmp_path)
    commands = json.loads(result.stdout)["commands"]
    assert_sound(app, in_tree(tmp_path / "my $ymbols", app), program)
    assert not gdb_knows_hidden("gdb", *GDB_QUESTION, "app", cwd=tmp_path)
    told = ["sh", "-c", commands["gdb"] + ' "$@"', "sh", *GDB_QUESTION]
    assert gdb_knows_hidden(*told, cwd=tmp_path)
    assert "hidden" not in perf_report(tmp_path)
    report = perf_report(tmp_path, prepare=commands["perf"])
    assert "hidden" in report and HIDDEN_LINE in report
    text = buildaudit("split", "app", "--debug-dir", "my $ymbols", cwd=tmp_path).stdout
    assert commands["gdb"] in text and commands["perf"] in text


@pytest.mark.parametrize(
    ("compiler", "flags", "options"),
    [
        ("gcc", ("-no-pie",), ()),
        ("gcc", ("-static",), ()),
        ("gcc", ("-gz",), ()),
        ("gcc", ("-gz",), ("--objcopy", "llvm-objcopy")),
        ("gcc", ("-gdwarf-4", "-fuse-ld=gold", "-Wl,--gdb-index"), ()),
        ("clang", ("-fuse-ld=lld",), ()),
        ("clang", ("-fuse-ld=lld",), ("--objcopy", "llvm-objcopy", "--compress")),
    ],
)
def test_other_toolchains(build, tmp_path, compiler, flags, options):
    need("llvm-objcopy", "ld.lld", "ld.gold")
    original = build(*flags, compiler=compiler)
    app = put(original, tmp_path / "app")
    split("app", *options, cwd=tmp_path)
    assert run(app) == "42\n"
    assert_sound(app, tmp_path / "app.debug", original)
    assert_resolves(app, original)


@pytest.mark.parametrize("target", ["i386-linux", "powerpc64-linux", "armv7-linux-gnueabihf"])
def test_other_classes_and_byte_orders(tmp_path, target):
    need("ld.lld", "llvm-objcopy", "objcopy")
    (tmp_path / "a.c").write_text("static int f(int x) { return x; } int g(void) { return f(1); }")
    flags = ["-g", "-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id"]
    run("clang", f"--target={target}", *flags, "a.c", "-o", "original", cwd=tmp_path)
    run(
        "patchelf", "--set-rpath", "/a/longer/path", "--output", "patched", "original", cwd=tmp_path
    )
    for name in ("original", "patched"):
        library = put(tmp_path / name, tmp_path / f"{name}.so")
        split(library, cwd=tmp_path)
        assert_sound(library, f"{library}.debug", tmp_path / name)


def test_aarch64_on_any_machine(build, tmp_path):
    original = build(compiler="aarch64-linux-gnu-gcc")
    app = put(original, tmp_path / "app")
    split("app", cwd=tmp_path)
    assert_sound(app, tmp_path / "app.debug", original)
    assert_resolves(app, original, "aarch64-linux-gnu-addr2line")


def test_gpu_code_and_its_lines_stay_in_the_binary(tmp_path):
    need("g++", "objcopy", "nvdisasm")
    (tmp_path / "k.cu").write_text("__global__ void k(int *p) { *p = 1; }\nint main() {}\n")
    run("nvcc", "-g", "-lineinfo", "-arch=sm_80", "k.cu", "-o", "app", cwd=tmp_path)
    original = put(tmp_path / "app", tmp_path / "original")
    split("app", cwd=tmp_path)
    assert_sound(tmp_path / "app", tmp_path / "app.debug", original)
    dump = run("cuobjdump", "-elf", "app", cwd=tmp_path)
    assert ".debug_line" in dump and dump == run("cuobjdump", "-elf", original)


@pytest.mark.parametrize("flags", [("-shared", "-fPIC"), (), ("-no-pie",)])
@pytest.mark.parametrize(
    ("patches", "options"), [(1, ()), (3, ("--keep-symbols",)), (3, ("--objcopy", "objcopy"))]
)
def test_what_patchelf_touched_still_loads(build, tmp_path, patches, flags, options):
    patched = put(build(*flags), tmp_path / "patched")
    edits = (
        ["--set-rpath", "/" + "a" * 40],
        ["--add-needed", "libm.so.6"],
        ["--set-rpath", "b" * 90],
    )
    for edit in edits[:patches]:
        run("patchelf", *edit, patched)
    app = put(patched, tmp_path / "app")
    split("app", *options, cwd=tmp_path)
    assert (call_library(app) if "-shared" in flags else run(app)) == "42\n"
    assert_resolves(app, patched)
    assert (
        run("readelf", "-dW", app).split("\n")[2:] == run("readelf", "-dW", patched).split("\n")[2:]
    )
    assert b"app.c\0" not in app.read_bytes() or "--keep-symbols" in options
    if "--keep-symbols" in options:
        assert run("nm", app) == run("nm", patched)
    else:
        assert_sound(app, tmp_path / "app.debug", patched)
    run("patchelf", "--set-rpath", "c" * 200, app)
    assert (call_library(app) if "-shared" in flags else run(app)) == "42\n"


@pytest.mark.parametrize("page", [0x1000, 0x10000, 0x200000])
def test_a_patched_library_shrinks_and_can_be_linked_and_debugged(build, tmp_path, page):
    original = build("-shared", "-fPIC", "-g3", "-Wl,-z,noseparate-code", f"-zmax-page-size={page}")
    library = put(original, tmp_path / "libapp.so")
    for size in (40, 80, 120):
        run("patchelf", "--set-rpath", "a" * size, library)
    patched = put(library, tmp_path / "patched")
    split("libapp.so", "--objcopy", "objcopy", cwd=tmp_path)
    assert_sound(library, tmp_path / "libapp.so.debug", patched)
    assert library.stat().st_size < patched.stat().st_size or page > 0x1000
    assert b"__STDC_VERSION__" in patched.read_bytes()
    assert b"__STDC_VERSION__" not in library.read_bytes()
    run("gcc", "-L.", "-lapp", "-Wl,-rpath,$ORIGIN", "-o", "app", cwd=tmp_path)
    assert run(tmp_path / "app") == "42\n"
    assert gdb_knows_hidden("gdb", *GDB_QUESTION, library, cwd=tmp_path)


def test_keep_symbols_leaves_names_in_the_shipped_file(app, program, tmp_path):
    split("app", "--keep-symbols", cwd=tmp_path)
    assert " t hidden" in run("nm", app)
    assert ".debug_info" not in section_names(app)
    assert_resolves(app, program)


def test_compress_shrinks_the_debug_file(build, tmp_path):
    for name, options in ("plain", ()), ("packed", ("--compress",)):
        split(put(build("-g3"), tmp_path / name), *options, cwd=tmp_path)
    assert (tmp_path / "packed.debug").stat().st_size < (tmp_path / "plain.debug").stat().st_size


@pytest.mark.parametrize("options", [(), ("--debug-dir", "symbols")])
def test_check_accepts_the_result(app, tmp_path, options):
    split("app", *options, cwd=tmp_path)
    assert not rules_in(check("app", *options, cwd=tmp_path)) & {"stripped", "bad-debug-file"}
    next(tmp_path.rglob("*.debug")).unlink()
    assert rules_in(check("app", *options, cwd=tmp_path)) & {"stripped", "bad-debug-file"}
