"""Each edit is applied by `check --fix`. Real make then shows what changed, and what did not."""

import pytest

import buildaudit
from buildaudit.fix.edits import edited_files
from buildaudit.frontends.make.fixes import suggest_fix
from buildaudit.model.fix import FixRequest
from tests.frontends.make.oracle import project_of
from tests.support import buildaudit as command_line
from tests.support import need, run, write_tree

SOURCES = {
    "a.c": "int main(void) { return 0; }\n",
    "k.cu": "__global__ void k(int *p) { *p = 1; }\n",
}
GPU = "k.cubin: k.cu\n\tnvcc $(NVCCFLAGS) -cubin k.cu -o $@\n"
HOST = "app: a.c\n\t$(CC) $(CFLAGS) a.c -o $@\n"


def commands(root, arguments):
    return run("make", "-nB", *arguments.split(), cwd=root).split()


def fixed(root, makefile, rule, *options):
    write_tree(root, {"Makefile": makefile, **SOURCES})
    assert rule in {finding.rule for finding in check(root, rule, options).findings}
    command_line("check", "--fix", "--unsafe-fixes", "--select", rule, *options, cwd=root)
    assert not check(root, rule, options).findings, (root / "Makefile").read_text()


def check(root, rule, options):
    env = dict(setting.split("=", 1) for setting in options[1::2])
    return buildaudit.check(root / "Makefile", select=[rule], env=env, isolated=True)


@pytest.mark.parametrize(
    ("makefile", "rule", "others"),
    [
        ("NVCCFLAGS = -O3 \\\n  -std=c++17 # fast\n" + GPU, "no-lineinfo", []),
        (GPU, "no-lineinfo", []),
        (
            "NVCCFLAGS = -O3\nifdef DEBUG\nNVCCFLAGS += -G\nendif\n" + GPU,
            "no-lineinfo",
            ["DEBUG=1"],
        ),
        (
            "DEBUG ?= 0\nifneq ($(DEBUG),0)\nNVCCFLAGS += -G\nelse\nNVCCFLAGS += -O3\nendif\n"
            + GPU,
            "no-lineinfo",
            ["DEBUG=1"],
        ),
        (
            "NVCCFLAGS = -O3\n" + GPU + "debug: NVCCFLAGS += -G\ndebug: k.cubin\n",
            "no-lineinfo",
            ["debug"],
        ),
        ("NVCCFLAGS = -G\n" + GPU + "debug: k.cubin\n", "device-debug", ["debug"]),
        (
            "F = -O2\n" + GPU.replace("NVCCFLAGS", "F") + HOST.replace("CFLAGS", "F"),
            "no-lineinfo",
            ["app"],
        ),
        (
            "F = -O2\n" + GPU.replace("NVCCFLAGS", "F") + "test:\n\tg++ $(F) t.cpp\n",
            "no-lineinfo",
            ["test"],
        ),
        ("DEBUG ?= 1\nifeq ($(DEBUG),1)\nNVCCFLAGS = -DCHECKS\nendif\n" + GPU, "no-lineinfo", []),
        ("NVCC_FLAGS = -lineinfo\nNVCCFLAGS = -O3\n" + GPU, "lost-flag", []),
        (
            "CFLAGS = -Wall\nifeq ($(MODE),debug)\nCFLAGS += -g\nendif\n" + HOST,
            "unoptimized",
            ["MODE=debug"],
        ),
        ("CFLAGS = -g\nCFLAGS := -O2\n" + HOST, "lost-flag", []),
        ("# CFLAGS = -O2\napp: a.o\n\t$(CC) a.o -o $@\n", "no-debug-info", []),
        ("app: a.c\n\t@echo -c; $(CC) -O2 \\\n\t  a.c -o app && echo done\n", "no-debug-info", []),
        ("define T\n$1: a.c\n\tcc a.c -o $1\nendef\n$(eval $(call T,app))\n", "no-debug-info", []),
    ],
)
def test_a_fix_reaches_the_built_file_and_no_other_build(tmp_path, makefile, rule, others):
    need("make", "sh", "cc", "as", "ld", *(["nvcc", "g++"] if "nvcc" in makefile else []))
    write_tree(tmp_path, {"Makefile": makefile, **SOURCES})
    before = [commands(tmp_path, arguments) for arguments in others]
    fixed(tmp_path, makefile, rule)
    assert [commands(tmp_path, arguments) for arguments in others] == before
    run("make", cwd=tmp_path)
    if rule == "unoptimized":
        assert "-O2" in commands(tmp_path, "")
    else:
        built = tmp_path / ("k.cubin" if "nvcc" in makefile else "app")
        sections = run("readelf", "-SW", built)
        assert ".debug_line" in sections
        assert ".nv_debug_info_reg_sass" not in sections  # only -G makes it


@pytest.mark.parametrize(
    "goal", ["profile: app\n", "profile: a.c\n\t$(CC) $(CFLAGS) a.c -o app-profile\n"]
)
def test_a_profiling_goal_is_fixed_alone(tmp_path, goal):
    need("make")
    project = project_of(tmp_path, "CFLAGS = -O2\n" + HOST + goal, SOURCES)
    build = project.builds[1]
    flag = "-fno-omit-frame-pointer"
    request = FixRequest(project, build, build.commands[0], "no-frame-pointers", "C", "gcc", flag)
    for path, content in edited_files(next(suggest_fix(request)).edits).items():
        write_tree(tmp_path, {path: content})
    assert "-fno-omit-frame-pointer" in commands(tmp_path, "profile")
    assert "-fno-omit-frame-pointer" not in commands(tmp_path, "")


def test_a_packagers_flags_are_kept_by_appending(tmp_path):
    fixed(tmp_path, "CFLAGS := -O2\n" + HOST, "lost-flag", "--env", "CFLAGS=-g")
    assert "-g" in run("make", "-n", cwd=tmp_path, env={"CFLAGS": "-g"}).split()
    assert commands(tmp_path, "") == ["cc", "-O2", "a.c", "-o", "app"]


def test_a_host_flag_that_is_revived_for_nvcc_is_one_that_it_takes(tmp_path):
    makefile = (
        "CXXFLAGS = -O2 -g1 -fno-omit-frame-pointer\nNVCCFLAGS = -O2\napp: a.o k.o\n"
        "a.o: ; g++ $(CXXFLAGS) -x c++ -c a.c\nk.o: ; nvcc $(NVCCFLAGS) -c k.cu\n"
    )
    need("nvcc")
    fixed(tmp_path, makefile, "lost-flag")
    assert "-Xcompiler=-g1" in run("make", cwd=tmp_path)
