"""Calls and attributes: the script's own functions, classes and objects, and those of libraries."""

import ast
from abc import abstractmethod
from collections.abc import Iterator
from functools import partial

from buildaudit.frontends.python import methods
from buildaudit.frontends.python.expressions import UNKNOWN_KEYWORDS, ExpressionEvaluator
from buildaudit.frontends.python.library import ScriptLibrary
from buildaudit.frontends.python.paths import ScriptPaths
from buildaudit.frontends.python.state import ScriptState
from buildaudit.frontends.python.values import (
    BoundMethod,
    OneOf,
    ScriptClass,
    ScriptFunction,
    ScriptModule,
    ScriptObject,
    ScriptScope,
    SuperProxy,
    UnknownValue,
    Value,
    holds_flags,
)

_MAX_RECURSION = 3  # calls of one function within each other


class ObjectEvaluator(ExpressionEvaluator):
    def __init__(self, state: ScriptState, paths: ScriptPaths, library: ScriptLibrary) -> None:
        super().__init__(state)
        self.paths = paths
        self.library = library
        self.objects: list[ScriptObject] = []  # all that were made, in order
        self._running: list[ast.AST] = []

    @abstractmethod
    def run_body(self, body: list[ast.stmt], scope: ScriptScope) -> Value:
        """What a function with this body returns."""

    @abstractmethod
    def module_attribute(self, module: ScriptModule, name: str) -> Value: ...

    @abstractmethod
    def external(self, dotted_name: str) -> Value:
        """A name in a library that is not part of the project."""

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, OneOf):
            return self.state.for_each_alternative(self.attribute, owner, name)
        if isinstance(owner, UnknownValue):
            if owner.dotted_name:
                return self.external(f"{owner.dotted_name}.{name}")
            return UnknownValue(owner.unknown)
        if isinstance(owner, ScriptModule):
            return self.module_attribute(owner, name)
        if isinstance(owner, ScriptObject | ScriptClass | SuperProxy):
            for value in self.members(owner, name):
                return value
            return self.state.unknown(f"the attribute `{name}` is not known")
        return self.attempt(self._native_attribute, owner, name)

    def members(self, owner: ScriptObject | ScriptClass | SuperProxy, name: str) -> Iterator[Value]:
        """The attribute of that name, if there is one, then those that it overrides."""
        receiver = owner.receiver if isinstance(owner, SuperProxy) else owner
        cls = receiver.cls if isinstance(receiver, ScriptObject) else receiver
        lineage = cls.lineage if isinstance(cls, ScriptClass) else []
        if isinstance(owner, SuperProxy):
            lineage = lineage[lineage.index(owner.after) + 1 :] if owner.after in lineage else []
        elif isinstance(owner, ScriptClass) and name == "__name__":
            yield owner.name
        elif name == "__class__":
            yield cls
        elif isinstance(owner, ScriptObject) and name == "__dict__":
            yield owner.attributes
        elif isinstance(owner, ScriptObject) and name in owner.attributes:
            yield owner.attributes[name]
        for ancestor in lineage:
            if name in ancestor.attributes:
                yield self._bound(ancestor.attributes[name], receiver, cls)

    def _bound(self, value: Value, receiver: Value, cls: ScriptClass) -> Value:
        if not isinstance(value, ScriptFunction) or "staticmethod" in value.decorators:
            return value
        if "classmethod" in value.decorators:
            return BoundMethod(value, cls)
        if not isinstance(receiver, ScriptObject):
            return value
        if value.decorators & {"property", "cached_property"}:
            return self.call(value, [receiver], {})
        return BoundMethod(value, receiver)

    def _native_attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, list):
            return methods.list_method(self.state, owner, name)
        if isinstance(owner, dict):
            return methods.dict_method(self.state, owner, name)
        if isinstance(owner, str):
            try:
                return methods.string_attribute(owner, name)
            except AttributeError:
                return self.paths.attribute(owner, name)
        if owner is dict and name == "fromkeys":
            return dict.fromkeys
        for dotted_name, value in self.library.names.items():  # `sys.version_info.major`
            if value is owner and f"{dotted_name}.{name}" in self.library.names:
                return self.library.names[f"{dotted_name}.{name}"]
        raise AttributeError(name)

    def call(self, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
        match function:
            case OneOf():
                return self.state.for_each_alternative(self.call, function, args, keywords)
            case BoundMethod():
                return self._run(function.function, [function.receiver, *args], keywords)
            case ScriptFunction():
                return self._run(function, args, keywords)
            case ScriptClass():
                return self._instantiate(function, args, keywords)
            case ScriptObject():
                return self.call(self.attribute(function, "__call__"), args, keywords)
            case UnknownValue(dotted_name=""):
                gives_flags = function.unknown.could_supply_flags or holds_flags(args)
                return UnknownValue(function.unknown._replace(could_supply_flags=gives_flags))
            case UnknownValue():
                return self.library.result_of_call(function.dotted_name, args)
        return self.apply(partial(function, **keywords) if callable(function) else function, *args)

    def _instantiate(
        self, cls: ScriptClass, args: list[Value], keywords: dict[str, Value]
    ) -> Value:
        made = ScriptObject(cls, self.state.location, tuple(self.state.assumed))
        self.objects.append(made)
        initializer = next(self.members(made, "__init__"), None)
        if initializer:
            self.call(initializer, args, keywords)
            return made
        # A dataclass, a named tuple or a SimpleNamespace.
        fields = [name for ancestor in reversed(cls.lineage) for name in ancestor.fields]
        made.attributes.update(zip(fields, args, strict=False), **keywords)
        if finish := next(self.members(made, "__post_init__"), None):
            self.call(finish, [], {})
        return made

    def _run(
        self, function: ScriptFunction, args: list[Value], keywords: dict[str, Value]
    ) -> Value:
        node, outer = function.node, function.scope
        name = getattr(node, "name", "lambda")
        if self._running.count(node) >= _MAX_RECURSION:
            return self.state.unknown(f"the recursion of `{name}()` is not followed")
        scope = ScriptScope(outer.module, outer, outer.name or name)
        scope.variables.update(self.bind_arguments(function, args, keywords))
        if function.owner and args:
            scope.method_of = (function.owner, args[0])
        budget, caller = self.state.budget, (self.state.location, self.guard)
        budget.descend()
        self._running.append(node)
        try:
            if isinstance(node, ast.Lambda):
                return self.evaluate(node.body, scope)
            return self.run_body(node.body, scope)
        finally:
            self._running.pop()
            budget.depth -= 1
            budget.location, self.guard = caller

    def bind_arguments(
        self, function: ScriptFunction, args: list[Value], keywords: dict[str, Value]
    ) -> dict[str, Value]:
        signature = function.node.args
        positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
        bound = dict(zip(positional, args, strict=False))
        rest = dict(keywords)
        for name in (*positional[len(args) :], *(each.arg for each in signature.kwonlyargs)):
            if name in rest:
                bound[name] = rest.pop(name)
            elif UNKNOWN_KEYWORDS in rest:
                bound[name] = self.attribute(rest[UNKNOWN_KEYWORDS], name)
            elif name in function.defaults:
                bound[name] = function.defaults[name]
            else:
                bound[name] = self.state.unknown(f"the argument `{name}` is not known")
        if signature.vararg:
            bound[signature.vararg.arg] = tuple(args[len(positional) :])
        if signature.kwarg:
            bound[signature.kwarg.arg] = rest
        return bound
