"""`check` under Windows Python, in Wine, says what it says on Linux."""

import json
import shutil
import subprocess

import pytest

from tests.support import REPOSITORY, SAMPLES, buildaudit, need, run, write_tree

GLOBBED = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(p C CUDA)\n"
    "file(GLOB_RECURSE all src/*.cu)\nadd_library(p ${all})\nadd_subdirectory(vendor/z)\n",
    "src/deep/k.cu": "",
    "vendor/z/CMakeLists.txt": "add_library(z z.c)",
    "examples/Makefile": "include $(abspath ../flags.mk)\na: ; cc $(F) a.c\n",
    "flags.mk": "F = -s\r\n",
    "buildaudit.toml": 'exclude = ["old/dir"]',
    "old/dir/Makefile": "a: ; cc -s a.c\n",
}


def on_windows(*arguments, cwd):
    argv = [need("windows-python", "wine"), "-m", "buildaudit", *arguments]
    script = ["env", f"PYTHONPATH=Z:{REPOSITORY}", "BUILDAUDIT_TRACEBACK=1", *argv]
    return subprocess.run(script, cwd=cwd, input="", capture_output=True, text=True)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("windows")
    shutil.copytree(SAMPLES, root, dirs_exist_ok=True)
    write_tree(root / "globbed", GLOBBED)
    write_tree(root, {"dist/sub/a.c": "int main() {}"})
    run("gcc", "-s", "a.c", "-o", "app", cwd=root / "dist/sub")
    run("zip", "-qr", "a.zip", "sub", cwd=root / "dist")
    return root


@pytest.mark.parametrize("output_format", ["json", "sarif"])
def test_the_samples(tree, output_format):
    names = sorted(path.name for path in tree.iterdir() if path.is_dir())
    arguments = ("check", "--format", output_format, *names)
    windows, linux = on_windows(*arguments, cwd=tree), buildaudit(*arguments, cwd=tree)
    assert (windows.returncode, windows.stderr) == (1, "")
    assert json.loads(windows.stdout) == json.loads(linux.stdout)


def test_a_config_a_cache_and_backslashes(tree):
    expected = buildaudit("check", "-v", "examples", ".", cwd=tree / "globbed").stdout
    for _ in range(2):
        result = on_windows("check", "-v", "--cache", ".\\examples\\", ".", cwd=tree / "globbed")
        assert result.stdout == expected, result.stderr


def test_a_command_that_needs_linux(tree):
    result = on_windows("split", "dist", cwd=tree)
    assert (result.returncode, result.stderr) == (2, "error: `buildaudit split` needs Linux\n")
