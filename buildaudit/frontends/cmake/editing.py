"""Small edits to CMake list files and presets, placed by their syntax."""

import functools
import re
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.frontends.cmake.language.arguments import ARGUMENT
from buildaudit.frontends.cmake.language.syntax import CMakeCall, parse
from buildaudit.frontends.cmake.limits import MAX_FILE_BYTES
from buildaudit.frontends.common import filesystem
from buildaudit.model.fix import Edit
from buildaudit.model.place import Location

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_JSON_TOKEN = re.compile(rf"({_STRING})\s*:\s*|{_STRING}|//[^\n]*|[{{}}]")
_OLD_VALUE = re.compile(rf'(?:\{{[^{{}}]*?"value"\s*:\s*)?({_STRING})')


class Statement(NamedTuple):
    """A command of a list file, with the file's lines."""

    call: CMakeCall
    lines: list[str]

    @property
    def path(self) -> str:
        return self.call.location.path

    @property
    def first_line(self) -> int:
        return self.call.location.line or 1

    @property
    def last_line(self) -> int:
        return self.first_line + self.call.source.count("\n")

    @property
    def first_argument(self) -> str:
        return "".join(self.call.source.split()[:1])

    def insert_before(self, *commands: str) -> Edit:
        text = "".join(f"{self._indent()}{command}\n" for command in commands)
        return Edit(self.path, self.first_line, 0, 0, text)

    def insert_after(self, *commands: str) -> Edit:
        end = len(self.lines[self.last_line - 1])
        text = "".join(f"\n{self._indent()}{command}" for command in commands)
        return Edit(self.path, self.last_line, end, end, text)

    def find(self, word: str, line: int) -> Edit | None:
        """An edit that spans `word` where an argument spells it on `line`, and never a comment."""
        opening = self.lines[self.first_line - 1].index("(") + 1
        source = " " * opening + self.call.source
        pattern = re.compile(rf"(?<![^\s\";:(]){re.escape(word)}(?![^\s\";>)])")
        for argument in ARGUMENT.finditer(source):
            for match in pattern.finditer(source, *argument.span()) if argument.lastgroup else ():
                if self.first_line + source.count("\n", 0, match.start()) == line:
                    column = match.start() - source.rfind("\n", 0, match.start()) - 1
                    return Edit(self.path, line, column, column + len(word), word)
        return None

    def _indent(self) -> str:
        line = self.lines[self.first_line - 1]
        return line[: len(line) - len(line.lstrip())]


def lines_of(path: str) -> list[str]:
    try:
        return filesystem.read_text(path, MAX_FILE_BYTES).split("\n")
    except InputError:
        return []


def statement_at(location: Location | None) -> Statement | None:
    """The command that covers this line, if it is in a list file."""
    if not location or not location.line or not location.path.endswith((".cmake", "Lists.txt")):
        return None
    try:
        statements = _statements(filesystem.read_text(location.path, MAX_FILE_BYTES), location.path)
    except InputError:
        return None
    return next((s for s in statements if s.first_line <= location.line <= s.last_line), None)


@functools.lru_cache(maxsize=16)
def _statements(text: str, path: str) -> list[Statement]:
    lines = text.split("\n")
    return [Statement(call, lines) for call in parse(text, path).calls]


def set_in_preset(preset: Location, name: str, value: str) -> Edit | None:
    """Give the preset whose name is on that line the cache entry `name`, or change its own."""
    import json

    text = "\n".join(lines_of(preset.path))
    members = _members_of_preset(text, preset.line or 1)
    if members is None:
        return None
    entry = f'"{name}": {json.dumps(value, ensure_ascii=False)}'
    if "cacheVariables" not in members:
        at = members["name"].start()
        return _edit(preset.path, text, at, at, f'"cacheVariables": {{{entry}}}, ')
    table = members["cacheVariables"].end()
    entries = _members(text, table)
    if name not in entries:
        following = re.compile(r"\s*").match(text, table + 1)
        space = following[0] if following else ""
        addition = f"{space}{entry},{'' if space else ' '}" if entries else entry
        return _edit(preset.path, text, table + 1, table + 1, addition)
    old = _OLD_VALUE.match(text, entries[name].end())
    return old and _edit(preset.path, text, *old.span(1), json.dumps(value, ensure_ascii=False))


def _members(text: str, start: int) -> dict[str, re.Match[str]]:
    """The keys of the JSON object that opens at `start`. Each match ends where its value starts."""
    members, depth = {}, 0
    for match in _JSON_TOKEN.finditer(text, start):
        depth += (match[0] == "{") - (match[0] == "}")
        if not depth:
            break
        if match[1] and depth == 1:
            members[match[1][1:-1]] = match
    return members


def _members_of_preset(text: str, line: int) -> dict[str, re.Match[str]] | None:
    """None also where presets share a line, and so cannot be told apart by it."""
    found, opened = [], []
    for match in _JSON_TOKEN.finditer(text):
        if match[0] == "{":
            opened.append(match.start())
        elif match[0] == "}":
            del opened[-1:]
        elif match[1] == '"name"' and len(opened) == 2:
            found += [opened[-1]] if text.count("\n", 0, match.start()) + 1 == line else []
    return _members(text, found[0]) if len(found) == 1 else None


def _edit(path: str, text: str, start: int, end: int, new: str) -> Edit:
    line_start = text.rfind("\n", 0, start) + 1
    return Edit(path, text.count("\n", 0, start) + 1, start - line_start, end - line_start, new)
