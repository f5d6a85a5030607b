"""In a very large project, leaves out tests and examples that are made like earlier ones.

CUTLASS makes a thousand of them with the same few functions. A call is left out only if it spells
no flag, and an earlier one made a program and set no variable of its caller. That one must have had
the same kinds of source, and have run under the same switches and flags. Where a file gives flags
to a target by name, all of its calls are run.
"""

import re
from collections.abc import Sequence

from buildaudit.frontends.cmake.graph import DEFINE_FLAGS, DIRECTORY_LIBRARIES, Directory
from buildaudit.frontends.cmake.language.syntax import ListFile
from buildaudit.frontends.cmake.language.text import VERDICT_FLAG, is_true
from buildaudit.frontends.cmake.language.variables import Variables
from buildaudit.roles import is_extra_name

FULL_EVALUATION_STEPS = 8_000  # a configure that has taken fewer leaves out nothing

# What could make a call build other code, or with other flags: a keyword or a source's suffix.
_TRAIT = re.compile(r"DEBUG|PROFIL|OPTI|SYMBOL|LINE_?INFO|SANITI|\.(?:cu|hip|c|cpp|cc|cxx|[fF]90)$")
_GIVES_FLAGS = VERDICT_FLAG + r"|\$\{\w*(?:FLAGS|OPTIONS)"
_FOR_ONE_TARGET = ("target_", "set_target_", "set_property", "set_source_", "add_custom_command")

_DIRECTORY_FLAGS = ("COMPILE_OPTIONS", "LINK_OPTIONS", DEFINE_FLAGS, DIRECTORY_LIBRARIES)
_MOST_VARIANTS = 8

CallKind = tuple[str, frozenset[str]]


class CallSampler:
    def __init__(self) -> None:
        # For each kind of call that has run: the variables that it read, and their settings then.
        self._seen: dict[CallKind, list[tuple[list[str], list[str]]]] = {}
        self._may_sample: dict[str, bool] = {}  # by file

    def kind_of(
        self, name: str, arguments: Sequence[str], path: str, file: ListFile
    ) -> CallKind | None:
        """None for a call that must run. `path` is that of `file`, from the project's top."""
        if path not in self._may_sample:
            self._may_sample[path] = _may_sample(path, file)
        if not self._may_sample[path] or re.search(VERDICT_FLAG, " ".join(arguments)):
            return None
        return name, frozenset(trait for text in arguments for trait in _TRAIT.findall(text))

    def has_seen(self, kind: CallKind, variables: Variables, directory: Directory) -> bool:
        earlier = self._seen.get(kind, ())
        return any(_settings(names, variables, directory) == then for names, then in earlier)

    def remember(
        self, kind: CallKind, read: set[str], variables: Variables, directory: Directory
    ) -> None:
        names = [*read, *(name for name in variables.snapshot() if "_FLAGS" in name)]
        earlier = self._seen.setdefault(kind, [])
        earlier[:] = [(names, _settings(names, variables, directory)), *earlier[:_MOST_VARIANTS]]


def _settings(names: list[str], variables: Variables, directory: Directory) -> list[str]:
    """The switches that are on and the flags, but no names or paths, which always differ."""
    values = [variables.normal.get(name) or variables.cache.get(name, "") for name in names]
    values += [directory.properties.get(key, "") for key in _DIRECTORY_FLAGS]
    return [
        value if is_true(value) or ("-" in value and re.search(VERDICT_FLAG, value)) else ""
        for value in values
    ]


def _may_sample(path: str, file: ListFile) -> bool:
    is_extra = any(map(is_extra_name, path.split("/")[:-1]))
    by_name = (call for call in file.calls if call.name.startswith(_FOR_ONE_TARGET))
    return is_extra and not any(re.search(_GIVES_FLAGS, call.source) for call in by_name)
