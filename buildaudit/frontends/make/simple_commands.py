"""A short cut for the usual recipe: one program and its arguments, with nothing for sh to do.

Some projects spell out thousands of rules that all use the same long $(CFLAGS). Here each
variable is expanded and split into arguments once, and not once for each rule.
"""

import re
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from buildaudit.flags.words import split_words
from buildaudit.frontends.make.expander import Expander
from buildaudit.frontends.make.expression import Expression, MakeNode, MakeReference
from buildaudit.frontends.make.flag_variables import Expansions
from buildaudit.frontends.shell.machine import compiler_name
from buildaudit.frontends.shell.text import cut, plain, retext
from buildaudit.model.build import Word

PREFIX_MARKS = "@-+ \t"

_NEEDS_THE_SHELL = re.compile(r"""[;&|<>()$`*?\[#\n']|(?<!\\)"|\\(?!")""")  # all but \"


class _Field(NamedTuple):
    """What stands between two spaces of a recipe line, expanded."""

    words: list[Word]
    seen: Expansions
    automatic: list[tuple[str, str]]  # the automatic variables that it used, with their values


class SimpleCommands:
    def __init__(self, expander: Expander) -> None:
        self._expander = expander
        self._variables: dict[tuple[str, Hashable], _Field | None] = {}

    def words(self, line: Expression, scope: Hashable) -> tuple[list[Word], Expansions] | None:
        """None unless it is a compiler and plain arguments. `scope` identifies the variables."""
        words: list[Word] = []
        seen: Expansions = []
        for nodes in _fields(line):
            only = nodes[0] if len(nodes) == 1 else None
            if isinstance(only, Word) and not (
                only.unknown or re.search(r"[^\w=./+,-]", only.text)
            ):
                words.append(only)
                continue
            is_variable = isinstance(only, MakeReference) and len(only.name) > 1
            field = self._variable(nodes, scope) if is_variable else self._expanded(nodes)
            if field is None:
                return None
            words += field.words
            seen += field.seen
        if (
            not words
            or not compiler_name(words[0].text.lstrip(PREFIX_MARKS))
            or "=" in words[0].text
        ):
            return None
        marks = len(words[0].text) - len(words[0].text.lstrip(PREFIX_MARKS))
        return [*cut(words[:1], marks), *words[1:]], seen

    def _variable(self, nodes: Expression, scope: Hashable) -> _Field | None:
        key = (str(nodes[0][0]), scope)
        if key in self._variables:
            field = self._variables[key]
            if field is None or all(self._value(name) == old for name, old in field.automatic):
                return field
        self._variables[key] = self._expanded(nodes)
        return self._variables[key]

    def _expanded(self, nodes: Expression) -> _Field | None:
        text, seen = self._expander.traced(nodes)
        if _NEEDS_THE_SHELL.search(plain(text)) or any(piece.unknown for piece in text):
            return None
        automatic = {name: plain(value) for name, used, value in seen if used.origin == "automatic"}
        # Of the others, only those that the makefile assigns are of use to the caller.
        seen = [each for each in seen if each[1].defined_at or each[0] in automatic]
        return _Field(split_words(text), seen, list(automatic.items()))

    def _value(self, name: str) -> str | None:
        variable = self._expander.locals.get(name)
        return "".join(str(node[0]) for node in variable.body) if variable else None


def _fields(line: Expression) -> Iterator[Expression]:
    field: list[MakeNode] = []
    for node in line:
        if not isinstance(node, Word) or node.unknown:
            field.append(node)
            continue
        for index, part in enumerate(re.split("[ \t]+", node.text)):
            if index and field:
                yield tuple(field)
                field = []
            if part:
                field.append(retext(node, part))
    if field:
        yield tuple(field)
