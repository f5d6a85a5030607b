"""Finds profiling flags that a makefile sets, and that reach no command."""

import re
from collections.abc import Iterator, Sequence

from buildaudit.flags.kinds import is_profiling_flag
from buildaudit.frontends.make.assignments import profiling_flags
from buildaudit.frontends.make.makefile import Makefile, MakeFiles
from buildaudit.frontends.make.walk import Walk
from buildaudit.model.build import Command, LostFlag, Word

# Kept for a user to pass on purpose, or for `install`, whose -g names a group.
_NOT_MISSED = r"(?i)debug|dbg|asan|cov|test|dev|prof|install|group"


def lost_flags(walk: Walk, all_commands: Sequence[Command], workspace: MakeFiles) -> list[LostFlag]:
    """`all_commands` are those of every goal: a flag that one of them gets is not lost."""
    makefiles = [loaded.makefile for loaded in walk.makefiles]
    everywhere = [lost for makefile in makefiles for lost in makefile.dropped]
    everywhere += [lost for makefile in makefiles for lost in _unused(makefile, workspace)]
    here = [
        LostFlag(word, f"no command of this goal uses this value of `{name}`")
        for table in walk.own_variables
        for name, variable in table.items()
        for word in profiling_flags(variable.body)
    ]
    return [*dict.fromkeys(_unreached(everywhere, all_commands) + _unreached(here, walk.commands))]


def _unreached(suspects: list[LostFlag], commands: Sequence[Command]) -> list[LostFlag]:
    if not suspects:
        return []
    places = {lost.word.origin for lost in suspects}
    reaching: set[Word] = {
        word
        for command in commands
        for word in (*command.prepend_flags, *command.words, *command.append_flags)
        if word.origin in places
    }
    reached = {word.origin for word in reaching if is_profiling_flag(word.text)}
    return [lost for lost in suspects if lost.word.origin not in reached]


def _unused(makefile: Makefile, workspace: MakeFiles) -> Iterator[LostFlag]:
    if makefile.unknown_flag_sources or makefile.exports_all:
        return
    for name, variable in makefile.expander.globals.items():
        flags = list(profiling_flags(variable.body)) if variable.defined_at else []
        if flags and name not in makefile.exports and not re.search(_NOT_MISSED, name):
            sources = (workspace.scripts[path].source for path in makefile.files)
            if not any(_refers_to(name, source) for source in sources):
                yield from (LostFlag(word, f"no recipe uses `{name}`") for word in flags)


def _refers_to(name: str, source: str) -> bool:
    """Under any setting, and by any name that could be computed."""
    if re.search(rf"(?:\$[({{]|call |value ){re.escape(name)}[:,)}}]", source):
        return True
    if len(name) == 1 and f"${name}" in source:
        return True
    computed = re.findall(r"\$[({](\w*)\$(?:[({]\w+[)}]|\w)(\w*)", source)
    return any(name.startswith(prefix) and name.endswith(suffix) for prefix, suffix in computed)
