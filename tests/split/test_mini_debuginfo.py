"""With --mini-debuginfo the shipped file names its functions, with no debug file at hand."""

import lzma

import pytest
from elftools.elf.elffile import ELFFile

from buildaudit.model.split import SplitOptions
from buildaudit.split.run import split as split_in_process
from tests.split.support import (
    OFFLINE,
    WHEEL,
    address_of,
    assert_sound,
    gdb,
    in_tree,
    left_alone,
    put,
    split,
    unpack,
    wrapped_objcopy,
    write_wheel,
)
from tests.support import check, need, rules_in, run

MINI = ("--mini-debuginfo", "--store", "symbols")


def mini_symbols(binary, tmp_path):
    with open(binary, "rb") as file:
        packed = ELFFile(file).get_section_by_name(".gnu_debugdata").data()
    (tmp_path / "mini").write_bytes(lzma.decompress(packed))
    return {line.split()[-1] for line in run("nm", tmp_path / "mini").splitlines()}


@pytest.mark.parametrize("tool", ["objcopy", "llvm-objcopy", "built-in"])
def test_gdb_and_elfutils_name_a_static_function(app, tmp_path, monkeypatch, tool):
    run("objcopy", "--add-section", f".gnu_debugdata={__file__}", app)  # to be replaced
    original = put(app, tmp_path / "original")
    if tool == "built-in":
        monkeypatch.setattr("buildaudit.split.pair._STREAMED_BYTES", 0)
        options = SplitOptions(store=str(tmp_path / "symbols"), mini_debuginfo=True)
        assert split_in_process([str(app)], options).results[0].tool == tool
    else:
        split("app", *MINI, "--objcopy", need(tool), cwd=tmp_path)
    assert run(app) == "42\n"
    assert_sound(app, in_tree(tmp_path / "symbols", app), original)
    address = hex(address_of(original))
    assert gdb(app, f"info symbol {address}").startswith("hidden in section .text")
    assert run("eu-addr2line", "-S", "-e", app, address, env=OFFLINE).startswith("hidden")
    assert "Line 4" in gdb(app, "info line hidden", store=tmp_path / "symbols")


def test_check_reads_it_as_names_without_lines(library, tmp_path):
    wheel = write_wheel(tmp_path / WHEEL, {"demo/x.so": library})
    split(WHEEL, *MINI, cwd=tmp_path)
    names = mini_symbols(unpack(tmp_path / "site", wheel) / "demo/x.so", tmp_path)
    assert "hidden" in names and not names & {"api", "sink"}  # exported, and not a function
    lacks = {"stripped", "no-debug-info"}
    assert rules_in(check(WHEEL, cwd=tmp_path)) & lacks == {"no-debug-info"}
    assert not rules_in(check(WHEEL, "--debug-dir", "symbols", cwd=tmp_path)) & lacks


@pytest.mark.parametrize("target", ["i386-linux", "powerpc64-linux"])
def test_other_classes_and_byte_orders(tmp_path, target):
    need("ld.lld", "llvm-objcopy")
    (tmp_path / "a.c").write_text("static int f(int x) { return x; } int g(void) { return f(1); }")
    flags = ["-g", "-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id"]
    run("clang", f"--target={target}", *flags, "a.c", "-o", "a.so", cwd=tmp_path)
    split("a.so", *MINI, cwd=tmp_path)
    assert "f" in mini_symbols(tmp_path / "a.so", tmp_path)


def test_a_harmed_section_is_not_shipped(app, tmp_path):
    harm = "if not is_debug: data[data.index(b'\\xfd7zXZ') + 40] ^= 1"
    tool = wrapped_objcopy(tmp_path / "tool", harm)
    assert "unreadable" in left_alone("app", "--mini-debuginfo", "--objcopy", tool, cwd=tmp_path)


def test_a_file_that_was_split_without_it_says_so(app, tmp_path):
    split("app", cwd=tmp_path)
    assert (
        "without MiniDebugInfo" in split("app", "--mini-debuginfo", cwd=tmp_path)["app"]["notes"][0]
    )
