"""Nothing that a makefile builds passes in silence."""

import pytest

import buildaudit
from buildaudit.frontends.make.project import read_project
from buildaudit.model.build import Request
from tests.frontends.make.oracle import project_of, texts, tree_of
from tests.support import need, run, write_tree


def report_of(root, makefile, files=(), **options):
    return buildaudit.check(tree_of(root, makefile, files) / "Makefile", isolated=True, **options)


def found(report, rule):
    return [
        (each.path.rpartition("/")[2], each.line) for each in report.findings if each.rule == rule
    ]


def test_the_other_goals_of_a_submake_are_audited_or_skipped(tmp_path):
    inner = "cpu: ; cc a.c\ngpu: ; nvcc $(F) k.cu\nk.ptx: ; nvcc -O1 -ptx k.cu\ntest: ; cc t.c\n"
    files = {"s/Makefile": inner, "third_party/Makefile": inner}
    makefile = "export F = -G\nall:\n\t$(MAKE) -C s\n\t$(MAKE) -C third_party\nrun: ; make -C out\n"
    project = project_of(tmp_path, makefile, files)
    builds = {build.name: texts(build.commands[0]) for build in project.builds}
    assert builds == {"all": "cc a.c", "s/gpu": "nvcc -G k.cu", "s/k.ptx": "nvcc -O1 -ptx k.cu"}
    assert {each.reason.partition(" in `")[0] for each in project.skipped} == {
        "`run`: make is run",
        "`test` is named for testing",
        "other goals of vendored code",
    }


@pytest.mark.parametrize("goal", ["debug: CFLAGS += -O0\ndebug", "fast: CFLAGS += -pg\nfast"])
def test_a_debug_build_is_read_for_stripping_without_all_its_objects(tmp_path, goal):
    names = [f"f{number}" for number in range(20)]
    objects = " ".join(f"{name}.o" for name in names)
    makefile = f"app: ; cc -O2 a.c\n{goal}: {objects}\n\tcc -s $^ -o x\n"
    report = report_of(tmp_path, makefile, [f"{name}.c" for name in names])
    assert [each.severity for each in report.findings if each.rule == "stripped"] == ["warning"]
    assert len(project_of(tmp_path, makefile).builds[1].commands) < 10


def test_a_default_goal_is_no_debug_build_whatever_its_name(tmp_path):
    assert found(report_of(tmp_path, "debug: ; nvcc -G k.cu\n"), "device-debug")


def test_a_gpu_switch_is_tried_where_a_probe_could_also_set_it(tmp_path):
    makefile = (
        "ifeq ($(DEVICE)$(shell ./probe),autoyes)\noverride DEVICE = CUDA\nendif\n"
        "ifeq ($(DEVICE),CUDA)\napp: ; nvcc k.cu\nelse\napp: ; cc a.c\nendif\n"
    )
    assert found(report_of(tmp_path, makefile), "no-lineinfo") == [("Makefile", 5)]


def test_the_switch_that_turns_stripping_off_is_found(tmp_path):
    makefile = "STRIP ?= 1\nifeq ($(STRIP),1)\nF = -s\nendif\napp: ; cc $F a.c\n"
    (switch,) = project_of(tmp_path, makefile).switches
    assert (switch.setting, switch.removes) == ("STRIP=0", ("-s",))


@pytest.mark.parametrize(
    ("recipe", "reason"),
    [
        ("cc $(guile (flags)) a.c", "`$(guile ...)` is not known"),
        ("cc $(newfunction 1,-s) a.c", "`$(newfunction ...)` is not known"),
        ("cc -Wl,$(shell ./link-flags) a.c", "link-flags"),
        ("cc a.c; python3 post.py a.out", "`post.py` may strip"),
        ("cc a.c; ./do-strip.sh a.out", "`do-strip.sh` may strip"),
        ("cc a.c\n\tn=+(a).c; cc -s $$n", "cannot be read"),
        (". ./env.sh && cc $$FLAGS a.c", "env.sh"),
    ],
)
def test_what_could_hide_a_flag_is_unknown(tmp_path, recipe, reason):
    files = {"post.py": 'subprocess.run(["strip", sys.argv[1]])\n'}
    report = report_of(tmp_path, f"app:\n\t{recipe}\n", files)
    assert any(reason in each.reason for each in report.unknown), report.unknown


@pytest.mark.parametrize(
    ("top", "inner", "reported_in"),
    [
        ("", "include absent.mk\n", ["Makefile"]),
        ("include absent.mk\n", "", []),
        ("include absent.mk\nall: literal\nliteral: ; cc b.c -o $@\n", "", ["Makefile"]),
    ],
)
def test_an_absent_include_holds_back_only_what_it_reaches(tmp_path, top, inner, reported_in):
    files = {"inner.mk": inner + "lib: ; $(CC) $(F) c.c\n"}
    report = report_of(tmp_path, top + "all: ; $(CC) $(F) a.c; make -f inner.mk\n", files)
    assert [name for name, _ in found(report, "no-debug-info")] == reported_in
    assert len(report.unknown) == 1


def test_a_forgotten_shell_is_empty_as_it_is_to_make(tmp_path):
    assert not report_of(tmp_path, "app: ; cc $(pkg-config --cflags z) a.c\n").unknown


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ('for file; do\n  "${STRIP:-strip}" "$file"\ndone\n', 3),
        ('while [ $# -gt 0 ]; do\n  last=$1; shift\ndone\nstrip "$last"\n', 5),
        ('objcopy --only-keep-debug "$2" "$2.dbg"\nstrip "$2"\n', None),
        ("# strip nothing\necho done\n", None),
    ],
)
def test_a_script_that_strips_is_followed(tmp_path, script, line):
    makefile = "app:\n\tcc a.c -o app\n\ttools/post app app\n"
    report = report_of(tmp_path, makefile, {"tools/post": "#!/bin/sh\n" + script})
    assert (found(report, "stripped"), report.unknown) == ([("post", line)] if line else [], ())


def test_a_command_has_its_own_line_under_oneshell(tmp_path):
    makefile = ".ONESHELL:\napp:\n\t@echo cc\n\tcd s\n\t$(CC) -c a.c\n\t$(CC) a.o -o $@\n"
    commands = project_of(tmp_path, makefile).builds[0].commands
    assert [(each.location.line, each.directory[-2:]) for each in commands] == [
        (5, "/s"),
        (6, "/s"),
    ]


@pytest.mark.parametrize(
    ("makefile", "given", "is_lost"),
    [
        ("CFLAGS := -O2", {"env": {"CFLAGS": "-g"}}, True),
        ("override CFLAGS = -O2", {"defines": {"CFLAGS": "-g"}}, True),
        ("CFLAGS = -O2", {"defines": {"CFLAGS": "-g"}}, False),
        ("CFLAGS := $(CFLAGS) -O2", {"env": {"CFLAGS": "-g"}}, False),
        ("CXXFLAGS = -O2", {"env": {"CXXFLAGS": "-g"}}, False),
        ("all: ; cc a.c", {"env": {"CXXFLAGS": "-g"}}, False),
        ("CFLAGS = -O2\nCXXFLAGS = -g", {}, False),
        ("CXXFLAGS = -g", {}, True),
        ("THREADS_OTHERCC = -parallel -g", {}, False),
        ("CFLAG = -g", {}, True),
    ],
)
def test_a_flag_is_lost_only_if_it_was_meant_for_this_compiler(tmp_path, makefile, given, is_lost):
    report = report_of(tmp_path, makefile + "\napp: ; cc $(CFLAGS) a.c\n", **given)
    assert bool(found(report, "lost-flag")) is is_lost


def test_given_flags_that_no_recipe_uses_are_lost(tmp_path):
    assert found(report_of(tmp_path, "app: ; cc a.c\n", env={"CFLAGS": "-g"}), "lost-flag")


@pytest.mark.parametrize(
    ("name", "content", "outcome"),
    [
        ("makefile.gcc", "app: ; cc -s a.c\n", "app"),
        ("Makefile.debug", "app: ; cc -g a.c\n", "app (debug)"),
        ("Makefile.mingw", "app: ; cc -s a.c\n", "another platform"),
        ("Makefile.old2", "!IF 1\n!ENDIF\n", "NMake"),
        ("Makefile.wat", "app: a.c\n  wcc a.c\n", "GNU make cannot run this"),
    ],
)
def test_a_makefile_with_a_suffix_is_audited_or_skipped(tmp_path, name, content, outcome):
    project = read_project(str(write_tree(tmp_path, {name: content}) / name), Request())
    (said,) = [build.name for build in project.builds] + [s.reason for s in project.skipped]
    assert outcome in said


def test_alternatives_of_an_include_are_no_roots(tmp_path):
    makefile = "ARCH = x86\ninclude Makefile.$(ARCH)\napp: ; cc a.c\n"
    project = project_of(tmp_path, makefile, ["Makefile.x86", "Makefile.power"])
    assert project.referenced_files == {str(tmp_path / "Makefile.power")}


AUTOTOOLS = {
    "configure.ac": "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign subdir-objects])\nAC_PROG_CC\n"
    "LT_INIT\nAC_CONFIG_HEADERS([config.h])\nAC_CONFIG_FILES([Makefile lib/Makefile])\nAC_OUTPUT\n",
    "Makefile.am": "SUBDIRS = lib .\nbin_PROGRAMS = app\napp_SOURCES = src/a.c\n"
    "app_LDFLAGS = -s\napp_LDADD = lib/libb.la\n",
    "lib/Makefile.am": "lib_LTLIBRARIES = libb.la\nlibb_la_SOURCES = b.c\n"
    "libb_la_CFLAGS = -fno-omit-frame-pointer\n",
    "src/a.c": "int main(void) { return 0; }\n",
    "lib/b.c": "int b(void) { return 0; }\n",
}


def test_what_autotools_generated(tmp_path):
    need("autoreconf", "automake", "libtoolize", "make", "gcc", "sh")
    run("autoreconf", "-i", cwd=write_tree(tmp_path, AUTOTOOLS))
    (tmp_path / "out").mkdir()
    run("../configure", cwd=tmp_path / "out")
    report = buildaudit.check(tmp_path / "out" / "Makefile", isolated=True)
    findings = [(each.rule, each.path.rpartition("out/")[2]) for each in report.findings]
    assert findings == [("stripped", "Makefile"), ("no-frame-pointers", "Makefile")]
    assert (len(report.unknown), len(report.skipped)) == (0, 1)
    default = read_project(str(tmp_path / "out" / "Makefile"), Request()).builds[0]
    outputs = [texts(each).partition(" -o ")[2].split()[:1] for each in default.commands]
    assert [name for (name,) in filter(None, outputs)] == [
        "libb_la-b.lo",
        "libb.la",
        "src/a.o",
        "app",
    ]


def test_a_goal_that_plainly_only_deletes_leaves_nothing_to_list(tmp_path):
    makefile = (
        "app: ; cc a.c\nclean:\n\t-@$(RM) app\n\t@echo done\ndistclean: ; rm a; $(MAKE) -C b\n"
    )
    (skipped,) = project_of(tmp_path, makefile).skipped
    assert skipped.reason == "`distclean` is named for housekeeping"
