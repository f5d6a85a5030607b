"""Parses a CMake file into calls and blocks. Arguments stay text until their command runs."""

import re
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.frontends.cmake.language.arguments import QUOTED, Argument, parse_arguments
from buildaudit.frontends.cmake.limits import MAX_NESTING
from buildaudit.model.place import Location

_COMMENT = r"\#\[(=*)\[.*?\]\1\]|\#(?!\[=*\[)[^\n]*"
_HEAD = re.compile(rf"(?:\s+|{_COMMENT})*(?:([A-Za-z_]\w*)[ \t]*(\())?", re.DOTALL | re.ASCII)
_UP_TO_PARENTHESIS = re.compile(
    rf"""(?:[^()"\#\\[]+ | {QUOTED} | {_COMMENT} | \\.
    | (?<=[\s(])\[(=*)\[.*?\]\2\] | (?<![\s(])\[ | \[(?!=*\[))*""",
    re.VERBOSE | re.DOTALL,
)
_OPENERS = frozenset(("if", "foreach", "while", "function", "macro", "block"))
_CLOSERS = frozenset(f"end{name}" for name in _OPENERS)
_LONGEST_GUARD = 200


class CMakeCall:
    """One command. A block's opener holds its `body`; an `if` also holds its later `arms`."""

    __slots__ = ("_arguments", "arms", "body", "guard", "location", "name", "source")

    def __init__(self, name: str, source: str, location: Location, guard: str) -> None:
        self.name = name
        self.source = source  # between the parentheses
        self.location = location
        self.guard = guard
        self.body: list[CMakeCall] = []
        self.arms: list[CMakeCall] = []
        self._arguments: list[Argument] | None = None

    @property
    def arguments(self) -> list[Argument]:
        if self._arguments is None:
            self._arguments = parse_arguments(self.source, self.location, self.guard)
        return self._arguments

    def written(self) -> str:
        return f"{self.name}({' '.join(self.source.split())[:_LONGEST_GUARD]})"


class ListFile(NamedTuple):
    body: list[CMakeCall]
    calls: list[CMakeCall]  # all of them, however deeply nested


class _Open(NamedTuple):
    opener: CMakeCall
    outer_body: list[CMakeCall]


def parse(text: str, path: str, first_line: int = 1) -> ListFile:
    script = ListFile([], [])
    body, guard = script.body, ""
    blocks: list[_Open] = []
    position, line, counted = 0, first_line, 0
    while True:
        head = _HEAD.match(text, position)
        assert head is not None  # the pattern also matches nothing
        line += text.count("\n", counted, head.end())
        counted = head.end()
        if not head[2]:
            break
        name = head[2].lower()
        if position and text.find("\n", position, counted) < 0:
            raise InputError(path, f"{name}() must start on a line of its own", line)
        position = _end_of_call(text, counted, name, path, line)
        call = CMakeCall(name, text[counted : position - 1], Location(path, line), guard)
        script.calls.append(call)
        if name in _OPENERS:
            body.append(call)
            blocks.append(_Open(call, body))
            if len(blocks) > MAX_NESTING:
                raise InputError(path, f"blocks nest deeper than the limit of {MAX_NESTING}", line)
            body = call.body
            if name == "if":
                guard = _within(guard, call.written())
        elif name in ("elseif", "else"):
            opener = _innermost(blocks, "if", call)
            opener.arms.append(call)
            body = call.body
            own = f"else() of {opener.written()}" if name == "else" else call.written()
            guard = _within(opener.guard, own)
        elif name in _CLOSERS:
            guard = _innermost(blocks, name[3:], call).guard
            body = blocks.pop().outer_body
        else:
            body.append(call)
    if counted < len(text):
        found = text[counted : counted + 40].partition("\n")[0]
        raise InputError(path, f"expected a CMake command, found `{found}`", line)
    if blocks:
        opener = blocks[-1].opener
        raise InputError(path, f"{opener.name}() has no end{opener.name}()", opener.location.line)
    return script


def _end_of_call(text: str, position: int, name: str, path: str, line: int) -> int:
    depth = 1
    while depth:
        match = _UP_TO_PARENTHESIS.match(text, position)
        assert match is not None
        position = match.end() + 1
        stop = text[position - 1 : position]
        if stop not in ("(", ")"):
            what = {'"': "a quote in ", "[": "a bracket in ", "#": "a comment in "}.get(stop, "")
            raise InputError(path, f"{what}{name}( is never closed", line)
        depth += 1 if stop == "(" else -1
        if depth > MAX_NESTING:
            raise InputError(path, f"parentheses nest deeper than the limit of {MAX_NESTING}", line)
    return position


def _within(outer: str, guard: str) -> str:
    return f"{outer}, {guard}" if outer else guard


def _innermost(blocks: list[_Open], expected: str, call: CMakeCall) -> CMakeCall:
    if not blocks or blocks[-1].opener.name != expected:
        path, line = call.location
        raise InputError(path, f"{call.name}() has no {expected}() to belong to", line)
    return blocks[-1].opener


def nested_calls(body: list[CMakeCall]) -> list[CMakeCall]:
    calls = list(body)
    for call in calls:
        calls += call.body
        calls += call.arms
    return calls
