"""One run of make: where it runs, what it is asked for, and what it is given."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from buildaudit.frontends.common.platform import MAKEFILE_NAMES
from buildaudit.frontends.shell.text import Text, cut, pieces_of, retext
from buildaudit.frontends.shell.tree import Tree, resolve
from buildaudit.model.build import Word
from buildaudit.model.place import Unknown

_SETTING = re.compile(r"([^\s:#=]+?)\s*(:{0,3}=|[+?]=)")
_LONG_OPTIONS = {
    "--directory": "C",
    "--file": "f",
    "--makefile": "f",
    "--include-dir": "I",
    "--old-file": "o",
    "--what-if": "W",
    "--no-builtin-rules": "r",
    "--no-builtin-variables": "R",
    "--environment-overrides": "e",
    "--always-make": "B",
    "--just-print": "n",
    "--dry-run": "n",
    "--question": "q",
    "--touch": "t",
    "--version": "v",
    "--jobs": "j",
    "--eval": "E",
}
_TAKE_A_VALUE = "CfIoWE"


class MakeArgument(NamedTuple):
    """NAME=VALUE on the command line."""

    name: str
    operator: str
    value: tuple[Word, ...]


class MakeRun(NamedTuple):
    directory: str
    makefiles: tuple[str, ...] = ()  # as given with -f
    goals: tuple[str, ...] = ()
    settings: tuple[MakeArgument, ...] = ()
    environment: tuple[tuple[str, tuple[Word, ...]], ...] = ()
    options: frozenset[str] = frozenset()  # by their letters
    include_directories: tuple[str, ...] = ()
    level: int = 0
    unknown_flag_sources: tuple[Unknown, ...] = ()  # of the make above, which could export flags
    evaluated: tuple[tuple[Word, ...], ...] = ()  # given with --eval

    def find_makefiles(self, tree: Tree) -> tuple[str, ...]:
        """The makefiles to read, as make would name them; empty if any is absent."""
        names = (
            self.makefiles or [n for n in MAKEFILE_NAMES if n in tree.listing(self.directory)][:1]
        )
        present = all(tree.has(resolve(self.directory, name)) for name in names)
        return tuple(names) if present else ()


def is_make(program: str) -> bool:
    return program.rpartition("/")[2] in ("make", "gmake", "gnumake")


def with_arguments(inherited: MakeRun, arguments: Text) -> MakeRun:
    """`inherited`, with all that a make command line says."""
    values: dict[str, list[str]] = {letter: [] for letter in _TAKE_A_VALUE}
    options = set(inherited.options)
    settings = list(inherited.settings)
    evaluated = list(inherited.evaluated)
    goals = []
    rest = iter(arguments)
    previous = ""
    for word in rest:
        if word.text.startswith("-"):
            letters, value = _option(word.text)
            options.update(letters)
            if letters.endswith("E"):
                text = cut(pieces_of(word), len(word.text) - len(value))
                evaluated.append(tuple(text or pieces_of(next(rest, Word("")))))
            elif letters[-1:] in values:
                values[letters[-1]].append(value or next(rest, Word("")).text)
        elif match := _SETTING.match(word.text):
            settings.append(
                MakeArgument(match[1], match[2], tuple(cut(pieces_of(word), match.end())))
            )
        elif word.text and not word.unknown and not _is_count(word.text, previous):
            goals.append(word.text)
        previous = word.text
    directory = inherited.directory
    for step in values["C"]:
        directory = resolve(directory, step)
    return inherited._replace(
        directory=directory,
        makefiles=tuple(values["f"]),
        goals=tuple(goals),
        settings=_effective(settings),
        options=frozenset(options.intersection("rReBnqtv")),
        include_directories=(*inherited.include_directories, *values["I"]),
        evaluated=tuple(dict.fromkeys(evaluated)),
    )


def with_make_flags(run: MakeRun, flags: Text) -> MakeRun:
    """`run`, with the options and variables that the words of MAKEFLAGS give."""
    if not flags:
        return run
    if flags[0].text.isalpha():  # the first word needs no dash
        flags = [retext(flags[0], "-" + flags[0].text), *flags[1:]]
    changed = with_arguments(run._replace(settings=()), flags)
    return changed._replace(
        directory=run.directory,
        makefiles=run.makefiles,
        goals=run.goals,
        settings=_effective((*changed.settings, *run.settings)),
    )


def _is_count(text: str, previous: str) -> bool:
    return text.isdigit() and previous in ("-j", "-l", "--jobs")


def _option(text: str) -> tuple[str, str]:
    """The letters of the options in one argument, and the value that it gives to the last."""
    if text.startswith("--"):
        name, _, value = text.partition("=")
        return _LONG_OPTIONS.get(name, ""), value
    end = next(
        (i for i, letter in enumerate(text, 1) if letter in _TAKE_A_VALUE + "jlO"), len(text)
    )
    return text[1:end], text[end:]


def _effective(settings: Sequence[MakeArgument]) -> tuple[MakeArgument, ...]:
    """Without those that a later one replaces, so that equal runs look equal."""
    last = {each.name: index for index, each in enumerate(settings) if each.operator == "="}
    return tuple(each for index, each in enumerate(settings) if index >= last.get(each.name, 0))
