"""Which of a makefile's targets a user would type, and which of those are worth auditing."""

import posixpath
import re

from buildaudit.frontends.common.platform import MAKEFILE_NAMES
from buildaudit.frontends.make.expression import as_written
from buildaudit.frontends.make.rules import Rules
from buildaudit.frontends.shell.text import PLACEHOLDER, plain
from buildaudit.frontends.shell.tree import Tree
from buildaudit.roles import Purpose, purpose_of_goal

# Files that are made on the way to a program or a library.
OBJECTS = (".o", ".obj", ".lo", ".os", ".po")
_GPU_IMAGES = (".ptx", ".cubin", ".fatbin", ".co")
INTERMEDIATE = (
    *OBJECTS,
    *_GPU_IMAGES,
    *(".d", ".gch", ".pch", ".s", ".i", ".mod", ".bc", ".cu_o", ".c", ".cc", ".cpp", ".cu"),
    *(".h", ".hpp"),
)
USUAL_GOALS = {"all", "release", "build", "install", "dist", "package", "static", "shared", "cuda"}
_BINARY_SUFFIX = r"\.(?:a|so[.\d]*|out|bin|x|elf|exe|dll|cuda|gpu|cpu|hip|omp|mpi|prof\w*|release)$"
_AUTOMAKE_GOALS = (
    r".*-(?:am|recursive)|am--.*|(?:un)?install(?!$).*|dist.*|.*clean.*|(?:re)?check.*|Makefile"
    r"|dvi|pdf|ps|info|html|[CG]?TAGS|c?tags|ID|cscope.*|stamp-.*|libtool|uninstall"
)
_TRAINS = r"(?i)profile[-_=]?(?:use|make|gen)|-fprofile-|\bpgo"
_DEBUG_MARK = r"(?i)[-_.]?(?:debug|dbg|[atm]san|ubsan)"
_MAY_BE_DEBUG = re.compile("debug|dbg|san", re.IGNORECASE)
_TIDIES = r"[-@\s]*(?:(?:/bin/)?rm|\$[({]RM[)}]|echo)\s[^;&|`]*"
_PROFILER = r"(?i)(?:^|[\s(/{])(?:ncu|nsys|nvprof|nv-nsight|rocprof|perf\)? +record)"


def purpose_of(goal: str, rules: Rules) -> Purpose:
    """By its name and, where that may mislead, by what its recipe spells out."""
    purpose = purpose_of_goal(goal)
    written = _written_for(goal, rules)
    if "clean" not in goal and re.search(_PROFILER, written) and purpose != "debug":
        return "profile"
    if purpose == "chore" and " -o $@" in written:
        return "build"
    parts = (purpose_of_goal(each) for each in _needs(goal, rules) if each in rules.phony)
    return "foreign" if goal != "all" and purpose == "build" and "foreign" in parts else purpose


def typed_goals(rules: Rules) -> list[str]:
    """The likeliest to matter come first, and each before the goals that it depends on."""
    names = [
        name
        for name, own in rules.explicit.items()
        if any(rule.recipe or rule.prerequisites or rule.deferred for rule in own)
    ]
    names += [name for name in rules.target_variables if name not in rules.explicit]
    names = [name for name in names if _is_typed(name, rules) and not _only_tidies(name, rules)]
    tops = [name for name in names if name not in rules.prerequisites or name in USUAL_GOALS]
    tops.sort(key=lambda name: _priority(name, rules))
    wanted = set(names)
    ordered = dict.fromkeys(name for name in names if purpose_of_goal(name) == "profile")
    level = tops
    while level:
        ordered |= dict.fromkeys(level)
        below = (each for name in level for each in _needs(name, rules))
        level = [name for name in dict.fromkeys(below) if name in wanted and name not in ordered]
    ordered |= dict.fromkeys(names)
    return sorted(ordered, key=lambda name: purpose_of_goal(name) == "debug")


def _written_for(goal: str, rules: Rules) -> str:
    lines = [line.written for rule in rules.explicit.get(goal, ()) for line in rule.recipe]
    variables = rules.target_variables.get(goal, {}).values()
    return " ".join([*lines, *(plain(as_written(variable.body)) for variable in variables)])


def _priority(goal: str, rules: Rules) -> tuple[bool, ...]:
    signs = r"(?i:strip|nvcc|hipcc|ncu|nsys|nvprof|perf )|[ ,=]-[sG]\b"
    looks_relevant = re.search(signs, _written_for(goal, rules))
    return goal not in USUAL_GOALS, not looks_relevant, goal not in rules.phony


def _is_typed(name: str, rules: Rules) -> bool:
    """Whether it is a goal or a finished binary."""
    if name.startswith(".") or name.endswith("/") or PLACEHOLDER in name:
        return False
    if name in rules.phony or "." not in name.rpartition("/")[2]:
        return not name.startswith("/") or name not in rules.prerequisites
    if name.endswith(INTERMEDIATE):
        return name.endswith(_GPU_IMAGES) and name not in rules.prerequisites
    if re.search(_BINARY_SUFFIX, name):
        return True
    return name not in rules.prerequisites and " -o " in _written_for(name, rules)


def _only_tidies(goal: str, rules: Rules) -> bool:
    """Whether its recipe plainly does no more than delete and print: nothing is left to audit."""
    lines = [line.written for rule in rules.explicit.get(goal, ()) for line in rule.recipe]
    is_alone = bool(lines) and not _needs(goal, rules)
    return is_alone and all(re.fullmatch(_TIDIES, line) for line in lines)


def is_automake_goal(name: str) -> bool:
    return bool(re.fullmatch(_AUTOMAKE_GOALS, name))


def trains_a_profile(goal: str, rules: Rules) -> bool:
    """Whether it is a step of profile-guided optimisation, and no profiling build."""
    steps = [goal, *_needs(goal, rules)[:20]] if "profile" in goal else []
    return any(re.search(_TRAINS, f"{step} {_written_for(step, rules)}") for step in steps)


def _needs(goal: str, rules: Rules) -> list[str]:
    return [name for rule in rules.explicit.get(goal, ()) for name in rule.prerequisites]


def without_debug_variants(names: list[str], rules: Rules) -> list[str]:
    """`all: release debug` and `all: app app_debug` make two builds, and one is for debugging."""
    suspects = filter(_MAY_BE_DEBUG.search, names)
    variants = {
        name
        for name in suspects
        if purpose_of_goal(name) == "debug"
        if name in rules.phony or name == "debug" or re.sub(_DEBUG_MARK, "", name) in names
    }
    rest = [name for name in names if name not in variants]
    return rest if variants and "build" in map(purpose_of_goal, rest) else names


def is_port(directory: str, tree: Tree) -> bool:
    """Whether it is a project's corner for another system, as misc/haiku is."""
    parent, name = posixpath.split(directory)
    if not name.rstrip("2346").isalpha() or purpose_of_goal(name.lower()) != "foreign":
        return False
    above = tree.listing(parent) | tree.listing(posixpath.dirname(parent))
    return not above.isdisjoint((*MAKEFILE_NAMES, "CMakeLists.txt"))
