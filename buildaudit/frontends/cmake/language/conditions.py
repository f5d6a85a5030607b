"""The conditions of if() and while(). Besides true and false, one can be undecidable."""

import posixpath
from collections.abc import Callable
from typing import NamedTuple

from buildaudit.frontends.cmake.language import pathnames, regex
from buildaudit.frontends.cmake.language.arguments import InvalidCall
from buildaudit.frontends.cmake.language.arithmetic import COMPARISONS, compare
from buildaudit.frontends.cmake.language.state import State
from buildaudit.frontends.cmake.language.syntax import CMakeCall
from buildaudit.frontends.cmake.language.text import is_false, is_true, split_list
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.traced_string import (
    TracedString,
    UnknownNonEmpty,
    pieces_of,
    uncertainty,
    unknown_in,
)
from buildaudit.model.place import Unknown

Truth = bool | Unknown
_UNARY = frozenset(
    "EXISTS IS_DIRECTORY IS_SYMLINK IS_ABSOLUTE IS_READABLE IS_WRITABLE IS_EXECUTABLE"  # noqa: SIM905
    " COMMAND POLICY TARGET TEST DEFINED".split()
)
_BINARY = frozenset(
    [prefix + test for prefix in ("", "STR", "VERSION_") for test in COMPARISONS]
    + ["MATCHES", "IN_LIST", "IS_NEWER_THAN", "PATH_EQUAL", "PATH_IS_PREFIX"]
)


class _Operand(NamedTuple):
    text: str
    literal: bool  # quoted, so neither a keyword nor a variable's name
    keyword: str = ""
    undecided: Unknown | None = None


_DECIDED = {True: _Operand("1", True), False: _Operand("0", True)}


def _token(truth: Truth) -> _Operand:
    return _Operand("1", True, "", truth) if isinstance(truth, Unknown) else _DECIDED[truth]


class Conditions:
    def __init__(self, state: State, has_command: Callable[[str], bool]) -> None:
        self._state = state
        self._variables = state.variables
        self._has_command = has_command
        self._levels = (
            (_UNARY, self._unary),
            (_BINARY, self._binary),
            (frozenset(("NOT",)), self._negation),
            (frozenset(("AND", "OR")), self._junction),
        )

    def decide(self, call: CMakeCall) -> Truth:
        tokens = []
        for argument in call.arguments:
            values = argument.constant
            if values is None:
                value = self._state.expand(argument)
                values = [value] if argument.quoted else split_list(value)
                if not values and uncertainty(value):
                    values = [value]
            literal = argument.quoted and self._state.scope.is_new("CMP0054")
            for value in values:
                tokens.append(_Operand(value, literal, "" if literal else value))
        return self._reduce(tokens)

    def _reduce(self, tokens: list[_Operand]) -> Truth:
        """Like cmake, rewrite the list one level of precedence at a time."""
        if len(tokens) > 1:
            keywords = {token.keyword for token in tokens}
            if "(" in keywords:
                tokens = self._without_parentheses(tokens)
            for operators, step in self._levels:
                length = len(tokens) if operators.isdisjoint(keywords) else 0
                while length != len(tokens) > 1:
                    length, index = len(tokens), 0
                    while index < len(tokens) - 1:
                        if reduced := step(tokens, index):
                            tokens[index : index + reduced[0]] = [_token(reduced[1])]
                        index += 1
        if len(tokens) > 1:
            if unknown := uncertainty(*(token.text for token in tokens)):
                return unknown
            raise InvalidCall("the condition is malformed")
        return self._truth(tokens[0]) if tokens else False

    def _without_parentheses(self, tokens: list[_Operand]) -> list[_Operand]:
        groups: list[list[_Operand]] = [[]]
        for token in tokens:
            if token.keyword == "(":
                groups.append([])
            elif token.keyword == ")" and len(groups) > 1:
                inner = groups.pop()
                groups[-1].append(_token(self._reduce(inner)))
            else:
                groups[-1].append(token)
        if len(groups) > 1:
            raise ValueError("a parenthesis is never closed")
        return groups[0]

    def _truth(self, token: _Operand) -> Truth:
        text = token.text
        if token.undecided or (isinstance(text, TracedString) and uncertainty(text)):
            return token.undecided or _truth_of(text)
        if is_true(text):
            return True
        if is_false(text):
            return False
        if text[0] in "0123456789+-.":
            try:
                return float(text) != 0
            except ValueError:
                pass
        return False if token.literal else _truth_of(self._variables[text])

    def _value(self, token: _Operand) -> str:
        is_plain_word = token.text.isalnum() and token.text in self._state.presumed.maybe_set
        value = None if token.literal or is_plain_word else self._variables.get(token.text)
        return token.text if value is None or uncertainty(token.text) else value

    def _unary(self, tokens: list[_Operand], index: int) -> tuple[int, Truth] | None:
        test = tokens[index].keyword
        if test not in _UNARY:
            return None
        operand = tokens[index + 1].text
        if test in ("COMMAND", "POLICY", "TARGET", "TEST", "DEFINED"):
            return 2, uncertainty(operand) or self._is_there(test, operand)
        if test == "IS_ABSOLUTE":
            return 2, operand[:1] == "~" or posixpath.isabs(operand) or uncertainty(
                operand
            ) or False
        exists = self._state.exists(operand)
        path = self._state.directory.source_path(operand)
        if test == "IS_SYMLINK":
            return 2, self._state.is_project_file(path) and filesystem.is_link(path)
        if test == "IS_DIRECTORY" and exists is True and self._state.is_project_file(path):
            return 2, filesystem.is_dir(path) or bool(uncertainty(operand))
        return 2, exists

    def _is_there(self, test: str, name: str) -> Truth:
        if test == "COMMAND":
            return self._has_command(name.lower())
        if test == "POLICY":
            return name.startswith("CMP0")
        if test == "TARGET":
            if target := self._state.target(name):
                unresolved = target.unresolved_condition
                return unresolved in (None, self._state.unresolved_condition) or unresolved or True
            return "::" in name and name.partition("::")[0].upper() in self._state.presumed.packages
        if test == "TEST":
            return False
        kind, brace, rest = name.partition("{")
        if brace and kind in ("ENV", "CACHE"):
            self._variables.read.add(rest[:-1])
            tables = self._variables
            return rest[:-1] in (tables.environment if kind == "ENV" else tables.cache)
        value = self._variables.get(name)
        if value is None:
            return False
        first = pieces_of(value)[:1]
        return (first and first[0].unresolved_condition) or True

    def _binary(self, tokens: list[_Operand], index: int) -> tuple[int, Truth] | None:
        if tokens[index].keyword == "MATCHES":  # its left side expanded to nothing
            return 2, False
        test = tokens[index + 1].keyword
        if test not in _BINARY or index + 2 >= len(tokens):
            return None
        left, right = self._value(tokens[index]), tokens[index + 2].text
        if test in ("MATCHES", "STREQUAL") and "NOTFOUND" in right and _is_found(left):
            return 3, False
        if test == "MATCHES":
            match = regex.search(right, left)
            self._state.record_match(match, left)
            if match and isinstance(left, TracedString) and _is_certain_part(left, *match.span()):
                return 3, uncertainty(right) or True
            return 3, uncertainty(left, right) or match is not None
        if test == "IN_LIST":
            value = self._variables.get(right)
            items = [] if value is None else split_list(value, keep_empty=True) or [value]
            if any(item == left and not uncertainty(item, left) for item in items):
                return 3, True
            return 3, uncertainty(left, *items) or False
        if test == "IS_NEWER_THAN":
            return 3, True
        right = self._value(tokens[index + 2])
        if test == "STREQUAL" and "" in (left, right) and _is_never_empty(left or right):
            return 3, False
        if test == "PATH_IS_PREFIX":
            return 3, uncertainty(left, right) or (bool(left) and pathnames.is_under(right, left))
        if test == "PATH_EQUAL":
            return 3, uncertainty(left, right) or pathnames.resolved(left) == pathnames.resolved(
                right
            )
        return 3, uncertainty(left, right) or compare(test, left, right)

    def _negation(self, tokens: list[_Operand], index: int) -> tuple[int, Truth] | None:
        if tokens[index].keyword != "NOT":
            return None
        truth = self._truth(tokens[index + 1])
        return 2, truth if isinstance(truth, Unknown) else not truth

    def _junction(self, tokens: list[_Operand], index: int) -> tuple[int, Truth] | None:
        word = tokens[index + 1].keyword
        if word not in ("AND", "OR") or index + 2 >= len(tokens):
            return None
        left, right = self._truth(tokens[index]), self._truth(tokens[index + 2])
        decisive = word == "OR"
        if left is decisive or right is decisive:
            return 3, decisive
        return 3, left if isinstance(left, Unknown) else right


def _is_found(value: str) -> bool:
    return isinstance(unknown_in(value), UnknownNonEmpty)


def _is_never_empty(value: str) -> bool:
    return any(
        piece.text
        and not piece.unresolved_condition
        and (not piece.unknown or isinstance(piece.unknown, UnknownNonEmpty))
        for piece in pieces_of(value)
    )


def _truth_of(value: str) -> Truth:
    unknown = uncertainty(value)
    return not is_false(value) if unknown is None else _is_never_empty(value) or unknown


def _is_certain_part(value: TracedString, start: int, end: int) -> bool:
    offset = 0
    for piece in value.pieces:
        if (
            (piece.unknown or piece.unresolved_condition)
            and offset <= end
            and offset + len(piece.text) >= start
        ):
            return False
        offset += len(piece.text)
    return True
