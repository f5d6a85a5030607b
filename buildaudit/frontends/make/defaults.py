"""The variables and rules that GNU Make 4.4 starts with, as far as they lead to a binary."""

from functools import cache, partial

from buildaudit.frontends.make.expression import Expression, parse
from buildaudit.frontends.make.rules import Recipe, RecipeLine
from buildaudit.frontends.make.variables import Variable, VariableMap
from buildaudit.model.build import Word

SUFFIXES = (
    ".out .a .ln .o .c .cc .C .cpp .p .f .F .m .r .y .l .ym .yl .s .S .mod .sym .def .h .info .dvi"
    " .tex .texinfo .texi .txinfo .w .ch .web .sh .elc .el"
)

_OWN = {
    "MAKE": "make",
    "MAKE_COMMAND": "make",
    "MAKE_VERSION": "4.4.1",
    "MAKE_HOST": "x86_64-pc-linux-gnu",
    "SHELL": "/bin/sh",
    ".SHELLFLAGS": "-c",
    ".FEATURES": "target-specific order-only second-expansion else-if shortest-stem undefine"
    " oneshell nocomment grouped-target extra-prereqs archives jobserver output-sync check-symlink"
    " notintermediate shell-export",
    **{f"{name}D": f"$(patsubst %/,%,$(dir ${name}))" for name in "@<^+?*"},
    **{f"{name}F": f"$(notdir ${name})" for name in "@<^+?*"},
}
_PROGRAMS = {
    "AR": "ar",
    "ARFLAGS": "rv",
    "AS": "as",
    "CC": "cc",
    "CXX": "g++",
    "CPP": "$(CC) -E",
    "FC": "f77",
    "F77": "$(FC)",
    "LD": "ld",
    "LEX": "lex",
    "YACC": "yacc",
    "OBJC": "cc",
    "RM": "rm -f",
    "OUTPUT_OPTION": "-o $@",
    "COMPILE.c": "$(CC) $(CFLAGS) $(CPPFLAGS) $(TARGET_ARCH) -c",
    "COMPILE.cc": "$(CXX) $(CXXFLAGS) $(CPPFLAGS) $(TARGET_ARCH) -c",
    "COMPILE.C": "$(COMPILE.cc)",
    "COMPILE.cpp": "$(COMPILE.cc)",
    "COMPILE.m": "$(OBJC) $(OBJCFLAGS) $(CPPFLAGS) $(TARGET_ARCH) -c",
    "COMPILE.f": "$(FC) $(FFLAGS) $(TARGET_ARCH) -c",
    "COMPILE.F": "$(FC) $(FFLAGS) $(CPPFLAGS) $(TARGET_ARCH) -c",
    "COMPILE.s": "$(AS) $(ASFLAGS) $(TARGET_MACH)",
    "COMPILE.S": "$(CC) $(ASFLAGS) $(CPPFLAGS) $(TARGET_MACH) -c",
    "LINK.o": "$(CC) $(LDFLAGS) $(TARGET_ARCH)",
    "LINK.c": "$(CC) $(CFLAGS) $(CPPFLAGS) $(LDFLAGS) $(TARGET_ARCH)",
    "LINK.cc": "$(CXX) $(CXXFLAGS) $(CPPFLAGS) $(LDFLAGS) $(TARGET_ARCH)",
    "LINK.C": "$(LINK.cc)",
    "LINK.cpp": "$(LINK.cc)",
    "LINK.f": "$(FC) $(FFLAGS) $(LDFLAGS) $(TARGET_ARCH)",
    "LINK.F": "$(FC) $(FFLAGS) $(CPPFLAGS) $(LDFLAGS) $(TARGET_ARCH)",
}
POSIX_VARIABLES = {
    "CC": "c99",
    "CFLAGS": "-O1",
    "FC": "fort77",
    "FFLAGS": "-O1",
    "ARFLAGS": "-rv",
    ".SHELLFLAGS": "-ec",
}
_SUFFIX_RULES = {
    **{
        f".{kind}": f"$(LINK.{kind}) $^ $(LOADLIBES) $(LDLIBS) -o $@"
        for kind in ("o", "c", "cc", "C", "cpp", "f", "F")
    },
    **{
        f".{kind}.o": f"$(COMPILE.{kind}) $(OUTPUT_OPTION) $<"
        for kind in ("c", "cc", "C", "cpp", "m", "f", "F")
    },
    ".s.o": "$(COMPILE.s) -o $@ $<",
    ".S.o": "$(COMPILE.S) -o $@ $<",
    ".y.c": "$(YACC) $(YFLAGS) $<\nmv -f y.tab.c $@",
    ".l.c": "$(LEX) $(LFLAGS) -t $< > $@",
}


@cache
def _parsed(text: str) -> Expression:
    return parse([Word(text)])


@cache
def default_variables(with_programs: bool) -> VariableMap:
    table = _OWN | _PROGRAMS if with_programs else _OWN
    return {name: Variable(_parsed(text), True, "default") for name, text in table.items()}


@cache
def default_suffix_rules() -> dict[str, Recipe]:
    return {
        name: [RecipeLine(text, partial(_parsed, text), None)]
        for name, text in _SUFFIX_RULES.items()
    }
