"""Lets a pattern rule's recipe be expanded once, for any file name, and then filled in.

A project of a thousand sources has a handful of recipes. Each is expanded with a blank for the
name. If nothing looks at the name itself, the commands are the same for all, but for the blank.
"""

import re
from collections.abc import Sequence

from buildaudit.frontends.make.rules import Pattern
from buildaudit.frontends.shell.text import Text, plain, retext
from buildaudit.model.build import Command

BLANK = "\ue000"  # stands for a name with no slash, dot or character that sh gives a meaning

_PLAIN_NAME = re.compile(r"[\w+-]+")
_SHELL_LOOKS = re.compile(r"\b(?:case|test|find|ls|cat|grep|cut|tr|for)\s|\[\[? |[*?]|\$\{|`|\$\(")
_NAME_INDEPENDENT = frozenset(
    {"dir", "notdir", "basename", "suffix", "addprefix", "addsuffix", "abspath", "strip", "join"}
    | {"word", "words", "wordlist", "firstword", "lastword", "info", "warning"}
)


class DependsOnName(Exception):
    """The recipe must be expanded for each target on its own."""


def variable_part(stem: str) -> str:
    """The part of a stem that a blank can stand for; empty if none can."""
    name = stem[stem.rfind("/") + 1 :]
    return name if _PLAIN_NAME.fullmatch(name) else ""


def blanked(path: str, name: str) -> str:
    directory, slash, base = path.rpartition("/")
    return directory + slash + base.replace(name, BLANK, 1)


def refuse_if_name_matters(function: str, arguments: Sequence[Text]) -> None:
    """Called with each function's arguments, and each computed name, as they are expanded."""
    texts = [plain(argument) for argument in arguments]
    if function == "eval":
        raise DependsOnName
    if function in _NAME_INDEPENDENT or not any(BLANK in text for text in texts):
        return
    if function == "call":
        is_independent = BLANK not in texts[0]
    elif function == "subst":
        is_independent = bool(re.fullmatch(r"\.\w*|[^\w+-]+", texts[0])) and BLANK not in texts[0]
    else:
        is_independent = function in ("patsubst", "filter", "filter-out") and all(
            map(_is_about_directory_and_suffix, texts[0].split())
        )
    if not is_independent:
        raise DependsOnName


def _is_about_directory_and_suffix(text: str) -> bool:
    prefix, suffix = Pattern.parse(text)
    return (
        suffix is not None
        and prefix[-1:] in ("", "/")
        and suffix[:1] in ("", ".")
        and BLANK not in text
    )


def refuse_if_shell_looks(script: str) -> None:
    if BLANK in script and _SHELL_LOOKS.search(script):
        raise DependsOnName


class CommandTemplate:
    """A command with blanks."""

    def __init__(self, command: Command) -> None:
        self._command = command
        self._blanks = [pair for pair in enumerate(command.words) if BLANK in pair[1].text]
        self._filled: dict[tuple[str, str], Command] = {}
        elsewhere = command._replace(words=command.words[:1], unknown_flag_sources=())
        unknowns = [word.unknown for word in command.words if word.unknown]
        if ascii(BLANK)[1:-1] in ascii((elsewhere, unknowns)):
            raise DependsOnName

    def filled(self, name: str, final_target: str) -> Command:
        """The same object each time, so that goals share it and it is interpreted once."""
        command = self._filled.get((name, final_target))
        if command is None:
            words = list(self._command.words)
            for index, word in self._blanks:
                words[index] = retext(word, word.text.replace(BLANK, name))
            _, directory, location, _, *rest = self._command
            command = Command._make((tuple(words), directory, location, final_target, *rest))
            self._filled[name, final_target] = command
        return command
