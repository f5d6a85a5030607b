"""Turns a tool's words into options by that tool's table, reading response files on the way."""

import functools
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.files import is_file, read_text
from buildaudit.flags.tables import Meaning, OptionTable
from buildaudit.flags.words import split_words
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown

MAX_RESPONSE_FILES = 200  # for one command, nested ones included
MAX_RESPONSE_BYTES = 16 << 20
MAX_REWRITTEN_LENGTH = 200  # a list in one option is split by recursion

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
                unknown = _unknown_options(word, table)
                options += unknown
                if unknown and not text.startswith(("-D", "-o")):
                    continue
            if text[:1] == "@" and table.at_files:
                pending += reversed(self.file_words(text[1:], word))
            elif text[:1] != "-" or text == "-":
                options.append(Option("input", text, text, word))
            else:
                for meaning, value in _classify(text, table):
                    if value is None or meaning == "options-file":
                        options += self._with_value(meaning, value, word, pending, table)
                    else:
                        options.append(Option(meaning, value, text, word))
        return options

    def _with_value(
        self,
        meaning: Meaning,
        value: str | None,
        word: Word,
        pending: list[Word],
        table: OptionTable,
    ) -> Iterator[Option]:
        """Take an option's value from `pending`, and put the words of an options file there."""
        name = spelling = word.text
        if value is None:
            if not pending:
                return
            condition = word.unresolved_condition
            word = pending.pop()
            word = word._replace(unresolved_condition=condition) if condition else word
            value, spelling = word.text, f"{name} {word.text}"
        if meaning == "options-file":
            for path in reversed(value.split(",")):
                pending += reversed(self.file_words(path, word))
        elif meaning == "two-words":
            for inner, rest in _classify(f"{name}={value}", table):
                word = word._replace(text=spelling)
                if rest is None:  # the second word was an option of its own
                    pending.append(word._replace(text=value))
                else:
                    yield Option(inner, rest, spelling, word)
        elif meaning != "ignored":
            yield Option(meaning, value, spelling, word)

    def file_words(self, name: str, naming: Word) -> list[Word]:
        """The words of a file of options. If it is absent, one unknown word."""
        place = naming.origin or self._location
        self._files_read += 1
        if self._files_read > MAX_RESPONSE_FILES:
            cause = f"response file {name} includes itself, or is one of over {MAX_RESPONSE_FILES}"
            raise InputError(place.path, cause, place.line)
        path = posixpath.normpath(posixpath.join(self._directory, name))
        if "\0" in path or not is_file(path):
            reason = f"the file of options {name} was not found, so its flags are not known"
            unknown = Unknown(place, reason, could_supply_flags=not _PATHS_ONLY.search(name))
            return [naming._replace(text="<response file>", unknown=naming.unknown or unknown)]
        lines = read_text(path, MAX_RESPONSE_BYTES).split("\n")
        return split_words(
            naming._replace(text=line + "\n", origin=Location(path, number), via="")
            for number, line in enumerate(lines, 1)
            if not line.lstrip().startswith("#")  # a comment in clang's files, an error in others
        )


def _unknown_options(word: Word, table: OptionTable) -> list[Option]:
    """What a word with unknown text may be. The known start of the word can narrow that."""
    start = word.text.partition("{")[0]
    if start.startswith("-") and any(m.startswith("to-") for m, _ in _classify(start, table)):
        return []  # the tool that it is handed to gets the unknown text
    maybe = word._replace(unresolved_condition=word.unknown)
    if start == "-O":
        return [Option("optimize", level, word.text, maybe) for level in ("0", "2")]
    return [Option("unknown-text", "", word.text, word)]


@functools.lru_cache(maxsize=8192)  # a project's commands repeat the same few flags
def _classify(text: str, table: OptionTable) -> tuple[_Sense, ...]:
    """The meanings of an option, each with its value, or None if that is the next word."""
    name = text.partition("=")[0]
    if text in table.switches:
        senses: list[_Sense] = [(table.switches[text], "")]
    elif text in table.valued:
        senses = [(table.valued[text], None)]
    elif name in table.valued and table.valued[name] != "two-words":
        senses = [(table.valued[name], text[len(name) + 1 :])]
    elif (others := _rewritten(text, table)) is not None:
        senses = [sense for other in others for sense in _classify(other, table)]
    elif not text.startswith("-"):
        senses = [("input", text)]
    elif prefix := next(filter(text.startswith, table.prefixes), ""):
        senses = [(table.prefixes[prefix], text[len(prefix) :])]
    elif table.clusters and text[1:2] != "-" and len(text) > 2:
        senses = list(_cluster(text, table))
    else:
        senses = [("unlisted", text)]
    return tuple(each for each in senses if each[0] != "ignored" or each[1] is None)


def _rewritten(text: str, table: OptionTable) -> list[str] | None:
    if len(text) > MAX_REWRITTEN_LENGTH or text.startswith(("-D", "-I", "-W")):
        return None
    for pattern, replacement in table.rewrites.items():
        if match := re.fullmatch(pattern, text):
            return [match.expand(part) for part in replacement.split()]
    return None


def _cluster(text: str, table: OptionTable) -> Iterator[_Sense]:
    for index, letter in enumerate(text[1:], 2):
        if meaning := table.valued.get("-" + letter):
            yield meaning, text[index:] or None
            return
        yield table.switches.get("-" + letter, "ignored"), ""
