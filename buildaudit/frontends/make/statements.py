"""Cuts a makefile into logical lines, and says what kind of statement each one is."""

import re
from typing import NamedTuple, TypeAlias

from buildaudit.frontends.make.expression import Expression, end_of_reference, parse
from buildaudit.frontends.shell.text import SPACE, Spans, Text, plain, trimmed
from buildaudit.model.build import Word
from buildaudit.model.place import Location

_CONTINUATION = r"(?<![ \t])[ \t]*(?:\\\n[ \t]*)+"
_ASSIGNMENT_MARK = re.compile(r"\$|:{1,3}=|[+?!]?=|:|\s+")
_OPERATOR = re.compile(r":{1,3}=|[+?!]?=")
_KEYWORD = re.compile(r"\s*(\S*)\s*")
_UNQUOTED = {mark: re.compile(rf"\\.|[${mark}]") for mark in "#;:"}
_MAY_NEST = ("if", "else", "endif", "define", "export", "override", "private", "\\")
_MODIFIERS = ("export", "override", "private")
_CONDITIONALS = ("ifdef", "ifndef", "ifeq", "ifneq")
_DIRECTIVES = ("include", "-include", "sinclude", "export", "unexport", "vpath", "load", "-load")


class MakeAssignment(NamedTuple):
    name: Expression
    operator: str  # also "undefine"
    value: Expression | None  # None for `define`, whose value is on the lines that follow
    modifiers: frozenset[str]


class Conditional(NamedTuple):
    keyword: str  # ifdef, ifndef, ifeq or ifneq; empty for a plain `else`
    operands: tuple[Expression, ...]  # empty where the syntax is wrong
    written: str
    follows_else: bool = False


class Directive(NamedTuple):
    keyword: str  # also "endif"
    operand: Expression


class RuleLine(NamedTuple):
    """Anything else. With no colon in sight, `targets` is the whole line."""

    targets: Expression
    double_colon: bool = False
    prerequisites: Expression | None = None
    assignment: MakeAssignment | None = None
    recipe: Text | None = None  # after a semicolon


Statement: TypeAlias = MakeAssignment | Conditional | Directive | RuleLine | None


class MakeSource:
    """A file, or the text given to $(eval). Lines are parsed when first needed, and only once."""

    def __init__(self, text: Text, location: Location) -> None:
        self._spans = Spans(text)
        self._location = location
        self._statements: dict[int, Statement] = {}
        self._recipes: dict[int, Expression] = {}
        self._arm_ends: dict[tuple[int, str], int] = {}
        self.source = self._spans.source
        self.lines: list[str] = []
        self._starts: list[int] = []
        start = end = 0
        for physical in self.source.split("\n"):
            end += len(physical) + 1
            continues = physical.endswith("\\") and (len(physical) - len(physical.rstrip("\\"))) % 2
            if not continues or end > len(self.source):
                line = self.source[start : end - 1]
                if start < len(self.source):
                    self.lines.append(line)
                    self._starts.append(start)
                start = end

    @classmethod
    def of_file(cls, path: str, content: str) -> "MakeSource":
        lines = enumerate(content.removesuffix("\n").split("\n"), 1)
        return cls([Word(line + "\n", Location(path, n)) for n, line in lines], Location(path))

    def location(self, index: int) -> Location:
        return self._spans.origin(self._starts[index]) or self._location

    def text(self, index: int, guard: str, skip: int = 0) -> Text:
        start = self._starts[index]
        text = self._spans.slice(start + skip, start + len(self.lines[index]))
        if not guard:
            return text
        return [p if p.condition else Word(p.text, p.origin, guard, *p[3:]) for p in text]

    def statement(self, index: int, guard: str) -> Statement:
        if index not in self._statements:
            is_blank = self.lines[index].lstrip()[:1] in ("", "#")
            self._statements[index] = None if is_blank else _classify(self.text(index, guard))
        return self._statements[index]

    def recipe(self, index: int, guard: str) -> Expression:
        if index not in self._recipes:
            self._recipes[index] = parse_recipe(self.text(index, guard, skip=1))
        return self._recipes[index]

    def end_of_arm(self, index: int, recipe_prefix: str) -> int:
        """The `else` or `endif` of the arm that holds this line; failing one, the end.

        Shared files are read again by every sub-make, and most of their lines are skipped.
        """
        key = (index, recipe_prefix)
        if key not in self._arm_ends:
            self._arm_ends[key] = self._find_end_of_arm(index, recipe_prefix)
        return self._arm_ends[key]

    def _find_end_of_arm(self, start: int, recipe_prefix: str) -> int:
        depth = 0
        index = start
        while index < len(self.lines):
            line = self.lines[index]
            is_recipe = recipe_prefix and line.startswith(recipe_prefix)
            may_nest = not is_recipe and line.lstrip().startswith(_MAY_NEST)
            statement = _classify(self.text(index, "")) if may_nest else None
            is_endif = isinstance(statement, Directive) and statement.keyword == "endif"
            is_else = isinstance(statement, Conditional) and statement.follows_else
            if (is_endif or is_else) and not depth:
                return index
            if is_endif:
                depth -= 1
            elif isinstance(statement, Conditional) and not is_else:
                depth += 1
            elif isinstance(statement, MakeAssignment) and statement.value is None:
                definition = self.definition(index, "", recipe_prefix or "\t")
                if definition is None:
                    return index
                index = definition[1]
            index += 1
        return index

    def definition(self, index: int, guard: str, prefix: str) -> tuple[Expression, int] | None:
        """The body of the `define` at `index`, and the index of its `endef`."""
        depth = 1
        body: list[Word] = []
        for end in range(index + 1, len(self.lines)):
            line = self.lines[end]
            if not line.startswith(prefix):
                keyword = "".join(line.partition("#")[0].split(None, 1)[:1])
                depth += {"define": 1, "endef": -1}.get(keyword, 0)
            if not depth:
                return parse(body[:-1]), end
            body += [*_joined(self.text(end, guard)), Word("\n")]
        return None


def parse_recipe(text: Text) -> Expression:
    """The shell sees a continued line as it is, but a function sees it joined."""
    if "\\\n" not in plain(text):
        return parse(text)
    spans = Spans(Spans(text).replaced(r"(?<=\\\n)\t", ()))
    pieces: list[Word] = []
    start = 0
    while (dollar := spans.source.find("$", start)) >= 0:
        end = end_of_reference(spans.source, dollar)
        pieces += [*spans.slice(start, dollar), *_joined(spans.slice(dollar, end))]
        start = end
    return parse(pieces + spans.slice(start))


def _joined(text: Text) -> Text:
    if not any("\n" in piece.text for piece in text):
        return text
    return Spans(text).replaced(_CONTINUATION, [SPACE])


def find_unquoted(source: str, mark: str) -> int:
    """The first `mark` that is neither escaped nor inside a reference; else the end."""
    start = 0
    while mark in source and (match := _UNQUOTED[mark].search(source, start)):
        if match[0] == mark:
            return match.start()
        escapes_dollar = match[0] == "\\$"
        is_reference = match[0] == "$" or escapes_dollar
        start = end_of_reference(source, match.end() - 1) if is_reference else match.end()
    return len(source)


def _without_comment(text: Text) -> Spans:
    spans = Spans(text)
    if "#" not in spans.source:
        return spans
    spans = Spans(spans.slice(0, find_unquoted(spans.source, "#")))
    pieces: list[Word] = []
    start = 0
    while "\\#" in spans.source and start < len(spans.source):  # inside a reference it stays
        dollar = spans.source.find("$", start)
        dollar = len(spans.source) if dollar < 0 else dollar
        end = end_of_reference(spans.source, dollar)
        pieces += Spans(spans.slice(start, dollar)).replaced(r"\\(?=#)", ())
        pieces += spans.slice(dollar, end)
        start = end
    return Spans(pieces) if pieces else spans


def _keyword(source: str, start: int) -> tuple[str, int]:
    """The next word, and where the one after it starts."""
    match = _KEYWORD.match(source, start)
    assert match
    return match[1], match.end()


def _classify(text: Text) -> Statement:
    spans = _without_comment(_joined(text))
    keyword, rest = _keyword(spans.source, 0)
    if not keyword:
        return None
    may_assign = "=" in spans.source or "define" in spans.source
    if may_assign and (assignment := _assignment(spans, 0)):
        return assignment
    if keyword == "else":
        return _conditional(spans, rest)._replace(follows_else=True)
    if keyword.partition("(")[0] in _CONDITIONALS:
        return _conditional(spans, 0)
    if keyword == "endif" or keyword in _DIRECTIVES:
        return Directive(keyword, parse(spans.slice(rest)))
    return _rule(spans, text)


def _assignment(spans: Spans, start: int) -> MakeAssignment | None:
    source = spans.source
    modifiers: set[str] = set()
    while True:
        keyword, rest = _keyword(source, start)
        start = len(source) - len(source[start:].lstrip())
        if operator := _find_operator(source, start):
            name = parse(trimmed(spans.slice(start, operator.start())))
            value = parse(spans.slice(len(source) - len(source[operator.end() :].lstrip())))
            return MakeAssignment(name, operator[0], value, frozenset(modifiers))
        if keyword in ("define", "undefine") and rest < len(source):
            operator = _find_operator(source, rest)
            name = parse(trimmed(spans.slice(rest, operator.start() if operator else None)))
            if keyword == "undefine":
                return MakeAssignment(name, keyword, (), frozenset(modifiers))
            return MakeAssignment(
                name, operator[0] if operator else "=", None, frozenset(modifiers)
            )
        if keyword not in _MODIFIERS or keyword in modifiers:
            return None
        modifiers.add(keyword)
        start = rest


def _find_operator(source: str, start: int) -> re.Match[str] | None:
    """The assignment operator, if one follows the single word at `start`."""
    while match := _ASSIGNMENT_MARK.search(source, start):
        if match[0] != "$":
            return _OPERATOR.match(source, match.end() if match[0].isspace() else match.start())
        start = end_of_reference(source, match.start())
    return None


def _conditional(spans: Spans, start: int) -> Conditional:
    source = spans.source
    keyword, rest = _keyword(source, start)
    written = " ".join(source[start:].split())
    if keyword.partition("(")[0] not in _CONDITIONALS:
        return Conditional("", (), "else")
    if keyword in ("ifdef", "ifndef"):
        return Conditional(keyword, (parse(spans.slice(rest)),), written)
    ranges = _compared(source, rest) if keyword in _CONDITIONALS else []
    return Conditional(keyword, tuple(parse(spans.slice(*span)) for span in ranges), written)


def _compared(source: str, start: int) -> list[tuple[int, int]]:
    """Where the two sides of `(a,b)` or `"a" "b"` are."""
    quoted = re.compile(r"""(?:"([^"]*)"|'([^']*)')\s*(?:"([^"]*)"|'([^']*)')""")
    if match := quoted.match(source, start):
        return [match.span(group) for group in range(1, 5) if match[group] is not None]
    depth, comma = 0, 0
    for index in range(start, len(source)) if source.startswith("(", start) else ():
        character = source[index]
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 1 and not comma:
            comma = index
        elif not depth and comma:
            second = source[comma + 1 : index]
            first = (start + 1, len(source[:comma].rstrip()))
            return [first, (index - len(second.lstrip()), index)]
    return []


def _rule(spans: Spans, whole: Text) -> RuleLine:
    source = spans.source
    semicolon = find_unquoted(source, ";")
    colon = find_unquoted(source[:semicolon], ":")
    recipe = None
    if semicolon < len(source):  # the recipe keeps its `#` and its continuations
        raw = Spans(whole)
        recipe = raw.slice(find_unquoted(raw.source, ";") + 1)
    if colon == semicolon:
        return RuleLine(parse(spans.slice(0, semicolon)), recipe=recipe)
    targets = parse(spans.slice(0, colon))
    double = source.startswith("::", colon)
    rest = colon + 1 + double
    assignment = _assignment(spans, rest) if "=" in source[rest:semicolon] else None
    if assignment and assignment.value is not None:
        return RuleLine(targets, assignment=assignment)
    return RuleLine(targets, double, parse(spans.slice(rest, semicolon)), recipe=recipe)
