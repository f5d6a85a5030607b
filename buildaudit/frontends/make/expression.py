"""Parses text that may hold references and function calls."""

import re
from typing import NamedTuple, TypeAlias

from buildaudit.frontends.shell.text import Spans, Text, mark_conditional, plain, uncertainty
from buildaudit.model.build import Word
from buildaudit.model.place import Unknown

MAX_NESTING = 100

# The fewest and the most arguments. Commas past the most are text; 0 sets no bound.
ARITY = {
    **dict.fromkeys(("subst", "patsubst", "wordlist"), (3, 3)),
    **dict.fromkeys(("findstring", "filter", "filter-out", "word", "join"), (2, 2)),
    **dict.fromkeys(("addsuffix", "addprefix"), (2, 2)),
    **dict.fromkeys(("strip", "sort", "words", "firstword", "lastword", "dir", "notdir"), (1, 1)),
    **dict.fromkeys(("suffix", "basename", "wildcard", "realpath", "abspath", "shell"), (1, 1)),
    **dict.fromkeys(("error", "warning", "info", "origin", "flavor", "value", "eval"), (1, 1)),
    **dict.fromkeys(("or", "and", "call"), (1, 0)),
    "foreach": (3, 3),
    "let": (3, 3),
    "intcmp": (2, 5),
    "if": (2, 3),
    "file": (1, 2),
}
_FUNCTION = re.compile(r"([a-z-]+)\s+")
_MARKS = {"(": re.compile(r"[(),]"), "{": re.compile(r"[{},]")}


class MakeReference(NamedTuple):
    name: str
    at: Word  # the reference as written


class Computed(NamedTuple):
    """A reference whose name must be expanded first, or one that substitutes: `$(X:.c=.o)`."""

    name: "Expression"
    at: Word


class FunctionCall(NamedTuple):
    function: str
    arguments: "tuple[Expression, ...]"
    at: Word


class Alternatives(NamedTuple):
    """What the two arms of an undecidable conditional made of a variable."""

    unresolved_condition: Unknown
    first: "Expression"
    second: "Expression"


class BadSyntax(NamedTuple):
    """As in make, this is an error only if it is expanded."""

    cause: str
    at: Word


MakeNode: TypeAlias = Word | MakeReference | Computed | FunctionCall | Alternatives | BadSyntax
Expression: TypeAlias = tuple[MakeNode, ...]


def parse(text: Text) -> Expression:
    if "$" not in plain(text):
        return tuple(text)
    spans = Spans(text)
    return _parse(spans, 0, len(spans.source), 0)


def as_written(expression: Expression) -> list[Word]:
    text: list[Word] = []
    for node in expression:
        if isinstance(node, Alternatives):
            text += mark_conditional(
                as_written(node.first or node.second), node.unresolved_condition
            )
        else:
            text.append(node if isinstance(node, Word) else node.at)
    return text


def end_of_reference(source: str, dollar: int) -> int:
    """Just past the reference that starts at `dollar`; if it is not closed, the end."""
    if source[dollar + 1 : dollar + 2] not in _MARKS:
        return dollar + 2
    marks = _separators(source, dollar + 1, len(source))
    return marks[-1] + 1 if marks else len(source)


def _separators(source: str, opener: int, end: int) -> list[int]:
    """The commas directly inside the bracket at `opener`, then its closer; empty if it has none."""
    found = []
    depth = 0
    for match in _MARKS[source[opener]].finditer(source, opener, end):
        mark = match[0]
        if mark == ",":
            if depth == 1:
                found.append(match.start())
            continue
        depth += 1 if mark == source[opener] else -1
        if not depth:
            return [*found, match.start()]
    return []


def _parse(spans: Spans, start: int, end: int, depth: int) -> Expression:
    source = spans.source
    nodes: list[MakeNode] = []
    while 0 <= (dollar := source.find("$", start, end)) < end - 1:
        nodes += spans.slice(start, dollar)
        following = source[dollar + 1]
        start = dollar + 2
        if following not in _MARKS:  # `$$` too: the variable named `$` holds a dollar sign
            nodes.append(MakeReference(following, spans.marker(dollar, start)))
        elif depth < MAX_NESTING and (marks := _separators(source, dollar + 1, end)):
            nodes.append(_bracketed(spans, dollar, marks, depth + 1))
            start = marks[-1] + 1
        else:
            too_deep = f"references nest more than {MAX_NESTING} deep"
            cause = "a reference has no closing bracket" if depth < MAX_NESTING else too_deep
            return (*nodes, BadSyntax(cause, spans.marker(dollar, end)))
    return (*nodes, *spans.slice(start, end))


def _bracketed(spans: Spans, dollar: int, marks: list[int], depth: int) -> MakeNode:
    start, end = dollar + 2, marks[-1]
    at = spans.marker(dollar, end + 1)
    match = _FUNCTION.match(spans.source, start, end)
    if match and match[1] in ARITY:
        fewest, most = ARITY[match[1]]
        if len(marks) < fewest:
            return BadSyntax(f"`{match[1]}` needs {fewest} arguments", at)
        ends = [*marks[:-1][: most - 1], end] if most else marks
        starts = [match.end(), *(comma + 1 for comma in ends[:-1])]
        arguments = [_parse(spans, *span, depth) for span in zip(starts, ends, strict=True)]
        return FunctionCall(match[1], tuple(arguments), at)
    name = _parse(spans, start, end, depth)
    only = name[0] if len(name) == 1 else None
    if isinstance(only, Word) and ":" not in only.text and not uncertainty([only]):
        return MakeReference(only.text, at)
    return Computed(name, at)
