"""Expands references and function calls."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import cast

from buildaudit.frontends.common.budget import StepBudget
from buildaudit.frontends.make.expression import (
    ARITY,
    Alternatives,
    BadSyntax,
    Computed,
    Expression,
    FunctionCall,
    MakeReference,
    as_written,
)
from buildaudit.frontends.make.external import ExternalFunctions
from buildaudit.frontends.make.functions import TEXT_FUNCTIONS, flagless, patsubst
from buildaudit.frontends.make.limits import STOPS, make_error
from buildaudit.frontends.make.variables import Variable, VariableMap, automatic
from buildaudit.frontends.shell.text import (
    SPACE,
    Text,
    cut,
    is_filled,
    mark_conditional,
    merge_branches,
    placeholder,
    plain,
    retext,
    spaced,
    trimmed,
    uncertainty,
    words,
)
from buildaudit.model.build import Word
from buildaudit.model.place import Unknown

_MAX_GUESSED_NAMES = 8
_RELEVANT_FLAG = re.compile(r"(?<![\w-])-(?:[sG]\b|g\d?\b|O\w?\b|lineinfo|f[\w-]*frame-pointer)")


class Expander:
    """Holds one makefile's variables. `evaluate` does $(eval), and `stop` does $(error)."""

    def __init__(
        self,
        external: ExternalFunctions,
        budget: StepBudget,
        evaluate: Callable[[Text], None],
        stop: Callable[[Word, str], None],
    ) -> None:
        self.globals: VariableMap = {}
        self.scope: VariableMap = {}  # target-specific
        self.locals: VariableMap = {}  # automatic, and those of $(call) and $(foreach)
        self.loads_objects = False  # after `load`, which can define any function
        self.watch: Callable[[str, Sequence[Text]], None] | None = None  # sees each function call
        self.external = external
        self.budget = budget
        self._evaluate = evaluate
        self._stop = stop
        self._active: set[str] = set()
        self._seen: list[tuple[str, Variable, Text]] | None = None

    def lookup(self, name: str) -> Variable | None:
        return self.locals.get(name) or self.scope.get(name) or self.globals.get(name)

    @contextlib.contextmanager
    def within(self, scope: VariableMap, local: VariableMap) -> Iterator[None]:
        outer = self.scope, self.locals
        self.scope, self.locals = scope, local
        try:
            yield
        finally:
            self.scope, self.locals = outer

    def expand(self, expression: Expression) -> list[Word]:
        text: list[Word] = []
        self._append(expression, text)
        self.budget.reserve(sum([len(piece.text) for piece in text]), len(text))
        return text

    def traced(self, expression: Expression) -> tuple[Text, list[tuple[str, Variable, Text]]]:
        """The expansion, and each variable that went into it, with its value."""
        seen: list[tuple[str, Variable, Text]] = []
        self._seen = seen
        try:
            return self.expand(expression), seen
        finally:
            self._seen = None

    def is_expanding(self, name: str) -> bool:
        return name in self._active

    def value(self, name: str) -> list[Word]:
        return self.expand((MakeReference(name, Word(name)),))

    def _append(self, expression: Expression, text: list[Word]) -> None:
        budget = self.budget
        budget.spend(len(expression) + 2)
        budget.descend()
        try:
            for node in expression:
                if isinstance(node, Word):
                    text.append(node)
                elif type(node) is MakeReference:
                    self._reference(node.name, node.at, text)
                elif type(node) is FunctionCall:
                    text += self._function(node)
                elif type(node) is Computed:
                    text += self._computed(node)
                elif type(node) is Alternatives:
                    text += self._alternatives(*node)
                elif type(node) is BadSyntax:
                    raise make_error(node.at.origin or budget.location, node.cause)
        finally:
            budget.depth -= 1

    def _reference(self, name: str, at: Word, text: list[Word]) -> None:
        variable = self.lookup(name)
        if variable is None:
            if name == "$":
                text.append(retext(at, "$"))
            elif " " in name:
                text += self._unknown_function(name, at)
            return
        start = len(text)
        if not variable.recursive:
            self.budget.spend(len(variable.body) // 8)
            text += cast(Text, variable.body)
        elif name in self._active:
            cause = f"the variable `{name}` refers to itself; assign it with `:=` or `+=`"
            raise make_error(at.origin or self.budget.location, cause)
        else:
            self._active.add(name)
            try:
                self._append(variable.body, text)
            finally:
                self._active.discard(name)
        if self._seen is not None:
            self._seen.append((name, variable, text[start:]))

    def _unknown_function(self, call: str, at: Word) -> Text:
        """To make it is an undefined variable, unless it is a function that we do not know."""
        function, _, arguments = call.partition(" ")
        is_function = function == "guile" or self.loads_objects or _RELEVANT_FLAG.search(arguments)
        if not is_function or not re.fullmatch(r"[a-z][\w.-]*", function):
            return ()
        reason = f"the function `$({function} ...)` is not known"
        return [placeholder(Unknown(at.origin or self.budget.location, reason))]

    def _computed(self, node: Computed) -> Text:
        inner = self.expand(node.name)
        spelt = plain(inner)
        colon = spelt.find(":")
        equals = spelt.find("=", colon)
        if colon < 0 or equals < 0:
            return self._named(inner, node.at)
        old, new = cut(inner, colon + 1, equals), cut(inner, equals + 1)
        if "%" not in plain(old):
            old, new = [Word("%"), *old], [Word("%"), *new]
        value = self._named(cut(inner, 0, colon), node.at)
        self.budget.spend(len(plain(value)) // 8)
        if self.watch:
            self.watch("patsubst", (old, new, value))
        return patsubst(self.budget, old, new, value)

    def _named(self, name: Text, at: Word) -> Text:
        """The value of a variable. If its name is not certain, of each that it could be."""
        if self.watch:
            self.watch("value", (name,))
        unknown = uncertainty(name)
        if not unknown:
            return self.expand((MakeReference(plain(name), at),))
        uncertain = [
            index for index, piece in enumerate(name) if piece.unknown or piece.unresolved_condition
        ]
        prefix, suffix = plain(name[: uncertain[0]]), plain(name[uncertain[-1] + 1 :])
        self.budget.spend(len(self.globals) // 4)
        names = [
            each
            for each in self.globals
            if (prefix or suffix) and each.startswith(prefix) and each.endswith(suffix)
        ]
        names.sort(key=lambda each: each != plain(name))
        value: Text = ()
        for each in reversed((names or [plain(name)])[:_MAX_GUESSED_NAMES]):
            if each not in self._active:
                value = merge_branches(unknown, self.expand((MakeReference(each, at),)), value)
        return value

    def _alternatives(self, unresolved: Unknown, first: Expression, second: Expression) -> Text:
        """An arm that ends in $(error) is not the one taken."""
        try:
            one = self.expand(first)
        except STOPS:
            return self.expand(second)
        try:
            return merge_branches(unresolved, one, self.expand(second))
        except STOPS:
            return one

    def _function(self, call: FunctionCall) -> Text:
        if lazy := _LAZY.get(call.function):
            return lazy(self, *call.arguments)
        arguments = [self.expand(argument) for argument in call.arguments]
        self.budget.spend(4 + len(plain(arguments[-1])) // 8)
        if self.watch:
            self.watch(call.function, arguments)
        if function := TEXT_FUNCTIONS.get(call.function):
            return function(self.budget, *arguments)
        if call.function == "error":
            self._stop(call.at, plain(arguments[0]))
        elif call.function == "eval":
            self._evaluate(arguments[0])
        elif call.function in _EAGER:
            return _EAGER[call.function](self, *arguments)
        return ()

    # Functions that choose which of their arguments to expand

    def _condition(self, expression: Expression) -> tuple[Text, bool | Unknown]:
        """Space written around a condition does not count; space that it expands to does."""
        nodes = list(expression)
        for index, strip in ((0, str.lstrip), (-1, str.rstrip)):
            while nodes and isinstance(edge := nodes[index], Word):
                if strip(edge.text):
                    nodes[index] = retext(edge, strip(edge.text))
                    break
                del nodes[index]
        text = self.expand(tuple(nodes))
        return text, is_filled(text) or bool(plain(text))

    def _if(self, condition: Expression, then: Expression, otherwise: Expression = ()) -> Text:
        _, holds = self._condition(condition)
        if isinstance(holds, Unknown):
            return self._alternatives(holds, then, otherwise)
        return self.expand(then if holds else otherwise)

    def _or(self, *choices: Expression) -> Text:
        for index, choice in enumerate(choices, 1):
            text, holds = self._condition(choice)
            if isinstance(holds, Unknown) and choices[index:]:
                return self._alternatives(
                    holds, tuple(text), (FunctionCall("or", choices[index:], SPACE),)
                )
            if holds:
                return text
        return ()

    def _and(self, *conditions: Expression) -> Text:
        text: Text = ()
        unresolved = None
        for condition in conditions:
            text, holds = self._condition(condition)
            if not holds:
                return ()
            unresolved = holds if isinstance(holds, Unknown) else unresolved
        return mark_conditional(text, unresolved)

    def _foreach(self, name: Expression, items: Expression, body: Expression) -> Text:
        variable = plain(self.expand(name)).strip()
        values = words(self.expand(items))
        text: list[Word] = []
        size = 0
        with self.within(self.scope, dict(self.locals)):
            for value in values:
                self.budget.spend(4)
                # Each pass is worked out as if its word were there, and then marked as a whole.
                self.locals[variable] = automatic([value._replace(unresolved_condition=None)])
                result = mark_conditional(self.expand(body), value.unresolved_condition)
                size += len(plain(result))
                self.budget.check_size(size, len(text))
                text += [*result, SPACE]
        return text[:-1]

    def _let(self, names: Expression, items: Expression, body: Expression) -> Text:
        variables = plain(self.expand(names)).split()
        values = words(self.expand(items))
        local = dict(self.locals)
        for index, name in enumerate(variables):
            end = None if index == len(variables) - 1 else index + 1  # the last takes the rest
            local[name] = automatic(spaced(values[index:end]))
        with self.within(self.scope, local):
            return self.expand(body)

    def _intcmp(self, left: Expression, right: Expression, *parts: Expression) -> Text:
        sides = [self.expand(left), self.expand(right)]
        # With no part for "greater", that for "equal" stands in.
        less, equal, greater = (*parts, *parts[1:2], (), (), ())[:3]
        if unknown := uncertainty([*sides[0], *sides[1]]):
            others = (Alternatives(unknown, equal, greater),)
            return self._alternatives(unknown, less, others) if parts else flagless(unknown)
        if not all(re.fullmatch(r"(?a)\s*[+-]?\d{1,100}\s*", plain(side)) for side in sides):
            raise make_error(self.budget.location, "`intcmp` needs two integers")
        one, other = (int(plain(side)) for side in sides)
        if not parts:
            return [Word(str(one))] if one == other else ()
        if one == other:
            return self.expand(equal)
        return self.expand(less if one < other else greater)

    # Functions of expanded arguments

    def _call(self, name: Text, *arguments: Text) -> Text:
        function = plain(name).strip()
        if function in ARITY:
            fewest, most = ARITY[function]
            padded = [*map(tuple, arguments), *[()] * (fewest - len(arguments))]
            return self.expand((FunctionCall(function, tuple(padded[: most or None]), SPACE),))
        variable = self.lookup(function)
        if variable is None:
            return flagless(unknown) if (unknown := uncertainty(name)) else ()
        local = {key: value for key, value in self.locals.items() if not key.isdigit()}
        local |= {str(n): automatic(text) for n, text in enumerate((trimmed(name), *arguments))}
        with self.within(self.scope, local):
            return self.expand(variable.body)

    def shell(self, script: Text) -> Text:
        output, status = self.external.shell(script)
        self.globals[".SHELLSTATUS"] = Variable((status.code(),), origin="override")
        return output

    def _value(self, name: Text) -> Text:
        variable = self.lookup(plain(name))
        return as_written(variable.body) if variable else ()

    def _describe(self, name: Text, describe: Callable[[Variable], str]) -> Text:
        variable = self.lookup(plain(name))
        if variable is None:
            return [Word("undefined")]
        return [Word(describe(variable), unresolved_condition=variable.unresolved_condition)]


_LAZY: dict[str, Callable[..., Text]] = {
    "if": Expander._if,
    "or": Expander._or,
    "and": Expander._and,
    "foreach": Expander._foreach,
    "let": Expander._let,
    "intcmp": Expander._intcmp,
}
_EAGER: dict[str, Callable[..., Text]] = {
    "call": Expander._call,
    "shell": Expander.shell,
    "value": Expander._value,
    "origin": lambda self, name: self._describe(name, lambda variable: variable.origin),
    "flavor": lambda self, name: self._describe(
        name, lambda variable: "recursive" if variable.recursive else "simple"
    ),
    "wildcard": lambda self, patterns: self.external.wildcard(patterns),
    "abspath": lambda self, names: self.external.abspath(names),
    "realpath": lambda self, names: self.external.realpath(names),
    "file": lambda self, *arguments: self.external.file(*arguments),
}
