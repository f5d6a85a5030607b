"""The variables that hold a compiler's flags: their usual names, and which one a command uses."""

import re
from functools import lru_cache

from buildaudit.frontends.make.variables import Variable
from buildaudit.frontends.shell.text import Text, plain
from buildaudit.model.build import Language, Word
from buildaudit.model.place import Location

Expansions = list[tuple[str, Variable, Text]]  # the variables that a recipe line expanded

BUILT_IN_NAMES: dict[Language | None, str] = {"C": "CFLAGS", "CXX": "CXXFLAGS", "Fortran": "FFLAGS"}

_LANGUAGES: dict[Language, str] = {
    "C": "C",
    "CXX": "CXX",
    "Fortran": "F|FC|F90",
    "CUDA": "NVCC|NVCU|NV|CU|CUDA",
    "HIP": "HIP|HIPCC",
}
_FLAGS_NAME = re.compile(rf"(?i)(?:^|_)(CC|{'|'.join(_LANGUAGES.values())})_?(?:FLAGS|OPTS)$")
_CODE_FLAG = re.compile(
    r"-(?:O|g(?!encode)|G|f(?!PI[CE]|pi[ce])|m|W(?!l,)|std|lineinfo|X[cp]|-?use_fast|-std)"
)
_CARRIERS = ("-Xcompiler", "--compiler-options")


def language_of(name: str) -> Language | None:
    """The language that a variable is named for: CFLAGS, EXTRA_NVCC_FLAGS."""
    match = _FLAGS_NAME.search(name)
    prefix = match[1].upper() if match else ""
    return next((key for key, names in _LANGUAGES.items() if prefix in names.split("|")), None)


def direct_words(command: Text) -> list[Word]:
    """Without those that nvcc only hands on to the host compiler."""
    pairs = zip((Word(""), *command), command, strict=False)
    return [word for before, word in pairs if before.text not in _CARRIERS]


def main_variable(command: Text, seen: Expansions) -> tuple[str, Location | None]:
    """The variable that gives `command` most of its code flags, and its main assignment."""
    direct = {word.text for word in direct_words(command)}
    best: tuple[int, bool, int] = (0, False, 0)
    chosen: tuple[str, Location | None] = ("", None)
    for name, variable, value in seen:
        if not variable.defined_at:
            continue
        first, code_flags, count = _summary(plain(value))
        holds_only_flags = first.startswith("-") or any(piece.unknown for piece in value[:1])
        if first and (first not in direct or not holds_only_flags):
            continue
        own = [flag for flag in code_flags if flag in direct]
        weight = len(own) + 8 * any(flag.startswith("-O") for flag in own)
        conventional = bool(_FLAGS_NAME.search(name))
        rank = (weight, conventional, count)
        if (weight or conventional) and rank > best:
            best, chosen = rank, (name, variable.defined_at)
    return chosen


@lru_cache(maxsize=256)
def _summary(value: str) -> tuple[str, list[str], int]:
    """Its first word, those that shape the code, and how many there are."""
    flags = value.split()
    return "".join(flags[:1]), [flag for flag in flags if _CODE_FLAG.match(flag)], len(flags)
