"""Turns the parts of a shell word into arguments: parameters, splitting and wildcards."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import groupby
from typing import Protocol

from buildaudit.flags.words import join_pieces
from buildaudit.frontends.common.budget import StepBudget
from buildaudit.frontends.shell.runs import narrowed
from buildaudit.frontends.shell.syntax import Literal, Parameter, ShellNode, ShellToken, WordPart
from buildaudit.frontends.shell.text import (
    Text,
    cut,
    is_filled,
    joined,
    merge_branches,
    placeholder,
    plain,
    retext,
    spaced,
    uncertainty,
    words,
)
from buildaudit.frontends.shell.tree import Tree, has_wildcard
from buildaudit.model.build import Word
from buildaudit.model.place import Unknown

_MAX_TRIMMED_LENGTH = 4096
_CARRIERS = ("-Xcompiler", "--compiler-options", "-Xptxas", "--ptxas-options")


class ShellState(Protocol):
    """What a running shell supplies."""

    directory: str
    tree: Tree
    budget: StepBudget

    def value(self, name: str) -> Text | None: ...
    def assign(self, name: str, value: Text) -> None: ...
    def output_of(self, body: ShellNode) -> Text: ...


def unsplit(parts: Iterable[WordPart], shell: ShellState) -> Text:
    """The value of a word where no splitting is done, as in an assignment."""
    text: list[Word] = []
    for part in parts:
        text += _value(part, shell)
        if not isinstance(part, Literal):
            shell.budget.check_size(sum([len(piece.text) for piece in text]), len(text))
    return text


def arguments(tokens: Iterable[ShellToken], shell: ShellState) -> list[Word]:
    result: list[Word] = []
    for token in tokens:
        result += token.plain_words
        fields, may_glob = _fields(token.parts or (), shell)
        for pieces in fields:
            if result and result[-1].text in _CARRIERS and " " in plain(pieces):
                result[-1:] = _carried(result[-1], pieces)
                continue
            word = joined(pieces)
            globs = may_glob and not word.unknown and has_wildcard(word.text)
            matches = shell.tree.glob(shell.directory, word.text) if globs else ()
            result += [retext(word, match) for match in matches] or [word]
    return narrowed(result)


def _carried(option: Word, pieces: list[Word]) -> list[Word]:
    """`-Xcompiler "a b"`, given once for each line that a and b come from. To nvcc it is the
    same, and each flag keeps its place."""
    groups = [list(group) for _, group in groupby(words(pieces), key=lambda word: word[1:])]
    if len(groups) < 2:
        return [option, join_pieces(pieces)]
    return [word for group in groups for word in (option, join_pieces(spaced(group)))]


def _fields(parts: Sequence[WordPart], shell: ShellState) -> tuple[list[list[Word]], bool]:
    fields: list[list[Word]] = [[]]
    may_glob = False
    for part in parts:
        splits = not part.quoted and not isinstance(part, Literal)
        splits |= isinstance(part, Parameter) and part.name == "@"
        value = unsplit([part], shell)
        if part.quoted and not splits and not value:
            fields[-1].append(Word(""))
        for piece in value:
            may_glob = may_glob or (not part.quoted and not {"*", "?", "["}.isdisjoint(piece.text))
            if not splits or piece.unknown:
                fields[-1].append(piece)
                continue
            for index, chunk in enumerate(re.split(r"[ \t\n]+", piece.text)):
                if index:
                    fields.append([])
                if chunk:
                    fields[-1].append(retext(piece, chunk))
    return [pieces for pieces in fields if pieces], may_glob


def _value(part: WordPart, shell: ShellState) -> Text:
    if isinstance(part, Literal):
        return (part.piece,)
    if isinstance(part, Parameter):
        return _parameter(part, shell)
    if part.body is None:
        return [placeholder(Unknown(shell.budget.location, "shell arithmetic is not done", False))]
    output = shell.output_of(part.body)
    return cut(output, 0, len(plain(output).rstrip("\n")))


def _parameter(part: Parameter, shell: ShellState) -> Text:
    value = shell.value(part.name)
    if not part.operator and not part.operand:
        return value or ()
    kind = part.operator[-1:]
    if kind in ("-", "=", "+", "?"):
        is_set = is_filled(value or ()) if part.operator[0] == ":" else value is not None
        operand = unsplit(part.operand, shell)
        if_set, if_unset = (operand, ()) if kind == "+" else (value or (), operand)
        if isinstance(is_set, Unknown):
            return merge_branches(is_set, if_set, if_unset)
        if kind == "=" and not is_set:
            shell.assign(part.name, operand)
        return if_set if is_set else if_unset
    value = value or ()
    if not kind or uncertainty(value) or len(plain(value)) > _MAX_TRIMMED_LENGTH:
        reason = f"the shell's `${{{part.name}...}}` is not known"
        return [placeholder(uncertainty(value) or Unknown(shell.budget.location, reason, False))]
    return _trim(value, part.operator, plain(unsplit(part.operand, shell)))


def _trim(value: Text, operator: str, pattern: str) -> Text:
    """`${value%pattern}`, and likewise %%, # and ##."""
    whole = plain(value)
    points = range(len(whole) + 1)
    for point in points if operator in ("#", "%%") else reversed(points):
        if operator[0] == "#" and fnmatchcase(whole[:point], pattern):
            return cut(value, point)
        if operator[0] == "%" and fnmatchcase(whole[point:], pattern):
            return cut(value, 0, point)
    return value
