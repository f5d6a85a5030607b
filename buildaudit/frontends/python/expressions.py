"""Evaluates expressions. Calls, attributes and names are left to the subclasses."""

import ast
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache, partial

from buildaudit.frontends.common import filesystem, traced_string
from buildaudit.frontends.python import operators
from buildaudit.frontends.python.state import ScriptState
from buildaudit.frontends.python.values import (
    Fork,
    OneOf,
    ScriptError,
    ScriptFunction,
    ScriptScope,
    UnknownValue,
    Value,
    as_items,
    as_text,
    check_count,
    check_nesting,
    holds_flags,
    is_sequence,
    unknown_within,
)
from buildaudit.model.build import Word
from buildaudit.model.place import Location
from buildaudit.wording import shortened

UNKNOWN_KEYWORDS = "**"  # the keyword under which a call gets a `**mapping` that is not known

_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class ExpressionEvaluator(ABC):
    def __init__(self, state: ScriptState) -> None:
        self.state = state
        self.guard = ""  # the innermost `if` around the statement, as written

    @abstractmethod
    def variable(self, name: str, scope: ScriptScope) -> Value: ...

    @abstractmethod
    def attribute(self, owner: Value, name: str) -> Value: ...

    @abstractmethod
    def call(self, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value: ...

    @abstractmethod
    def assign(self, target: ast.expr, value: Value, scope: ScriptScope) -> None: ...

    def evaluate(self, node: ast.expr, scope: ScriptScope) -> Value:
        self.state.budget.spend()
        match node:
            case ast.Constant(value=str() | bytes()):
                return self._string(node, scope)
            case ast.Constant():
                return node.value
            case ast.Name():
                return self.variable(node.id, scope)
            case ast.Attribute():
                return self.attribute(self.evaluate(node.value, scope), node.attr)
            case ast.Call():
                return self._call(node, scope)
            case ast.List() | ast.Set():
                return self.items(node.elts, scope)
            case ast.Tuple():
                return tuple(self.items(node.elts, scope))
            case ast.Dict():
                return self._dict(node, scope)
            case ast.JoinedStr():
                return self._formatted(node, scope)
            case ast.BinOp():
                operands = self.evaluate(node.left, scope), self.evaluate(node.right, scope)
                return self.apply(partial(operators.binary, node.op), *operands)
            case ast.Subscript():
                operands = self.evaluate(node.value, scope), self.evaluate(node.slice, scope)
                return self.apply(operators.subscript, *operands)
            case ast.Slice():
                bounds = (node.lower, node.upper, node.step)
                return slice(*(bound and self.evaluate(bound, scope) for bound in bounds))
            case ast.Compare():
                return self._comparison(node, scope)
            case ast.BoolOp():
                return self._boolean(node.op, node.values, scope)
            case ast.UnaryOp(op=ast.Not()):
                verdict = self.test(node.operand, scope)
                return OneOf(verdict, False, True) if isinstance(verdict, Fork) else not verdict
            case ast.UnaryOp(op=ast.USub()):
                return self.apply(lambda number: -number, self.evaluate(node.operand, scope))
            case ast.IfExp():
                sides = (partial(self.evaluate, side, scope) for side in (node.body, node.orelse))
                return self.choose(self.test(node.test, scope), *sides)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node, scope)
            case ast.Lambda():
                return self.define_function(node, scope)
            case ast.NamedExpr():
                value = self.evaluate(node.value, scope)
                self.assign(node.target, value, scope)
                return value
            case ast.Yield() | ast.YieldFrom():
                value = node.value and self.evaluate(node.value, scope)
                self.state.will_change(scope.yielded)
                scope.yielded += [value] if isinstance(node, ast.Yield) else self.items_of(value)
                return None
        return self.state.unknown("this expression is not evaluated")

    def apply(self, operation: Callable[..., Value], *operands: Value) -> Value:
        """The result of a native operation, or an unknown value if it fails."""
        return self.state.for_each_alternative(partial(self.attempt, operation), *operands)

    def attempt(self, operation: Callable[..., Value], *operands: Value) -> Value:
        """As `apply`, for an operation that takes alternatives as they are."""
        for operand in operands:  # to compare or hash nested lists takes as long as to list them
            if is_sequence(operand):
                self.state.budget.spend(check_nesting(operand) // 16)
        try:
            result = operation(*operands)
        except (TypeError, AttributeError, LookupError, ValueError, ArithmeticError) as error:
            unknown = unknown_within(*operands)
            is_real = isinstance(error, LookupError | ValueError) and not unknown
            if is_real and self.state.open_try_blocks:
                raise ScriptError from None
            if unknown and (unknown.could_supply_flags or not holds_flags(operands)):
                return UnknownValue(unknown)
            return self.state.unknown("a value on this line is not known", holds_flags(operands))
        if isinstance(result, str | list | tuple | dict):
            self.state.budget.spend(len(result) // 32)
        return result

    def test(self, node: ast.expr, scope: ScriptScope) -> bool | Fork:
        return self.state.truth(self.evaluate(node, scope), partial(spelling, node))

    def choose(
        self, verdict: bool | Fork, if_true: Callable[[], Value], if_false: Callable[[], Value]
    ) -> Value:
        if isinstance(verdict, Fork):
            return self.state.follow_both(verdict, if_true, if_false)
        return if_true() if verdict else if_false()

    def items(self, nodes: list[ast.expr], scope: ScriptScope) -> list[Value]:
        items = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += self.items_of(self.evaluate(node.value, scope))
                check_count(len(items))
            else:
                items.append(self.evaluate(node, scope))
        return items

    def items_of(self, value: Value) -> list[Value]:
        return as_items(self.attempt(as_items, value))

    def keywords(self, nodes: list[ast.keyword], scope: ScriptScope) -> dict[str, Value]:
        keywords = {}
        for node in nodes:
            value = self.evaluate(node.value, scope)
            if node.arg is None and isinstance(value, dict):
                keywords.update({str(key): item for key, item in value.items()})
            else:
                keywords[node.arg or UNKNOWN_KEYWORDS] = value
        return keywords

    def define_function(
        self, node: ast.FunctionDef | ast.Lambda, scope: ScriptScope
    ) -> ScriptFunction:
        signature = node.args
        positional = [*signature.posonlyargs, *signature.args]
        pairs = [
            *zip(reversed(positional), reversed(signature.defaults), strict=False),
            *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
        ]
        defaults = {name.arg: self.evaluate(value, scope) for name, value in pairs if value}
        return ScriptFunction(node, scope, defaults)

    def move_to(self, node: ast.expr | ast.stmt, scope: ScriptScope) -> None:
        if not scope.module.is_model:
            self.state.budget.location = Location(scope.module.path, node.lineno)

    def _string(self, node: ast.Constant, scope: ScriptScope) -> str:
        value = node.value
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        if "-" not in text:
            return text
        if scope.module.is_model:
            adder = scope.name if scope.name.endswith("Extension") else scope.module.path
            return traced_string.from_pieces([Word(text, via=adder)])
        path, line = scope.module.path, node.lineno
        if node.end_lineno == line or len(text) > 2000:
            return traced_string.from_pieces([Word(text, Location(path, line), self.guard)])
        # In a string of several lines, each word gets the first line from here on that spells it.
        rows = filesystem.read_text(path).split("\n")[: node.end_lineno]
        self.state.budget.spend(len(rows) // 32)
        pieces = []
        for word in re.findall(r"\S+|\s+", text):
            later = (number for number in range(line, len(rows) + 1) if word in rows[number - 1])
            line = next(later, line) if word[0] == "-" else line
            pieces.append(Word(word, Location(path, line), self.guard))
        return traced_string.from_pieces(pieces)

    def _call(self, node: ast.Call, scope: ScriptScope) -> Value:
        self.move_to(node, scope)
        function = self.evaluate(node.func, scope)
        args = self.items(node.args, scope)
        keywords = self.keywords(node.keywords, scope)
        self.move_to(node, scope)
        return self.call(function, args, keywords)

    def _dict(self, node: ast.Dict, scope: ScriptScope) -> Value:
        table: dict[Value, Value] = {}
        for key, item in zip(node.keys, node.values, strict=True):
            value = self.evaluate(item, scope)
            if key:
                self.attempt(table.__setitem__, self.evaluate(key, scope), value)
            elif isinstance(value, dict):
                table.update(value)
            else:
                table[UNKNOWN_KEYWORDS] = value
        return table

    def _formatted(self, node: ast.JoinedStr, scope: ScriptScope) -> Value:
        def append(text: Value, value: Value) -> str:
            return traced_string.concat(as_text(text), as_text(value))

        result = ""
        for part in node.values:
            value = self.evaluate(
                part.value if isinstance(part, ast.FormattedValue) else part, scope
            )
            result = self.apply(append, result, self.apply(as_text, value))
        return result

    def _comparison(self, node: ast.Compare, scope: ScriptScope) -> Value:
        left, result = self.evaluate(node.left, scope), True
        for op, comparator in zip(node.ops, node.comparators, strict=True):
            right = self.evaluate(comparator, scope)
            holds = self.apply(partial(operators.compare, op), left, right)
            if holds is False:
                return False
            left, result = right, holds if result is True else result
        return result

    def _boolean(self, op: ast.boolop, operands: list[ast.expr], scope: ScriptScope) -> Value:
        value = self.evaluate(operands[0], scope)
        if len(operands) == 1:
            return value
        verdict = self.state.truth(value, partial(spelling, operands[0]))
        sides = [partial(self._boolean, op, operands[1:], scope), lambda: value]
        return self.choose(verdict, *(sides if isinstance(op, ast.And) else reversed(sides)))

    def _comprehension(self, node: _Comprehension, outer: ScriptScope) -> Value:
        scope = ScriptScope(outer.module, outer, outer.name)

        def generate(clauses: list[ast.comprehension]) -> list[Value]:
            if not clauses:
                if isinstance(node, ast.DictComp):
                    return [(self.evaluate(node.key, scope), self.evaluate(node.value, scope))]
                return [self.evaluate(node.elt, scope)]
            found: list[Value] = []
            for item in self.items_of(self.evaluate(clauses[0].iter, scope)):
                self.assign(clauses[0].target, item, scope)
                found += filtered(clauses[0].ifs, clauses[1:])
                check_count(len(found))
            return found

        def filtered(tests: list[ast.expr], clauses: list[ast.comprehension]) -> Value:
            if not tests:
                return generate(clauses)
            return self.choose(
                self.test(tests[0], scope), lambda: filtered(tests[1:], clauses), list
            )

        items = generate(node.generators)
        return self.attempt(dict, items) if isinstance(node, ast.DictComp) else items


@lru_cache(maxsize=1024)
def spelling(node: ast.expr) -> str:
    return shortened(ast.unparse(node), 60)
