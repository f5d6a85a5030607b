"""In a very large project, leaves out tests and examples that are made like earlier ones.

CUTLASS makes a thousand of them with the same few functions. A call is left out only if it spells
no flag, and an earlier one with the same keywords and kinds of source made a program and set no
variable of its caller. Where a file gives flags to a target by name, all of its calls are run.
"""

import re
from collections.abc import Sequence

from buildaudit.frontends.cmake.language.syntax import ListFile
from buildaudit.frontends.cmake.language.text import VERDICT_FLAG
from buildaudit.roles import is_extra_name

FULL_EVALUATION_STEPS = 8_000  # a configure that has taken fewer leaves out nothing

# What could make a call build other code, or with other flags: a keyword or a source's suffix.
_TRAIT = re.compile(r"DEBUG|PROFIL|OPTI|SYMBOL|LINE_?INFO|SANITI|\.(?:cu|hip|c|cpp|cc|cxx|[fF]90)$")
_GIVES_FLAGS = VERDICT_FLAG + r"|\$\{\w*(?:FLAGS|OPTIONS)"
_FOR_ONE_TARGET = ("target_", "set_target_", "set_property", "set_source_", "add_custom_command")

CallKind = tuple[str, str, frozenset[str]]


class CallSampler:
    def __init__(self) -> None:
        self.seen: set[CallKind] = set()  # the kinds of call that need not run again
        self._groups: dict[str, str | None] = {}

    def kind_of(
        self, name: str, arguments: Sequence[str], path: str, file: ListFile
    ) -> CallKind | None:
        """None for a call that must run. `path` is that of `file`, from the project's top."""
        if path not in self._groups:
            self._groups[path] = _group(path, file)
        group = self._groups[path]
        if group is None or re.search(VERDICT_FLAG, " ".join(arguments)):
            return None
        return group, name, frozenset(trait for text in arguments for trait in _TRAIT.findall(text))


def _group(path: str, file: ListFile) -> str | None:
    """Calls stand for one another across files, unless a file sets flags of its own."""
    if not any(map(is_extra_name, path.split("/")[:-1])):
        return None
    with_flags = [call for call in file.calls if re.search(_GIVES_FLAGS, call.source)]
    if any(call.name.startswith(_FOR_ONE_TARGET) for call in with_flags):
        return None
    return path if with_flags or any("_FLAGS" in call.source for call in file.calls) else ""
