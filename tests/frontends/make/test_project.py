"""Which goals become builds, and what each build says about its commands."""

import pytest

from tests.frontends.make.oracle import project_of, texts, word_of


def names(project):
    return [build.name for build in project.builds]


def lines(build):
    return [texts(command) for command in build.commands]


def test_a_word_has_its_physical_line_and_its_guards(tmp_path):
    makefile = (
        "include flags.mk\nifdef CC\nifeq ($(DEBUG),1)\nelse\nF += -a \\\n  -s\nendif\nendif\n"
        "app: a.c\n\t$(CC) $(sort $(F)) $(patsubst -O2,-O1,$(G)) \\\n\t  -lm $<\n"
    )
    project = project_of(tmp_path, makefile, {"a.c": "", "flags.mk": "\nF = -g\nG = -O2\n"})
    (command,) = project.builds[0].commands
    assert word_of(command, "-s").origin == (str(tmp_path / "Makefile"), 6)
    assert word_of(command, "-s").condition == "ifdef CC and else of ifeq ($(DEBUG),1)"
    assert word_of(command, "-g").origin == (str(tmp_path / "flags.mk"), 2)
    assert [word_of(command, text).origin.line for text in ("-O1", "-lm")] == [10, 11]
    assert project.files == {str(tmp_path / "Makefile"), str(tmp_path / "flags.mk")}


def test_places_survive_eval_and_recursion(tmp_path):
    inner = "define T\n$1: ; cc $2 \\\n -s $$(F) a.c\nendef\n$(eval $(call T,app,-g))\n"
    project = project_of(tmp_path, "X = -G\nall: ; $(MAKE) -C s F='$X'\n", {"s/Makefile": inner})
    (command,) = project.builds[0].commands
    assert [word_of(command, text).origin.line for text in ("-g", "-s")] == [5, 3]
    assert word_of(command, "-G").origin == (str(tmp_path / "Makefile"), 1)
    assert (command.directory, command.target) == (str(tmp_path / "s"), "s/app")


GOALS = """\
.PHONY: all lib small profile debug test clean run win install
all: app lib
lib: liba.a
app: a.o ; cc a.o -o $@
liba.a: a.o ; ar rcs $@ $^
small: ; cc -Os -s a.c -o app
profile: all
debug: ; nvcc -G a.cu
test: ; nvcc -G t.cu
clean: ; rm -f app
run: app ; ./app
win: ; cc -s a.c
portable: ; x86_64-w64-mingw32-gcc -s a.c
install: all ; install -s app /usr/bin
"""


def test_builds_are_the_goals_that_add_something(tmp_path):
    project = project_of(tmp_path, GOALS, ["a.c"])
    assert names(project) == ["all", "profile", "install", "small", "debug"]
    assert [build.default for build in project.builds] == [True, False, False, False, False]
    assert project.builds[3].location.line == 6
    assert {each.location.line for each in project.skipped} == {9, 12, 13}


def test_a_configured_role_outweighs_a_name(tmp_path):
    assert "test" in names(project_of(tmp_path, GOALS, ["a.c"], roles={"t*": "profile"}))


def test_every_build_adds_debug_and_covered_goals_but_no_tests(tmp_path):
    found = set(names(project_of(tmp_path, GOALS, ["a.c"], every_build=True)))
    assert {"debug", "lib"} <= found
    assert not found & {"test", "clean", "win", "portable"}


def test_commands_name_what_they_serve_and_whether_they_install(tmp_path):
    install = project_of(tmp_path, GOALS, ["a.c"]).builds[2]
    assert [(each.target, each.installs) for each in install.commands] == [
        ("app", False),
        ("app", False),
        ("liba.a", False),
        ("install", True),
    ]


def test_a_profiling_goal_does_not_stand_in_for_the_release(tmp_path):
    makefile = "help: ; @echo\nprofile: app ; ncu ./app\nrelease: app\napp: ; nvcc a.cu -o $@\n"
    assert names(project_of(tmp_path, makefile)) == ["profile", "release"]


def test_the_profiling_goal_of_a_submake_is_a_build(tmp_path):
    inner = "app: ; cc -O2 a.c\nprofile: ; cc -O2 -g a.c\n"
    project = project_of(tmp_path, "all: ; $(MAKE) -C s\n", {"s/Makefile": inner})
    assert names(project) == ["all", "s/profile"]


def test_a_makefile_that_compiles_nothing_is_silent(tmp_path):
    project = project_of(tmp_path, "html: ; sphinx-build -c . $(X)\npdf: ; $(MAKE) -C out\n")
    assert (project.builds, project.unknowns) == ((), ())


@pytest.mark.parametrize(
    ("makefile", "line"),
    [
        ("OPT = -O2\nCFLAGS = $(OPT) -Wall\nCFLAGS += -fPIC\napp: a.o\n", 2),
        ("ifdef CC\nCFLAGS += -Wall\nendif\nCFLAGS += -O2\napp: a.o\n", 4),
        ("CFLAGS = -O1\nCFLAGS = -O2\nLDFLAGS = -lm\napp: a.o\n", 2),
        ("CFLAGS =\nINC = -Iinc\napp: ; cc $(INC) $(CFLAGS) a.c\n", 1),
        ("INC = -Iinc\napp: ; cc $(INC) -O2 a.c\n", None),
        ("PIC = -fPIC\nCFLAGS = -DX\napp: ; cc $(PIC) $(CFLAGS) a.c\n", 2),
        ('CFLAGS = -O2\nX = -use_fast_math\napp: ; nvcc $X -Xcompiler "$(CFLAGS)" a.cu\n', 2),
        ("ARCH = -gencode arch=compute_80,code=sm_80\napp: ; nvcc $(ARCH) a.cu\n", None),
    ],
)
def test_a_missing_flag_belongs_with_the_other_flags(tmp_path, makefile, line):
    place = project_of(tmp_path, makefile, ["a.c"]).builds[0].commands[0].fix_location
    assert (place and place.line) == line


def test_a_missing_flag_belongs_in_the_makefile_that_exports_the_others(tmp_path):
    files = {"lib/Makefile": "lib: ; cc $(CFLAGS) a.c\n", "lib/a.c": ""}
    project = project_of(tmp_path, "all: ; $(MAKE) -C lib\nexport CFLAGS = -O2\n", files)
    assert project.builds[0].commands[0].fix_location == (str(tmp_path / "Makefile"), 2)


def test_a_goal_with_an_unknown_part_is_named_with_a_star(tmp_path):
    assert names(project_of(tmp_path, "app-$(shell ./host.sh): ; cc a.c -o $@\n")) == ["app-*"]


@pytest.mark.parametrize(
    ("switch", "setting"),
    [
        ("GPU = 0\nifeq ($(GPU), 1)\nOBJS += k.o\nendif", "GPU=1"),
        ("ifdef USE_CUDA\nOBJS += k.o\nendif", "USE_CUDA=1"),
        ("FAST ?= no\nifneq ($(FAST),no)\nOBJS += k.o\nSRC = k.cu\nendif", "FAST=yes"),
        ("BACKEND = cpu\nifeq ($(BACKEND),cuda)\nOBJS += k.o\nendif", "BACKEND=cuda"),
        ("CUDA = n\nOBJS-$(CUDA) = k.o\nOBJS += $(OBJS-y)", "CUDA=y"),
    ],
)
def test_gpu_code_behind_a_switch_is_audited_too(tmp_path, switch, setting):
    makefile = f"{switch}\napp: a.o $(OBJS) ; cc $^\n%.o: %.cu ; nvcc -c $<\n"
    off, on = project_of(tmp_path, makefile, ["a.c", "k.cu"]).builds
    assert (off.settings, on.settings) == ((), (setting,))
    assert "nvcc -c k.cu" in set(lines(on)) - set(lines(off))


def test_a_gpu_switch_is_tried_though_a_lesser_goal_has_gpu_code(tmp_path):
    makefile = "all: ; cc a.c\nkernels: ; nvcc k.cu\nifdef USE_CUDA\nall: kernels\nendif\n"
    builds = [(build.name, build.settings) for build in project_of(tmp_path, makefile).builds]
    assert ("all", ("USE_CUDA=1",)) in builds


def test_a_switch_gets_no_more_work_on_lesser_goals_than_the_default(tmp_path, monkeypatch):
    monkeypatch.setattr("buildaudit.frontends.make.goal_selection.STEPS_FOR_OTHER_GOALS", 1000)
    goals = "".join(f"tool{n}: ; $(CC) -f{n} a.cu\n" for n in range(100))
    project = project_of(tmp_path, f"ifdef CUDA\nCC = nvcc\nendif\n{goals}")
    switched = sum(bool(build.settings) for build in project.builds)
    assert 1 < switched < 1.5 * (len(project.builds) - switched) < 100


def test_a_switch_that_the_user_set_is_left_alone(tmp_path):
    makefile = "GPU = 0\nall: ; cc a.c\nifeq ($(GPU),1)\n\tnvcc k.cu\nendif\n"
    assert [b.settings for b in project_of(tmp_path, makefile, defines={"GPU": "0"}).builds] == [()]


@pytest.mark.parametrize(
    "switch",
    [
        "ifeq ($(LINES),1)\nF = -lineinfo -DTIMERS\nelse\nF = -DQUIET\nendif",
        "F = $(if $(LINES),-lineinfo -DTIMERS,-DQUIET)",
    ],
)
def test_the_projects_own_switch_is_reported_with_all_that_it_changes(tmp_path, switch):
    (found,) = project_of(tmp_path, switch + "\napp: ; nvcc -O3 $F a.cu\n").switches
    assert (found.setting, found.location.line) == ("LINES=1", 1)
    assert (found.adds, found.removes) == (("-lineinfo", "-DTIMERS"), ("-DQUIET",))


@pytest.mark.parametrize(
    ("makefile", "how"),
    [
        ("F = -g\nF = -O2\napp: ; cc $F a.c", "line 2 overwrites `F`"),
        ("NVCCFLAGS = -lineinfo\napp: ; nvcc $(NVCC_FLAGS) a.cu", "no recipe uses `NVCCFLAGS`"),
        ("CFLAGS = -g\napp: b.o", "no recipe uses `CFLAGS`"),
        ("F += -g\nall: ; $(MAKE) app F=-O2\napp: ; cc $(F) a.c\n", "`F` is overridden"),
        ("p: F += -g\np: ; $(MAKE) app\napp: ; cc $F a.c", "no command of this goal uses"),
    ],
)
def test_lost_flags(tmp_path, makefile, how):
    lost = project_of(tmp_path, makefile + "\n", ["b.cpp"]).builds[0].lost[0]
    assert lost.word.origin.line == 1
    assert lost.how.startswith(how)


@pytest.mark.parametrize(
    "makefile",
    [
        "F = -g\nG := $F\nF = -O2\napp: ; cc $F $G a.c",
        "F = -g\nifndef DEBUG\nF = -O2\nendif\napp: ; cc $F a.c",
        "F_slow = -g\nF_fast = -O2\nM = fast\napp: ; cc $(F_$(M)) a.c",
        "EXTRA = -g\napp: ; cc a.c\ndebug: ; cc $(EXTRA) a.c",
        "F = -g\napp: ; cc a.c\ndebug: ; cc $F a.c",
        "CFLAGS = -g\napp: a.o",
    ],
)
def test_a_flag_that_is_kept_for_another_build_is_not_lost(tmp_path, makefile):
    assert project_of(tmp_path, makefile + "\n", ["a.c"]).builds[0].lost == ()


def test_makefiles_reached_only_by_tests_or_other_settings_are_claimed(tmp_path):
    makefile = (
        "all: ; cc a.c\nifdef MORE\n\t$(MAKE) -C more\nendif\ncheck: ; cd t && make\n"
        "clean: ; $(MAKE) -C other clean\n"
    )
    inner = {f"{name}/Makefile": "x: ; cc -s x.c\n" for name in ("more", "t", "other")}
    referenced = project_of(tmp_path, makefile, inner).referenced_files
    assert referenced == {str(tmp_path / name / "Makefile") for name in ("more", "t")}


@pytest.mark.parametrize(
    "recipe",
    [
        "cd build && cmake -DCMAKE_BUILD_TYPE=Release ..\n\t$(MAKE) -C build",
        "cmake -S . -B build -G Ninja -D CMAKE_BUILD_TYPE:STRING=Release\n\tninja -C build",
        "cmake -Bbuild -DCMAKE_BUILD_TYPE=Release && cmake --build build -j 4",
    ],
)
def test_a_recipe_that_builds_with_cmake_gets_its_commands(tmp_path, recipe):
    cmake = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(app a.c)\n"
    makefile = f"profile:\n\t{recipe}\n\tperf record build/app\n"
    project = project_of(tmp_path, makefile, {"CMakeLists.txt": cmake, "a.c": ""})
    commands = project.builds[0].commands
    assert any(each.target == "app" and "-O3" in texts(each) for each in commands)
    assert texts(commands[-1]) == "perf record build/app"
    assert str(tmp_path / "CMakeLists.txt") not in project.files | project.referenced_files


def test_files_that_are_already_built_change_nothing(tmp_path):
    makefile = "app: a.o ; cc $^ -o $@\n-include a.d\n"
    clean = project_of(tmp_path, makefile, ["a.c"])
    built = project_of(tmp_path, makefile, {"a.o": "", "app": "", "a.d": "a.o: a.c a.h\n"})
    assert built == clean


def test_nothing_is_run_or_written(tmp_path):
    makefile = "X := $(shell touch ran)$(file >wrote,x)\nall: ; +touch recipe; cc a.c\n"
    assert lines(project_of(tmp_path, makefile).builds[0]) == ["cc a.c"]
    assert [path.name for path in tmp_path.iterdir()] == ["Makefile"]


def test_profile_guided_optimisation_is_not_a_profiling_build(tmp_path):
    makefile = "app: ; cc $F a.c\nprofile:\n\t$(MAKE) F=-fprofile-generate\nprofile-use: app\n"
    assert names(project_of(tmp_path, makefile)) == ["app"]


def test_a_port_to_another_system_is_not_audited(tmp_path):
    makefile = "app: ; cc -s a.c\n"
    assert project_of(tmp_path / "top" / "win32", makefile).builds
    project_of(tmp_path / "top", makefile)
    assert "another" in project_of(tmp_path / "top" / "win32", makefile).skipped[0].reason


def test_a_recipe_outweighs_a_misleading_name(tmp_path):
    makefile = "app: ; cc a.c\nreport: app ; ncu ./app\nlist: ; nvcc list.cu -o $@\n"
    assert names(project_of(tmp_path, makefile)) == ["app", "report", "list"]


@pytest.mark.parametrize(
    ("goals", "ships_debug_code"),
    [("app debug", False), ("app app_dbg", False), ("debug", True), ("app debug_tool", True)],
)
def test_a_debug_variant_beside_the_release_is_not_part_of_it(tmp_path, goals, ships_debug_code):
    makefile = f"all: {goals}\napp: ; nvcc a.cu\ndebug app_dbg debug_tool: ; nvcc -G a.cu\n"
    assert ("nvcc -G a.cu" in lines(project_of(tmp_path, makefile).builds[0])) is ships_debug_code
