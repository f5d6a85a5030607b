"""`--cache` gives the same report as a cold run, whatever has happened to the files or to it."""

import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buildaudit import check
from buildaudit.audit import cache, sources
from tests.support import buildaudit, write_tree

FILES = {
    "Makefile": "-include local.mk\nSOURCES = $(wildcard src/*.c*)\n"
    "app: ; nvcc -O2 $(FLAGS) @args $(SOURCES) -o $@\n\t$(MAKE) -C sub\n",
    "args": "",
    "src/a.c": "",
    "sub/Makefile": "lib: ; cc -O2 -shared x.c -o $@\n",
    "c/CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(p C CUDA)\n"
    "include(opt.cmake OPTIONAL)\nfile(GLOB_RECURSE all *.c *.cu)\nadd_executable(p ${all})\n"
    "if(IS_DIRECTORY ${CMAKE_SOURCE_DIR}/deep)\nadd_link_options(-s)\nendif()\n",
    "c/a.c": "",
}
# For each file, what it may come to hold. None deletes it.
CHANGES = {
    "local.mk": [
        None,
        "FLAGS = -G\n",
        "FLAGS = -g\n",
        "# buildaudit: ignore[device-debug]\nFLAGS = -G\n",
    ],
    "args": [None, "", "-lineinfo", "-Xlinker -s"],
    "src/k.cu": [None, ""],
    "sub/Makefile": [None, FILES["sub/Makefile"], "lib: ; cc -s -shared x.c -o $@\n", "ifdef X\n"],
    "sub/GNUmakefile": [None, "lib: ; cc -O0 -shared x.c -o $@\n"],
    "c/opt.cmake": [None, "add_compile_options(-g)\n", "add_compile_options(-G)\n"],
    "c/deep/k.cu": [None, ""],
    "c/CMakePresets.json": [
        None,
        '{"version": 3, "configurePresets": [{"name": "profile", "binaryDir": "b"}]}',
    ],
    "setup.py": [None, "from setuptools import *\nsetup(ext_modules=[Extension('e', ['e.c'])])\n"],
    "pkg/jit.py": [None, "import cupy\ncupy.RawKernel('', 'k')\n", "x = 1\n"],
    "buildaudit.toml": [None, '[defines]\nFLAGS = "-G"\n', '[roles.builds]\napp = "profile"\n'],
}
EDITS = [(path, content) for path, contents in CHANGES.items() for content in contents]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(write_tree(tmp_path / "project", FILES))
    return tmp_path / "project"


def entries(project):
    return sorted(project.parent.glob("cache/buildaudit/check/*"))


@settings(max_examples=25)
@given(edits=st.lists(st.sampled_from(EDITS), min_size=3, max_size=8))
def test_the_report_is_the_same_after_any_edits(project, edits):
    """The cache is kept from one example to the next, and the files' times never move."""
    for name in os.listdir():
        (shutil.rmtree if os.path.isdir(name) else os.unlink)(name)
    write_tree(project, FILES)
    for path, content in edits:
        if content is None:
            (project / path).unlink(missing_ok=True)
        else:
            write_tree(project, {path: content})
            os.utime(path, (0, 0))
        assert check(cache=True) == check()


def test_only_the_root_that_changed_is_read_again(project, monkeypatch):
    check(cache=True)
    read, read_project = [], sources.read_project
    monkeypatch.setattr(
        sources,
        "read_project",
        lambda path, request: read.append(path) or read_project(path, request),
    )
    write_tree(project, {"src/a.c": "int main() {}"})
    check(cache=True)
    assert not read
    write_tree(project, {"c/opt.cmake": ""})
    check(cache=True)
    assert read == [str(project / "c/CMakeLists.txt")]


@pytest.mark.parametrize(
    "options", [{"role": "profile"}, {"select": ["stripped"]}, {"arch": "sm_90"}]
)
def test_options_have_entries_of_their_own(project, options):
    write_tree(project, {"src/k.cu": ""})
    check(cache=True, select=["unoptimized"])
    check(cache=True)
    assert check(cache=True, **options) == check(**options)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[::-1]]
)
def test_a_damaged_entry_is_rebuilt(project, damage):
    expected = check(cache=True)
    for entry in entries(project):
        entry.write_bytes(damage(entry.read_bytes()))
    assert check(cache=True) == expected
    assert all(cache._load(entry) for entry in entries(project))


def test_an_entry_cannot_run_anything(project):
    class MakesDirectory:
        def __reduce__(self):
            return os.mkdir, (str(project / "made"),)

    expected, data = check(cache=True), pickle.dumps(MakesDirectory())
    for entry in entries(project):
        entry.write_bytes(cache._checksum(data) + data)
    assert check(cache=True) == expected
    assert not (project / "made").exists()


def test_the_cache_is_bounded(project, monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 3)
    for number in range(4):
        check(cache=True, defines={"N": str(number)})
    assert len(entries(project)) == 3


def test_a_cache_that_cannot_be_written_changes_nothing(project):
    (project.parent / "cache").write_text("a file")
    assert check(cache=True) == check()


def test_runs_at_once_agree_and_write_nothing_in_the_project(project):
    before = sorted(project.rglob("*"))
    with ThreadPoolExecutor(3) as pool:
        runs = pool.map(lambda _: buildaudit("check", "--cache", cwd=project).stdout, range(3))
    assert set(runs) == {buildaudit("check", cwd=project).stdout}
    assert entries(project)
    assert sorted(project.rglob("*")) == before
