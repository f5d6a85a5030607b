"""What is assumed, what is unknown, and what is in doubt."""

import pytest

from buildaudit.errors import InputError
from tests.frontends.make.oracle import project_of, texts
from tests.support import check, rules_in, write_tree

RULE = "\napp: ; cc $(F)\n"


def flags(root, makefile, files=()):
    """The flags, with `?` after one in doubt; an unknown that could hold flags is `!`."""
    (command,) = project_of(root, makefile + RULE, files).builds[0].commands
    return " ".join(
        "!"
        if word.unknown and word.unknown.could_supply_flags
        else word.text + "?" * bool(word.unresolved_condition)
        for word in command.words[1:]
    )


@pytest.mark.parametrize(
    ("probe", "answer"),
    [
        ("uname -sm", "Linux x86_64"),
        ("which nvcc 2>/dev/null", "/usr/local/cuda/bin/nvcc"),
        ("command -v brew || echo none", "none"),
        ("nvcc --version | grep release | sed 's/.*release //; s/,.*//'", "13.0"),
        ("$(CC) --version | grep -c clang", "0"),
        ("echo | $(CC) -fopenmp -x c -E - >/dev/null 2>&1; echo $$?", "0"),
        ("$(CC) -c t.c -o t.o; [ -f t.o ] && echo -yes", "-yes"),
        ("pkg-config --exists zlib && echo found", "found"),
        ("grep -q Raspberry /proc/cpuinfo && echo 1 || echo 0", "0"),
        ("pkg-config --libs zlib", "-{unknown}"),
        ("./flags.sh", "!"),
        ("git describe", "{unknown}"),
    ],
)
def test_probes_answer_for_the_assumed_machine(tmp_path, probe, answer):
    assert flags(tmp_path, f"F := $(shell {probe})") == answer


UNDECIDED = "ifeq ($(shell ./probe),1)\n"


@pytest.mark.parametrize(
    ("makefile", "expected"),
    [
        ("F = -O2\n" + UNDECIDED + "F += -g\nendif\nF += -c", "-O2 -g? -c"),
        (UNDECIDED + "F := -O2 -g -Da\nelse\nF := -O3 -g -Db\nendif", "-O2? -g -Da? -O3? -g -Db?"),
        (UNDECIDED + "X = 1\nendif\nifdef X\nF = -G\nendif", "-G?"),
        (UNDECIDED + "F = -a\nendif\nF ?= -b", "-a? -b?"),
        (UNDECIDED + "F = -a\nendif\nF = -b", "-b"),
        (UNDECIDED + "app: F += -g\nendif\nF = -O2", "-O2 -g?"),
        (UNDECIDED + "$(error no)\nF = -a\nelse\nF = -b\nendif", "-b"),
        (UNDECIDED + "F = -a\nelse ifdef CC\n$(error no)\nendif", "-a"),
        ("F = $(if $(shell ./probe),-g,-s)", "-g? -s?"),
        ("F_a = -g\nF_b = -s\nF = $(F_$(shell ./probe))", "-g? -s?"),
        ("F = $(filter-out -O%,-O2 -g $(shell ./probe))", "-g !"),
        ("ifneq ($(wildcard /usr/include/zlib.h),)\nF = -lz\nendif", "-lz?"),
        ("ifneq ($(wildcard /usr/local/cuda/bin/nvcc /opt/homebrew),)\nF = -g\nendif", "-g"),
        ("ifeq ($(shell ./os.sh),Darwin)\nF = -a\nelse\nF = -b\nendif", "-b"),
        ("ifeq ($(shell ./cpu),x86-64-avx2)\nF = -a\nendif", "-a?"),
        ("F = $(findstring mingw,$(shell ./os.sh)) $(filter x86_64 arm,$(shell ./cpu))", "x86_64"),
        ("V = v$(shell git describe)\nifdef V\nifneq ($V,none)\nF = -a\nendif\nendif", "-a"),
    ],
)
def test_both_arms_of_an_undecidable_condition_count(tmp_path, makefile, expected):
    assert flags(tmp_path, makefile) == expected


@pytest.mark.parametrize("operator", ["=", ":="])
def test_many_undecidable_conditions_do_not_multiply(tmp_path, operator):
    steps = "".join(f"{UNDECIDED}F += -D{number}\nendif\n" for number in range(200))
    assert flags(tmp_path, f"F {operator} -g\n{steps}").count("?") == 200


def test_a_recipe_line_in_an_undecidable_arm_is_in_doubt(tmp_path):
    project = project_of(tmp_path, f"app:\n\tcc a.c\n{UNDECIDED}\tstrip a.out\nendif\n")
    link, strip = project.builds[0].commands
    assert link.unresolved_condition is None
    assert strip.unresolved_condition.location.line == 3


def test_an_unknown_list_of_sources_still_shows_the_flags(tmp_path):
    makefile = "S = $(shell ./list)\nCXXFLAGS = -O3\napp: $(S:.cpp=.o) ; $(CXX) $^\n"
    command = project_of(tmp_path, makefile, ["src/a.cpp"]).builds[0].commands[0]
    assert texts(command) == "g++ -O3 -c -o {unknown}.o {unknown}.cpp"


def test_an_unknown_prerequisite_invents_no_command(tmp_path):
    assert project_of(tmp_path, "all: $(shell ./list)\n", ["a.c"]).builds == ()


@pytest.mark.parametrize(
    ("include", "blind", "noted"),
    [
        ("include config.mk", True, False),
        ("include /usr/share/sdk/rules.mk", True, False),
        ("-include config.mk\nconfig.mk: ; ./configure", True, False),
        ("-include rules.mk\nrules.mk: ; ./generate", False, True),
        ("$(eval $(shell ./settings.sh))", True, False),
        ("include version.mk", False, False),
        ("-include local.mk", False, False),
        ("include a.d .depend $(wildcard *.mk)", False, False),
    ],
)
def test_only_an_absent_include_that_could_hold_flags_blinds(tmp_path, include, blind, noted):
    project = project_of(tmp_path, RULE + include + "\n")
    assert bool(project.builds[0].commands[0].unknown_flag_sources) is blind
    assert bool(project.unknowns) is (blind or noted)


def test_the_output_of_configure_blinds_even_if_optional(tmp_path):
    assert (
        project_of(tmp_path, "-include config.mak" + RULE, ["configure"])
        .builds[0]
        .commands[0]
        .unknown_flag_sources
    )


def test_a_compiler_that_an_absent_include_would_name_is_unknown(tmp_path):
    project = project_of(tmp_path, "include sdk.mk\napp:\n\t$(NVCC) -G -c a.cu\n")
    assert texts(project.builds[0].commands[0]) == "{unknown} -G -c a.cu"


def test_an_absent_submodule_does_not_stop_the_audit(tmp_path):
    makefile = (
        "ifeq ($(wildcard lib/Makefile),)\n$(error fetch the submodules)\nendif\n"
        "ifndef CUDA_HOME\n$(error set CUDA_HOME)\nendif\n"
        "app: lib/x.o\n\t$(MAKE) -C lib\n\tcc -s a.c\n"
    )
    project = project_of(tmp_path, makefile)
    assert texts(project.builds[0].commands[0]) == "cc -s a.c"
    assert [unknown.location.line for unknown in project.unknowns] == [8, 7]


def test_make_that_starts_itself_for_ever_is_not_followed(tmp_path):
    for again in ("$(MAKE)", "$(MAKE) N=x$(N)", "$(MAKE) N=x$(N); $(MAKE) N=y$(N)"):
        project = project_of(tmp_path, f"all:\n\tcc a.c\n\t{again}\n")
        assert "starts itself again" in project.unknowns[0].reason


@pytest.mark.parametrize(
    ("makefile", "line", "reason"),
    [
        ("ifneq ($(shell uname),Darwin)\n$(error macOS only)\nendif" + RULE, 2, "macOS only"),
        ("app:\n\t$(if $(MODE),,$(error pick a mode))\n\tcc a.c\n", 2, "pick a mode"),
        ("CC = cl\n!IF $(DEBUG)\n!ENDIF" + RULE, 2, "NMake"),
        ("PROG = a\n.include <bsd.prog.mk>\n", 2, "BSD"),
        ("CC = @CC@" + RULE, 1, "configure"),
        ("bin_PROGRAMS = a\na_SOURCES = a.c\n", None, "automake"),
        ("obj-$(CONFIG_A) += a.o\n", None, "Kbuild"),
        ("CC = x86_64-w64-mingw32-gcc\na.exe: ; $(CC) a.c -o $@\n\tstrip $@\n", 2, "another"),
    ],
)
def test_what_is_not_audited_is_said_to_be_so(tmp_path, makefile, line, reason):
    project = project_of(tmp_path, makefile)
    (listed,) = project.unknowns if "$(error" in makefile else project.skipped
    assert (project.builds, listed.location.line) == ((), line)
    assert reason in listed.reason


@pytest.mark.parametrize("compiler", ["clang", "hipcc"])
def test_a_compiler_that_is_looked_for_is_found(tmp_path, compiler):
    project = project_of(tmp_path, f"C := $(shell which {compiler})\napp: ; $C -O2 a.cpp\n")
    (command,) = project.builds[0].commands
    assert (texts(command), command.unresolved_condition) == (
        f"/usr/bin/{compiler} -O2 a.cpp",
        None,
    )


LINK = "app: k.o ; nvcc -o $@ $^\n"


@pytest.mark.parametrize(
    "rules",
    [
        "%.o: %.cu ; nvcc -G -c $<",
        ".SUFFIXES: .cu\n.cu.o: ; nvcc -G -c $<",
        "%.o: %.cu config.h ; nvcc -G -c $<",
        "k.o: k.h\n%.o: %.cu ; nvcc -G -c $<",
        "%.o: %.cu ; nvcc -G -c $<\nobj/%.o: %.c ; cc -c $<\n%:: %,v ; co $<",
    ],
)
def test_the_only_rule_that_fits_makes_an_object_whose_source_is_absent(tmp_path, rules):
    project = project_of(tmp_path, LINK + rules)
    compilation, _ = project.builds[0].commands
    assert texts(compilation) == "nvcc -G -c k.cu"
    assert (compilation.target, project.unknowns) == ("app", ())


@pytest.mark.parametrize(
    "rules",
    [
        "",
        "%.o: %.cu ; nvcc -G -c $<\n%.o: %.c ; cc -c $<",
        "%.o: %.cu ; nvcc -G -c $<\n.c.o: ; cc -c $<",
        "%.o: %.raw.o ; strip -o $@ $<",
    ],
)
def test_an_object_without_a_source_or_one_likely_rule_is_unknown(tmp_path, rules):
    project = project_of(tmp_path, LINK + rules)
    assert list(map(texts, project.builds[0].commands)) == ["nvcc -o app k.o"]
    assert ["no rule or source makes `k.o`" in each.reason for each in project.unknowns] == [True]


def test_no_rule_is_assumed_for_an_object_that_a_sub_make_gives(tmp_path):
    (tmp_path / "k.mk").write_text("k.o: ; nvcc -c other.cu -o $@\n")
    rules = "k.o: sub\nsub: ; $(MAKE) -f k.mk\n%.o: %.cu ; nvcc -G -c $<"
    project = project_of(tmp_path, LINK + rules)
    assert [command.words[1].text for command in project.builds[0].commands] == ["-c", "-o"]
    assert project.unknowns == ()


def test_only_the_first_of_many_absent_sources_are_assumed(tmp_path):
    objects = " ".join(f"k{number}.o" for number in range(30))
    project = project_of(tmp_path, f"app: {objects} ; cc -o $@ $^\n%.o: %.c ; cc -c $<")
    assert len(project.builds[0].commands) == 6
    assert "no rule or source makes `k5.o`" in project.unknowns[0].reason


@pytest.mark.parametrize("mark", ["", "@", "$(QUIET)", "$(NONE)"])
@pytest.mark.parametrize(("source", "rules"), [("k.cu", {"device-debug"}), ("k.c", set())])
def test_an_unknown_compiler_is_nvcc_by_its_arguments(tmp_path, mark, source, rules):
    makefile = f"include make.inc\nQUIET = @\napp: ; {mark}$(COMPILER) -G {source} -o $@\n"
    write_tree(tmp_path, {"Makefile": makefile + "all: app ; $(CC) -c a.c\n"})
    report = check(cwd=tmp_path)
    assert rules_in(report) == rules
    assert "make.inc" in report["unknown"][0]["reason"]


@pytest.mark.parametrize("mistake", ["F := $(filter-out a)", "F := $(word x,a)", "F = $F\nG := $F"])
def test_an_undecided_arm_that_make_could_not_read_is_not_taken(tmp_path, mistake):
    makefile = "ifeq ($(shell ./probe),1)\nF := {}\nelse\n" + mistake + "\nendif"
    assert flags(tmp_path, makefile.format("-O2")) == "-O2"
    with pytest.raises(InputError):
        flags(tmp_path, makefile.format("$(subst a)"))


def test_a_broken_recipe_of_a_lesser_goal_hides_no_other_goal(tmp_path):
    project = project_of(tmp_path, "app: ; cc -s a.c\ntool: ; cc $(subst a) t.c\n")
    assert [build.name for build in project.builds] == ["app"]
    assert [each.location.line for each in project.unknowns if "`tool`" in each.reason] == [2]


def test_a_program_that_writes_a_source_file_is_no_compiler(tmp_path):
    makefile = "app: ; $(shell ./which-python) gen.py -o a.c && cc -O2 a.c\n"
    assert check(cwd=write_tree(tmp_path, {"Makefile": makefile}))["unknown"] == []


@pytest.mark.parametrize("line", ["OWNER = -g root -o root", "INSTALL_FLAGS = -g $(WHO)"])
def test_a_group_for_install_is_no_lost_flag(tmp_path, line):
    assert project_of(tmp_path, line + RULE).builds[0].lost == ()
