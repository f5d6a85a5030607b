"""What `check` says of built files: the names, and advice that fits the file."""

import json

import pytest

from tests.binary.builds import PROGRAM, sh
from tests.binary.device.writers import cubin
from tests.binary.test_pe_macho import LINK, SOURCE, WINDOWS, dylib
from tests.support import buildaudit, write_tree


def findings(directory, *arguments):
    result = buildaudit("check", "--format", "json", *arguments, cwd=directory)
    return {finding["rule"]: finding for finding in json.loads(result.stdout)["findings"]}


def test_a_dll_is_told_of_pdb_files(tmp_path):
    sh(write_tree(tmp_path, {"lib.c": SOURCE}), WINDOWS, LINK)
    (finding,) = findings(tmp_path, "lib.dll").values()
    assert finding["message"] == "it has no symbols, and names no PDB"
    assert "/DEBUG" in finding["help"]


def test_a_dylib_is_told_of_dsymutil(tmp_path):
    dylib(write_tree(tmp_path, {"lib.c": SOURCE}))
    sh(tmp_path, "llvm-strip -x lib.dylib -o bare.dylib")
    for name, rule in (("lib.dylib", "no-debug-info"), ("bare.dylib", "stripped")):
        (finding,) = findings(tmp_path, name).values()
        assert (finding["rule"], "dsymutil" in finding["help"]) == (rule, True)


def test_a_split_file_is_not_told_to_be_split(tmp_path):
    sh(tmp_path, f"gcc -O2 -g {PROGRAM} -o app")
    buildaudit("split", "app", "--debug-dir", "symbols", cwd=tmp_path)
    assert "--debug-dir" in findings(tmp_path, "app")["stripped"]["help"]


def test_the_missing_architecture_is_the_one_advised(tmp_path):
    write_tree(tmp_path, {"a.cubin": cubin(sm=90)})
    finding = findings(tmp_path, "a.cubin", "--arch", "sm_86")["missing-arch"]
    assert "`-gencode arch=compute_86,code=sm_86`" in finding["help"]


@pytest.mark.parametrize(
    ("count", "ending"), [(2, ": f0 and f1"), (150, ": f0, f1, f2 and others")]
)
def test_offenders_are_named_and_not_miscounted(tmp_path, count, ending):
    source = "".join(f"int f{n}() {{ return g() + 1; }}" for n in range(count))
    sh(write_tree(tmp_path, {"f.c": f"int g(); {source}"}), "gcc -O1 -shared -fPIC f.c -o lib.so")
    assert findings(tmp_path, "lib.so")["no-frame-pointers"]["message"].endswith(ending)


def test_a_long_offender_is_shortened(tmp_path):
    source = f"int g(); int {'f' * 200}() {{ return g() + 1; }} int h() {{ return g() + 2; }}"
    sh(write_tree(tmp_path, {"f.c": source}), "gcc -O1 -shared -fPIC f.c -o lib.so")
    assert findings(tmp_path, "lib.so")["no-frame-pointers"]["message"].endswith("fff... and h")


def test_a_file_that_could_not_be_read_is_not_counted_as_audited(tmp_path):
    write_tree(tmp_path, {"cut.cubin": cubin()[:-9], "whole.cubin": cubin()})
    result = buildaudit("check", "cut.cubin", "whole.cubin", cwd=tmp_path)
    assert (result.returncode, "Audited 1 built file " in result.stdout) == (2, True)


@pytest.mark.parametrize("content", [b"", b"<html>Not Found</html>"])
def test_a_wheel_that_is_no_archive_fails_a_release_and_not_a_source_tree(tmp_path, content):
    write_tree(tmp_path, {"dist/a.whl": content, "dist/b.cubin": cubin()})
    result = buildaudit("check", "dist", cwd=tmp_path)
    assert (result.returncode, result.stderr.startswith("error: dist/a.whl: ")) == (2, True)
    write_tree(tmp_path, {"Makefile": "app: a.c\n\tcc -O2 a.c -o app\n", "a.c": ""})
    result = buildaudit("check", ".", "--verbose", cwd=tmp_path)
    assert (result.returncode, "unknown: dist/a.whl" in result.stdout) == (0, True)
