"""Recorded command lines as plain strings, split as quickly as a large database needs."""

import functools
import re
import shlex
from collections.abc import Sequence
from typing import TypeVar

from buildaudit.flags.words import split_word
from buildaudit.model.build import Word

_POSIX_QUOTING = re.compile(r"""["'\\]""")
_POSIX_ARGUMENT = re.compile(r"""(?:[^\s"'\\]+|\\.?|"(?:[^"\\]+|\\.?)*"?|'[^']*'?)+""", re.DOTALL)
_WINDOWS_PIECE = re.compile(r'(\\*)"|\s+|\\+|[^\s"\\]+')
_WINDOWS_PATH = re.compile(r'"?(?:[A-Za-z]:[\\/]|\\\\)')

COMPILE_ONLY = frozenset(("-c", "/c", "-dc", "-dw", "--compile", "--device-c"))
# Options whose value differs from one source to the next, and says nothing about the code.
PER_SOURCE_OPTIONS = ("-o", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics")
_PER_SOURCE_MARKS = (" -frandom-seed=", " -Wp,-MD,", " -Wp,-MMD,", " -Fo", " /Fo", ".modmap")

_Argument = TypeVar("_Argument")


def is_windows_path(path: str) -> bool:
    return bool(_WINDOWS_PATH.match(path))


def split_posix(command: str) -> list[str]:
    """As `split_words` splits, which is left only the few arguments that hold quotes."""
    arguments: list[str] = []
    position = 0
    while quoting := _POSIX_QUOTING.search(command, position):
        before = command[position : quoting.start()]
        arguments += before.split()
        head = arguments.pop() if before[-1:].strip() else ""
        rest = _POSIX_ARGUMENT.match(command, quoting.start())
        assert rest is not None  # it matches at any quote or backslash
        arguments += _unquoted(head + rest[0])
        position = rest.end()
    return arguments + command[position:].split()


@functools.lru_cache(maxsize=4096)
def _unquoted(raw: str) -> tuple[str, ...]:
    return tuple(word.text for word in split_word(Word(raw)))


def has_open_quote(command: str) -> bool:
    try:
        shlex.split(command)
    except ValueError:
        return True
    return False


def split_windows(command: str) -> list[str]:
    """As a Windows program splits its command line: a backslash is special only before `"`."""
    if '"' not in command:
        return command.split()
    arguments: list[str] = []
    current: list[str] = []
    quoted = False
    for match in _WINDOWS_PIECE.finditer(command + " "):
        backslashes = match[1]
        if backslashes is not None:
            kept, escaped = divmod(len(backslashes), 2)
            current.append("\\" * kept + '"' * escaped)
            quoted ^= not escaped
        elif quoted or not match[0].isspace():
            current.append(match[0])
        elif current:
            arguments.append("".join(current))
            current = []
    return [*arguments, "".join(current)[:-1]] if current else arguments


def per_source_places(arguments: list[str], source: int) -> list[int]:
    """Where a compile names its source and the files made from it, last place first."""
    places = {source}
    for option in PER_SOURCE_OPTIONS:
        if option in arguments:
            place = arguments.index(option)
            places.update(range(place, min(place + 2, len(arguments))))
    joined = " ".join(arguments)
    for mark in _PER_SOURCE_MARKS:
        if mark in joined:
            places.update(i for i, text in enumerate(arguments) if mark in f" {text}")
    return sorted(places, reverse=True)


def without(items: Sequence[_Argument], places: list[int]) -> list[_Argument]:
    """`places` is as `per_source_places` gives it."""
    kept = list(items)
    for place in places:
        del kept[place]
    return kept
