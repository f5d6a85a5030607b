"""Each makefile here must give the very commands that GNU Make runs for it."""

import shlex

import pytest

from tests.frontends.make.oracle import our_calls, project_of, real_calls, texts, tree_of
from tests.support import run

SHOW = '\nall: ; @record "$(A)" "$(B)" "$(C)"\n'

VARIABLES = {
    "flavours": "A = $(C)\nB := $(C)\nC = late",
    "appending": "A = a\nA += $(C)\nB := b\nB += $(C)\nC += c",
    "appending nothing": "A = a\nA +=\nB =\nB += b\nC := c\nC += $(none)",
    "conditional assignment": "A ?= a\nA ?= again\nB =\nB ?= b\nC ::= $(A)",
    "comment keeps the space": "A = a # why\nB = b\\#c\nC = $(subst x,#,x)",
    "comment continued": "A = a\n# one \\\nA = two\nB = b",
    "continuation": "A = a   \\\n     b\\\n\\\n c\nB = x$\\\n  y",
    "computed names": "n = 1\nx1 = one\nA = $(x$(n))\nB$(none) = ${x1}\nC = $n\\$$",
    "substitution": "x = a.c b.cc\nA = $(x:.c=.o)\nB = $(x:%.c=o/%.o)\nC = $(x:=.d)",
    "override and undefine": "override A = a\nA = b\noverride A += c\nB = b\nundefine B\nB ?= d",
    "appending nothing overrides nothing": "A := a\noverride A += $(none)\nA = b",
    "define": "define A\none # kept\nendef\ndefine B :=\n$(C)b\nendef\nC = c",
    "nested define": "define T\ndefine A\nin\nendef\nendef\n$(eval $(T))",
    "define in a skipped arm": "ifdef none\ndefine A\nendif\nendef\nendif\nB = b",
    "keywords as names": "ifdef = 1\nexport = 2\ninclude := 3\nA = $(ifdef)$(export)$(include)",
    "shell assignment": "A != echo one; echo two\nB := $(shell false)$(.SHELLSTATUS)",
    "ifeq forms": "ifeq (a , a)\nA = 1\nendif\nifeq 'x' \"x\"\nB = 1\nendif\nifneq ( a,a)\n"
    "C = 1\nendif",
    "ifeq with commas": "ifeq ($(subst a,b,a),$(if 1,b,c)) # why\nA = 1\nendif",
    "else if": "n = 2\nifeq ($n,1)\nA = 1\nelse ifeq ($n,2)\nA = 2\nelse ifdef n\nA = 3\n"
    "else\nA = 4\nendif",
    "ifdef does not expand": "x = $(none)\nz = 0\nifdef x\nA = 1\nendif\nifndef z\nB = 1\nendif",
    "tab before a directive": "\tifdef CC\n\tA = 1\n\tendif",
    "origin and flavor": "x := 1\n"
    "A = $(origin CC) $(origin RM) $(origin x) $(origin @) $(origin no)"
    "\nB = $(flavor x) $(flavor A) $(flavor no)",
    "value": "x = $(y) z\n$(eval A = $(value x))\ny = late",
    "call": "f = $(2)-$(1)-$(0)$(3)\ng = $(call f,$(1),b)\nA = $(call g,a,x,y)\n"
    "B = $(call sort,b a)",
    "recursive call": "r = $(if $1,$(call r,$(wordlist 2,99,$1)) $(firstword $1))\n"
    "A = $(call r,a b c)",
    "foreach": "x = outer\nA = $(foreach x,a b,[$x])$x\nB = $(foreach x,a b c,)",
    "if, or, and": "A = $(if $(none) ,y, n)\nB = $(or ,, b ,c)\nC = $(and a, b )$(and a,)",
    "words": "x = c  a b a\nA = $(words $x) $(word 2,$x) $(word 9,$x) $(lastword $x)\n"
    "B = $(sort $x)"
    "\nC = $(wordlist 2,3,c a b)",
    "file names": "x = a/b.c d.e/f g\nA = $(dir $x) $(notdir $x)\nB = $(suffix $x) $(basename $x)"
    "\nC = $(addprefix p,$(addsuffix s,$x)) $(join a b,1 2 3)",
    "filters": "x = a.c b.h c.c\nA = $(filter %.c b,$x)\nB = $(filter-out a% %.h,$x)"
    "\nC = $(findstring .h,$x)$(findstring z,$x)",
    "patsubst": "A = $(patsubst %,-I%,a  b)\nB = $(patsubst a,%b,a ab)\n"
    "C = $(patsubst \\%%,%,%x y)",
    "patsubst of a whole word": "A = $(patsubst a,b, a  ab a )\nB = $(patsubst a,,a b a)",
    "subst": "e :=\ns := $e $e\nc := ,\nA = $(subst $s,$c,a b c)\nB = $(subst ,x,a)",
    "paths": "A = $(abspath x/../y)\nB = $(realpath . none)\nC = $(CURDIR) $(MAKEFILE_LIST)",
    "uname": "A := $(shell uname -s)\nB := $(shell sh -c 'uname 2>/dev/null || echo no')",
    "pipelines": "A := $(shell echo 12.8 | cut -d. -f2)\nB := $(shell echo Linux | tr A-Z a-z)"
    "\nC := $(shell test 3 -ge 2 -a x = x; echo $$?)",
}

RULES = {
    "built-in rules": ("CFLAGS = -O2\nLDLIBS = -lm\napp: app.o b.o\n", "app.c b.cpp"),
    "straight from source": ("CXXFLAGS = -g\nall: tool\n", "tool.cc"),
    "automatic variables": (
        "o/x.o: a b a | c\n\trecord $@ $< $^ - $+ - $| - $* $(@D) $(@F) $(<D) $?\n",
        "a b c",
    ),
    "prerequisites of the recipe's rule first": ("x: a\nx: b\n\trecord $^\nx: c\n", "a b c"),
    "shortest stem": (
        "all: lib/a.o b.o\n%.o: %.c\n\trecord any $*\nlib/%.o: lib/%.c\n\trecord lib $*\n",
        "lib/a.c b.c",
    ),
    "directory goes in front": ("all: s/xa.o\nx%.o: y%.c h\n\trecord $* $^\n", "s/ya.c h"),
    "rule by existing source": (
        "all: a.o b.o\n%.o: %.c\n\trecord c $<\n%.o: %.cu\n\trecord cu $<\n",
        "a.cu b.c",
    ),
    "chain": ("all: a.z\n%.z: %.y\n\trecord $< -o $@\n%.y: %.x\n\trecord $< -o $@\n", "a.x"),
    "static pattern": ("all: a.o b.o\na.o b.o: %.o: s/%.c h\n\trecord $* $^\n", "s/a.c s/b.c h"),
    "suffix rule": (
        ".SUFFIXES: .cu\nall: a.o b.o\n.cu.o:\n\trecord $< $*\n.c.o:\n\trecord c\n",
        "a.cu b.c",
    ),
    "cancelled rule": ("all: a.o\n%.o: %.c\n", "a.c a.cc"),
    "double colon": ("all:: a\n\trecord 1 $^\nall:: b\n\trecord 2 $^\na b:\n\trecord $@\n", ""),
    "last recipe wins": ("all:\n\trecord 1\nall:\n\trecord 2\n", ""),
    "grouped targets": ("all: a b\na b &: \n\trecord $@\n", ""),
    "pattern with two targets": ("all: a.p a.q\n%.p %.q: %.y\n\trecord $@\n", "a.y"),
    "vpath": ("vpath %.c s\nVPATH = i:j\napp: a.o h.h\n\trecord $^\n", "s/a.c j/h.h"),
    "wildcards": ("all: *.c $(wildcard s/*.c no/* s)\n\trecord $^ s/*.c\n", "b.c a.c s/c.c .h.c"),
    "dot slash": ("all: ./a.o\n\trecord $^\na.o: ./a.c\n\trecord $<\n", "a.c"),
    "escaped space": ("all: a\\ b.c\n\trecord '$<'\na\\ b.c:\n\trecord \"$@\"\n", ""),
    "default goal": (".a:\n\trecord 0\nx:\n\trecord 1\n.DEFAULT_GOAL := y\ny:\n\trecord 2\n", ""),
    "default recipe": ("all: none\n.DEFAULT:\n\trecord $@\n", ""),
    "match anything": ("all: one\n%:\n\trecord $@\nMakefile: ;\n", ""),
    "target variables": (
        "F = g\nall: x y\nx: F += x\nx: G := $(F)\ny: F = y\ny: F += z\nx y: d\n\trecord $F $G\n"
        "d:\n\trecord d $F\nF += late\n",
        "",
    ),
    "private": ("all: private F = p\nall: d\n\trecord $F\nd:\n\trecord d $F\n", ""),
    "pattern variables": (
        ".PHONY: all\nall: a.o lib/b.o\nlib/%.o: F += lib\n%.o: F += any\na.o: F += own\n"
        "%.o:\n\trecord $F\n",
        "",
    ),
    "a pattern's fallback yields to a later line": (
        "%.o: A ?= a\n%.o: B ?= b\n%.o: B += c\n%.o: C ?= d\nA = x\nB = y\n"
        "a.o: ; record $A - $B - $C\n",
        "",
    ),
    "variable with semicolon": ("all: F = a;b\nall:\n\trecord '$F'\n", ""),
    "conditional in a recipe": (
        "all:\nifdef CC\n\trecord 1\nelse\n\trecord 2\nendif\n\n# c\n\trecord 3\n",
        "",
    ),
    "canned recipe": ("define R\n@record $1\n-record 2 \\\n  3\nendef\nall:\n\t$(call R,$@)\n", ""),
    "continued recipe": ("all:\n\trecord a\\\n\tb 'c\\\n\td' $(subst x,y,x \\\n\t  x) # no\n", ""),
    "rule from a variable": ("R = all: d ; record $$@\n$(R)\nd: ; record '#'\n", ""),
    "rules from eval": (
        "all: a b\ndefine T\n$1: F := $2\n$1: $1.c\n\trecord $$F $$< -o $$@\nendef\n"
        "$(foreach p,a b,$(eval $(call T,$p,-D$p)))\n",
        "a.c b.c",
    ),
    "eval in a recipe": ("all: a\n\trecord $F\na:\n\t$(eval F += set)\n", ""),
    "second expansion": (
        ".SECONDEXPANSION:\nall: p q.o\np_in = a\np: $$($$@_in)\n\trecord $^\n"
        "%.o: $$(addsuffix .c,%) $$*.h\n\trecord $^\n",
        "a q.c q.h",
    ),
    "one shell": (".ONESHELL:\nall:\n\t@cd s\n\tx=1\n\trecord $$x\n", "s/f"),
    "recipe prefix": (".RECIPEPREFIX = >\nall:\n>record 1\n", ""),
    "no built-in variables": ("MAKEFLAGS += -rR\nall: ; record x$(RM)\n", ""),
    "exported to the shell": (
        "export A = $B\nB = b\nC = c\nall: export D = d\nall: ; record $$A $$C $$D\n",
        "",
    ),
    "flags by file name": (
        "F_b = -G\nall: a.o b.o c.o\n%.o: %.c\n\trecord $(F_$*) $(if $(filter c%,$@),-s) $<\n",
        "a.c b.c c.c",
    ),
    "shell looks at the file name": (
        "all: a.o b.o\n%.o: %.c\n\tif [ $* = b ]; then record -G $<; else record $<; fi\n",
        "a.c b.c",
    ),
    "names cut up": (
        "all: o/o.o o/ab.o o/s/a.b.o\no/%.o: %.c\n\trecord $(@:.o=.d) $(notdir $*) $(dir $<) $^\n"
        "\trecord $(basename $(@F))\no/ab.o: h\n",
        "o.c ab.c s/a.b.c h",
    ),
    "part of a name replaced": ("all: ab.o b.o\n%.o: %.c\n\trecord $(subst a,x,$<)\n", "ab.c b.c"),
}

INNER = {"s/Makefile": "A ?= own\nB = own\nB += more\nall other:\n\trecord $@ $A $B $(MAKELEVEL)\n"}
RECURSION = {
    "-C": "all:\n\t$(MAKE) -j 2 --no-print-directory -C s other",
    "cd": "all:\n\tcd s && $(MAKE); cd ..; record back",
    "-f": "all:\n\t$(MAKE) -sf s/Makefile",
    "loop": "all:\n\tfor d in s s; do (cd $$d; make B=$$d) || exit 1; done",
    "not exported": "A = 1\nall:\n\t$(MAKE) -C s",
    "exported": "export A = 1\nexport B = 2\nall:\n\t$(MAKE) -C s",
    "all exported": "export\nA = 1\nall:\n\t$(MAKE) -C s",
    "unexported": "export\nA = 1\nunexport A\nall:\n\t$(MAKE) -C s",
    "environment overrides": "all:\n\tB=env $(MAKE) -e -C s",
    "passed down twice": "all:\n\t$(MAKE) mid B='x  y' A+=z\nmid:\n\t$(MAKE) --directory=s",
    "goals": "ifeq ($(MAKECMDGOALS),b)\nF = 1\nendif\na:\n\t$(MAKE) b\nb:\n\trecord $F",
    "made once": "all:\n\t$(MAKE) x.o\n\t$(MAKE) x.o F=1\nx.o:\n\trecord $F -o $@",
    "made again after clean": "all:\n\t$(MAKE) x.o\n\t$(MAKE) clean\n\t$(MAKE) x.o F=1\n"
    "x.o:\n\trecord $F -o $@\nclean:\n\trm x.o",
    "include": "include $(dir $(lastword $(MAKEFILE_LIST)))s/Makefile\n-include none.mk\nA = 2",
}


def assert_same(root, **request):
    ours = our_calls(root, **request)
    theirs = real_calls(root, **request)
    assert theirs
    assert ours == theirs


@pytest.mark.parametrize("name", VARIABLES)
def test_variables(tmp_path, name):
    assert_same(tree_of(tmp_path / "p", VARIABLES[name] + SHOW))


@pytest.mark.parametrize("name", RULES)
def test_rules(tmp_path, name):
    makefile, files = RULES[name]
    assert_same(tree_of(tmp_path / "p", makefile, files.split()))


@pytest.mark.parametrize("name", RECURSION)
def test_recursion(tmp_path, name):
    assert_same(tree_of(tmp_path / "p", RECURSION[name] + "\n", INNER))


def test_command_line_beats_file_beats_environment(tmp_path):
    makefile = "A = f\nA += f\nB += f\noverride C += f\nall: A = t\nall: override C += t" + SHOW
    root = tree_of(tmp_path / "p", makefile)
    assert_same(root, defines={"A": "$(B)", "C": "line"}, env={"A": "env", "B": "env"})


MAKE_4_4 = {
    "let": "A = $(let a b,1 2 3,$b-$a)\nB = $(let a b c,1,[$b$c])\nC = $(let ,1,x)",
    "intcmp": "A = $(intcmp 1,2,lt,eq,gt) $(intcmp 3,2,lt,eq) $(intcmp 3,2,lt)\n"
    "B = $(intcmp 07, 7)|$(intcmp 1,2)\nC = $(intcmp -1,-1,lt,eq,$(error no))",
    "immediate with escapes": "C = 1\nA :::= $(C)\nA += $(C)\nC = 2",
    "exports reach $(shell)": "export C = c\nA := $(shell echo $$C)\nexport B = $(shell echo $$B.)",
    "posix": ".POSIX:\nA = $(CFLAGS) $(FC) $(.SHELLFLAGS)\nFFLAGS ?= no\nB = $(FFLAGS)",
    "version": "A = $(firstword $(sort $(MAKE_VERSION) 4.4))",
    "variables in MAKEFLAGS": "MAKEFLAGS += -s A=flags",
    "wait": "all: x .WAIT y\nx y: ; @record $@\nA = $^",
    "extra prerequisites": "all: .EXTRA_PREREQS = x\nx: ; @record $@\nA = $^",
}
GIVEN_TO_SUBMAKES = [
    "all: ; @$(MAKE) -f inner.mk --eval=A=1 -E 'B = $$(A) 2'",
    "export MAKEFILES = extra.mk absent.mk\nall: ; @$(MAKE) -f inner.mk",
    "all: ; @MAKEFLAGS='e B=1' C=env $(MAKE) -f inner.mk",
]


@pytest.mark.parametrize("name", MAKE_4_4)
def test_make_4_4(tmp_path, name):
    root = tree_of(tmp_path / "p", MAKE_4_4[name] + SHOW)
    assert our_calls(root) == real_calls(root, make="make-4.4")


@pytest.mark.parametrize("makefile", GIVEN_TO_SUBMAKES)
def test_other_ways_to_reach_a_submake(tmp_path, makefile):
    files = {"inner.mk": "C = file" + SHOW, "extra.mk": "A = extra\nfirst: ; @record no\n"}
    root = tree_of(tmp_path / "p", makefile + "\n", files)
    assert our_calls(root) == real_calls(root, make="make-4.4")


def test_many_rules_that_share_their_flags(tmp_path):
    """The short cut for plain compiler commands gives what the shell would."""
    rules = "".join(f"f{n}.o: a.c\n\t@$(CC) -DN={n} $(F) -I$(<D) $< -o $(@F)\n" for n in range(4))
    makefile = (
        'F = -DNAME=\\"$(*F)\\" $(G)\nall: f0.o f1.o f2.o f3.o\nf1.o f2.o: G += -g $@\n' + rules
    )
    root = tree_of(tmp_path / "p", makefile, ["a.c"])
    ours = [texts(each).split() for each in project_of(root, makefile).builds[0].commands]
    assert ours == [shlex.split(line) for line in run("make", "-n", cwd=root).splitlines()]
