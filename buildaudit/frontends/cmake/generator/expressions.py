"""Generator expressions. What one lets through keeps its origin."""

import functools
import posixpath
import re
from collections.abc import Callable
from typing import NamedTuple

from buildaudit.frontends.cmake import toolchain
from buildaudit.frontends.cmake.commands.lists import without_duplicates
from buildaudit.frontends.cmake.commands.properties import target_property
from buildaudit.frontends.cmake.commands.strings import EDITS
from buildaudit.frontends.cmake.generator.context import ConfiguredTree
from buildaudit.frontends.cmake.graph import CMakeTarget, Directory
from buildaudit.frontends.cmake.language import pathnames, regex
from buildaudit.frontends.cmake.language.arithmetic import compare, version
from buildaudit.frontends.cmake.language.text import is_false, join, split_list
from buildaudit.frontends.cmake.limits import (
    MAX_EXPRESSION_DEPTH,
    MAX_EXPRESSION_STEPS,
    MAX_NESTING,
)
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.frontends.common.traced_string import (
    TracedString,
    concat,
    cut,
    from_pieces,
    mark_conditional,
    pieces_of,
    placeholder,
    uncertainty,
)
from buildaudit.model.place import Unknown

OBJECTS_OF = "/objects-of/"  # followed by a target's name, stands for its object files
_Range = tuple[int, int]
_Sequence = tuple["_Range | _Node", ...]
_FILE_KINDS = {
    "EXECUTABLE": ("RUNTIME", "", "EXECUTABLE"),
    "SHARED_LIBRARY": ("LIBRARY", "lib", "SHARED_LIBRARY"),
    "MODULE_LIBRARY": ("LIBRARY", "lib", "SHARED_MODULE"),
}
_WHOLE_CONTENT = frozenset(("1", "BUILD_INTERFACE", "BUILD_LOCAL_INTERFACE", "TARGET_NAME"))
_CONSTANTS = {"ANGLE-R": ">", "COMMA": ",", "SEMICOLON": ";", "QUOTE": '"', "INSTALL_INTERFACE": ""}
_USAGE_REQUIREMENTS = ("COMPILE_OPTIONS", "COMPILE_DEFINITIONS", "LINK_OPTIONS")


class _Node(NamedTuple):
    name: _Sequence
    parameters: list[_Sequence]
    span: _Range


class _Parsed(NamedTuple):
    text: str
    literals: dict[_Range, str]


@functools.lru_cache(maxsize=4096)
def _parse(text: str) -> _Sequence:
    # For each open expression: where it starts, and its name and parameters so far.
    stack: list[tuple[int, list[list[_Range | _Node]]]] = [(0, [[]])]
    position = 0
    for match in re.finditer(r"\$<|[>:,]", text):
        token, (start, fields) = match[0], stack[-1]
        if token != "$<" and (len(stack) == 1 or token == (":" if len(fields) > 1 else ",")):
            continue
        if match.start() > position:
            fields[-1].append((position, match.start()))
        position = match.end()
        if token == "$<":
            stack.append((match.start(), [[]]))
            if len(stack) > MAX_NESTING:
                raise LimitExceeded(f"generator expressions nest past the limit of {MAX_NESTING}")
        elif token == ">":
            stack.pop()
            name, *parameters = map(tuple, fields)
            stack[-1][1][-1].append(_Node(name, parameters, (start, position)))
        else:
            fields.append([])
    position = stack[1][0] if len(stack) > 1 else position  # what is never closed is plain text
    return (*stack[0][1][0], (position, len(text)))


class GenexScope(NamedTuple):
    """What an expression is evaluated for."""

    directory: Directory
    target: CMakeTarget | None = None
    language: str = ""
    linking: bool = False


Inherited = Callable[[CMakeTarget, str, GenexScope], str]  # a property with its usage requirements


class Expressions:
    def __init__(self, context: ConfiguredTree, inherited: Inherited) -> None:
        self._context = context
        self._cm = context.cm
        self._inherited = inherited
        self._depth = 0
        self._steps = 0

    def evaluate(self, value: str, scope: GenexScope) -> str:
        if "$<" not in value:
            return value
        if self._depth > MAX_EXPRESSION_DEPTH:
            raise LimitExceeded("a generator expression refers to itself")
        if not self._depth:
            self._steps = 0
        tree = _parse(str(value))
        spans = sorted(_literal_spans(tree))
        source = _Parsed(value, dict(zip(spans, cut(value, spans), strict=True)))
        self._depth += 1
        try:
            return self._sequence(tree, source, scope)
        finally:
            self._depth -= 1

    def items(self, value: str, scope: GenexScope) -> list[str]:
        return split_list(self.evaluate(value, scope))

    def output(self, target: CMakeTarget) -> str:
        """The absolute path of the file that `target` links."""
        context, properties = self._context, target.properties
        scope = GenexScope(target.directory, target)
        if target.imported:
            return context.target_setting(target, "IMPORTED_LOCATION") or target.name
        group, prefix, variable = _FILE_KINDS.get(target.kind, ("ARCHIVE", "lib", "STATIC_LIBRARY"))
        legacy = "EXECUTABLE_OUTPUT_PATH" if group == "RUNTIME" else "LIBRARY_OUTPUT_PATH"
        folder = context.target_setting(target, f"{group}_OUTPUT_DIRECTORY")
        folder = folder or context.variable(target.directory, legacy)
        name = context.target_setting(target, f"{group}_OUTPUT_NAME")
        name = name or context.target_setting(target, "OUTPUT_NAME") or target.name
        postfix = properties.get(f"{context.config(target.directory).upper()}_POSTFIX", "")
        suffix = context.variable(target.directory, f"CMAKE_{variable}_SUFFIX")
        name = properties.get("PREFIX", prefix) + name + postfix + properties.get("SUFFIX", suffix)
        release = properties.get("VERSION") or properties.get("SOVERSION")
        if release and target.kind == "SHARED_LIBRARY":
            name += f".{release}"
        elif properties.get("VERSION") and target.kind == "EXECUTABLE":
            name += f"-{release}"
        return target.directory.binary_path(self.evaluate(posixpath.join(folder, name), scope))

    def _sequence(self, sequence: _Sequence, source: _Parsed, scope: GenexScope) -> str:
        return concat(
            *[
                self._node(item, source, scope)
                if isinstance(item, _Node)
                else source.literals[item]
                for item in sequence
            ]
        )

    def _node(self, node: _Node, source: _Parsed, scope: GenexScope) -> str:
        self._steps += 1
        if self._steps > MAX_EXPRESSION_STEPS:
            limit = f"the limit of {MAX_EXPRESSION_STEPS:,} steps"
            raise LimitExceeded(f"a generator expression exceeds {limit}")
        name = self._sequence(node.name, source, scope)
        unresolved = uncertainty(name)
        if name == "0" and not unresolved:
            return ""
        values = (self._sequence(parameter, source, scope) for parameter in node.parameters)
        if name in _WHOLE_CONTENT or unresolved:
            content = mark_conditional(join(list(values), ","), unresolved)
            guard = source.text[node.span[0] + 2 : node.span[1]].partition(">:")[0] + ">"
            return (
                _under(content, guard) if name == "1" and guard.startswith("$<CONFIG:") else content
            )
        if name in ("AND", "OR"):
            decisive, result = "1" if name == "OR" else "0", "0" if name == "OR" else "1"
            for value in values:
                if value == decisive and not uncertainty(value):
                    return decisive
                result = mark_conditional(result, uncertainty(value))
            return result
        if name == "IF" and len(node.parameters) == 3:
            condition = next(values)
            if unresolved := uncertainty(condition):
                return mark_conditional(join(list(values)), unresolved)
            return self._sequence(node.parameters[1 if condition == "1" else 2], source, scope)
        try:
            return self._apply(name, list(values), scope)
        except (ValueError, IndexError, KeyError):
            spelled = source.text[slice(*node.span)]
            origins = (piece.origin for piece in pieces_of(cut(source.text, [node.span])[0]))
            where = next(filter(None, origins), (scope.target or self._cm.call).location)
            return placeholder(name, Unknown(where, f"`{spelled[:60]}` cannot be evaluated"))

    def _apply(self, name: str, values: list[str], scope: GenexScope) -> str:
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        if name in _TESTS:
            return mark_conditional(str(int(_TESTS[name](values))), uncertainty(*values))
        if name in _FUNCTIONS:
            return _FUNCTIONS[name](values)
        if name.startswith("VERSION_"):
            return mark_conditional(
                str(int(compare(name, values[0], values[1]))), uncertainty(*values)
            )
        if name.startswith("TARGET_"):
            return self._of_target(name, values, scope)
        if name == "GENEX_EVAL":
            return self.evaluate(join(values, ","), scope)
        if name in ("LINK_ONLY", "HOST_LINK", "COMPILE_ONLY", "DEVICE_LINK"):
            wanted = name != "DEVICE_LINK" and scope.linking == (name != "COMPILE_ONLY")
            return join(values, ",") if wanted else ""
        if name in ("COMPILE_LANG_AND_ID", "LINK_LANG_AND_ID"):
            identity = self._fact(f"{scope.language}_COMPILER_ID", scope) if scope.language else ""
            return str(int(values[0] == scope.language and identity in values[1:]))
        fact = self._fact(name, scope)
        if not values:
            return fact
        if name.endswith("_VERSION"):
            return str(int(version(fact) == version(values[0])))
        matches = fact.upper() in map(str.upper, values) if name == "CONFIG" else fact in values
        return mark_conditional(str(int(matches)), uncertainty(fact, *values))

    def _fact(self, name: str, scope: GenexScope) -> str:
        """What an expression such as $<CONFIG> gives, or compares its parameters with."""
        if name in ("CONFIG", "CONFIGURATION"):
            return self._context.config(scope.directory)
        if name in ("COMPILE_LANGUAGE", "LINK_LANGUAGE"):
            return scope.language
        variable = {"PLATFORM_ID": "SYSTEM_NAME", "INSTALL_PREFIX": name}.get(name)
        if variable is None and name.partition("_COMPILER_")[0] not in (
            *toolchain.LANGUAGES,
            "OBJC",
        ):
            raise KeyError(name)
        return self._context.variable(scope.directory, f"CMAKE_{variable or name}")

    def _of_target(self, name: str, values: list[str], scope: GenexScope) -> str:
        own = name == "TARGET_PROPERTY" and len(values) == 1
        target = scope.target if own else self._cm.target(values[0])
        if name in ("TARGET_EXISTS", "TARGET_NAME_IF_EXISTS"):
            exists = target or values[0].partition("::")[0].upper() in self._cm.presumed.packages
            return str(int(bool(exists))) if name == "TARGET_EXISTS" else values[0] * bool(exists)
        if name == "TARGET_POLICY":
            return "1"
        if target is None:
            reason = f"the target {values[0]} is not defined in any file that was found"
            return placeholder(
                values[0], Unknown((scope.target or self._cm.call).location, reason, False)
            )
        if name == "TARGET_GENEX_EVAL":
            return self.evaluate(join(values[1:], ","), scope._replace(target=target))
        if name == "TARGET_OBJECTS":
            return f"{OBJECTS_OF}{target.name}"
        if name == "TARGET_PROPERTY":
            if values[-1].removeprefix("INTERFACE_") in _USAGE_REQUIREMENTS:
                return self._inherited(target, values[-1], scope)
            return target_property(target, values[-1]) or ""
        path = self.output(target)
        if name.endswith("_BASE_NAME"):
            return self._context.target_setting(target, "OUTPUT_NAME") or target.name
        if name.endswith(("_PREFIX", "_SUFFIX")):
            stem = self._of_target("TARGET_FILE_BASE_NAME", values, scope)
            return posixpath.basename(path).rpartition(stem)[0 if name.endswith("_PREFIX") else 2]
        if name.endswith("_DIR"):
            return posixpath.dirname(path)
        return posixpath.basename(path) if name.endswith("_NAME") else path


def _literal_spans(sequence: _Sequence) -> list[_Range]:
    spans: list[_Range] = []
    for item in sequence:
        if isinstance(item, _Node):
            spans += [
                span for field in (item.name, *item.parameters) for span in _literal_spans(field)
            ]
        else:
            spans.append(item)
    return spans


def _under(content: str, guard: str) -> str:
    if not isinstance(content, TracedString):
        return content
    return from_pieces(
        [
            p._replace(condition=", ".join(filter(None, (p.condition, guard))))
            for p in content.pieces
        ]
    )


def _filter(items: str, mode: str, pattern: str) -> str:
    wanted = mode == "INCLUDE"
    return join([item for item in split_list(items) if bool(regex.search(pattern, item)) == wanted])


def _list(values: list[str]) -> str:
    action, items, *rest = values
    if action in ("APPEND", "PREPEND"):
        return join([items, *rest] if action == "APPEND" else [*rest, items])
    if action == "TRANSFORM" and rest[0] in ("APPEND", "PREPEND") and len(rest) == 2:
        before, after = ("", rest[1]) if rest[0] == "APPEND" else (rest[1], "")
        return join([concat(before, item, after) for item in split_list(items)])
    if action == "REMOVE_ITEM":
        return join([item for item in split_list(items) if item not in rest])
    return _FUNCTIONS[action]([items, *rest])


_TESTS: dict[str, Callable[[list[str]], bool]] = {
    "BOOL": lambda values: not is_false(",".join(values)),
    "NOT": lambda values: values[0] == "0",
    "STREQUAL": lambda values: values[0] == values[1],
    "PATH_EQUAL": lambda values: pathnames.resolved(values[0]) == pathnames.resolved(values[1]),
    "EQUAL": lambda values: compare("EQUAL", values[0], values[1]),
    "IN_LIST": lambda values: values[0] in split_list(values[1], keep_empty=True),
    "COMPILE_FEATURES": lambda _: True,
}
_FUNCTIONS: dict[str, Callable[[list[str]], str]] = {
    "JOIN": lambda values: join(split_list(values[0]), join(values[1:], ",")),
    "REMOVE_DUPLICATES": lambda values: join(without_duplicates(split_list(values[0]))),
    "FILTER": lambda values: _filter(values[0], values[1], values[2]),
    "LIST": _list,
    "LOWER_CASE": lambda values: EDITS["TOLOWER"](join(values, ",")),
    "UPPER_CASE": lambda values: EDITS["TOUPPER"](join(values, ",")),
    "MAKE_C_IDENTIFIER": lambda values: EDITS["MAKE_C_IDENTIFIER"](join(values, ",")),
    "SHELL_PATH": lambda values: values[0],
    "LINK_LIBRARY": lambda values: join(values[1:]),
    "LINK_GROUP": lambda values: join(values[1:]),
}
