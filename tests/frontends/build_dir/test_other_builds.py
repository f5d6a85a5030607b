"""Ninja files that no known tool wrote, Autotools directories and build logs."""

import shlex

import pytest

from tests.frontends.build_dir.configured import blamed, configure
from tests.support import buildaudit, check, need, rules_in, run, write_tree

MAIN = "int main(void) { return 0; }\n"
NINJA = """cflags = -O2 -g
rule cc
  command = gcc $cflags -c -o $out $in
rule link
  command = gcc $in $ldflags -o $out
build a.o: cc a.c
build b.o: cc b.c
build app: link a.o b.o
  ldflags = -s
build extra.o: cc a.c
build extra: link extra.o
default app
"""


def test_a_ninja_file_written_by_hand(tmp_path):
    write_tree(tmp_path / "build", {"build.ninja": NINJA})
    assert blamed(tmp_path, "stripped") == [("build/build.ninja", "ldflags = -s")]
    assert blamed(tmp_path, "no-frame-pointers") == [("build/build.ninja", "cflags = -O2 -g")]
    report = check("build/build.ninja", cwd=tmp_path)
    assert [each["reason"] for each in report["skipped"]] == [
        "the default build leaves out `extra`"
    ]


def test_objects_that_are_linked_elsewhere_say_nothing_of_stripping(tmp_path):
    text = "rule gpu\n  command = nvcc -G -c $in -o $out\nbuild k.o: gpu k.cu\n"
    report = check(write_tree(tmp_path, {"build.ninja": text}))
    assert "device-debug" in rules_in(report)
    assert "no link command" in report["unknown"][0]["reason"]


@pytest.fixture(scope="module")
def autotools(tmp_path_factory):
    need("automake", "autoconf", "libtoolize", "make", "gcc", "strip")
    files = {
        "src/configure.ac": "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nLT_INIT\n"
        "AC_CONFIG_FILES([Makefile lib/Makefile])\nAC_OUTPUT\n",
        "src/Makefile.am": "SUBDIRS = lib\nbin_PROGRAMS = app\napp_LDFLAGS = -s\n",
        "src/lib/Makefile.am": "lib_LTLIBRARIES = libk.la\nlibk_la_CFLAGS = -pg\n",
        "src/app.c": MAIN,
        "src/lib/libk.c": "int k;\n",
    }
    root = write_tree(tmp_path_factory.mktemp("autotools"), files)
    run("autoreconf", "-i", cwd=root / "src")
    (root / "build").mkdir()
    run("../src/configure", cwd=root / "build")
    return root


def test_a_configured_autotools_directory(autotools):
    assert blamed(autotools, "stripped") == [("src/Makefile.am", "app_LDFLAGS = -s")]
    assert blamed(autotools, "instrumented") == [("src/lib/Makefile.am", "libk_la_CFLAGS = -pg")]
    finding = check("build", "--select", "no-frame-pointers", cwd=autotools)["findings"][0]
    assert shlex.split(finding["help"].split("`")[3]) == ["CFLAGS=-g -O2 -fno-omit-frame-pointer"]


def test_the_log_of_a_libtool_build(autotools, tmp_path):
    log = run("make", "V=1", cwd=autotools / "build")
    run("make", "clean", cwd=autotools / "build")
    report = check(write_tree(tmp_path, {"out.txt": log}) / "out.txt")
    assert rules_in(report) == {"stripped", "instrumented", "no-frame-pointers"}
    [line] = [f["line"] for f in report["findings"] if f["rule"] == "stripped"]
    assert log.split("\n")[line - 1].startswith("libtool: link: gcc")


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_the_log_of_a_cmake_build_gives_the_verdict_of_its_directory(tmp_path, generator):
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(app a.c)\n"
    lists += "add_custom_command(TARGET app POST_BUILD COMMAND strip app)"
    write_tree(tmp_path, {"src/CMakeLists.txt": lists, "src/a.c": MAIN})
    build = configure(tmp_path, "-DCMAKE_BUILD_TYPE=Release", generator=generator)
    expected = rules_in(check(build))
    write_tree(tmp_path, {"quiet.log": run("cmake", "--build", build)})
    write_tree(tmp_path, {"full.log": run("cmake", "--build", build, "--clean-first", "-v")})
    report = check(tmp_path / "full.log")
    assert (rules_in(report), report["unknown"]) == (expected, [])
    result = buildaudit("check", tmp_path / "quiet.log")
    assert result.returncode == 2
    assert "shows no compiler command" in result.stderr


@pytest.mark.parametrize(
    "line",
    [
        "2026-01-02T03:04:05.6789012Z [3/9] {}",
        "#12 4.567   {}",
        "\x1b[32m+ {}\x1b[0m",
        "     Running `{}`",
        "cd /ci/out && ccache \\\n  {}",
    ],
)
def test_a_command_is_found_behind_what_ci_adds_and_prose_is_not(tmp_path, line):
    prose = "gcc version 12.2.0\ngcc: error: unrecognized option -O0 in a.c\n"
    prose += "checking whether gcc -O0 -c a.c works... yes\n"
    prose += "gcc -O0 -c conftest.c\nstrip is not needed here\n"
    log = prose + line.format("nvcc -G -O3 -g -Xcompiler -fno-omit-frame-pointer k.cu -o app")
    report = check(write_tree(tmp_path, {"ci.log": log}) / "ci.log")
    assert [(f["rule"], f["line"]) for f in report["findings"]] == [("device-debug", 6)]
    assert report["unknown"] == []


def test_compiles_that_a_log_hides_are_unknown(tmp_path):
    log = "  CC       a.o\n  CC       b.o\ngcc -s a.o b.o -o app\n"
    report = check(write_tree(tmp_path, {"make.log": log}) / "make.log")
    assert "2 compiles" in report["unknown"][0]["reason"]
