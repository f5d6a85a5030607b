import os
import shutil

import pytest

from tests.binary import writers
from tests.engine.projects import SOUND, app, goal
from tests.support import buildaudit, check, run, write_tree

STRIPPED = goal("app:", f"gcc {SOUND} -s main.c -o app")


@pytest.fixture(scope="module")
def stripped_program(tmp_path_factory):
    directory = write_tree(
        tmp_path_factory.mktemp("program"),
        {"a.c": 'int puts(const char *);\nint main(void) { return puts("a") + 1; }'},
    )
    run("gcc", "-O2", "-s", "a.c", cwd=directory)
    return (directory / "a.out").read_bytes()


def stripped_paths(*arguments, cwd):
    return [f["path"] for f in check("--select", "stripped", *arguments, cwd=cwd)["findings"]]


@pytest.fixture
def tree(tmp_path, stripped_program):
    files = {"Makefile": app(), "main.c": "", ".gitignore": "dist/\nold/\n*.so\n"}
    files[".gitmodules"] = '[submodule "x"]\n\tpath = libs/theirs\n'
    for name in ("tools", "third_party/x", "deps", ".cache", "old", "libs/theirs"):
        files[f"{name}/Makefile"] = STRIPPED
    for name in ("dist/.libs/a.so", "dist/vendor/b", "out/c.so", "bin/notes.txt"):
        files[name] = stripped_program
    run("git", "init", "-q", cwd=write_tree(tmp_path, files))
    return tmp_path


def test_a_source_tree_is_walked_without_the_ignored_hidden_and_vendored(tree):
    assert stripped_paths(cwd=tree) == ["bin/notes.txt", "tools/Makefile"]
    assert len(stripped_paths(tree.name, cwd=tree.parent)) == 2


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        ("dist", ["dist/.libs/a.so", "dist/vendor/b"]),
        ("out", ["out/c.so"]),
        ("old", ["old/Makefile"]),
        ("third_party", ["third_party/x/Makefile"]),
        ("deps/Makefile", ["deps/Makefile"]),
    ],
)
def test_what_is_named_is_read_whole(tree, named, expected):
    assert stripped_paths(named, cwd=tree) == expected


def test_git_runs_none_of_the_repositorys_programs(tree):
    run("git", "config", "core.fsmonitor", "touch ran", cwd=tree)
    run("git", "-c", "core.fsmonitor=", "add", "Makefile", cwd=tree)
    assert stripped_paths(cwd=tree)
    assert not (tree / "ran").exists()


def test_a_makefile_that_another_reaches_is_not_a_root(tmp_path):
    files = {
        "Makefile": goal("all:", f"$(MAKE) -C src CFLAGS='{SOUND}'"),
        "src/Makefile": goal("app:", "gcc $(CFLAGS) main.c -o app"),
    }
    report = check(cwd=write_tree(tmp_path, files))
    assert ({b["path"] for b in report["builds"]}, report["findings"]) == ({"Makefile"}, [])


@pytest.mark.parametrize(
    ("first", "second"), [("GNUmakefile", "makefile"), ("makefile", "Makefile")]
)
def test_only_the_makefile_that_make_would_read_is_a_root(tmp_path, first, second):
    assert stripped_paths(cwd=write_tree(tmp_path, {first: STRIPPED, second: STRIPPED})) == [first]


def test_a_named_file_is_known_by_its_content(tmp_path):
    assert stripped_paths("rules.txt", cwd=write_tree(tmp_path, {"rules.txt": STRIPPED}))


def test_links_loops_fifos_spaces_and_accents(tmp_path, stripped_program):
    write_tree(tmp_path, {"mon été/Makefile": STRIPPED, "lib/libz.so.1": stripped_program})
    os.symlink(".", tmp_path / "loop")
    os.symlink("self", tmp_path / "self")
    os.symlink("nowhere", tmp_path / "Makefile")
    os.symlink("mon été", tmp_path / "alias")
    os.symlink("libz.so.1", tmp_path / "lib/libz.so")
    os.mkfifo(tmp_path / "pipe")
    assert stripped_paths(cwd=tmp_path) == ["lib/libz.so.1", "mon été/Makefile"]


def test_objects_with_one_fault_make_one_finding(tmp_path):
    write_tree(tmp_path, {"a.c": "int g(void);\nint f(void) { return g() + 1; }"})
    run("gcc", "-O2", "-c", "a.c", cwd=tmp_path)
    for name in ("b.o", "c.o"):
        shutil.copy(tmp_path / "a.o", tmp_path / name)
    run("ar", "rc", "lib.a", "a.o", "b.o", cwd=tmp_path)
    findings = check("--select", "no-debug-info", cwd=tmp_path)["findings"]
    assert [finding["path"].partition("!")[0] for finding in findings] == ["a.o", "lib.a"]


def test_an_odd_archive_among_the_sources_stops_no_commit(tmp_path):
    write_tree(tmp_path, {"Makefile": app(), "main.c": "", "data/cut.zip": b"PK\x03\x04" * 9})
    assert [remark["path"] for remark in check(cwd=tmp_path)["unknown"]] == ["data/cut.zip"]
    assert buildaudit("check", "data", cwd=tmp_path).returncode == 2


def test_a_windows_file_among_the_sources_is_judged_only_when_named(tmp_path):
    write_tree(tmp_path, {"Makefile": app(), "main.c": "", "bin/glut.dll": writers.pe()})
    report = check(cwd=tmp_path)
    assert not report["artifacts"]
    assert [each["path"] for each in report["skipped"]] == ["bin/glut.dll"]
    assert check("bin", cwd=tmp_path)["artifacts"]
