"""Finds profiling flags that a makefile or its user sets, and that reach no command."""

import re
from collections.abc import Iterable, Iterator, Sequence

from buildaudit.flags.kinds import is_profiling_flag
from buildaudit.frontends.make.assignments import given_by, profiling_flags
from buildaudit.frontends.make.flag_variables import BUILT_IN_NAMES, language_of
from buildaudit.frontends.make.makefile import Makefile, MakeFiles
from buildaudit.frontends.make.walk import Walk
from buildaudit.model.build import Command, Language, LostFlag
from buildaudit.model.place import Location

# Kept for a user to pass on purpose, or for `install`, whose -g names a group.
_NOT_MISSED = r"(?i)debug|dbg|asan|cov|test|dev|prof|install|group"
_ANY_COMPILERS_FLAGS = r"(?i)(?:(?:OPT|COMMON|COMPILER?|EXTRA|CPP)_?)?(?:FLAGS?|OPTS?|OPTIONS)"
_REFERENCE = re.compile(r"\$[({](\w+)[:)}]")


class LostFlags:
    """`walks` are those of every goal: a flag that one of them gets is not lost."""

    def __init__(self, walks: Sequence[Walk], workspace: MakeFiles) -> None:
        self._walks = walks
        self._workspace = workspace
        self._by_makefile: dict[int, list[LostFlag]] = {}
        self._reached: set[Location | None] | None = None

    def in_walk(self, walk: Walk) -> tuple[LostFlag, ...]:
        lost = [each for loaded in walk.makefiles for each in self._in_makefile(loaded.makefile)]
        here = [
            LostFlag(word, f"no command of this goal uses this value of `{name}`")
            for table in walk.own_variables.values()
            for name, variable in table.items()
            for word in profiling_flags(variable.body)
        ]
        reached = _places_of_profiling_flags(walk.commands) if here else set()
        lost += [each for each in here if each.word.origin not in reached]
        return tuple(dict.fromkeys(lost))

    def _in_makefile(self, makefile: Makefile) -> list[LostFlag]:
        if id(makefile) not in self._by_makefile:
            suspects = [*makefile.dropped, *self._unused(makefile)]
            self._by_makefile[id(makefile)] = [
                each for each in suspects if each.given or not self._is_reached(each.word.origin)
            ]
        return self._by_makefile[id(makefile)]

    def _is_reached(self, place: Location | None) -> bool:
        if self._reached is None:
            commands = {id(each): each for walk in self._walks for each in walk.commands}
            self._reached = _places_of_profiling_flags(commands.values())
        return place in self._reached

    def _unused(self, makefile: Makefile) -> Iterator[LostFlag]:
        if makefile.unknown_flag_sources or makefile.exports_all:
            return
        for name, variable in makefile.expander.globals.items():
            given = "" if makefile.invocation.level else given_by(name, variable)
            is_own = variable.defined_at and name not in makefile.exports
            if not (is_own or (given and name in BUILT_IN_NAMES.values())):
                continue
            flags = list(profiling_flags(variable.body, also_given=bool(given)))
            if not flags or re.search(_NOT_MISSED, name):
                continue
            paths = self._workspace.scripts if given else makefile.files
            source = "\n".join(self._workspace.scripts[path].source for path in paths)
            if _refers_to(name, source):
                continue
            for language in [language_of(name)] if given else _meant_for(name, source, makefile):
                how = f"no recipe uses `{name}`"
                yield from (LostFlag(word, how, None, language, given) for word in flags)


def _meant_for(name: str, source: str, makefile: Makefile) -> list[Language | None]:
    """The languages that an unused variable was probably set for. None stands for all.

    One that is for another compiler, or for a language that the project lacks, is no mistake.
    """
    from difflib import get_close_matches

    variables = makefile.expander.globals
    undefined = sorted(set(_REFERENCE.findall(source)) - variables.keys())
    if get_close_matches(name, undefined, cutoff=0.85) or re.fullmatch(_ANY_COMPILERS_FLAGS, name):
        return [None]
    if name not in BUILT_IN_NAMES.values():
        return list(filter(None, [language_of(name)]))
    # CFLAGS where only C++ is compiled, and CXXFLAGS is not set.
    unset = (key for key, other in BUILT_IN_NAMES.items() if other not in variables)
    return [language_of(name), *unset]


def _places_of_profiling_flags(commands: Iterable[Command]) -> set[Location | None]:
    return {
        word.origin
        for command in commands
        for word in (*command.prepend_flags, *command.words, *command.append_flags)
        if is_profiling_flag(word.text)
    }


def _refers_to(name: str, source: str) -> bool:
    """Under any setting, and by any name that could be computed."""
    if re.search(rf"(?:\$[({{]|call |value ){re.escape(name)}[:,)}}]", source):
        return True
    if len(name) == 1 and f"${name}" in source:
        return True
    computed = re.findall(r"\$[({](\w*)\$(?:[({]\w+[)}]|\w)(\w*)", source)
    return any(name.startswith(prefix) and name.endswith(suffix) for prefix, suffix in computed)
