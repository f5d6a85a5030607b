"""Advice for built files fits their compiler: the flags that it names make the finding go."""

import pytest

from tests.binary.builds import sh
from tests.binary.device.writers import cubin
from tests.support import check, need, rules_in, write_tree

RUST = """#[inline(never)]
fn show(n: usize) { println!("{n}"); }
fn main() { show(std::env::args().count()); println!("done"); }
"""
GO = "package main\n\nfunc main() { println(1) }\n"


def advice(directory, path="app"):
    findings = check("--role", "profile", path, cwd=directory)["findings"]
    return {finding["rule"]: finding["help"] for finding in findings}


def test_rust(tmp_path):
    write_tree(tmp_path, {"main.rs": RUST})
    sh(tmp_path, "rustc main.rs -o app")
    assert "--release" in advice(tmp_path)["unoptimized"]
    sh(tmp_path, "rustc -O main.rs -o app")
    said = advice(tmp_path)
    assert "-C force-frame-pointers=yes" in said["no-frame-pointers"]
    assert "-C debuginfo=1" in said["no-debug-info"]
    sh(tmp_path, "strip app")
    assert "strip = false" in advice(tmp_path)["stripped"]
    sh(tmp_path, "rustc -O -C force-frame-pointers=yes -C debuginfo=1 main.rs -o app")
    assert not advice(tmp_path)


@pytest.mark.parametrize(
    ("flag", "rule", "named"),
    [
        ("-ldflags=-s", "stripped", "-ldflags"),
        ("-gcflags=-N", "unoptimized", "-gcflags"),
        ("-race", "instrumented", "-race"),
        ("", "", ""),
    ],
)
def test_go(tmp_path, flag, rule, named):
    need("gcc")  # -race links with it
    sh(write_tree(tmp_path, {"main.go": GO}), f"go build {flag} -o app main.go")
    said = advice(tmp_path)
    assert "gobuildid" in said.pop("no-build-id", "gobuildid")
    assert {name: named in text for name, text in said.items()} == ({rule: True} if rule else {})
    assert not check("app", cwd=tmp_path)["unknown"]


def test_clang(tmp_path):
    command = "clang -O2 -fno-omit-frame-pointer -shared -fPIC work.c -o app"
    sh(tmp_path, command)
    flags = advice(tmp_path)["no-debug-info"].split("`")[1]
    sh(tmp_path, f"{command} {flags}")
    assert not rules_in(check("--role", "profile", "app", cwd=tmp_path))


@pytest.mark.parametrize(
    ("name", "prefix", "for_debug", "for_lines"),
    [
        (
            f"{'ab' * 20}.cubin",
            b"cd" * 20,
            "CUPY_CUDA_COMPILE_WITH_DEBUG",
            'options=("-lineinfo",)',
        ),
        (".cupy/kernel_cache/k", b"cd" * 20 + b"\x93CUPYNE\0\1\0\0\0\2\0\0\0_Z", "CUPY_", "CUPY_"),
        (f"{'Q7' * 26}/add.cubin", b"", "DISABLE_PTXAS_OPT", "TRITON_DISABLE_LINE_INFO"),
        ("plain.cubin", b"", "in place of `-G`", "rebuild with `-lineinfo`"),
    ],
)
def test_a_jit_cache(tmp_path, name, prefix, for_debug, for_lines):
    write_tree(tmp_path, {f"app/{name}": prefix + cubin(options="-g")})
    said = advice(tmp_path, f"app/{name}")
    assert for_debug in said["device-debug"]
    assert for_lines in said["no-lineinfo"]
