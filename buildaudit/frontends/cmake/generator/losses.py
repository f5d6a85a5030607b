"""Profiling flags that the project set, and that no command ends up with."""

import re
from collections.abc import Iterable, Sequence

from buildaudit.files import shown_path
from buildaudit.flags.kinds import is_profiling_flag
from buildaudit.frontends.cmake import toolchain
from buildaudit.frontends.cmake.diagnostics import Overwrite
from buildaudit.frontends.cmake.language.text import shell_words
from buildaudit.frontends.common.traced_string import pieces_of
from buildaudit.model.build import Command, Language, LostFlag, Word

_FLAGS_VARIABLE = r"(?:CMAKE_(C|CXX|CUDA|HIP|Fortran)|(CUDA)_NVCC)_FLAGS(?:_(\w+))?"


def lost_flags(
    overwrites: Iterable[Overwrite], commands: Sequence[Command], config: str
) -> list[LostFlag]:
    suspects = [each for each in overwrites if is_profiling_flag(each.value)]
    if not suspects:
        return []
    reached = {(word.origin, word.text) for command in commands for word in command.words}
    origins = {origin for origin, _ in reached}
    lost = []
    for overwrite in suspects:
        match = re.fullmatch(_FLAGS_VARIABLE, overwrite.name)
        if (match and match[3] not in (None, config.upper())) or "LINK" in overwrite.name:
            continue
        successor = pieces_of(overwrite.successor or "")
        if overwrite.successor is not None and not any(
            p.origin and p.origin in origins for p in successor
        ):
            continue
        meant: list[Language] = [
            name for name in toolchain.LANGUAGES if match and name in match.groups()[:2]
        ]
        lost += [
            LostFlag(word, _how(overwrite, word), overwrite.by, next(iter(meant), None))
            for word in shell_words(overwrite.value)
            if word.origin and "$<" not in word.text and is_profiling_flag(word.text)
            if (word.origin, word.text) not in reached
        ]
    return list(dict.fromkeys(lost))


def cxx_only_flags(cxx_flags: Iterable[Word]) -> list[LostFlag]:
    """For a project that compiles nothing but CUDA, to which CMAKE_CXX_FLAGS never applies."""
    how = "it is for C++ files alone, so the host code in `.cu` files misses it"
    return [
        LostFlag(word, how, language="CUDA")
        for word in cxx_flags
        if word.origin and not word.via and is_profiling_flag(word.text)
    ]


def _how(overwrite: Overwrite, word: Word) -> str:
    path, line = overwrite.by
    where = (
        f"line {line}" if word.origin and word.origin.path == path else f"{shown_path(path)}:{line}"
    )
    return overwrite.how or f"{where} overwrites {overwrite.name}"
