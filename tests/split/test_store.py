"""A store has all that a debugger needs once the build is gone, and `dist` has only what ships."""

import json
import os
import shutil
import subprocess
import zipfile

import pytest

from tests.split.support import (
    MANIFEST,
    WHEEL,
    assert_right_record,
    assert_sound,
    build_id,
    gdb,
    in_tree,
    left_alone,
    put,
    snapshot,
    split,
    unpack,
    with_shared_dwarf,
    with_split_dwarf,
    write_wheel,
)
from tests.support import buildaudit, check, need, rules_in, run, write_tree

STORE = ("--store", "symbols")
LOST = {"stripped", "bad-debug-file"}


def manifest(directory):
    return json.loads((directory / "symbols" / MANIFEST).read_text())["files"]


@pytest.fixture
def dist(program, library, tmp_path):
    put(program, tmp_path / "dist/app")
    write_wheel(tmp_path / "dist" / WHEEL, {"demo/libx.so": library})
    return tmp_path / "dist"


@pytest.mark.parametrize("split_before", [False, True])
def test_only_what_ships_is_left(dist, program, library, tmp_path, split_before):
    if split_before:
        split("dist", cwd=tmp_path)
    results = split("dist", *STORE, cwd=tmp_path)
    assert sorted(os.listdir(dist)) == ["app", WHEEL]
    assert_sound(dist / "app", in_tree(tmp_path / "symbols", program), program)
    member = unpack(tmp_path / "site", dist / WHEEL) / "demo/libx.so"
    stored = in_tree(tmp_path / "symbols", library)
    assert_sound(member, stored, library)
    assert_right_record(dist / WHEEL)
    assert tmp_path / results[f"dist/{WHEEL}!demo/libx.so"]["debug_file"] == stored
    assert not rules_in(check("dist", "--debug-dir", "symbols", cwd=tmp_path)) & LOST
    before = snapshot(tmp_path)
    again = split("dist", *STORE, cwd=tmp_path)
    assert {result["status"] for result in again.values()} == {"already-split"}
    assert snapshot(tmp_path) == before


def test_a_dry_run_moves_nothing_and_an_output_directory_takes_nothing(dist, tmp_path):
    split("dist", cwd=tmp_path)
    before = snapshot(tmp_path)
    split("dist", *STORE, "--sources", "--dry-run", cwd=tmp_path)
    assert snapshot(tmp_path) == before
    split("dist", *STORE, "--output-dir", "out", cwd=tmp_path)
    assert before.items() <= snapshot(tmp_path).items()
    assert sorted(os.listdir(tmp_path / "out")) == ["app", WHEEL]


def test_debug_data_that_the_store_lacks_stays(dist, other_program, tmp_path):
    split("dist", cwd=tmp_path)
    kept = snapshot(dist)
    put(other_program, dist / "app")
    write_wheel(dist / WHEEL, {"demo/libx.so": other_program})
    results = split("dist", *STORE, cwd=tmp_path)
    assert results["dist/app.debug"]["status"] == "skipped"
    assert {name for name, state in snapshot(dist).items() if state == kept[name]} == {
        "app.debug",
        "demo-1.0-py3-none-any.debug.zip",
        MANIFEST,
    }


def test_a_debug_file_that_the_store_only_links_to_stays(app, tmp_path):
    split("app", cwd=tmp_path)
    link = in_tree(tmp_path / "symbols", app)
    link.parent.mkdir(parents=True)
    link.symlink_to(tmp_path / "app.debug")
    split("app", *STORE, cwd=tmp_path)
    assert link.exists()


@pytest.mark.parametrize("option", ["--store", "--debug-dir"])
def test_the_manifest_lists_every_release(build, tmp_path, option):
    releases = [build(answer=answer) for answer in (42, 43, 42)]
    for number, release in enumerate(releases):
        put(release, tmp_path / "dist/app")
        write_wheel(tmp_path / "dist" / WHEEL, {f"demo/{number % 2}.so": release})
        split("dist", option, "symbols", cwd=tmp_path)
    entries = [entry for entry in manifest(tmp_path) if entry["build_id"]]
    assert [(e["file"][-4:], e["build_id"], "superseded" in e) for e in entries] == [
        ("/app", build_id(releases[1]), True),
        ("/app", build_id(releases[0]), False),
        ("0.so", build_id(releases[0]), False),
        ("1.so", build_id(releases[1]), True),
    ]
    for entry in entries:
        (name,) = entry.get("stored", [entry["debug_file"]])
        assert build_id(tmp_path / "symbols" / name) == entry["build_id"]


@pytest.mark.parametrize("link", ["{dist}/common", "common", "/usr/lib/debug/.dwz/demo.debug"])
def test_a_dwz_file_is_stored(build, tmp_path, link):
    dist = with_shared_dwarf(build, tmp_path / "dist", link.format(dist=tmp_path / "dist"))
    split("dist", *STORE, cwd=tmp_path)
    assert sorted(os.listdir(dist)) == ["one", "two"]
    assert 'Line 4 of "app.c"' in gdb(dist / "one", "info line hidden", store=tmp_path / "symbols")
    assert not rules_in(check("dist", "--debug-dir", "symbols", cwd=tmp_path)) & LOST


def test_a_dwz_file_stays_while_an_unsplit_binary_may_need_it(build, tmp_path):
    dist = with_shared_dwarf(build, tmp_path / "dist", "common")
    split("dist/one", *STORE, cwd=tmp_path)
    split("dist", *STORE, "--exclude", "two", cwd=tmp_path)
    assert "Line 4" in gdb(dist / "two", "info line hidden")


def test_a_store_refuses_a_binary_whose_dwz_file_is_gone(build, tmp_path):
    dist = with_shared_dwarf(build, tmp_path / "dist", str(tmp_path / "dist/common"))
    (dist / "common").unlink()
    assert "common, which was not found" in left_alone("dist/one", *STORE, cwd=tmp_path)


def test_a_dwp_file_is_stored_where_gdb_and_check_find_it(program, tmp_path):
    app = with_split_dwarf(program, tmp_path / "dist")
    results = split("dist/app", "dist/app.dwp", *STORE, cwd=tmp_path)
    assert os.listdir(app.parent) == ["app"] and not results["dist/app"]["notes"]
    assert "long rounds" not in gdb(app, "info scope hidden")
    assert "rounds is" in gdb(app, "info scope hidden", store=tmp_path / "symbols")
    assert not rules_in(check("dist", "--debug-dir", "symbols", cwd=tmp_path)) & LOST
    assert manifest(tmp_path)[0]["stored"][1].endswith(f"{build_id(app)[2:]}.dwp")


def test_two_releases_whose_dwp_files_share_a_name(program, tmp_path):
    old = with_split_dwarf(program, tmp_path / "old", "-Wl,--build-id=0xaa01")
    new = with_split_dwarf(program, tmp_path / "new", "-Wl,--build-id=0xaa02", "-O1")
    split("old", *STORE, cwd=tmp_path)
    again = shutil.copytree(new.parent, tmp_path / "again")
    split("new", *STORE, cwd=tmp_path)
    assert split("new", again, *STORE, cwd=tmp_path)["new/app"]["status"] == "already-split"
    for app in (old, new, again / "app"):
        assert os.listdir(app.parent) == ["app"]
        assert "rounds is" in gdb(app, "info scope hidden", store=tmp_path / "symbols")
    assert not rules_in(check("old", "new", "--debug-dir", "symbols", cwd=tmp_path)) & LOST


def test_a_dwp_file_of_another_build_is_not_stored(program, tmp_path):
    stale = with_split_dwarf(program, tmp_path / "old", "-O2").with_suffix(".dwp")
    app = with_split_dwarf(program, tmp_path / "dist")
    put(stale, app.with_suffix(".dwp"))
    notes = split("dist", *STORE, cwd=tmp_path)["dist/app"]["notes"]
    assert "app.dwp beside it is from another build" in notes[-1]
    assert list(tmp_path.glob("symbols/**/*.dwp")) == [] and app.with_suffix(".dwp").exists()


@pytest.fixture
def project(tmp_path):
    need("objcopy")
    files = {
        "project/src/main.c": '#include <stdlib.h>\n#include "half.h"\n#include "far.h"\n'
        "int main(int n, char **v) { return half(far(atoi(v[n]))); /* as released */ }\n",
        "project/include/half.h": "static int half(int n) { return n / 2; }\n",
        "project/unused.c": "",
        "elsewhere/far.h": "static int far(int n) { return n + 1; }\n",
    }
    return write_tree(tmp_path, files) / "project"


def compile_project(project, *flags, compiler="gcc"):
    (project / "dist").mkdir()
    includes = ["-Iinclude", f"-I{project.parent}/elsewhere"]
    run(compiler, "-g", *flags, *includes, "src/main.c", "-o", "dist/app", cwd=project)


def stored_sources(store):
    return sorted(path.name for path in (store / "sources").glob("*/**/*") if path.is_file())


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", ["-O2"]), ("gcc", ["-gdwarf-4"]), ("clang", []), ("gcc", ["-ffile-prefix-map={}=."])],
)
def test_gdb_shows_the_sources_when_the_project_is_gone(project, tmp_path, compiler, flags):
    compile_project(project, *(flag.format(project) for flag in flags), compiler=compiler)
    done = buildaudit(
        "split", "dist", "--store=../symbols", "--sources", "--format=json", cwd=project
    )
    assert stored_sources(tmp_path / "symbols") == ["half.h", "main.c"]
    assert not json.loads(done.stdout)["files"][0]["notes"]
    shutil.move(project / "dist", tmp_path)
    shutil.rmtree(project)
    need("gdb")
    command = json.loads(done.stdout)["commands"]["gdb"] + " -nx -batch -ex 'list main.c:4'"
    shown = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert "as released" in shown.stdout


def test_sources_that_have_moved_or_changed_are_mentioned(project, tmp_path):
    compile_project(project)
    moved = project.rename(tmp_path / "moved")
    arguments = ["dist", *STORE, "--sources"]
    assert "--source-root" in split(*arguments, cwd=moved)["dist/app"]["notes"][0]
    os.utime(moved / "src/main.c", (2**31, 2**31))
    notes = split(*arguments, "--source-root", f"{project}=.", cwd=moved)["dist/app"]["notes"]
    assert notes == ["is older than src/main.c, so the stored lines may not match its code"]
    before = snapshot(moved / "symbols")
    (moved / "src/main.c").write_text("edited")
    split(*arguments, "--source-root", f"{project}=.", cwd=moved)
    assert snapshot(moved / "symbols") == before


def test_a_symlink_does_not_bring_in_a_file_from_outside(project, tmp_path):
    (project / "include/far.h").symlink_to(tmp_path / "elsewhere/far.h")
    compile_project(project)
    split("dist", *STORE, "--sources", cwd=project)
    assert stored_sources(project / "symbols") == ["half.h", "main.c"]


@pytest.mark.parametrize("code", ["sm_80", "compute_80"])
def test_the_sources_of_gpu_code_are_stored(tmp_path, code):
    need("g++", "objcopy")
    files = {
        "twice.cuh": "__device__ inline int twice(int n) { return 2 * n; }\n",
        "k.cu": '#include "twice.cuh"\n__global__ void k(int *p) { *p = twice(*p); }\n',
    }
    flags = ["-lineinfo", "-shared", "-Xcompiler=-fPIC", "-cudart=none", "-arch=compute_80"]
    run("nvcc", *flags, f"-code={code}", "k.cu", "-o", "k.so", cwd=write_tree(tmp_path, files))
    split("k.so", *STORE, "--sources", cwd=tmp_path)
    assert stored_sources(tmp_path / "symbols") == ["k.cu", "twice.cuh"]


def test_a_wheel_that_was_split_into_the_store_gets_a_zip_on_request(dist, tmp_path):
    split("dist", *STORE, cwd=tmp_path)
    split("dist", "--debug-dir", "symbols", cwd=tmp_path)
    with zipfile.ZipFile(dist / "demo-1.0-py3-none-any.debug.zip") as archive:
        assert archive.namelist() == ["demo/libx.so.debug"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*STORE, "--debug-dir", "tree"], "give one of them"),
        (["--sources"], "needs a --store"),
        (["--source-root", "."], "is for --sources"),
        ([*STORE, "--sources", "--source-root", "/old=absent"], "not a directory"),
        (["--mini-debuginfo", "--keep-symbols"], "give one of them"),
    ],
)
def test_options_that_do_not_go_together(app, tmp_path, arguments, message):
    result = buildaudit("split", "app", *arguments, cwd=tmp_path)
    assert result.returncode == 2 and message in result.stderr
    assert os.listdir(tmp_path) == ["app"]


def test_a_dwp_file_follows_its_binary_to_an_output_directory(program, tmp_path):
    for flag in ("-O1", "-O2"):
        shutil.rmtree(tmp_path / "dist", ignore_errors=True)
        with_split_dwarf(program, tmp_path / "dist", flag)
        split("dist", "--output-dir", "out", cwd=tmp_path)
        assert "rounds is" in gdb(tmp_path / "out/app", "info scope hidden")
        assert not rules_in(check("out", cwd=tmp_path)) & LOST


def test_a_tar_file_that_holds_its_debug_files_is_already_split(app, tmp_path):
    split("app", cwd=tmp_path)
    run("tar", "-cf", "x.tar", "app", "app.debug", cwd=tmp_path)
    app.with_suffix(".debug").unlink()
    assert split("x.tar", *STORE, cwd=tmp_path)["x.tar"]["status"] == "already-split"
    assert in_tree(tmp_path / "symbols", app).exists()


def test_excluded_debug_data_stays(dist, tmp_path):
    split("dist", cwd=tmp_path)
    before = snapshot(dist)
    split("dist", *STORE, "--exclude", "*.debug", "--exclude", "*.zip", cwd=tmp_path)
    assert snapshot(dist) == before


def test_the_debug_file_beside_each_hard_link_is_moved(program, tmp_path):
    app = put(program, tmp_path / "dist/bin/app")
    os.link(app, tmp_path / "dist/twin")
    split("dist", cwd=tmp_path)
    split("dist", *STORE, cwd=tmp_path)
    assert sorted(snapshot(tmp_path / "dist")) == ["bin/app", "twin"]
