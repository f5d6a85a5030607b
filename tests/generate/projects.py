"""Tiny projects to generate in, and what binutils says about the programs that they build."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from buildaudit.cli.generate import command
from tests.support import buildaudit, need, run, write_tree

LAUNCHER = ".buildaudit/launch.sh"
MAIN = """\
#include <stdio.h>
#ifndef GREETING
#define GREETING "hello"
#endif
int main(void) { puts(GREETING); return 0; }
"""
MAKEFILE = "app: main.c\n\tcc -O2 -s -o $@ main.c\n"
CMAKELISTS = """\
cmake_minimum_required(VERSION 3.19)
project(app C)
add_executable(app main.c)
target_link_options(app PRIVATE -s)
"""


def make_project(root, makefile=MAKEFILE, **files):
    return write_tree(root, {"Makefile": makefile, "main.c": MAIN, **files})


def cmake_project(root, more="", presets=None):
    write_tree(root, {"CMakeLists.txt": CMAKELISTS + more, "main.c": MAIN})
    if presets is not None:
        text = presets if isinstance(presets, str | bytes) else json.dumps(presets, indent=2) + "\n"
        write_tree(root, {"CMakePresets.json": text})
    return Path(root)


both_systems = pytest.mark.parametrize("project", [make_project, cmake_project])


def generate(root, *options):
    """The JSON result of a run, which must succeed."""
    with pytest.MonkeyPatch.context() as patch:  # starting Python would be most of a test's time
        patch.chdir(root)
        result = CliRunner().invoke(command, ["--format", "json", *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def refusal(root, *options):
    """The one line with which generate refuses, having written nothing."""
    before = snapshot(root)
    result = buildaudit("generate", *options, cwd=root)
    assert (result.returncode, result.stdout) == (2, ""), result.stdout
    assert snapshot(root) == before
    (line,) = result.stderr.splitlines()
    return line


def snapshot(root):
    return {path: path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


def need_build_tools():
    """What every generated build runs."""
    need("bash", "cc", "as", "ld", "strip", "make", "tar", "sed", "grep", "xargs")


def build_preset(root, name="profile", *options, cmake="cmake", env=None):
    need_build_tools()
    if any("Ninja" in option for option in options):
        need("ninja")
    run(cmake, "--preset", name, *options, cwd=root, env=env)
    run(cmake, "--build", "--preset", name, cwd=root, env=env)


def copy_in(root, directory="build-profile"):
    """Where `make profile` builds."""
    return Path(root, directory, "tree")


def sections(path):
    return set(re.findall(r"\] (\.\S+)", run("readelf", "-SW", path)))


def is_stripped(path):
    return not sections(path) & {".symtab", ".debug_line"}


def is_profilable(path):
    """Names, lines, a build-id, and a frame pointer in main()."""
    if not sections(path) >= {".symtab", ".debug_line", ".note.gnu.build-id"}:
        return False
    code = run("objdump", "--disassemble=main", "--no-show-raw-insn", path)
    return bool(re.search(r"mov +%rsp,%rbp|mov\s+x29, sp", code))


def sass(path):
    """Every GPU instruction in the file, with its encoding."""
    need("nvdisasm")
    return re.findall(r"^\s+/\*.*", run("cuobjdump", "-sass", path), re.MULTILINE)
