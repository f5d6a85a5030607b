"""`make profile`, run by the real make."""

import os
import shutil
import subprocess

import pytest

from tests.generate.projects import (
    MAIN,
    MAKEFILE,
    copy_in,
    generate,
    is_profilable,
    is_stripped,
    make_project,
    refusal,
    sass,
)
from tests.support import check, need, run, write_tree

pytestmark = pytest.mark.usefixtures("build_tools")

OBJECTS = "CFLAGS = -O2\napp: main.o\n\t$(CC) -s -o $@ $^\n"


def profile(root, *arguments, env=None):
    """Generate, build, and return the program."""
    (build,) = generate(root)["builds"]
    run("make", build["name"], *arguments, cwd=root, env=env)
    return copy_in(root, build["directory"]) / "app"


def rewrite(path, text):
    """As a later edit would, however coarse the file system's clock."""
    later = path.stat().st_mtime + 10
    path.write_text(text)
    os.utime(path, (later, later))


@pytest.mark.parametrize("order", [("", "profile", ""), ("profile", "", "profile")])
def test_either_build_may_come_first(tmp_path, order):
    generate(make_project(tmp_path, OBJECTS))
    for goal in order:
        run("make", *goal.split(), cwd=tmp_path)
    assert is_profilable(copy_in(tmp_path) / "app")
    assert is_stripped(tmp_path / "app")


def test_both_at_once_share_the_job_server(tmp_path):
    generate(make_project(tmp_path, OBJECTS))
    need("make")
    result = subprocess.run(["make", "-j2", "app", "profile"], cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    assert is_profilable(copy_in(tmp_path) / "app")
    assert is_stripped(tmp_path / "app")


@pytest.mark.parametrize(
    "makefile",
    [
        pytest.param(MAKEFILE.rstrip("\n"), id="no last newline"),
        pytest.param(MAKEFILE + "LIST = a \\", id="ends in a continuation"),
        pytest.param(MAKEFILE.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(".RECIPEPREFIX = >\n" + MAKEFILE.replace("\t", ">"), id="recipe prefix"),
        pytest.param("export\n" + MAKEFILE, id="exports all"),
        pytest.param("export PATH := /usr/bin:$(PATH)\n" + MAKEFILE, id="own PATH"),
        pytest.param(MAKEFILE + "%:\n\t@false\nMakefile main.c: ;\n", id="match-anything rule"),
        pytest.param("x:\n\tfalse\n.DEFAULT_GOAL := app\n" + MAKEFILE, id="default goal"),
        pytest.param(
            "SHELL := bash\n.SHELLFLAGS := -eO extglob -c\n.ONESHELL:\napp:\n"
            "\t@name=$$(echo +(main).c)\n\t@[[ -f $$name ]] && /usr/bin/cc -O2 -s -o $@ $$name\n",
            id="own shell",
        ),
        pytest.param(
            "HERE = $(dir $(lastword $(MAKEFILE_LIST)))\napp:\n\tcc -O2 -s -o $@ $(HERE)main.c\n",
            id="MAKEFILE_LIST",
        ),
        pytest.param(
            "CC := $(shell command -v gcc)\napp:\n\tLANG=C $(CC) -O2 -o $@ main.c; strip $@\n",
            id="compiler found by path",
        ),
        pytest.param(
            "app:\n\ttest -x \\\n\t/usr/bin/cc && \\\n\t/usr/bin/cc -O2 -s -o $@ main.c\n",
            id="continued lines",
        ),
        pytest.param(
            "app:\n\tif /usr/bin/cc -O2 -o $@ main.c; then env A=1 /usr/bin/strip $@; fi\n"
            "\techo $@ | xargs /usr/bin/strip\n",
            id="tools behind keywords and wrappers",
        ),
        pytest.param("app:\n\tsh -c 'cc -O2 -s -o app main.c'\n", id="inner shell"),
        pytest.param(
            "app:\n\tcc -O2 -o tmp main.c && install -sm755 tmp $@\n", id="install strips"
        ),
    ],
)
def test_odd_makefiles(tmp_path, makefile):
    need("gcc", "install")
    assert is_profilable(profile(make_project(tmp_path, makefile)))
    assert (tmp_path / "Makefile").read_bytes().startswith(makefile.encode())
    run("make", cwd=tmp_path)
    assert is_stripped(tmp_path / "app")


def test_line_ends_are_kept(tmp_path):
    generate(make_project(tmp_path, MAKEFILE.replace("\n", "\r\n")))
    assert b"\n" not in (tmp_path / "Makefile").read_bytes().replace(b"\r\n", b"")


@pytest.mark.parametrize(
    "name",
    ["with space", "it's", 'a "b" $c', "ünï", ".hidden", "tree", "12:30", os.fsdecode(b"caf\xe9")],
)
def test_awkward_paths(tmp_path, name):
    root = make_project(tmp_path / name, MAKEFILE.replace("cc", "/usr/bin/cc") + "\tstrip $@\n")
    assert is_profilable(profile(root))
    assert not check(".", cwd=root)["findings"]


def test_an_edit_rebuilds_only_what_it_touches(tmp_path):
    makefile = OBJECTS.replace("main.o", "main.o other.o")
    app = profile(make_project(tmp_path, makefile, **{"other.c": "int other;\n"}))
    assert "cc " not in run("make", "profile", cwd=tmp_path)
    rewrite(tmp_path / "main.c", MAIN.replace("hello", "edited"))
    log = run("make", "profile", cwd=tmp_path)
    assert "main.c" in log
    assert "other.c" not in log
    assert run(app) == "edited\n"


def test_an_edit_made_during_a_build_is_not_lost(tmp_path):
    make_project(tmp_path, OBJECTS)
    os.utime(tmp_path / "main.c", (1000, 1000))
    app = profile(tmp_path)
    (tmp_path / "main.c").write_text(MAIN.replace("hello", "edited"))
    os.utime(tmp_path / "main.c", (2000, 2000))  # older than the object made from the first text
    run("make", "profile", cwd=tmp_path)
    assert run(app) == "edited\n"


def test_changes_that_make_overlooks_reach_the_profile(tmp_path):
    makefile = OBJECTS + "CPPFLAGS += -include name.h\n"
    app = profile(make_project(tmp_path, makefile, **{"name.h": ""}))

    def greeting(*arguments, env=None):
        run("make", "profile", *arguments, cwd=tmp_path, env=env)
        return run(app).strip()

    assert greeting("CFLAGS=-DGREETING='\"argument\"'") == "argument"
    assert greeting(env={"CPPFLAGS": "-DGREETING='\"environment\"'"}) == "environment"
    (tmp_path / "name.h").write_text('#define GREETING "header"\n')
    assert greeting() == "header"
    text = (tmp_path / "Makefile").read_text()
    (tmp_path / "Makefile").write_text(text.replace("-include name.h", "-DGREETING='\"makefile\"'"))
    assert greeting() == "makefile"


def test_exported_flags_are_not_doubled(tmp_path):
    makefile = "export CFLAGS += -O2\napp:\n\techo $(CFLAGS) >flags; cc -o $@ main.c\n"
    app = profile(make_project(tmp_path, makefile), env={"CFLAGS": "-Wall"})
    assert (app.parent / "flags").read_text() == "-Wall -O2\n"


def test_ignored_stamps_stay_out_and_ignored_settings_come_along(tmp_path):
    makefile = (
        "include local.mk\napp: .built\n\tcc -O2 $(FLAGS) -o $@ main.c dep.o\n"
        ".built:\n\tcc -c dep.c && touch $@\n"
    )
    files = {"dep.c": "int dep;\n", "local.mk": "FLAGS = -DGREETING='\"local\"'\n"}
    make_project(tmp_path, makefile, **files, **{".gitignore": ".built\nlocal.mk\n"})
    need("git")
    run("make", cwd=tmp_path)
    assert run(profile(tmp_path)) == "local\n"


@pytest.mark.parametrize(
    "makefile",
    [
        "done:\n\tcc -O2 -s -o app main.c && touch $@\n",
        "app.tar: main.c\n\tcc -O2 -s -o app main.c && tar cf $@ app\n",
    ],
)
def test_what_says_that_release_is_built_stays_out(tmp_path, makefile):
    generate(make_project(tmp_path, makefile))
    run("make", cwd=tmp_path)
    assert is_profilable(profile(tmp_path))


def test_data_can_be_left_out(tmp_path):
    app = profile(make_project(tmp_path, **{"data/big": "x"}), "BUILDAUDIT_SKIP=dat*")
    assert is_profilable(app)
    assert not (app.parent / "data").exists()


def test_a_library_that_has_a_rule_is_not_taken_for_prebuilt(tmp_path):
    need("ar")
    makefile = "app: libdep.a\n\tcc -O2 -o $@ main.c $^\nlibdep.a: libdep.a(dep.o)\n"
    generate(make_project(tmp_path, makefile, **{"dep.c": "int dep;\n"}))
    run("make", cwd=tmp_path)
    assert not generate(tmp_path)["changes"]


@pytest.mark.parametrize(("flags", "followed"), [("-O0", "release"), ("-O2", "default")])
def test_a_release_goal_is_followed_if_the_default_is_for_debugging(tmp_path, flags, followed):
    makefile = (
        f"CFLAGS = {flags} -DGREETING='\"default\"'\napp:\n\tcc $(CFLAGS) -o $@ main.c\n"
        "release: CFLAGS = -O3 -s -DGREETING='\"release\"'\nrelease: app\n"
    )
    assert run(profile(make_project(tmp_path, makefile))) == f"{followed}\n"
    assert "profile" not in {finding["role"] for finding in check(".", cwd=tmp_path)["findings"]}


def test_a_version_from_git_is_the_same(tmp_path):
    version = "$(shell [ -e .git ] && git symbolic-ref --short HEAD)"
    make_project(tmp_path, f"app:\n\tcc -O2 -DGREETING='\"{version}\"' -o $@ main.c\n")
    run("git", "init", "-q", "-b", "v7", tmp_path)
    assert run(profile(tmp_path)) == "v7\n"
    assert "build-profile" not in run("git", "status", "--short", cwd=tmp_path)


def test_a_prebuilt_library_comes_along(tmp_path):
    make_project(tmp_path, "app:\n\tcc -O2 -o $@ main.c -Lvendor -lbought\n", **{"vendor/x": ""})
    run("cc", "-c", "-xc", os.devnull, "-o", "x.o", cwd=tmp_path)
    run("ar", "rc", "vendor/libbought.a", "x.o", cwd=tmp_path)
    run(
        "cc",
        "-shared",
        "-Wl,-soname,libbought.so.1.2",
        "x.o",
        "-o",
        "vendor/libbought.so.1.2",
        cwd=tmp_path,
    )
    (tmp_path / "vendor/libbought.so").symlink_to("libbought.so.1.2")
    assert is_profilable(profile(tmp_path))
    assert all((copy_in(tmp_path) / f"vendor/libbought.{end}").exists() for end in ("a", "so"))


def test_a_makefile_that_reaches_outside_its_directory(tmp_path):
    makefile = "TOP = ../..\ninclude $(TOP)/common/rules.mk\n"
    makefile += "app: ../lib/dep.o\n\tcc $(CFLAGS) -o $@ main.c $^\n"
    files = {"common/rules.mk": "CFLAGS = -O2\n", "src/lib/dep.c": "int dep;\n", "data/big": ""}
    write_tree(tmp_path, files)
    root = make_project(tmp_path / "src/app", makefile)
    generate(root)
    run("make", "profile", cwd=root)
    copy = copy_in(root)
    assert is_profilable(copy / "src/app/app")
    assert not (tmp_path / "src/lib/dep.o").exists()
    assert not (copy / "data").exists()


@pytest.mark.parametrize("out", ["../out", "../../out/obj", "$(CURDIR)/../out", "link"])
def test_outputs_outside_the_project_get_a_copy_too(tmp_path, out):
    makefile = f"O = {out}\n$(O)/app: $(O)/main.o\n\tcc -s -o $@ $^\n"
    makefile += "$(O)/main.o: main.c\n\tmkdir -p $(O) && cc -O2 -c $< -o $@\n"
    root = make_project(tmp_path / "a/p", makefile)
    write_tree(tmp_path, {"scratch/other": ""})
    (root / "link").symlink_to(tmp_path / "scratch")
    assert not generate(root)["notes"]
    for goal in ([], ["profile"], []):
        run("make", *goal, cwd=root)
    program = (root / "CONTRIBUTING.md").read_text().partition("perf.data -- ")[2].split()[0]
    assert is_profilable(root / program)
    assert is_stripped(root / out.replace("$(CURDIR)/", "") / "app")
    assert not generate(root)["changes"]


def test_links_that_lead_out_of_the_project_still_arrive(tmp_path):
    write_tree(tmp_path, {"headers/name.h": '#define GREETING "linked"\n', "main.c": MAIN})
    root = write_tree(tmp_path / "p", {"Makefile": OBJECTS + "CPPFLAGS = -include inc/name.h\n"})
    (root / "inc").symlink_to("../headers")
    (root / "main.c").symlink_to("../main.c")
    assert run(profile(root)) == "linked\n"
    assert (copy_in(root) / "inc").is_symlink()


@pytest.mark.parametrize(
    "search",
    [
        "$(shell find . -name '*.c')",
        "$(shell find $(SRC) -name '*.c')",
        "$(wildcard *.c */*.c */*/*.c)",
    ],
)
def test_the_release_build_never_finds_the_copy(tmp_path, search):
    root = make_project(tmp_path / "app", f"SRC = ./\napp: {search}\n\tcc -O2 -s -o $@ $^\n")
    assert is_profilable(profile(root))
    run("make", cwd=root)
    assert is_stripped(root / "app")


def test_a_search_of_one_directory_leaves_the_copy_inside(tmp_path):
    makefile = (
        "SRC := src\napp: $(shell find $(SRC) -name '*.c') $(wildcard src/*/*/*.c)\n\tcc $^\n"
    )
    assert generate(make_project(tmp_path, makefile))["builds"][0]["directory"] == "build-profile"


def failing_profile(root, *arguments):
    result = subprocess.run(
        [need("make"), "profile", *arguments], cwd=root, capture_output=True, text=True
    )
    assert result.returncode == 2
    return result.stderr


@pytest.mark.parametrize("folder", ["p", "elsewhere"])
def test_objects_at_an_absolute_path_are_never_shared(tmp_path, folder):
    shared = tmp_path / folder / "main.o"
    shared.parent.mkdir()
    makefile = f"app: {shared}\n\tcc -s -o $@ $^\n{shared}:\n\tcc -O2 -c main.c -o $@\n"
    root = make_project(tmp_path / "p", makefile)
    generate(root)
    assert f"{shared} belongs to the release build" in failing_profile(root)
    assert not shared.exists()
    run("make", cwd=root)
    assert f"{shared} belongs to the release build" in failing_profile(root)


def test_a_directory_of_the_users_is_never_built_in(tmp_path):
    make_project(tmp_path, **{"build-profile/notes": "mine"})
    assert generate(tmp_path)["builds"][0]["directory"] == "build-profile-2"
    assert "holds other files" in failing_profile(tmp_path, "BUILDAUDIT_DIR=build-profile")
    assert os.listdir(tmp_path / "build-profile") == ["notes"]


@pytest.mark.parametrize("flag", ["-s", "-g"])
def test_a_strip_that_is_out_of_reach_fails_the_build(tmp_path, flag):
    makefile = MAKEFILE + "\tsh finish\n"
    generate(make_project(tmp_path, makefile, finish=f"{need('strip')} {flag} app\n"))
    for _ in range(2):
        assert "does not reach: app" in failing_profile(tmp_path)


def test_a_toolchain_beside_the_project_that_a_script_names_is_not_copied(tmp_path):
    write_tree(tmp_path, {"toolchain/bin/strip": ""})
    script = f"{tmp_path}/toolchain/bin/strip app\n"
    project = make_project(tmp_path / "project", MAKEFILE + "\tsh finish\n", finish=script)
    generate(project)
    assert "BUILDAUDIT_SOURCES ?= .\n" in (project / ".buildaudit/profile.mk").read_text()


def test_a_goal_that_compiles_nothing_fails(tmp_path):
    generate(make_project(tmp_path, MAKEFILE + "idle:\n\t@true\n"))
    assert "compiled nothing" in failing_profile(tmp_path, "BUILDAUDIT_GOALS=idle")


@pytest.mark.parametrize(
    ("flags", "include"),
    [
        ("-I$(abspath $(dir $(lastword $(MAKEFILE_LIST)))/../..)/include", "name.h"),
        ("-I $(dir $(realpath $(CURDIR)/..))include", "name.h"),
        ("", "../shared.h"),
    ],
)
def test_headers_outside_the_directory_come_along(tmp_path, flags, include):
    headers = {
        "include/name.h": '#define GREETING "found"\n',
        "apps/shared.h": '#include "../include/name.h"\n',
    }
    makefile = f"FLAGS := {flags}\napp:\n\tcc -O2 $(FLAGS) -o $@ main.c\n"
    root = write_tree(tmp_path, headers) / "apps/one"
    generate(make_project(root, makefile, **{"main.c": f'#include "{include}"\n{MAIN}'}))
    run("make", "profile", cwd=root)
    assert run(copy_in(root) / "apps/one/app") == "found\n"


def test_a_failing_build_fails(tmp_path):
    generate(make_project(tmp_path, **{"main.c": "int main(void) { return missing; }\n"}))
    assert "missing" in failing_profile(tmp_path)


def test_a_dry_run_writes_nothing(tmp_path):
    generate(make_project(tmp_path))
    run("make", "-n", "profile", cwd=tmp_path)
    assert not (tmp_path / "build-profile").exists()


def test_release_builds_without_the_generated_files(tmp_path):
    generate(make_project(tmp_path))
    shutil.rmtree(tmp_path / ".buildaudit")
    run("make", cwd=tmp_path)
    assert is_stripped(tmp_path / "app")


@pytest.mark.parametrize(
    "rule", ["profile: app\n\t@echo theirs\n", "run profile:\n\t@echo theirs\n"]
)
def test_a_taken_name(tmp_path, rule):
    result = generate(make_project(tmp_path, MAKEFILE + rule))
    assert "so this one is `profile-build`" in result["notes"][0]
    assert is_profilable(profile(tmp_path))
    assert run("make", "profile", cwd=tmp_path).endswith("theirs\n")


@pytest.mark.parametrize("catch_all", [".DEFAULT", "%"])
def test_a_name_that_is_handed_to_a_sub_make_is_taken(tmp_path, catch_all):
    make_project(tmp_path / "src", MAKEFILE + "profile:\n\t@echo theirs\n")
    write_tree(tmp_path, {"Makefile": f"all: app\nMakefile: ;\n{catch_all}:\n\t@make -sC src $@\n"})
    assert generate(tmp_path)["builds"][0]["name"] == "profile-build"
    assert run("make", "profile", cwd=tmp_path) == "theirs\n"


def test_a_default_goal_that_only_prints_help(tmp_path):
    root = make_project(tmp_path, "help:\n\t@echo make all\nall: app\n" + MAKEFILE)
    assert is_profilable(profile(root))
    assert run("make", cwd=root) == "make all\n"


def test_the_release_goal_is_remembered(tmp_path):
    root = make_project(tmp_path, "other:\n\tcc -o $@ main.c\n" + MAKEFILE)
    assert "did you mean `app`" in refusal(root, "--release", "ap")
    generate(root, "--release", "app")
    assert not generate(root)["changes"]
    assert is_profilable(profile(root))


def test_a_makefile_with_another_name(tmp_path):
    write_tree(tmp_path, {"my rules.mk": MAKEFILE, "main.c": MAIN})
    (build,) = generate(tmp_path, "my rules.mk")["builds"]
    run("sh", "-c", build["command"], cwd=tmp_path)
    assert is_profilable(copy_in(tmp_path) / "app")


def test_split_layout(tmp_path):
    generate(make_project(tmp_path, OBJECTS), "--layout", "split")
    assert not generate(tmp_path)["changes"]
    need("buildaudit", "objcopy")
    for _ in range(2):
        run("make", "profile-split", cwd=tmp_path)
    assert is_profilable(copy_in(tmp_path) / "app")
    assert is_stripped(tmp_path / "build-profile/ship/app")
    assert not check("--role", "profile", "build-profile/ship", cwd=tmp_path)["findings"]


@pytest.mark.parametrize("launcher", ["", "ccache "])
def test_device_debug_is_cancelled_in_an_options_file(tmp_path, launcher):
    nvcc = need("nvcc", "g++", "ccache")
    makefile = f"k.o: k.cu\n\t{launcher}{nvcc} -arch=sm_90 $(G) -c k.cu -o $@\nG = -optf g.txt\n"
    kernel = "__global__ void k(float* a) { a[threadIdx.x] = sinf(a[0]); }\n"
    root = write_tree(tmp_path / "p", {"Makefile": makefile, "g.txt": "-G\n", "k.cu": kernel})
    cache = {"CCACHE_DIR": str(tmp_path / "cache")}
    generate(root)
    run("make", "profile", cwd=root, env=cache)
    run("make", "G=", cwd=root, env=cache)
    assert sass(copy_in(root) / "k.o") == sass(root / "k.o") != []
    assert ".rela.debug_line" in run("cuobjdump", "-elf", copy_in(root) / "k.o")
    assert ".rela.debug_line" not in run("cuobjdump", "-elf", root / "k.o")
