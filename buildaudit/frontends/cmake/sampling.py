"""In a very large project, leaves out test and example directories that repeat earlier ones.

CUTLASS has a thousand targets in them, all made by the same few functions. A directory is left
out only if it spells no flag, changes nothing outside itself, and calls only commands that
earlier ones called, with the same keywords and kinds of source file.
"""

import re

from buildaudit.frontends.cmake.language.syntax import ListFile
from buildaudit.frontends.cmake.language.text import VERDICT_FLAG
from buildaudit.roles import is_extra_name

FULL_EVALUATION_STEPS = 12_000  # a configure that has taken fewer leaves out nothing

_REACHES_OUT = frozenset(("add_subdirectory", "include", "function", "macro", "enable_language"))
_CHANGES_FLAGS = (
    rf"{VERDICT_FLAG}|FLAGS\b|_FLAGS_|PARENT_SCOPE|\b(?:CACHE|GLOBAL|PARENT_DIRECTORY)\b"
)
_CONTROL = frozenset("if elseif else endif foreach endforeach set list message".split())  # noqa: SIM905
# What could make a call build other code, or with other flags: a keyword or a source's suffix.
_TRAIT = r"(?<![\w{/.-])\w*(?:DEBUG|PROFIL|OPTI|SYM|LINE|SANITI)\w*|\.(?:cu|hip|c|cpp|cc|cxx)\b"


class DirectorySampler:
    def __init__(self) -> None:
        self._seen: set[tuple[str, str]] = set()

    def is_repetition(self, relative_path: str, file: ListFile, steps: int) -> bool:
        if not any(map(is_extra_name, relative_path.split("/"))):
            return False
        if any(call.name in _REACHES_OUT for call in file.calls):
            return False
        traits = {
            (call.name, trait)
            for call in file.calls
            if call.name not in _CONTROL
            for trait in ("", *re.findall(_TRAIT, call.source))
        }
        is_new = not traits <= self._seen
        self._seen |= traits
        if is_new or steps < FULL_EVALUATION_STEPS:
            return False
        return not re.search(_CHANGES_FLAGS, " ".join(call.source for call in file.calls))
