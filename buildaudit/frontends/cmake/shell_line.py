"""Writes a command's arguments as cmake does for the shell, and reads what that line runs."""

import re
from collections.abc import Mapping, Sequence

from buildaudit.flags.tables import FLAG_VARIABLES
from buildaudit.frontends.cmake.language.text import shell_words
from buildaudit.model.build import Command, Word

_OPERATORS = frozenset(("<", ">", "<<", ">>", "|", "||", "&&", "&>", "1>", "2>", "2>&1", "1>&2"))
_AROUND_NVCC = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
_NEEDS_QUOTES = r"""[\s;&|<>()$`"'\\*?\[#]"""


def shell_line(words: Sequence[Word], verbatim: bool) -> list[Word]:
    return [piece for word in words for piece in (_escaped(word, verbatim), Word(" "))]


def is_plain_cmake_call(arguments: Sequence[str]) -> bool:
    """`cmake ... -P script` and nothing more. Projects embed files with hundreds of these."""
    return (
        arguments[0].endswith("/cmake") and "-P" in arguments and _OPERATORS.isdisjoint(arguments)
    )


def commands_of(line: list[Word], caller: Command, environment: Mapping[str, str]) -> list[Command]:
    """They run where and when `caller` does."""
    from buildaudit.frontends.shell.script import read_script  # slow to import, seldom needed

    commands = read_script(line, caller.directory, caller.location, caller.target, environment)
    return [
        command._replace(
            installs=caller.installs,
            unresolved_condition=command.unresolved_condition or caller.unresolved_condition,
        )
        for command in commands
    ]


def _escaped(word: Word, verbatim: bool) -> Word:
    """Without VERBATIM, cmake protects only spaces, and the shell reads the rest."""
    if word.unknown or word.text in _OPERATORS:
        return word
    if not verbatim:
        quoted = word.text[:1] + word.text[-1:] == '""'
        return word if quoted else word._replace(text=word.text.replace(" ", "\\ "))
    if re.search(_NEEDS_QUOTES, word.text):
        return word._replace(text="'" + word.text.replace("'", "'\\''") + "'")
    return word


def with_environment(commands: list[Command], environment: Mapping[str, str]) -> list[Command]:
    """`commands`, given the variables from which compilers read more flags."""
    names = [name for name in (*_AROUND_NVCC, *FLAG_VARIABLES) if environment.get(name)]
    if not names:
        return commands
    flags = {
        name: tuple(word._replace(via=name) for word in shell_words(environment[name]))
        for name in names
    }
    before, after = (flags.pop(name, ()) for name in _AROUND_NVCC)
    others = tuple(flags.items())
    return [
        c._replace(prepend_flags=before, append_flags=after, environment=others) for c in commands
    ]
