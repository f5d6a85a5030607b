"""Turns a tool's words into options by that tool's table, reading response files on the way."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.files import read_text
from buildaudit.flags.tables import Meaning, OptionTable
from buildaudit.flags.words import split_words
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown

MAX_RESPONSE_FILES = 200  # for one command, nested ones included
MAX_RESPONSE_BYTES = 16 << 20

# CMake writes nothing but paths to files of these names.
_PATHS_ONLY = re.compile(r"(includes_\w+|objects\d*|deviceObjects\d*)\.rsp$|\.modmap$")

_Sense = tuple[Meaning, str | None]


class Option(NamedTuple):
    meaning: Meaning
    value: str
    spelling: str  # as a message quotes it: "-dopt on", "-Wl,-s"
    word: Word  # the word that holds the value

    @property
    def place(self) -> Location | None:
        return self.word.origin


class Tokenizer:
    """Reads the words of one command, whose directory resolves its response files."""

    def __init__(self, directory: str, location: Location) -> None:
        self._directory = directory
        self._location = location
        self._files_read = 0

    def options(self, words: Sequence[Word], table: OptionTable) -> list[Option]:
        options: list[Option] = []
        pending = list(reversed(words))
        while pending:
            word = pending.pop()
            text = word.text
            if word.unknown and word.unknown.could_supply_flags:
                options.append(Option("unknown-text", "", text, word))
                if not text.startswith(("-D", "-o")):
                    continue
            if text[:1] == "@" and table.at_files:
                pending += reversed(self._file_words(text[1:], word))
                continue
            if text[:1] != "-" or text == "-":
                options.append(Option("input", text, text, word))
                continue
            for meaning, value in _classify(text, table):
                holder, spelling = word, text
                if value is None:
                    if not pending:
                        break
                    holder = pending.pop()
                    if word.unresolved_condition:
                        holder = holder._replace(unresolved_condition=word.unresolved_condition)
                    value, spelling = holder.text, f"{spelling} {holder.text}"
                if meaning == "options-file":
                    for name in reversed(value.split(",")):
                        pending += reversed(self._file_words(name, holder))
                elif meaning != "ignored":
                    options.append(Option(meaning, value, spelling, holder))
        return options

    def _file_words(self, name: str, naming: Word) -> list[Word]:
        place = naming.origin or self._location
        self._files_read += 1
        if self._files_read > MAX_RESPONSE_FILES:
            cause = f"response file {name} includes itself, or is one of over {MAX_RESPONSE_FILES}"
            raise InputError(place.path, cause, place.line)
        path = os.path.normpath(os.path.join(self._directory, name))
        if "\0" in path or not os.path.isfile(path):
            reason = f"the response file {name} is not there, so its flags are not known"
            unknown = Unknown(place, reason, could_supply_flags=not _PATHS_ONLY.search(name))
            return [naming._replace(text="<response file>", unknown=naming.unknown or unknown)]
        lines = read_text(path, MAX_RESPONSE_BYTES).split("\n")
        return split_words(
            naming._replace(text=line + "\n", origin=Location(path, number), via="")
            for number, line in enumerate(lines, 1)
        )


@functools.lru_cache(maxsize=8192)  # a project's commands repeat the same few flags
def _classify(text: str, table: OptionTable) -> tuple[_Sense, ...]:
    """The meanings of an option, each with its value, or None if that is the next word."""
    if text in table.switches:
        readings: list[_Sense] = [(table.switches[text], "")]
    elif text in table.valued:
        readings = [(table.valued[text], None)]
    elif (name := text.partition("=")[0]) in table.valued:
        readings = [(table.valued[name], text[len(name) + 1 :])]
    elif prefix := next(filter(text.startswith, table.prefixes), ""):
        readings = [(table.prefixes[prefix], text[len(prefix) :])]
    elif table.clusters and text[1] != "-" and len(text) > 2:
        readings = list(_cluster(text, table))
    else:
        readings = [("unlisted", text)]
    return tuple(each for each in readings if each[0] != "ignored" or each[1] is None)


def _cluster(text: str, table: OptionTable) -> Iterator[_Sense]:
    for index, letter in enumerate(text[1:], 2):
        if meaning := table.valued.get("-" + letter):
            yield meaning, text[index:] or None
            return
        yield table.switches.get("-" + letter, "ignored"), ""
