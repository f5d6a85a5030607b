"""Makefiles: parsing, expansion, rules, recursion, the choice of goals, and edits."""

import os
import tempfile

from buildaudit.frontends.make.fixes import suggest_fix
from buildaudit.frontends.make.project import read_project
from buildaudit.model.build import Request
from buildaudit.model.fix import FixRequest


def seeds():
    return [
        b"CFLAGS ?= -O2 # c\nOBJS := $(patsubst %.c,%.o,$(wildcard *.c))\napp: $(OBJS) | d\n"
        b'\t$(CC) $^ -o $@ \\\n\t -s\n%.o: %.cu\n\tnvcc -Xcompiler "$(CFLAGS) -g" -c $<\n',
        b"ifeq ($(shell ./probe | cut -d. -f1),1)\nA += -g\nelse ifdef GPU\nA = nvcc -G\nelse\n"
        b"$(error no)\nendif\nall: ; $(A:%=-X%) $(if $(A),$(word 1,$A),$(or $B,$(sort b a))) a.c\n",
        b"define T\n$1: F += $2\n$1: $1.c\n\t@cc $$F $$< -o $$@\nendef\n"
        b"$(foreach p,a b,$(eval $(call T,$p,-g)))\noverride export X := $(value T)\nundefine T\n",
        b"-include none.mk\nvpath %.c s\n.SUFFIXES: .cu\n.cu.o: ; nvcc $*\n.SECONDEXPANSION:\n"
        b"all:: a.o b.o\na.o: %.o: $$(addsuffix .c,%)\n\tcc -c $(<F)\n"
        b".ONESHELL:\nx y &: ; strip $@\n",
        b".PHONY: all profile\nall:\n\tfor d in . s; do $(MAKE) -C $$d a A=$(subst a,b,$A); done\n"
        b"profile: private CFLAGS = -g\nprofile: a\n\tcd s && ncu ./a\n"
        b"install: ; install -s a /bin\n",
        b".POSIX:\nA :::= $(let a b,$(intcmp 1,2,-s,-g) x,$b)$(guile x)\nexport MAKEFILES = a.c\n"
        b"MAKEFLAGS += -e B=1\nifdef DEBUG\nCFLAGS += -g\nendif\nall: a.o .WAIT debug\n"
        b"\t$(MAKE) -E 'F=-s' debug\ndebug: .EXTRA_PREREQS = b\ndebug: a.o ; sh a.c $@\n",
        b"A != uname -m\nB = $(filter-out -O%,$(join $A,$(dir $(file <a.c))))$(findstring x,$A)\n"
        b"ifneq '$(origin C)' \"$(flavor B)\"\ninclude $(B) Makefile\nendif\n%:: ; $($@_$A) a.c\n",
    ]


def run(data):
    # No path leads out of the scratch directory.
    data = data.replace(b"..", b"_").replace(b"/", b"s")
    with tempfile.TemporaryDirectory() as directory:
        for name, content in (("Makefile", data), ("a.c", b"strip $1"), ("b.cu", b"")):
            with open(os.path.join(directory, name), "wb") as file:
                file.write(content)
        project = read_project(os.path.join(directory, "Makefile"), Request(env={"CFLAGS": "-g"}))
        for build in project.builds[:3]:
            for command in build.commands[:3]:
                for culprit in (None, command.words[-1]):
                    request = FixRequest(project, build, command, "", "C", "gcc", "-g1", culprit)
                    list(suggest_fix(request))
