"""Finds the line where a user would add a flag that a command lacks."""

import re

from buildaudit.frontends.make.variables import Variable
from buildaudit.frontends.shell.text import Text, plain
from buildaudit.model.build import Word
from buildaudit.model.place import Location

Seen = list[tuple[str, Variable, Text]]  # the variables that a recipe line expanded

_CODE_FLAG = re.compile(
    r"-(?:O|g(?!encode)|G|f(?!PI[CE]|pi[ce])|m|W(?!l,)|std|lineinfo|X[cp]|-?use_fast|-std)"
)
_FLAGS_NAME = re.compile(
    r"(?i)(?:^|_)(?:C|CC|CXX|F|NVCC|NVCU|NV|CU|CUDA|HIP|HIPCC)_?(?:FLAGS|OPTS)$"
)
_CARRIERS = ("-Xcompiler", "--compiler-options")


def fix_location(command: Text, seen: Seen) -> Location | None:
    """The main assignment of the variable that gives `command` most of its code flags."""
    direct = {
        word.text
        for before, word in zip((Word(""), *command), command, strict=False)
        if before.text not in _CARRIERS
    }
    best: tuple[int, bool, int] = (0, False, 0)
    home = None
    for name, variable, value in seen:
        flags = plain(value).split()
        if not variable.home or (flags and (flags[0] not in direct or not _is_flags(value, flags))):
            continue
        own = [flag for flag in flags if flag in direct and _CODE_FLAG.match(flag)]
        weight = len(own) + 8 * any(flag.startswith("-O") for flag in own)
        conventional = bool(_FLAGS_NAME.search(name))
        rank = (weight, conventional, len(flags))
        if (weight or conventional) and rank > best:
            best, home = rank, variable.home
    return home


def _is_flags(value: Text, flags: list[str]) -> bool:
    """Whether a variable holds flags alone, and not a whole command."""
    return flags[0].startswith("-") or any(piece.unknown for piece in value[:1])
