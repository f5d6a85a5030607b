"""Turns the processes that a script would start into commands."""

from collections.abc import Collection, Sequence

from buildaudit.flags.words import join_pieces, split_words
from buildaudit.frontends.common import traced_string
from buildaudit.frontends.python.library import Process
from buildaudit.frontends.python.values import (
    UnknownValue,
    Value,
    as_text,
    flattened,
    is_deciding_option,
)
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Unknown


def pieces_under(value: Value, assumed: Collection[Unknown]) -> list[Word]:
    """The traced text of `value`, where the conditions in `assumed` hold."""
    return [
        piece._replace(unresolved_condition=None)
        if piece.unresolved_condition in assumed
        else piece
        for piece in traced_string.pieces_of(as_text(value))
    ]


def words_of(arguments: Value, assumed: Collection[Unknown] = ()) -> list[Word]:
    words: list[Word] = []
    for item in flattened(arguments):
        pieces = pieces_under(item, assumed) if isinstance(item, str | int | UnknownValue) else []
        if not any(piece.text for piece in pieces):
            continue
        word = join_pieces(pieces)
        is_value = words and words[-1].text in ("-gencode", "-ccbin", "-I", "-o", "--threads", "-t")
        if word.unknown and (is_value or _is_other_than_flags(pieces)):
            word = word._replace(unknown=word.unknown._replace(could_supply_flags=False))
        words.append(word)
    return words


def _is_other_than_flags(pieces: list[Word]) -> bool:
    """Whether the known parts of one argument show it to be a path, a define or the like."""
    first, last = pieces[0], pieces[-1]
    if not first.unknown and first.text:
        return not is_deciding_option(first.text) and first.text != "-"
    return not last.unknown and ("/" in last.text or "." in last.text)


def environment_words(process: Process, name: str) -> tuple[Word, ...]:
    pieces = [p for item in flattened(process.env.get(name)) for p in pieces_under(item, ())]
    return tuple(split_words(pieces))


def extension_commands(processes: Sequence[Process], directory: str) -> list[Command]:
    """The compiles and links that the modelled libraries run."""
    commands = [_command(process, directory) for process in processes if process.extension]
    return [_with_fix_location(command, commands) for command in commands]


def _command(process: Process, directory: str) -> Command:
    assert process.extension
    # A flag that comes under the same undecided condition as the source is certain for it.
    sources = [word for word in words_of(process.arguments) if word.text.endswith((".cu", ".cuh"))]
    assumed = {*process.assumed, *filter(None, (word.unresolved_condition for word in sources))}
    words = [
        word._replace(origin=process.location) if word.text == "-g0" and not word.origin else word
        for word in words_of(process.arguments, assumed)
    ]
    name = process.extension.attributes.get("name")
    command = Command(
        tuple(words),
        directory,
        process.location,
        name.replace("{unknown}", "*") if isinstance(name, str) else "extension",
        prepend_flags=environment_words(process, "NVCC_PREPEND_FLAGS"),
        append_flags=environment_words(process, "NVCC_APPEND_FLAGS"),
    )
    if sources and words[0].unknown:  # a build_ext of the script's own has looked nvcc up
        return command._replace(words=(Word("nvcc"), *words[1:]))
    if sources and not any("nvcc" in word.text or "clang" in word.text for word in words[:2]):
        reason = "setuptools cannot compile `.cu` files, and what does so here is not known"
        return command._replace(unresolved_condition=Unknown(process.location, reason))
    return command


def own_flags(command: Command, commands: Sequence[Command]) -> list[Word]:
    """The flags that the project surely gives this command, and no other kind of program."""
    others = {
        (word.origin, word.text)
        for other in commands
        if other.words[0].text != command.words[0].text or is_link(other) != is_link(command)
        for word in other.words
    }
    return [word for word in written_flags(command) if (word.origin, word.text) not in others]


def written_flags(command: Command) -> list[Word]:
    return [
        word
        for word in command.words
        if word.origin and word.text.startswith("-")
        if not (word.via or word.unknown or word.unresolved_condition)
    ]


def is_nvcc(command: Command) -> bool:
    return "nvcc" in command.words[0].text


def is_link(command: Command) -> bool:
    return any(word.text == "-shared" for word in command.words)


def _with_fix_location(command: Command, commands: list[Command]) -> Command:
    """A missing flag belongs with the others, which may be in another file than the extension."""
    siblings = [other for other in commands if other.target == command.target]
    flags = own_flags(command, siblings) or written_flags(command)
    flags.sort(key=lambda word: bool(word.condition))
    return command._replace(fix_location=flags[0].origin) if flags else command
