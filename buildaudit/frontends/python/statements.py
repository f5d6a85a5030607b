"""Runs statements. Imports are left to the subclass."""

import ast
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from buildaudit.frontends.python import operators
from buildaudit.frontends.python.expressions import spelling
from buildaudit.frontends.python.objects import ObjectEvaluator
from buildaudit.frontends.python.syntax import last_name
from buildaudit.frontends.python.values import (
    Fork,
    OneOf,
    ScriptClass,
    ScriptError,
    ScriptFunction,
    ScriptModule,
    ScriptObject,
    ScriptScope,
    UnknownValue,
    Value,
    merge,
    unknown_within,
)

_MAX_WHILE_ROUNDS = 200
_MAX_SEARCH_ROUNDS = 8  # of a loop that may have returned already


class _Jump(NamedTuple):
    """How a block was left before its end."""

    kind: Literal["return", "break", "continue"]
    value: Value = None
    fork: Fork | None = None  # set if it was only left where this condition holds


class StatementEvaluator(ObjectEvaluator):
    @abstractmethod
    def run_import(self, node: ast.Import | ast.ImportFrom, scope: ScriptScope) -> None: ...

    @abstractmethod
    def note_overwrite(self, target: ast.expr, old: Value) -> None:
        """Called before an assignment replaces the value of a variable or of a dict's key."""

    def run_body(self, body: list[ast.stmt], scope: ScriptScope) -> Value:
        jump = self.run_block(body, scope)
        return scope.yielded or (jump.value if jump else None)

    def run_block(self, body: list[ast.stmt], scope: ScriptScope) -> _Jump | None:
        for index, statement in enumerate(body):
            self.state.budget.spend()
            self.move_to(statement, scope)
            if isinstance(statement, ast.If):
                jump = self._if(statement, scope)
            else:
                jump = self._statement(statement, scope)
            if jump and jump.fork:
                return self._unless_taken(jump, partial(self.run_block, body[index + 1 :], scope))
            if jump:
                return jump
        return None

    def _unless_taken(self, jump: _Jump, go_on: Callable[[], _Jump | None]) -> _Jump | None:
        """What follows a jump that may not be taken only runs on the other side of its fork."""
        assert jump.fork
        taken = jump._replace(fork=None)
        merged: _Jump | None = self.state.follow_both(jump.fork, lambda: taken, go_on, _merge_jumps)
        return merged

    def _statement(self, node: ast.stmt, scope: ScriptScope) -> _Jump | None:
        match node:
            case ast.Assign():
                value = self.evaluate(node.value, scope)
                for target in node.targets:
                    self.assign(target, value, scope)
            case ast.AnnAssign(value=ast.expr() as source):
                self.assign(node.target, self.evaluate(source, scope), scope)
            case ast.AugAssign():
                self._augment(node, scope)
            case ast.Raise() | ast.Expr() if _is_failure(node):
                # With no handler, the script is assumed to get past the check that failed.
                if self.state.open_try_blocks:
                    raise ScriptError
            case ast.Expr(value=value) if not isinstance(value, ast.Constant):
                self.evaluate(value, scope)
            case ast.Return():
                return _Jump("return", node.value and self.evaluate(node.value, scope))
            case ast.Break():
                return _Jump("break")
            case ast.Continue():
                return _Jump("continue")
            case ast.For():
                return self._for(node, self.items_of(self.evaluate(node.iter, scope)), scope)
            case ast.While():
                return self._while(node, scope)
            case ast.Try():
                return self._try(node, scope)
            case ast.With():
                for item in node.items:
                    value = self.evaluate(item.context_expr, scope)
                    if item.optional_vars:
                        self.assign(item.optional_vars, value, scope)
                return self.run_block(node.body, scope)
            case ast.Match():
                return self.run_block(_as_if_chain(node), scope)
            case ast.FunctionDef():
                function = self.define_function(node, scope)
                function.decorators = set(map(last_name, node.decorator_list))
                if "setter" not in function.decorators:
                    self.bind(node.name, function, scope)
            case ast.ClassDef():
                self.bind(node.name, self._define_class(node, scope), scope)
            case ast.Import() | ast.ImportFrom():
                self.run_import(node, scope)
            case ast.Global() | ast.Nonlocal():
                scope.outer_names.update(node.names)
            case ast.Delete(targets=[ast.Subscript(value=container, slice=index)]):
                remove = self.attribute(self.evaluate(container, scope), "pop")
                self.call(remove, [self.evaluate(index, scope)], {})
        return None

    def bind(self, name: str, value: Value, scope: ScriptScope) -> None:
        if name in scope.outer_names and scope.parent:
            scope = scope.parent
            while scope.parent and name not in scope.variables:
                scope = scope.parent
        self.state.store(scope.variables, name, value)

    def assign(self, target: ast.expr, value: Value, scope: ScriptScope) -> None:
        match target:
            case ast.Name():
                self.note_overwrite(target, scope.variables.get(target.id))
                self.bind(target.id, value, scope)
            case ast.Attribute():
                owner = self.evaluate(target.value, scope)
                self.state.for_each_alternative(
                    partial(self.set_attribute, target.attr, value), owner
                )
            case ast.Subscript():
                place = self.evaluate(target.value, scope), self.evaluate(target.slice, scope)
                self.apply(partial(self._set_item, target, value), *place)
            case ast.Tuple() | ast.List():
                for part, item in zip(target.elts, self._unpacked(target.elts, value), strict=True):
                    self.assign(part.value if isinstance(part, ast.Starred) else part, item, scope)

    def set_attribute(self, name: str, value: Value, owner: Value) -> None:
        if isinstance(owner, ScriptObject | ScriptClass | ScriptModule):
            self.state.store(owner.attributes, name, value)

    def _set_item(self, target: ast.expr, value: Value, container: Value, key: Value) -> None:
        if isinstance(container, dict):
            self.note_overwrite(target, dict.get(container, key))
            self.state.store(container, key, value)
        elif isinstance(container, list):
            self.state.will_change(container)
            container[key] = self.items_of(value) if isinstance(key, slice) else value

    def _unpacked(self, targets: list[ast.expr], value: Value) -> list[Value]:
        if isinstance(value, OneOf):
            sides = (self._unpacked(targets, side) for side in (value.first, value.second))
            return [merge(value.chosen_by, *pair) for pair in zip(*sides, strict=True)]
        items = self.items_of(value)
        star = next((i for i, part in enumerate(targets) if isinstance(part, ast.Starred)), None)
        if star is not None and len(items) >= len(targets) - 1:
            end = len(items) - (len(targets) - star - 1)
            return [*items[:star], items[star:end], *items[end:]]
        if len(items) == len(targets):
            return items
        unknown = unknown_within(items) or self.state.unknown("these values are not known").unknown
        return [UnknownValue(unknown) for _ in targets]

    def _augment(self, node: ast.AugAssign, scope: ScriptScope) -> None:
        current, operand = self.evaluate(node.target, scope), self.evaluate(node.value, scope)
        if isinstance(current, list) and isinstance(node.op, ast.Add):  # in place
            self.call(self.attribute(current, "extend"), [operand], {})
        else:
            result = self.apply(partial(operators.binary, node.op), current, operand)
            self.assign(node.target, result, scope)

    def _if(self, node: ast.If, scope: ScriptScope) -> _Jump | None:
        verdict = self.test(node.test, scope)

        def run_side(is_true: bool) -> _Jump | None:
            body, outer = node.body if is_true else node.orelse, self.guard
            if (
                body
                and not scope.module.is_model
                and "__name__" not in (test := spelling(node.test))
            ):
                self.guard = f"if {test}" if is_true else f"if not ({test})"
            try:
                return self.run_block(body, scope)
            finally:
                self.guard = outer

        if isinstance(verdict, bool):
            return run_side(verdict)
        for body, other in ((node.body, False), (node.orelse, True)):
            if body and _is_failure(body[-1]):  # the build is assumed to succeed
                return run_side(other)
        sides = partial(run_side, True), partial(run_side, False)
        jump: _Jump | None = self.state.follow_both(verdict, *sides, _merge_jumps)
        return jump

    def _for(self, node: ast.For, items: list[Value], scope: ScriptScope) -> _Jump | None:
        for index, item in enumerate(items):
            self.assign(node.target, item, scope)
            jump = self.run_block(node.body, scope)
            if jump and jump.kind == "return" and jump.fork:
                rest = items[index + 1 : index + _MAX_SEARCH_ROUNDS]
                return self._unless_taken(jump, partial(self._for, node, rest, scope))
            if jump and not jump.fork and jump.kind != "continue":
                return jump if jump.kind == "return" else None
        return self.run_block(node.orelse, scope)

    def _while(self, node: ast.While, scope: ScriptScope) -> _Jump | None:
        """A loop whose end is not known is run once."""
        for _ in range(_MAX_WHILE_ROUNDS):
            verdict = self.test(node.test, scope)
            jump = self.run_block(node.body, scope) if verdict else None
            if jump and jump.kind == "return":
                return jump
            if verdict is not True or (jump and jump.kind == "break"):
                break
        return None

    def _try(self, node: ast.Try, scope: ScriptScope) -> _Jump | None:
        """Only what surely fails raises. The first handler is taken to catch it."""
        self.state.open_try_blocks += bool(node.handlers)
        try:
            jump, rest = self.run_block(node.body, scope), node.orelse
        except ScriptError:
            if not node.handlers:
                raise
            jump, rest = None, node.handlers[0].body
        finally:
            self.state.open_try_blocks -= bool(node.handlers)
        jump = jump or self.run_block(rest, scope)
        return self.run_block(node.finalbody, scope) or jump

    def _define_class(self, node: ast.ClassDef, outer: ScriptScope) -> ScriptClass:
        scope = ScriptScope(outer.module, outer, outer.name or node.name)
        cls = ScriptClass(node.name, self.items(node.bases, outer), scope.variables)
        self.run_block(node.body, scope)
        cls.fields = [last_name(s.target) for s in node.body if isinstance(s, ast.AnnAssign)]
        for value in scope.variables.values():
            if isinstance(value, ScriptFunction) and value.scope is scope:
                # A method does not see the names of its class.
                value.owner, value.scope = cls, ScriptScope(outer.module, outer, scope.name)
        return cls


def _is_failure(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return last_name(node.value) in ("exit", "quit")
    return isinstance(node, ast.Raise)


def _merge_jumps(fork: Fork, first: _Jump | None, second: _Jump | None) -> _Jump | None:
    if first and second and first.kind == second.kind:
        return _Jump(first.kind, merge(fork, first.value, second.value), first.fork or second.fork)
    if first and (not second or first.kind == "return"):
        return first._replace(fork=first.fork or fork)
    return second and second._replace(fork=second.fork or fork.negated())


def _as_if_chain(node: ast.Match) -> list[ast.stmt]:
    """Patterns other than constants and the wildcard become a test that cannot be decided."""

    def test_for(pattern: ast.pattern) -> ast.expr:
        match pattern:
            case ast.MatchValue():
                return ast.Compare(node.subject, [ast.Eq()], [pattern.value])
            case ast.MatchOr():
                return ast.BoolOp(ast.Or(), list(map(test_for, pattern.patterns)))
            case ast.MatchAs(pattern=None):
                return ast.Constant(True)
        return ast.Name("case", ast.Load())

    chain: list[ast.stmt] = []
    for case in reversed(node.cases):
        test = ast.BoolOp(ast.And(), [test_for(case.pattern), *filter(None, [case.guard])])
        chain = [ast.copy_location(ast.If(test, case.body, chain), case.pattern)]
    return chain
