"""Evaluates expressions anywhere in a module, from only the statements that they depend on.

A module that compiles a kernel is a program and not a build script, so running all of it would
take long and tell nothing.
"""

import ast
import contextlib
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TypeGuard

from buildaudit.errors import InputError
from buildaudit.files import encode
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.python.interpreter import PythonInterpreter
from buildaudit.frontends.python.syntax import last_name, parse_source, read_source
from buildaudit.frontends.python.values import ScriptScope, Value

_MUTATORS = {"append", "extend", "insert", "update", "setdefault", "remove", "add", "pop"}
_PLATFORM_TEST = re.compile(r"(?i)platform|os\.name|win|darwin|hip|rocm|is_available|cuda")
_MAX_CALLERS = 6
_MAX_SEARCHES = 8  # for callers in other files: each reads the whole tree again
_OPTION_PARAMETER = re.compile(r"(?i)flag|opt|arg|kw|extra|debug|line|prof|source|src")
_SELF = ("self", "cls")


class Slicers:
    """One slicer for each of a tree's files, made when it is first needed."""

    def __init__(self, paths: Sequence[str], env: Mapping[str, str]) -> None:
        self.env = env
        self.opened: dict[str, ModuleSlicer] = {}
        self._paths = paths
        self._searches_left = _MAX_SEARCHES

    def of(self, path: str) -> "ModuleSlicer":
        if path not in self.opened:
            self.opened[path] = ModuleSlicer(path, self)
        return self.opened[path]

    def mentioning(self, *texts: str) -> list["ModuleSlicer"]:
        self._searches_left -= 1
        found: list[ModuleSlicer] = []
        for path in self._paths if self._searches_left >= 0 else ():
            data = filesystem.read_bytes(path)
            if len(found) < _MAX_CALLERS and all(encode(text) in data for text in texts):
                with contextlib.suppress(InputError):  # a caller that cannot be parsed is left out
                    found.append(self.of(path))
        return found


class ModuleSlicer:
    def __init__(self, path: str, slicers: Slicers) -> None:
        self.tree = parse_source(read_source(path), path)
        self.script = script = PythonInterpreter(path, slicers.env)
        script.main.attributes["__name__"] = "module"
        self._slicers = slicers
        self._module_scope = ScriptScope(script.main, None)
        self._already_run: set[ast.stmt] = set()
        self._written: dict[ast.stmt, set[str]] = {}
        script.main.was_run = True

    def scopes_at(
        self, node: ast.expr, expressions: Sequence[ast.AST], with_callers: bool = True
    ) -> Iterator[ScriptScope]:
        """A scope in which `expressions` have the values that they have at `node`.

        Inside a function there is one for each of its callers. There is none in code for another
        platform.
        """
        ancestors = _ancestors(self.tree, node)
        tests = [each.test for each in ancestors if _tests_platform(each)]
        needed = {name for each in (*expressions, *tests) for name in _names_in(each)}
        if not needed:
            yield self._module_scope
            return
        needed |= {"os", "sys", "*"}  # for the environment, the import path and star imports
        kept = self._relevant(self._earlier_statements(ancestors), needed)
        functions = [each for each in ancestors if isinstance(each, ast.FunctionDef)]
        for statement in self.tree.body:
            self._run(statement, kept, self._module_scope)
        for arguments in (
            self._arguments(functions[-1], needed, with_callers) if functions else [{}]
        ):
            scope = self._enter(ancestors, kept, arguments)
            if scope:
                yield scope

    def _enter(
        self, ancestors: list[ast.AST], kept: set[ast.stmt], arguments: dict[str, Value]
    ) -> ScriptScope | None:
        script, scope = self.script, self._module_scope
        for parent, child in pairwise(ancestors[1:]):
            if isinstance(parent, ast.FunctionDef) and child in parent.body:
                scope = ScriptScope(script.main, scope)
                scope.variables.update(arguments)
            elif _tests_platform(parent) and child is not parent.test:
                if script.test(parent.test, scope) is (child not in parent.body):
                    return None
            elif isinstance(parent, ast.For) and child is not parent.iter:
                reason = "the variable of this loop is not known"
                script.assign(parent.target, script.state.unknown(reason), scope)
            for statement in _statements_before(parent, child):
                self._run(statement, kept, scope)
        return scope

    def _run(self, statement: ast.stmt, kept: set[ast.stmt], scope: ScriptScope) -> None:
        if statement in kept and statement not in self._already_run:
            if scope is self._module_scope:
                self._already_run.add(statement)
            self.script.run_block([statement], scope)

    def calls_of(self, name: str, receivers: Collection[str]) -> list[ast.Call]:
        """`name(...)`, and `receiver.name(...)` for each of `receivers`."""
        return [
            node
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Call) and last_name(node) == name
            if not isinstance(node.func, ast.Attribute) or last_name(node.func.value) in receivers
        ]

    def _arguments(
        self, function: ast.FunctionDef, needed: set[str], with_callers: bool
    ) -> Iterator[dict[str, Value]]:
        """Those of each caller or, if none is found, the defaults."""
        script = self.script
        parameters = [each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)]
        if needed.isdisjoint(parameters):
            yield {}
            return
        script.move_to(function, self._module_scope)
        defined = script.define_function(function, self._module_scope)
        is_method = (
            isinstance(_ancestors(self.tree, function)[-2], ast.ClassDef) and parameters[0] in _SELF
        )
        receiver = [script.state.unknown("the attributes of this object are not known")] * is_method
        rests = [each.arg for each in (function.args.vararg, function.args.kwarg) if each]
        with_options = {*rests, *filter(_OPTION_PARAMETER.search, parameters)}
        follows_callers = with_callers and not needed.isdisjoint(with_options)
        was_called = False
        for slicer, call in self._callers(function) if follows_callers else ():
            wanted = [
                each for each in call.keywords if each.arg in needed or each.arg not in parameters
            ]
            for scope in slicer.scopes_at(call, [*call.args, *wanted], with_callers=False):
                args = [*receiver, *slicer.script.items(call.args, scope)]
                keywords = slicer.script.keywords(wanted, scope)
                was_called = True
                yield script.bind_arguments(defined, args, keywords)
        if not was_called:
            arguments = script.bind_arguments(defined, receiver, {})
            for name in rests:
                arguments[name] = script.state.unknown(f"the argument `{name}` is not known")
            yield arguments

    def _callers(self, function: ast.FunctionDef) -> list[tuple["ModuleSlicer", ast.Call]]:
        """The first few in this file or, if it has none, in the files that name it."""
        name = function.name
        if name == "__init__":
            name = getattr(_ancestors(self.tree, function)[-2], "name", name)
        inside = set(ast.walk(function))
        callers = [(self, call) for call in self.calls_of(name, _SELF) if call not in inside]
        if not callers:
            path = self.script.main.path.removesuffix(".py").removesuffix("/__init__")
            module = posixpath.basename(path)
            for other in self._slicers.mentioning(module, f"{name}("):
                if other is not self:
                    callers += [(other, call) for call in other.calls_of(name, [module])]
        return callers[:_MAX_CALLERS]

    def _earlier_statements(self, ancestors: list[ast.AST]) -> list[ast.stmt]:
        """Those that may have run when the last of `ancestors` is reached."""
        pairs = pairwise(ancestors)
        earlier = [each for parent, child in pairs for each in _statements_before(parent, child)]
        if any(isinstance(each, ast.FunctionDef) for each in ancestors):  # it is called later
            later = self.tree.body[len(_statements_before(*ancestors[:2])) + 1 :]
            earlier += (each for each in later if not isinstance(each, ast.If))
        return earlier

    def _relevant(self, statements: list[ast.stmt], needed: set[str]) -> set[ast.stmt]:
        """Those that set a needed name. What they read is added to `needed`."""
        kept: set[ast.stmt] = set()
        for statement in statements:
            if statement not in self._written:
                self._written[statement] = set(_written_names(statement))
        while found := [s for s in statements if s not in kept and self._written[s] & needed]:
            self.script.state.budget.spend(len(statements) // 8)
            kept.update(found)
            needed.update(name for statement in found for name in _names_in(statement))
        return kept


def _ancestors(top: ast.AST, node: ast.expr | ast.stmt) -> list[ast.AST]:
    """From `top` down to `node`; none if it is not there. Only nodes on its line are searched."""
    if top is node:
        return [top]
    for child in ast.iter_child_nodes(top):
        first = (getattr(child, "decorator_list", None) or [child])[0]
        start, end = getattr(first, "lineno", 0), getattr(child, "end_lineno", node.lineno)
        if start <= node.lineno <= end and (below := _ancestors(child, node)):
            return [top, *below]
    return []


def _tests_platform(node: ast.AST) -> TypeGuard[ast.If]:
    return isinstance(node, ast.If) and bool(_PLATFORM_TEST.search(ast.unparse(node.test)))


def _statements_before(parent: ast.AST, child: ast.AST) -> list[ast.stmt]:
    for field in ("body", "orelse", "finalbody"):
        block = getattr(parent, field, None)
        if isinstance(block, list) and child in block:
            return block[: block.index(child)]
    return []


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _written_names(node: ast.AST) -> Iterator[str]:
    """The variables that a statement binds, or changes in place."""
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
            continue
        if isinstance(node, ast.alias):
            yield (node.asname or node.name).partition(".")[0]
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            yield _base_name(node)
        elif isinstance(node, ast.Call) and last_name(node) in _MUTATORS:
            yield _base_name(node.func)
        pending += ast.iter_child_nodes(node)


def _base_name(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return getattr(node, "id", "")
