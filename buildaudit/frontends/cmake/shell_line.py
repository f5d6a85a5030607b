"""Writes a command's arguments as cmake does for the shell, and reads what that line runs."""

import re
from collections.abc import Mapping, Sequence

from buildaudit.model.build import Command, Word

_OPERATORS = frozenset(("<", ">", "<<", ">>", "|", "||", "&&", "&>", "1>", "2>", "2>&1", "1>&2"))
_NEEDS_QUOTES = r"""[\s;&|<>()$`"'\\*?\[#]"""


def shell_line(words: Sequence[Word], verbatim: bool) -> list[Word]:
    return [piece for word in words for piece in (_escaped(word, verbatim), Word(" "))]


def is_plain_cmake_call(words: Sequence[Word]) -> bool:
    """`cmake -P script`, which needs no shell. Projects embed files with hundreds of these."""
    texts = [word.text for word in words]
    return texts[0].endswith("/cmake") and "-P" in texts and _OPERATORS.isdisjoint(texts)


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
