"""Profiling flags that the project set, and that no command ends up with."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from buildaudit.files import shown_path
from buildaudit.flags.kinds import is_profiling_flag
from buildaudit.frontends.cmake import toolchain
from buildaudit.frontends.cmake.diagnostics import Overwrite
from buildaudit.frontends.cmake.language.interpreter import Interpreter
from buildaudit.frontends.cmake.language.text import shell_words
from buildaudit.frontends.common.traced_string import TracedString, pieces_of
from buildaudit.model.build import Command, LostFlag, Word
from buildaudit.model.place import Location

_FLAGS_VARIABLE = r"(?:CMAKE_(C|CXX|CUDA|HIP|Fortran)|(CUDA)_NVCC)_FLAGS(?:_(\w+))?"
_FROM_ENVIRONMENT = {
    flags: f"CMAKE_{language}_FLAGS" for language, (_, flags, _) in toolchain.LANGUAGES.items()
}


def lost_flags(
    cm: Interpreter, given: Mapping[str, str], commands: Sequence[Command], config: str
) -> list[LostFlag]:
    """`given` holds the cache entries and environment variables that cmake was started with."""
    dropped = [*cm.diagnostics.overwrites, *_given_flags(cm, given)]
    suspects = [each for each in dropped if is_profiling_flag(each.value)]
    if not suspects:
        return []
    reached = {_identity(word) for command in commands for word in command.words}
    origins = {origin for origin, _, _ in reached if origin}
    lost: dict[tuple[object, ...], LostFlag] = {}
    for overwrite in suspects:
        match = re.fullmatch(_FLAGS_VARIABLE, overwrite.name)
        if (match and match[3] not in (None, config.upper())) or "LINK" in overwrite.name:
            continue
        successor = overwrite.successor
        if successor is not None and origins.isdisjoint(p.origin for p in pieces_of(successor)):
            continue
        meant = (name for name in toolchain.LANGUAGES if match and name in match.groups()[:2])
        language = next(meant, None)
        for word in shell_words(overwrite.value):
            is_placed = (word.origin or word.via) and "$<" not in word.text
            if is_placed and is_profiling_flag(word.text) and _identity(word) not in reached:
                flag = LostFlag(
                    word, _how(overwrite, word), overwrite.by, language, _given_as(word)
                )
                lost.setdefault((*_identity(word), language), flag)
    return list(lost.values())


def _identity(word: Word) -> tuple[Location | None, str, str]:
    return word.origin, "" if word.origin else word.via, word.text


def _given_as(word: Word) -> str:
    if word.origin:
        return ""
    return word.via if word.via.startswith("-D") else f"{word.via} in the environment"


def _given_flags(cm: Interpreter, given: Mapping[str, str]) -> Iterator[Overwrite]:
    """Whatever the user gives is meant to arrive, even where no plain overwrite drops it."""
    for key, value in given.items():
        name = _FROM_ENVIRONMENT.get(key, key)
        if not isinstance(value, TracedString) or not re.fullmatch(_FLAGS_VARIABLE, name):
            continue
        place = cm.diagnostics.replacements.get(name) or cm.diagnostics.flag_variables.get(name)
        if name != key and name in given:
            how = f"CMake reads it only where {name} is not set"
        elif name.startswith("CUDA_NVCC") and not cm.graph.nvcc_rules:
            how = "only FindCUDA reads it, and this project takes CMAKE_CUDA_FLAGS"
        elif place:
            how = f"the project takes it out of {name}"
        else:
            continue
        yield Overwrite(value, name, how, place or cm.graph.project_location or cm.call.location)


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
