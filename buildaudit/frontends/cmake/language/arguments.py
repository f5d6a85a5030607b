"""A command's arguments: split once when it first runs, expanded each time it does."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from buildaudit.frontends.cmake.language.text import FLAG, join, split_list
from buildaudit.frontends.cmake.limits import MAX_NESTING
from buildaudit.frontends.common import traced_string
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.frontends.common.traced_string import (
    TracedString,
    from_pieces,
    mark_conditional,
    uncertainty,
    unknown_in,
)
from buildaudit.model.build import Word
from buildaudit.model.place import Location

QUOTED = r'"[^"\\]*(?:\\.[^"\\]*)*"'
ARGUMENT = re.compile(
    rf"""\#\[(=*)\[.*?\]\1\] | \#[^\n]*
    | \[(=*)\[(?P<bracket>.*?)\]\2\]
    | (?P<quoted>{QUOTED})
    | (?P<bare>[()] | (?:[^\s()\#"\\$]+ | \\. | \$\(\w*\) | \$)
        (?:[^\s()\#"\\$]+ | \\. | \$\(\w*\) | \$ | "(?:[^()\#"\\\n] | \\.)*")*)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_SPECIAL = re.compile(r"\\.|\$(?:ENV|CACHE)?\{|[}\n]", re.DOTALL)
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r", "\\;": "\\;", "\\\n": ""}


class InvalidCall(ValueError):
    """cmake would stop at this command. A plain ValueError may be this evaluator's own limit."""


class VariableRef(NamedTuple):
    kind: str  # "", "ENV" or "CACHE"
    name: "str | tuple[str | VariableRef, ...]"


class Argument(NamedTuple):
    parts: tuple[str | VariableRef, ...]
    quoted: bool
    line: int
    constant: list[str] | None  # what it always expands to, if it names no variable


Lookup = Callable[[str, str], str]  # (kind, name) -> value


def parse_arguments(source: str, place: Location, guard: str) -> list[Argument]:
    arguments = []
    line, position = place.line or 1, 0
    for match in ARGUMENT.finditer(source):
        kind = match.lastgroup
        if kind is None:
            continue
        line += source.count("\n", position, match.start())
        position = match.start()
        text = match[kind][1:-1] if kind == "quoted" else match[kind]
        if kind == "bracket":
            lines = list(enumerate(text.splitlines(keepends=True), line))[text[:1] == "\n" :]
            parts = (join([_literal(row, place.path, at, guard) for at, row in lines], ""),)
            arguments.append(Argument(parts, True, line, list(parts)))
            continue
        quoted = kind == "quoted"
        template = parse_template(text, place.path, line, guard)
        literals = [item for item in template if isinstance(item, str)]
        constant = None
        if len(literals) == len(template):
            value = join(literals, "")
            constant = [value] if quoted else split_list(value)
        arguments.append(Argument(template, quoted, line, constant))
    return arguments


def _literal(text: str, path: str, line: int, guard: str) -> str:
    if path and "-" in text and FLAG.search(text):
        return from_pieces([Word(text, Location(path, line), guard)])
    return text


def parse_template(
    text: str, path: str = "", line: int = 0, guard: str = ""
) -> tuple[str | VariableRef, ...]:
    """Text as literals and references. With no `path`, its flags get no origin."""
    if "{" not in text and "\\" not in text and "\n" not in text:
        return (_literal(text, path, line, guard),)
    outer: list[tuple[str, list[str | VariableRef]]] = []
    parts: list[str | VariableRef] = []
    pending, position = "", 0
    for match in _SPECIAL.finditer(text):
        token = match[0]
        pending += text[position : match.start()]
        position = match.end()
        if token[0] == "\\":
            pending += _ESCAPES.get(token, token[1])
        elif token == "\n" or (token == "}" and not outer):
            pending += token
        if token[-1] != "\n" and (token[0] == "\\" or (token == "}" and not outer)):
            continue
        if pending:
            parts.append(pending if outer else _literal(pending, path, line, guard))
            pending = ""
        if token[-1] == "\n":
            line += 1
        elif token == "}":
            name = parts[0] if len(parts) == 1 and isinstance(parts[0], str) else tuple(parts)
            kind, parts = outer.pop()
            parts.append(VariableRef(kind, name))
        else:
            outer.append((token[1:-1], parts))
            parts = []
            if len(outer) > MAX_NESTING:
                raise LimitExceeded(
                    f"variable references nest deeper than the limit of {MAX_NESTING}"
                )
    if outer:
        raise InvalidCall("a `${` is never closed")
    pending += text[position:]
    return (*parts, _literal(pending, path, line, guard)) if pending else tuple(parts)


def expand(parts: tuple[str | VariableRef, ...], lookup: Lookup, macro: Mapping[str, str]) -> str:
    """`macro` holds the arguments of the macro being run, which hide variables."""
    values = []
    for item in parts:
        if isinstance(item, str):
            values.append(item)
        elif not isinstance(item.name, str):
            name = expand(item.name, lookup, macro)
            if isinstance(name, TracedString) and unknown_in(name):
                values.append(name)
            else:
                values.append(mark_conditional(lookup(item.kind, name), uncertainty(name)))
        elif item.name in macro and not item.kind:
            value = macro[item.name]
            if "${" in value or "\\" in value:  # pasted into the source, so it is read again
                value = expand(parse_template(value), lookup, {})
            values.append(value)
        else:
            values.append(lookup(item.kind, item.name))
    return values[0] if len(values) == 1 else traced_string.join(values, "")
