"""Makefiles as people save them, damaged ones, and ones that would never end."""

import pytest

from buildaudit.errors import InputError
from buildaudit.frontends.make.loader import MakeLoader
from buildaudit.frontends.make.makefile import MakeFiles
from buildaudit.frontends.make.project import first_invocation, read_project
from buildaudit.frontends.make.walk import Walk
from buildaudit.model.build import Request
from tests.frontends.make.oracle import project_of, texts, tree_of, word_of
from tests.support import write_tree

pytestmark = pytest.mark.slow

CLEAN = "# caf\xe9\ninclude flags.mk\nF += -O2 \\\n  -s\nall:\n\t$(MAKE) -C s F='$(F)'\n"
OTHERS = {"flags.mk": "F = -g\n", "s/Makefile": "app: a.c\n\tcc $(F) $<\n", "s/a.c": ""}


@pytest.mark.parametrize(
    ("directory", "name", "content"),
    [
        ("p", "Makefile", CLEAN.encode("utf-8-sig")),
        ("p", "Makefile", CLEAN.encode("latin-1")),
        ("p", "Makefile", CLEAN.replace("\n", "\r\n").encode()),
        ("p", "Makefile", CLEAN.rstrip("\n").encode()),
        ("p", "makefile", CLEAN.encode()),
        ("p", "GNUmakefile", CLEAN.encode()),
        ("my caf\xe9 [1]", "Makefile", CLEAN.encode()),
    ],
)
def test_files_as_people_save_them(tmp_path, directory, name, content):
    root = write_tree(tmp_path / directory, {name: content, **OTHERS})
    (command,) = read_project(str(root / name), Request()).builds[0].commands
    assert texts(command) == "cc -g -O2 -s a.c"
    assert word_of(command, "-s").origin == (str(root / name), 4)


def test_where_the_project_is_checked_out_changes_nothing(tmp_path):
    makefile = (
        "include $(CURDIR)/flags.mk\nB := $(abspath out)\napp: $B/a.o\n"
        "\t$(MAKE) -C $(shell pwd)/s\n$B/%.o: $(PWD)/s/%.c\n\tcc $F -c $< -o $@\n"
    )
    root = tmp_path / "Bob's files (2): 100%"
    compile_, link = project_of(root, makefile, OTHERS).builds[0].commands
    assert [word.text for word in compile_.words[1:4]] == ["-g", "-c", str(root / "s" / "a.c")]
    assert (link.directory, texts(link)) == (str(root / "s"), "cc a.c")


def test_a_submake_picks_its_makefile_as_make_does(tmp_path):
    inner = {f"s/{name}": f"a: ; cc -D{name}\n" for name in ("Makefile", "GNUmakefile")}
    (command,) = project_of(tmp_path, "all: ; make -C s\n", inner).builds[0].commands
    assert texts(command) == "cc -DGNUmakefile"


def test_symlinks_are_followed_but_loops_are_not(tmp_path):
    write_tree(tmp_path, {"real.mk": "F = -g\n", "s/a.c": ""})
    for link, target in (("flags.mk", "real.mk"), ("loop.mk", "loop.mk"), ("s/up", "..")):
        (tmp_path / link).symlink_to(target)
    makefile = "include flags.mk\n-include loop.mk\napp: ; cc $F $(shell find . -name '*.c')\n"
    assert texts(project_of(tmp_path, makefile).builds[0].commands[0]) == "cc -g ./s/a.c"


def doubling(first, operator):
    steps = "".join(f"A{n + 1} {operator} $(A{n})$(A{n})\n" for n in range(60))
    return f"A0 = {first}\n{steps}all: ; cc $(A60)\n"


@pytest.mark.parametrize(
    ("makefile", "line", "cause"),
    [
        ("A = -g\nA = $(A) -O2\nall: ; cc $(A)\n", 2, "`A` refers to itself"),
        ("A = $(B)\nB = $(A)\nall: ; cc $(A)\n", 2, "`A` refers to itself"),
        ("\ninclude Makefile\n", 2, "includes itself"),
        ("\ninclude " + "empty " * 5_001, 2, "includes exceed the limit"),
        ("F = $(call F)\n\nX := $(call F)\n", 3, "nested levels"),
        ("F = $(eval $(value G))\nG = $(call F)\n$(call F)\n", 2, "nested levels"),
        (doubling("", "="), 62, "steps"),
        (doubling("x" * 1000, ":="), 16, "characters"),
        ("A := " + "x" * 9000 + "\nB := $(subst x,$A,$A)\n", 2, "characters"),
        ("N = 0 1 2 3 4 5 6 7 8 9\nA := " + "$(foreach a,$N," * 12 + ")" * 12, 2, "steps"),
        ("all: a.o\n%.o:\n\t" + "$(" * 200 + ")" * 200, 3, "nest more than"),
        ("all:\n    cc a.c\n", 2, "starts with a tab"),
        ("ifdef A\nall:\n", 1, "`endif` is missing"),
        ("A = 1\nendif\n", 2, "has no `if`"),
        ("\ndefine A\n", 2, "`endef` is missing"),
        ("ifeq a b\nendif\n", 1, "not a valid conditional"),
        ("\nA := $(sort a\n", 2, "no closing bracket"),
        (
            "A := a\n" + "A := $A $A\n" * 16 + "".join(f"B{n} := $A\n" for n in range(99)),
            32,
            "together",
        ),
        ("A := $(word x,a)\n", 1, "not the number of a word"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals_name_the_line_and_the_cause(tmp_path, makefile, line, cause):
    with pytest.raises(InputError) as error:
        project_of(tmp_path, makefile, ["empty"])
    assert (error.value.path, error.value.line) == (str(tmp_path / "Makefile"), line)
    assert cause in error.value.cause


def test_a_guarded_self_include_and_a_deep_recursion_are_fine(tmp_path):
    makefile = (
        "ifndef R\nR = $(if $1,$(call R,$(wordlist 2,999,$1)) $(firstword $1))\ninclude Makefile\n"
        f"app: ; cc $(lastword $(call R,{' '.join(map(str, range(200)))}))\nendif\n"
    )
    assert texts(project_of(tmp_path, makefile).builds[0].commands[0]) == "cc 0"


def test_work_grows_in_step_with_the_tree(tmp_path):
    def steps(count):
        appends = "".join(f"O += o/{number}.o\no/{number}.o: h\n" for number in range(count))
        makefile = f"all: app\n{appends}app: $O ; cc $^\no/%.o: %.c ; cc -c $<\n"
        root = tree_of(tmp_path / str(count), makefile, [f"{n}.c" for n in range(count)])
        workspace = MakeFiles(str(root / "Makefile"), str(root))
        walk = Walk(MakeLoader(workspace, Request()))
        walk.run(first_invocation(str(root / "Makefile"), Request()))
        assert len(walk.commands) == count + 1
        return workspace.budget.steps

    assert steps(2000) < 12 * steps(200)


def test_intcmp_takes_no_control_character_for_a_space(tmp_path):
    with pytest.raises(InputError, match="needs two integers"):
        project_of(tmp_path, "a: $(intcmp 1,\x1f2,b)\n")
