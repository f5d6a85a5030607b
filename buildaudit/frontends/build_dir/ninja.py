"""Reads a Ninja file, and gives the command of each build statement as Ninja would run it."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.frontends.build_dir.order import needed_first
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Word
from buildaudit.model.place import Location

MAX_INCLUDE_DEPTH = 32
MAX_INCLUDES = 10_000
MAX_GROWTH = 200  # how many times its own length a file's variables may expand to
_GROWTH_ALLOWANCE = 1 << 24

_ESCAPE = re.compile(r"\$(?:([$ :])|\{([\w.-]+)\}|([\w-]+)|)", re.ASCII)
_PATH = re.compile(r"(?:[^$ :|]+|\$.?)+|:|\|[|@]?")
_BINDING = re.compile(r" *([\w.-]+) *= *", re.ASCII)
_SEPARATORS = frozenset(("|", "||", "|@"))


class Binding(NamedTuple):
    text: str
    location: Location


Bindings = dict[str, Binding]


class NinjaScope(NamedTuple):
    """A file and those it includes. A `subninja` has a scope of its own."""

    variables: Bindings
    rules: dict[str, Bindings]  # their values are expanded only for a build statement
    parent: "NinjaScope | None" = None

    def chain(self) -> Iterator["NinjaScope"]:
        scope: NinjaScope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def variable(self, name: str) -> Binding | None:
        return next((s.variables[name] for s in self.chain() if name in s.variables), None)


class Edge(NamedTuple):
    """One build statement."""

    rule: str
    outputs: list[str]  # the explicit ones: `$out`
    inputs: list[str]  # likewise: `$in`
    needs: list[str]  # every input, also the implicit and order-only ones
    bindings: Bindings
    rule_bindings: Bindings
    scope: NinjaScope
    location: Location


class NinjaFile:
    """A Ninja file with all that it includes."""

    def __init__(self, path: str) -> None:
        self.files: list[str] = []
        self.edges: list[Edge] = []
        self.producers: dict[str, Edge] = {}
        self._defaults: list[str] = []
        self._directory = posixpath.dirname(path)
        self._allowance = _GROWTH_ALLOWANCE
        self._read(path, NinjaScope({}, {"phony": {}}), ())

    def default_edges(self) -> list[Edge]:
        """What a plain `ninja` runs, each statement after those that it needs."""
        edges = needed_first(self._defaults or self.producers, self.producers)
        return [edge for edge in edges if edge.rule != "phony"]

    def evaluate(self, edge: Edge, name: str, active: tuple[str, ...] = ()) -> list[Word]:
        """The variable `name` as `edge` sees it, in pieces that know where they were written."""
        if name in ("in", "in_newline", "out"):
            paths = edge.outputs if name == "out" else edge.inputs
            value: Binding | None = Binding(" ".join(map(shlex.quote, paths)), edge.location)
        elif name in edge.bindings or name not in edge.rule_bindings:
            value = edge.bindings.get(name) or edge.scope.variable(name)
        else:
            return self._evaluate_rule_variable(edge, name, active)
        if not value:
            return []
        self._spend(len(value.text), edge.location)
        return [Word(*value)]

    def _evaluate_rule_variable(self, edge: Edge, name: str, active: tuple[str, ...]) -> list[Word]:
        text, location = edge.rule_bindings[name]
        if name in active or len(active) > MAX_INCLUDE_DEPTH:
            raise _error(location, f"the rule's variable `{name}` refers to itself")
        self._spend(len(text), location)
        pieces: list[Word] = []
        for literal, variable in _parts(text, location):
            if literal:
                pieces.append(Word(literal, location))
            if variable:
                pieces += self.evaluate(edge, variable, (*active, name))
        return pieces

    def _read(self, path: str, scope: NinjaScope, including: tuple[str, ...]) -> None:
        text = filesystem.read_text(path)
        if path not in self.files:
            self._allowance += MAX_GROWTH * len(text)
        self.files.append(path)
        self._spend(len(text), Location(path))
        for line, location, bindings in _statements(text, path):
            keyword, _, rest = line.partition(" ")
            if keyword == "build":
                self._add_edge(rest, location, bindings, scope)
            elif keyword == "rule":
                scope.rules[rest.strip()] = bindings
            elif keyword == "default":
                self._defaults += self._paths(_PATH.findall(rest), location, scope, {})
            elif keyword in ("include", "subninja"):
                inner = scope if keyword == "include" else NinjaScope({}, {}, scope)
                name = self._expand(Binding(rest.strip(), location), scope, {})
                self._include(name, location, inner, (*including, path))
            elif match := _BINDING.match(line):
                value = self._expand(Binding(line[match.end() :], location), scope, {})
                scope.variables[match[1]] = Binding(value, location)
            elif keyword != "pool":
                raise _error(location, "not a Ninja statement")

    def _include(
        self, name: str, at: Location, scope: NinjaScope, including: tuple[str, ...]
    ) -> None:
        path = posixpath.normpath(posixpath.join(self._directory, name))
        if path in including:
            raise _error(at, f"{name} includes itself")
        if len(including) > MAX_INCLUDE_DEPTH or len(self.files) > MAX_INCLUDES:
            limits = f"{MAX_INCLUDE_DEPTH} deep and {MAX_INCLUDES:,} in all"
            raise _error(at, f"includes are past the limits of {limits}")
        if not filesystem.is_file(path):
            raise _error(at, f"includes {name}, which is missing")
        self._read(path, scope, including)

    def _add_edge(
        self, text: str, location: Location, written: Bindings, scope: NinjaScope
    ) -> None:
        tokens = _PATH.findall(text)
        colon = tokens.index(":") if ":" in tokens else 0
        if not 0 < colon < len(tokens) - 1:
            raise _error(location, "a build statement needs outputs, a colon and a rule")
        rule = tokens[colon + 1]
        rule_bindings = next((s.rules[rule] for s in scope.chain() if rule in s.rules), None)
        if rule_bindings is None:
            raise _error(location, f"the rule `{rule}` is not defined")
        bindings = written
        for name, value in written.items():
            if "$" in value.text:
                bindings[name] = Binding(self._expand(value, scope, {}), value.location)
        made, needed = tokens[:colon], tokens[colon + 2 :]
        products = self._paths(made, location, scope, bindings)
        needs = self._paths(needed, location, scope, bindings)
        outputs, inputs = products[: _explicit(made)], needs[: _explicit(needed)]
        edge = Edge(rule, outputs, inputs, needs, bindings, rule_bindings, scope, location)
        self.edges.append(edge)
        for product in products:
            self.producers[product] = edge

    def _paths(
        self, tokens: list[str], at: Location, scope: NinjaScope, own: Bindings
    ) -> list[str]:
        return [
            posixpath.normpath(
                self._expand(Binding(token, at), scope, own) if "$" in token else token
            )
            for token in tokens
            if token not in _SEPARATORS
        ]

    def _expand(self, value: Binding, scope: NinjaScope, own: Bindings) -> str:
        pieces = []
        for literal, name in _parts(*value):
            pieces.append(literal)
            if name and (found := own.get(name) or scope.variable(name)):
                self._spend(len(found.text), value.location)
                pieces.append(found.text)
        return "".join(pieces)

    def _spend(self, characters: int, location: Location) -> None:
        self._allowance -= characters + 1
        if self._allowance < 0:
            raise _error(location, f"expands to more than {MAX_GROWTH} times the file's size")


def _statements(text: str, path: str) -> Iterator[tuple[str, Location, Bindings]]:
    """Each unindented line, with the bindings that are indented under it."""
    statement: tuple[str, Location, Bindings] | None = None
    lines = enumerate(text.split("\n"), 1)
    for number, line in lines:
        if line.lstrip()[:1] in ("", "#"):
            continue
        if line[-1] == "$":
            line = _continued(line, lines)
        location = Location(path, number)
        if line[0] != " ":
            if statement:
                yield statement
            statement = (line, location, {})
        elif statement and (match := _BINDING.match(line)):
            statement[2][match[1]] = Binding(line[match.end() :], location)
        else:
            raise _error(location, "an indented line must be `name = value`")
    if statement:
        yield statement


def _continued(line: str, lines: Iterator[tuple[int, str]]) -> str:
    parts = []
    while (len(line) - len(line.rstrip("$"))) % 2:
        parts.append(_ESCAPE.sub(_braced, line[:-1]))  # the next line must not lengthen a name
        line = next(lines, (0, ""))[1].lstrip(" ")
    return "".join(parts) + line or " "


def _braced(escape: re.Match[str]) -> str:
    return f"${{{escape[3]}}}" if escape[3] else escape[0]


def _parts(text: str, location: Location) -> Iterator[tuple[str, str]]:
    """`text` as pairs of literal text and the name of the variable after it, if any."""
    position = 0
    for match in _ESCAPE.finditer(text):
        if not match.lastindex:
            raise _error(location, "a `$` that names no variable must be written `$$`")
        yield text[position : match.start()] + (match[1] or ""), match[2] or match[3] or ""
        position = match.end()
    yield text[position:], ""


def _explicit(tokens: list[str]) -> int:
    return next((i for i, token in enumerate(tokens) if token in _SEPARATORS), len(tokens))


def _error(location: Location, cause: str) -> InputError:
    return InputError(location.path, cause, location.line)
