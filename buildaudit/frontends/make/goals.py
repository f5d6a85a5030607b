"""Which of a makefile's targets a user would type, and which of those are worth auditing."""

import os
import re
from functools import lru_cache
from typing import Literal

from buildaudit.frontends.make.expression import as_written
from buildaudit.frontends.make.invocation import MAKEFILE_NAMES
from buildaudit.frontends.make.rules import Rules
from buildaudit.frontends.shell.text import PLACEHOLDER, plain
from buildaudit.frontends.shell.tree import Tree

Purpose = Literal["chore", "test", "foreign", "profile", "debug", "build"]

_WORDS: dict[Purpose, str] = {
    "chore": r"\w*clean\w*|clobber|mrproper|uninstall\w*|help|usage|tags|[ce]tags|cscope|docs?|man"
    r"|html|doxygen|depends?|format|fmt|lint|tidy|style|indent|list|print|show|size|stats|report",
    "test": r"(?!latest|fastest)\w*tests?|test\w+|check\w*|cppcheck|fuzz\w*|analy[sz]e|analysis"
    r"|ci|travis|verify|regress\w*",
    "foreign": r"win|windows|mingw\w*|msys|msvc|cygwin|exe|dll|mac|macos|macosx|osx|darwin|dylib"
    r"|ios|android|wasm|emscripten|emcc|js|(?:free|net|open)?bsd|solaris|sunos|aix|hpux|haiku|dos",
    "profile": r"profile|profiling|profiled|prof|ncu|nsys|nvprof|nsight",
    "debug": r"debug|dbg|gdb|noopt|valgrind|[atml]san|ub?san|gprof|[gl]?cov|coverage|sanitize\w*",
}
# Files that are made on the way to a program or a library.
INTERMEDIATE = (
    *(".o", ".obj", ".lo", ".os", ".po", ".d", ".gch", ".pch", ".s", ".i", ".mod", ".bc"),
    *(".ptx", ".cubin", ".fatbin", ".cu_o", ".co", ".c", ".cc", ".cpp", ".cu", ".h", ".hpp"),
)
USUAL_GOALS = {"all", "release", "build", "install", "dist", "package", "static", "shared", "cuda"}
_BINARY_SUFFIX = r"\.(?:a|so[.\d]*|out|bin|x|elf|exe|dll|cuda|gpu|cpu|hip|omp|mpi|prof\w*|release)$"
_TRAINS = r"(?i)profile[-_=]?(?:use|make|gen)|-fprofile-|\bpgo"
_DEBUG_MARK = r"(?i)[-_.]?(?:debug|dbg|[atm]san|ubsan)"
_MAY_BE_DEBUG = re.compile("debug|dbg|san", re.IGNORECASE)
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PROFILER = r"(?i)(?:^|[\s(/{])(?:ncu|nsys|nvprof|nv-nsight|rocprof|perf\)? +record)"


def purpose_of(goal: str, rules: Rules) -> Purpose:
    """By its name and, where that may mislead, by what its recipe spells out."""
    purpose = _purpose_by_name(goal)
    written = _written_for(goal, rules)
    if "clean" not in goal and re.search(_PROFILER, written) and purpose != "debug":
        return "profile"
    if purpose == "chore" and " -o $@" in written:
        return "build"
    parts = (_purpose_by_name(each) for each in _needs(goal, rules) if each in rules.phony)
    return "foreign" if goal != "all" and purpose == "build" and "foreign" in parts else purpose


@lru_cache(maxsize=4096)
def _purpose_by_name(goal: str) -> Purpose:
    if goal in USUAL_GOALS:
        return "build"
    parts = [part.lower() for part in _NAME_PARTS.findall(goal.rpartition("/")[2][:200])]
    for purpose, pattern in _WORDS.items():
        # `release-debug-info` and `no-debug` are for the engine to weigh.
        if purpose == "debug" and not {"no", "release", "rel", "info", "opt"}.isdisjoint(parts):
            continue
        if any(re.fullmatch(pattern, part) for part in parts):
            return purpose
    return "build"


def typed_goals(rules: Rules) -> list[str]:
    """The likeliest to matter come first, and each before the goals that it depends on."""
    names = [
        name
        for name, own in rules.explicit.items()
        if any(rule.recipe or rule.prerequisites or rule.deferred for rule in own)
    ]
    names += [name for name in rules.target_variables if name not in rules.explicit]
    names = [name for name in names if _is_typed(name, rules)]
    tops = [name for name in names if name not in rules.prerequisites or name in USUAL_GOALS]
    tops.sort(key=lambda name: _priority(name, rules))
    wanted = set(names)
    ordered = dict.fromkeys(name for name in names if _purpose_by_name(name) == "profile")
    level = tops
    while level:
        ordered |= dict.fromkeys(level)
        below = (each for name in level for each in _needs(name, rules))
        level = [name for name in dict.fromkeys(below) if name in wanted and name not in ordered]
    return [*ordered, *(name for name in names if name not in ordered)]


def _written_for(goal: str, rules: Rules) -> str:
    lines = [line.written for rule in rules.explicit.get(goal, ()) for line in rule.recipe]
    variables = rules.target_variables.get(goal, {}).values()
    return " ".join([*lines, *(plain(as_written(variable.body)) for variable in variables)])


def _priority(goal: str, rules: Rules) -> tuple[bool, ...]:
    signs = r"(?i:strip|nvcc|hipcc|ncu|nsys|nvprof|perf )|[ ,=]-[sG]\b"
    looks_relevant = re.search(signs, _written_for(goal, rules))
    return goal not in USUAL_GOALS, not looks_relevant, goal not in rules.phony


def _is_typed(name: str, rules: Rules) -> bool:
    """Whether it is a goal or a binary, and not a step of profile-guided optimisation."""
    if name.startswith((".", "/")) or name.endswith((*INTERMEDIATE, "/")) or PLACEHOLDER in name:
        return False
    if "." in name and name not in rules.phony and not re.search(_BINARY_SUFFIX, name):
        return False
    steps = [name, *_needs(name, rules)[:20]] if "profile" in name else []
    return not any(re.search(_TRAINS, f"{step} {_written_for(step, rules)}") for step in steps)


def _needs(goal: str, rules: Rules) -> list[str]:
    return [name for rule in rules.explicit.get(goal, ()) for name in rule.prerequisites]


def without_debug_variants(names: list[str], rules: Rules) -> list[str]:
    """`all: release debug` and `all: app app_debug` make two builds, and one is for debugging."""
    suspects = filter(_MAY_BE_DEBUG.search, names)
    variants = {
        name
        for name in suspects
        if _purpose_by_name(name) == "debug"
        if name in rules.phony or name == "debug" or re.sub(_DEBUG_MARK, "", name) in names
    }
    rest = [name for name in names if name not in variants]
    return rest if variants and "build" in map(_purpose_by_name, rest) else names


def is_port(directory: str, tree: Tree) -> bool:
    """Whether it is a project's corner for another system, as misc/haiku is."""
    parent, name = os.path.split(directory)
    if not re.fullmatch(_WORDS["foreign"], name.lower().rstrip("2346")):
        return False
    above = tree.listing(parent) | tree.listing(os.path.dirname(parent))
    return not above.isdisjoint((*MAKEFILE_NAMES, "CMakeLists.txt"))
