"""What the generated launch.sh does to each command of a build."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from buildaudit.errors import InputError
from buildaudit.flags.compiler import resolve
from buildaudit.flags.interpret import interpret
from buildaudit.flags.programs import COMPILERS, base_name, find_program
from buildaudit.flags.steps import Compilation, FileChange
from buildaudit.flags.tokenizer import MAX_RESPONSE_BYTES
from buildaudit.flags.words import split_word, split_words
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Build, Command, Word
from buildaudit.model.place import Location

_ARRAY = re.compile(r"^(host|link|nvcc|rustc)_flags(\+?)=\(([^)]*)\)", re.MULTILINE)
_STRIP_FLAG = re.compile(r"-s|-S|-x|--?strip-(all|debug|unneeded)|--discard-all")
_LISTED_STRIP_FLAG = re.compile(rf'(?<![^, "])(?:{_STRIP_FLAG.pattern})(?![^, "])')
_LIST = re.compile(r"-Wl,|-Xlinker=|-Xcompiler=|--linker-options=|--compiler-options=")
_BY_PATH = re.compile(r"(?!.*/\.profile-tools/)/.*(strip|objcopy)")  # and not a stand-in
_CUSTOM_LAUNCHER = "launched"
_TAKES_A_LIST = ("-Xlinker", "-Xcompiler", "--linker-options", "--compiler-options")


class Launcher:
    """The flags are read from the script itself, so that an edit to it shows."""

    def __init__(self, path: str, text: str) -> None:
        self._path = path
        self._flags: dict[str, list[Word]] = {"host": [], "link": [], "nvcc": [], "rustc": []}
        self._arrays: dict[str, Location] = {}
        for array in _ARRAY.finditer(text):
            first = text.count("\n", 0, array.start()) + 1
            words = split_words(
                Word(re.sub(r"(^|\s)#.*", "", line) + "\n", Location(path, number))
                for number, line in enumerate(array[3].split("\n"), first)
            )
            self._flags[array[1]] = self._flags[array[1]] + words if array[2] else words
            self._arrays[array[1]] = Location(path, first)
        self._compilers = _compiler_names(path, text)

    def applied_to(self, build: Build, *, reaches_all: bool) -> Build:
        """With `reaches_all`, tools that are called by their path are launched too, as in Make."""
        commands = []
        for command in build.commands:
            prefix = self._prefix([word.text for word in command.words[:4]])
            bare = command._replace(words=command.words[len(prefix) :]) if prefix else command
            if bare.words and self._reaches(bare, _CUSTOM_LAUNCHER in prefix, reaches_all):
                commands += self._commands(bare)
            elif bare.words:
                commands.append(bare)
        return build._replace(commands=tuple(commands))

    def _prefix(self, texts: list[str]) -> list[str]:
        """The words that only start the launcher."""
        script = posixpath.basename("".join(texts[1:2]))
        length = {"env.sh": 3, posixpath.basename(self._path): 2}.get(script, 0)  # `. env.sh &&`
        return texts[: length + (texts[length : length + 1] == [_CUSTOM_LAUNCHER])]

    def _reaches(self, command: Command, is_launched: bool, reaches_all: bool) -> bool:
        program, word, *_ = find_program(command)
        name = base_name(word.text)
        if program not in COMPILERS or word.unknown:
            return reaches_all or is_launched or not _BY_PATH.fullmatch(word.text)
        if name in ("nvcc", "rustc") or self._compilers.fullmatch(name):
            return True
        # A wrapper with a name of its own finds the real compiler's stand-in on PATH.
        return reaches_all and program in ("gcc", "clang", "nvcc")

    def _commands(self, command: Command) -> list[Command]:
        steps = interpret(command)
        if steps and isinstance(steps[0], Compilation):
            return [self._compilation(steps[0])]
        strips = [step for step in steps if isinstance(step, FileChange) and step.strips]
        if not strips:
            return [command]
        return [
            command._replace(words=(Word("cp"), Word(step.source), Word(step.result)))
            for step in strips
            if step.source != step.result
        ]

    def _compilation(self, step: Compilation) -> Command:
        command = step.command
        kind = step.family if step.family in ("nvcc", "rustc") else "host"
        if step.family is None:
            added = [Word("--build-id", Location(self._path))]
        elif step.link and kind == "host":
            added = self._flags["host"] + self._flags["link"]
        else:
            added = self._flags[kind]
        if kind == "nvcc":  # after the caller's own NVCC_APPEND_FLAGS
            command = command._replace(append_flags=(*command.append_flags, *added))
            added = []
        words = _unstripped(command.words, step) if step.link else command.words
        # An -O belongs among the release flags: in the launcher it would make the builds drift.
        if not step.host or step.host.optimized.holds is not False:
            command = command._replace(fix_location=self._arrays.get(kind, Location(self._path)))
        return command._replace(words=(*words, *added))


def _compiler_names(path: str, text: str) -> re.Pattern[str]:
    found = re.search(r"^compilers='([\w|\\+?().-]*)'", text, re.MULTILINE)
    try:
        return re.compile(rf"(?:[\w.]+-)*(?:{found[1] if found else '.*'})(?:-[\d.]+)?")
    except (re.error, RecursionError):
        raise InputError(path, "`compilers` is not a regular expression") from None


def _unstripped(words: Iterable[Word], step: Compilation) -> Iterator[Word]:
    pending = list(words)[::-1]
    while pending:
        word = pending.pop()
        text = word.text
        if text in _TAKES_A_LIST and pending:
            value = pending.pop()
            yield from (word, _unstripped_list(value, ""))
        elif found := _LIST.match(text):
            yield _unstripped_list(word, found[0])
        elif text[:1] == "@" and filesystem.is_file(path := resolve(step.command, text[1:])):
            # interpret() has followed these files already, so they do not include each other.
            contents = filesystem.read_text(path, MAX_RESPONSE_BYTES)
            pending += split_word(word._replace(text=contents))[::-1]
        elif not (text == "-s" or (step.family is None and _STRIP_FLAG.fullmatch(text))):
            yield word


def _unstripped_list(word: Word, option: str) -> Word:
    """As in the script, a -g stands in for each flag that strips."""
    flags = word.text.removeprefix(option)
    kept = _LISTED_STRIP_FLAG.sub("-g", flags)
    return word if kept == flags else word._replace(text=option + kept)
