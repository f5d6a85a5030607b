"""The entries of a compile database, each with the line that it is on."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from buildaudit.errors import InputError

_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_STRUCTURE = re.compile(_STRING.pattern + r"|[][{}:]")
_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class DatabaseEntry(NamedTuple):
    directory: str
    file: str
    command: str  # empty where `arguments` is given
    arguments: list[str]
    line: int
    start: int  # its span in the text
    end: int


def read_entries(text: str, path: str) -> Iterator[DatabaseEntry]:
    """Decode one entry at a time, which keeps its place and needs little memory."""
    position = _skip_space(text, 0)
    if not text.startswith("[", position):
        cause = "it is empty" if position == len(text) else "it does not start with `[`"
        raise InputError(path, f"not a compile database: {cause}", _line_at(text, position))
    position = _skip_space(text, position + 1)
    line, counted = 1, 0
    more = not text.startswith("]", position)
    while more:
        line += text.count("\n", counted, position)
        counted = position
        try:
            value, end = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise _broken(text, path, error.pos, error.msg) from None
        except (RecursionError, ValueError):  # ValueError: a number of thousands of digits
            raise InputError(path, "this entry is too deep or too large to decode", line) from None
        yield DatabaseEntry(*_fields(value, path, line), line, position, end)
        position = _skip_space(text, end)
        more = text.startswith(",", position)
        if more:
            position = _skip_space(text, position + 1)
        elif not text.startswith("]", position):
            raise _broken(text, path, position, "expecting `,` or `]`")
    position = _skip_space(text, position + 1)
    if position < len(text):
        raise _broken(text, path, position, "more text after the closing `]`")


def value_lines(text: str, entry: DatabaseEntry) -> list[int]:
    """The line of each of the entry's `arguments`, or the one line of its `command`."""
    if text.find("\n", entry.start, entry.end) < 0:
        return [entry.line] * (len(entry.arguments) or 1)
    wanted = "arguments" if entry.arguments else "command"
    lines: list[int] = []
    line, counted, depth, key = entry.line, entry.start, 0, ""
    for match in _STRUCTURE.finditer(text, entry.start, entry.end):
        token = match[0]
        if token[0] != '"':
            depth += (token in "[{") - (token in "]}")
        elif depth == 1 and text.startswith(":", _skip_space(text, match.end())):
            key = json.loads(token)
            if key == wanted:  # of a repeated key, the last counts
                lines = []
        elif key == wanted:
            line += text.count("\n", counted, match.start())
            counted = match.start()
            lines.append(line)
    return lines


def _fields(value: object, path: str, line: int) -> tuple[str, str, str, list[str]]:
    if not isinstance(value, dict):
        raise InputError(path, "an entry of a compile database must be an object", line)
    arguments = value.get("arguments") or []
    if not isinstance(arguments, list) or not set(map(type, arguments)) <= {str}:
        raise InputError(path, "`arguments` must be a list of strings", line)
    directory = value.get("directory", "")
    file = value.get("file", "")
    command = "" if arguments else value.get("command", "")
    for key, field in (("directory", directory), ("file", file), ("command", command)):
        if not isinstance(field, str):
            raise InputError(path, f"`{key}` must be a string", line)
    if not arguments and not command.strip():
        raise InputError(path, "this entry has neither `command` nor `arguments`", line)
    return directory, file, command, arguments


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _broken(text: str, path: str, position: int, problem: str) -> InputError:
    if not text[position:].strip() or problem.startswith("Unterminated string"):
        position, problem = len(text.rstrip()), "the file is cut off"
    elif text[position] in "]}" and text[:position].rstrip().endswith(","):
        problem = f"a comma before the closing `{text[position]}`"
    problem = problem[0].lower() + problem[1:].removesuffix(" at")
    return InputError(path, f"not valid JSON: {problem}", _line_at(text, position))
