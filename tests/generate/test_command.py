"""What holds for every project: reruns, --diff, users' edits, the guide, bad input."""

import pytest

from tests.generate.projects import (
    LAUNCHER,
    MAKEFILE,
    both_systems,
    build_preset,
    cmake_project,
    copy_in,
    generate,
    is_profilable,
    make_project,
    refusal,
    snapshot,
)
from tests.support import buildaudit, need, run, write_tree

pytestmark = pytest.mark.usefixtures("build_tools")


def replace_in(path, old, new):
    text = path.read_bytes()
    assert old.encode() in text
    path.write_bytes(text.replace(old.encode(), new.encode()))


@both_systems
def test_the_diff_is_what_a_run_writes(tmp_path, project):
    patched, written = project(tmp_path / "a/p"), project(tmp_path / "b/p")
    for root in (patched, written):
        write_tree(root, {"CONTRIBUTING.md": "No last newline"})
    before = snapshot(patched)
    result = buildaudit("generate", "--diff", cwd=patched)
    assert (result.returncode, snapshot(patched)) == (1, before)
    (tmp_path / "change.diff").write_text(result.stdout)
    run("git", "apply", tmp_path / "change.diff", cwd=patched)
    generate(written)
    run("diff", "-r", patched, written)


@both_systems
def test_a_second_run_changes_nothing(tmp_path, project):
    need("cmake")
    first = buildaudit("generate", project(tmp_path / "my app"), cwd=tmp_path)
    assert "created my app/CONTRIBUTING.md" in first.stdout
    run("sh", "-c", first.stdout.splitlines()[-1], cwd=tmp_path)
    before = snapshot(tmp_path)
    assert "Nothing to change" in buildaudit("generate", "my app", cwd=tmp_path).stdout
    result = buildaudit("generate", "--diff", "my app", cwd=tmp_path)
    assert (result.returncode, result.stdout, snapshot(tmp_path)) == (0, "", before)


@both_systems
def test_nothing_generated_names_this_machine(tmp_path, project):
    generate(project(tmp_path))
    assert not [path for path, data in snapshot(tmp_path).items() if bytes(tmp_path) in data]


@both_systems
def test_the_guide_names_a_program_that_is_built(tmp_path, project):
    (build,) = generate(project(tmp_path))["builds"]
    need(build["system"])
    run("sh", "-c", build["command"], cwd=tmp_path)
    guide = (tmp_path / "CONTRIBUTING.md").read_text()
    program = guide.partition("perf.data -- ")[2].split()[0]
    assert run("sh", "-c", program, cwd=tmp_path) == "hello\n"
    assert all(text in guide for text in (build["command"], "nsys profile", "ncu --set"))


def test_the_guides_perf_command_names_the_hot_function(tmp_path):
    source = (
        "__attribute__((noinline)) void hot(void) { for (volatile int i = 0; i < 3e7; i++); }\n"
        "int main(void) { hot(); return 0; }\n"
    )
    generate(make_project(tmp_path, **{"main.c": source}))
    run("make", "profile", cwd=tmp_path)
    need("perf")
    lines = (tmp_path / "CONTRIBUTING.md").read_text().splitlines()
    command = " && ".join(line for line in lines if line.startswith("perf "))
    assert "[.] hot" in run("sh", "-c", command, cwd=tmp_path, env={"HOME": str(tmp_path)})


def test_files_that_git_would_ignore_are_pointed_out(tmp_path):
    run("git", "init", "-q", cmake_project(tmp_path))
    write_tree(tmp_path, {".gitignore": "*.cmake\n"})
    (note,) = generate(tmp_path)["notes"]
    assert note.startswith("git ignores .buildaudit/profile.cmake:")


def test_a_project_with_both_systems_gets_both(tmp_path):
    builds = generate(make_project(cmake_project(tmp_path)))["builds"]
    assert [build["directory"] for build in builds] == ["build-profile", "build-profile-make"]
    build_preset(tmp_path)
    run("make", "profile", cwd=tmp_path)
    assert is_profilable(tmp_path / "build-profile/app")
    assert is_profilable(copy_in(tmp_path, "build-profile-make") / "app")
    assert not generate(tmp_path)["changes"]


def test_naming_one_build_file_leaves_the_other_build_as_it_is(tmp_path):
    generate(make_project(cmake_project(tmp_path)))
    assert not generate(tmp_path, "CMakeLists.txt")["changes"]
    builds = generate(tmp_path, "Makefile", "--layout", "split", "--release", "app")["builds"]
    assert [build["split_command"] for build in builds] == [None, "make profile-split"]


def test_a_part_of_a_cmake_project_is_refused(tmp_path):
    write_tree(cmake_project(tmp_path), {"lib/CMakeLists.txt": "add_library(a a.c)\n"})
    assert "calls no project()" in refusal(tmp_path, "lib")


def test_a_makefile_that_only_drives_cmake_is_left_alone(tmp_path):
    makefile = "all:\n\tcmake -B build && cmake --build build\n"
    generate(make_project(cmake_project(tmp_path), makefile))
    assert (tmp_path / "Makefile").read_text() == makefile


def test_an_edit_is_kept_until_there_is_something_new_to_write(tmp_path):
    generate(make_project(tmp_path))
    rules = tmp_path / ".buildaudit/profile.mk"
    replace_in(rules, "BUILDAUDIT_KEEP ?=", "BUILDAUDIT_KEEP ?= mine")
    result = generate(tmp_path)
    assert not result["changes"]
    assert "kept your edits" in result["notes"][0]
    assert "profile.mk: this file was edited" in refusal(tmp_path, "--layout", "split")
    generate(tmp_path, "--force")
    assert "mine" not in rules.read_text()


def test_a_file_that_is_not_ours_is_not_overwritten(tmp_path):
    assert "stamp" in refusal(make_project(tmp_path, **{LAUNCHER: "echo mine\n"}))


def test_a_newer_format_is_refused(tmp_path):
    generate(make_project(tmp_path))
    replace_in(tmp_path / LAUNCHER, "format 2", "format 3")
    assert "newer buildaudit" in refusal(tmp_path, "--force")


def test_a_checkout_with_other_line_ends_is_no_edit(tmp_path):
    generate(make_project(tmp_path))
    for name in ("CONTRIBUTING.md", ".buildaudit/profile.mk", LAUNCHER):
        replace_in(tmp_path / name, "\n", "\r\n")
    result = generate(tmp_path)
    assert ([change["path"] for change in result["changes"]], result["notes"]) == ([LAUNCHER], [])
    run("make", "profile", cwd=tmp_path)


@pytest.mark.parametrize(
    "name", ["CONTRIBUTING.md", ".github/CONTRIBUTING.md", "docs/contributing.md"]
)
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "latin-1"), ("\r\n", "utf-8-sig")])
def test_only_our_section_of_the_guide_changes(tmp_path, name, newline, encoding):
    head, tail = f"# Café{newline}", f"{newline}## More{newline}"
    guide = make_project(tmp_path, **{name: head.encode(encoding)}) / name
    generate(tmp_path)
    guide.write_bytes((guide.read_bytes().decode(encoding) + tail).encode(encoding))
    generate(tmp_path, "--layout", "split")
    text = guide.read_bytes().decode(encoding)
    assert text.startswith(f"{head}{newline}<!-- buildaudit:begin")
    assert text.endswith(f"<!-- buildaudit:end -->{newline}{tail}")
    assert text.count("buildaudit:begin") == text.count("make profile-split") == 1
    assert "\n" not in text.replace(newline, "")


def test_an_empty_pair_of_markers_places_the_section(tmp_path):
    text = "A\n<!-- buildaudit:begin -->\n<!-- buildaudit:end -->\nB\n"
    generate(make_project(tmp_path, **{"CONTRIBUTING.md": text}))
    guide = (tmp_path / "CONTRIBUTING.md").read_text()
    assert guide.index("make profile") < guide.index("\nB\n")


def test_a_lone_marker_is_refused(tmp_path):
    make_project(tmp_path, **{"CONTRIBUTING.md": "A\n<!-- buildaudit:begin -->\nMine\n"})
    assert "CONTRIBUTING.md:2: needs one" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("makefile", "note"),
    [
        ("app:\n\tnvcc -O2 -G main.cu\n", "Makefile:2: `-G` leaves"),
        (MAKEFILE.replace("-O2", ""), "compiles main.c without optimisation"),
        (MAKEFILE.replace("-o $@", "-o /opt/out/app"), "both builds would write it"),
        ("app:\n\tnvc -c main.c\n", "`nvc`"),
    ],
)
def test_what_generate_cannot_mend_is_said(tmp_path, makefile, note):
    assert any(note in line for line in generate(make_project(tmp_path, makefile))["notes"])


def test_paths_without_a_project(tmp_path):
    make_project(tmp_path / "src")
    (tmp_path / "empty").mkdir()
    assert "no build here that compiles" in refusal(tmp_path, "empty")
    assert "no such file" in refusal(tmp_path, "absent")
    assert "not a build file" in refusal(tmp_path, "src/main.c")
