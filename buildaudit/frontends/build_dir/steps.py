"""Turns the shell lines of a generated build into commands, one for all compiles that are alike."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from buildaudit.flags.words import split_word
from buildaudit.frontends.build_dir.arguments import PER_SOURCE_OPTIONS, per_source_places, without
from buildaudit.frontends.shell.script import as_command, trace
from buildaudit.frontends.shell.text import Text, plain
from buildaudit.frontends.shell.tree import Tree
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location

_FILE = r""" ((?:"[^"]*"|'[^']*'|[^\s"'])+)"""
_FILE_ONLY = re.compile(_FILE)
_AFTER_OPTION = re.compile(r" -d?c" + _FILE)
_SOURCE_NAME = re.compile(r""" ([^\s"'-][^\s"']*\.(?:c|cc|cpp|cxx|cu|hip|[fF](?:90)?))(?!\S)""")
_PER_SOURCE = re.compile(rf" (?:{'|'.join(PER_SOURCE_OPTIONS)}){_FILE}| \S+\.modmap")


class ShellStep(NamedTuple):
    """One line that make or Ninja would hand to the shell."""

    text: Text
    location: Location
    target: str
    compiles: bool = False  # it may compile one source, and do nothing else
    directory: str = ""  # where it runs, if not in the build directory


class StepReader:
    """For the build directory `directory`, which was called `recorded` when it was configured."""

    def __init__(self, directory: str, recorded: str, env: Mapping[str, str]) -> None:
        self._directory = directory
        moved = recorded.rstrip("/") not in ("", directory)
        names = "|".join(map(re.escape, sorted((directory, recorded), key=len, reverse=True)))
        self._old_name = re.compile(f'(?:{names})(?![^/"\\s])') if moved else None
        self._environment = {name: [Word(value, via=name)] for name, value in env.items()}
        self._tree = Tree(directory)

    def commands(self, steps: Iterable[ShellStep]) -> list[Command]:
        groups: dict[object, tuple[ShellStep, list[Word]]] = {}
        for index, step in enumerate(steps):
            text = plain(step.text)
            source = _source_in(text) if step.compiles else None
            if not source:
                groups[index] = (step, [])
                continue
            word = split_word(Word(source[1], step.location))[0]
            shared = _PER_SOURCE.sub("", text[: source.start()] + text[source.end() :])
            key = (step.target, step.directory, posixpath.splitext(word.text)[1], shared)
            groups.setdefault(key, (step, []))[1].append(self._relocated(word))
        return [
            _compiling(command, sources)
            for step, sources in groups.values()
            for command in self.run(step, step.directory or self._directory)
        ]

    def run(self, step: ShellStep, directory: str) -> list[Command]:
        runs = trace(step.text, directory, step.location, self._environment, self._tree)
        commands = [as_command(run, step.location, step.target) for run in runs]
        if not self._old_name:
            return commands
        return [
            c._replace(
                words=tuple(map(self._relocated, c.words)), directory=self.local(c.directory)
            )
            for c in commands
        ]

    def local(self, text: str) -> str:
        """`text` with its paths brought up to date, if the directory was moved or copied."""
        return self._old_name.sub(lambda _: self._directory, text) if self._old_name else text

    def _relocated(self, word: Word) -> Word:
        return word._replace(text=self.local(word.text)) if self._old_name else word


def _source_in(text: str) -> re.Match[str] | None:
    option = _AFTER_OPTION.search(text + " -")
    if option is None or not option[1].startswith("-"):
        return option and _FILE_ONLY.match(text, option.start(1) - 1)
    names = list(_SOURCE_NAME.finditer(text))
    return names[0] if len(names) == 1 else None


def _compiling(command: Command, sources: list[Word]) -> Command:
    """`command`, which compiles the first of `sources`, made to compile them all."""
    texts = [word.text for word in command.words]
    if len(sources) < 2 or sources[0].text not in texts:
        return command
    shared = without(command.words, per_source_places(texts, texts.index(sources[0].text)))
    return command._replace(words=(*shared, *sources))
