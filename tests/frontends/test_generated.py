"""`check` on projects that `generate` has been run in."""

import shutil

import pytest

from tests.generate.projects import (
    LAUNCHER,
    MAKEFILE,
    both_systems,
    build_preset,
    cmake_project,
    generate,
    is_profilable,
    make_project,
    need_build_tools,
)
from tests.support import buildaudit, check, need, rules_in, run, write_tree


def edit_launcher(root, old, new):
    """Returns the number of the line."""
    text = (root / LAUNCHER).read_text()
    (root / LAUNCHER).write_text(text.replace(old, new, 1))
    return text.count("\n", 0, text.index(old)) + 1


def in_profile(report):
    return [(f["rule"], f["path"], f["line"]) for f in report["findings"] if f["role"] == "profile"]


@both_systems
def test_generate_settles_the_findings(tmp_path, project):
    assert "stripped" in rules_in(check(".", cwd=project(tmp_path)))
    generate(tmp_path, "--layout", "split")
    report = check(".", cwd=tmp_path)
    assert (report["findings"], report["unknown"]) == ([], [])


@both_systems
@pytest.mark.parametrize(
    ("new", "rule"),
    [
        ("(-g) # -fno-omit-frame-pointer", "no-frame-pointers"),
        ("(-fno-omit-frame-pointer # -g\n)", "no-debug-info"),
        ("(-g -fno-omit-frame-pointer -O1)", "flag-drift"),
    ],
)
def test_an_edit_to_the_flags_is_noticed(tmp_path, project, new, rule):
    generate(project(tmp_path))
    line = edit_launcher(tmp_path, "(-g -fno-omit-frame-pointer)", new)
    assert in_profile(check(".", cwd=tmp_path)) == [(rule, LAUNCHER, line)]


@both_systems
def test_a_missing_launcher_does_not_pass(tmp_path, project):
    generate(project(tmp_path))
    (tmp_path / LAUNCHER).unlink()
    assert "stripped" in rules_in(check(".", cwd=tmp_path))


@both_systems
def test_a_newer_format_is_not_guessed_at(tmp_path, project):
    generate(project(tmp_path))
    edit_launcher(tmp_path, "format 2", "format 3")
    result = buildaudit("check", cwd=tmp_path)
    assert result.returncode == 2
    assert "newer buildaudit" in result.stderr + result.stdout


def test_strip_flags_in_nvccs_lists_do_not_reach_the_profile(tmp_path):
    lists = r"--compiler-options '-fPIC -s' -Xcompiler=-Wl\\,-s -Xcompiler '\"-Wl,-s\"'"
    generate(make_project(tmp_path, f"app:\n\tnvcc -O2 {lists} -Xlinker -s,-z,now main.cu\n"))
    assert not check(".", cwd=tmp_path)["findings"]


def test_a_missing_optimisation_is_mended_in_the_release_flags(tmp_path):
    generate(make_project(tmp_path, MAKEFILE.replace("-O2", "")))
    assert {finding["path"] for finding in check(".", cwd=tmp_path)["findings"]} == {"Makefile"}


def test_files_that_nothing_includes_do_not_count(tmp_path):
    generate(make_project(cmake_project(tmp_path)))
    (tmp_path / "Makefile").write_text(MAKEFILE)
    (tmp_path / "CMakePresets.json").unlink()
    stripped = [f["path"] for f in check(".", cwd=tmp_path)["findings"] if f["rule"] == "stripped"]
    assert sorted(stripped) == ["CMakeLists.txt", "Makefile"]


@pytest.mark.parametrize(
    ("project", "text"),
    [
        (
            make_project,
            "ifeq ($(GPU),1)\nall: k.o\nendif\n"
            "all: main.o\nk.o:\n\tnvcc -O2 -c k.cu\nCFLAGS = -O2\n",
        ),
        (
            cmake_project,
            "option(USE_CUDA GPU OFF)\nif(USE_CUDA)\nenable_language(CUDA)\n"
            "target_sources(app PRIVATE k.cu)\nendif()\n",
        ),
    ],
    ids=["make", "cmake"],
)
def test_gpu_code_behind_a_switch_is_covered(tmp_path, project, text):
    assert "no-lineinfo" in rules_in(check(".", cwd=project(tmp_path, text)))
    assert any("off by default" in note for note in generate(tmp_path)["notes"])
    assert not check(".", cwd=tmp_path)["findings"]


@pytest.mark.parametrize(
    ("command", "is_reached"), [("rustc -O main.rs", True), ("nvc++ -O2 main.cpp", False)]
)
def test_only_a_compiler_that_the_launcher_has_flags_for_is_covered(tmp_path, command, is_reached):
    make_project(tmp_path, f"app:\n\t{command} -o app\n")
    before = rules_in(check(".", cwd=tmp_path))
    assert "no-debug-info" in before
    generate(tmp_path)
    report = check(".", cwd=tmp_path)
    assert rules_in(report) == (set() if is_reached else before)
    assert not [finding for finding in report["findings"] if finding["severity"] == "error"]


def test_gpu_code_in_another_goal_is_covered(tmp_path):
    make_project(tmp_path, MAKEFILE + "gpu:\n\tnvcc -O2 k.cu -o gpu\n")
    (note,) = generate(tmp_path)["notes"]
    assert note.endswith("`make profile BUILDAUDIT_GOALS=gpu`")
    report = check(".", cwd=tmp_path)
    assert (report["findings"], report["skipped"]) == ([], [])


def test_a_strip_that_the_launcher_cannot_reach_is_still_found(tmp_path):
    more = (
        "add_custom_command(TARGET app POST_BUILD COMMAND /usr/bin/strip app)\n"
        "add_custom_target(other COMMAND if true\\; then true\\; fi)\n"
    )
    generate(cmake_project(tmp_path, more))
    findings = check(".", cwd=tmp_path)["findings"]
    assert ("stripped", 5) in [(finding["rule"], finding["line"]) for finding in findings]
    build_preset(tmp_path)
    assert not is_profilable(tmp_path / "build-profile/app")
    assert "stripped" in rules_in(check("build-profile", cwd=tmp_path))


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_the_configured_directory_and_its_database(tmp_path, generator):
    need_build_tools()
    need("ninja")
    more = (
        "add_custom_command(TARGET app POST_BUILD COMMAND strip app COMMAND /usr/bin/strip app)\n"
    )
    root = cmake_project(tmp_path / "it's", more)
    generate(root)
    run(
        "cmake",
        "--preset",
        "profile",
        "-G",
        generator,
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        cwd=root,
    )
    (root / "compile_commands.json").symlink_to("build-profile/compile_commands.json")
    paths = ("build-profile", "build-profile/compile_commands.json", "compile_commands.json")
    for path in paths:
        assert not check("--role", "profile", path, cwd=root)["findings"]
    root = shutil.move(root, tmp_path / "moved")
    edit_launcher(root, "(-g ", "(")
    assert rules_in(check("--role", "profile", paths[0], cwd=root)) == {"no-debug-info"}


def test_a_compiler_that_the_launcher_does_not_know_is_not_passed(tmp_path):
    need_build_tools()
    root = cmake_project(tmp_path / "p")
    wrapper = write_tree(tmp_path, {"site-wrapper": '#!/bin/sh\nexec cc "$@"\n'}) / "site-wrapper"
    wrapper.chmod(0o755)
    generate(root)
    run("cmake", "--preset", "profile", f"-DCMAKE_C_COMPILER={wrapper}", cwd=root)
    assert buildaudit("check", "build-profile", cwd=root).returncode != 0
    edit_launcher(root, "compilers='", "compilers='site-wrapper|")
    build_preset(root)
    assert is_profilable(root / "build-profile/app")
    assert not check("build-profile", cwd=root)["findings"]


def test_the_makefile_in_the_copy_is_not_judged(tmp_path):
    need_build_tools()
    generate(make_project(tmp_path))
    run("make", "profile", cwd=tmp_path)
    assert not check("--role", "profile", "build-profile", cwd=tmp_path)["findings"]
