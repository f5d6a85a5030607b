"""Reads the records that intercept.c writes while a build runs."""

import os
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.files import read_bytes
from buildaudit.flags.words import split_word
from buildaudit.model.build import Word

_END = b"\0z\0"


class RecordedCommand(NamedTuple):
    directory: str
    arguments: tuple[str, ...]  # with the contents of response files in place of their names
    parent: str  # the program that started it
    environment: dict[str, str]  # only the variables that compilers take flags from
    data: bytes  # the record itself


class BuildRecords(NamedTuple):
    commands: list[RecordedCommand]  # in the order that they started
    old_files: list[str]  # compiled files from before the build that make, ninja or cargo looked at


def read_records(directory: str, *, skip_damaged: bool = False) -> BuildRecords:
    """A build that was stopped can leave a record unfinished, which `skip_damaged` allows."""
    commands = []
    old_files: dict[str, None] = {}
    for name in sorted(os.listdir(directory)):
        path = os.path.join(directory, name)
        data = read_bytes(path)
        if skip_damaged and not data.endswith(_END):
            continue
        record = parse_record(data, path)
        if isinstance(record, str):
            old_files[record] = None
        else:
            commands.append(record)
    return BuildRecords(commands, list(old_files))


def parse_record(data: bytes, path: str) -> RecordedCommand | str:
    """A command, or the path of an old file."""
    if not data.endswith(_END):
        raise InputError(path, "this record of a command is cut off; is the disk full?")
    arguments: list[str] = []
    environment = {}
    fields = {"d": os.sep, "p": ""}
    for field in os.fsdecode(data).split("\0"):
        kind, value = field[:1], field[1:]
        if kind == "a":
            arguments.append(value)
        elif kind == "r" and len(arguments) > 1:
            _expand_response_file(arguments, value)
        elif kind == "e":
            name, _, environment[name] = value.partition("=")
        else:
            fields[kind] = value
    if "o" in fields:
        return os.path.normpath(os.path.join(fields["d"], fields["o"]))
    if not arguments:
        raise InputError(path, "this record holds no command")
    return RecordedCommand(fields["d"], tuple(arguments), fields["p"], environment, data)


def _expand_response_file(arguments: list[str], text: str) -> None:
    """Replace `@FILE` or `--options-file FILE`, at the end of `arguments`, by the file's words."""
    if not arguments.pop().startswith("@") and len(arguments) > 1:
        arguments.pop()
    if os.path.basename(arguments[0]) == "rustc":  # one argument a line, with no quoting
        arguments += text.splitlines()
    else:
        arguments += [word.text for word in split_word(Word(text))]
