"""Python's operators on evaluated values. Each raises TypeError where the result is not known."""

import ast
import operator
import posixpath
import re
import string
from collections.abc import Callable, Mapping, Sequence

from buildaudit.frontends.common import traced_string
from buildaudit.frontends.python.values import (
    OneOf,
    UnknownValue,
    Value,
    as_items,
    as_text,
    check_count,
    is_sequence,
    unknown_within,
)

_ARITHMETIC: dict[type, Callable[[Value, Value], Value]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
}
_ORDERINGS: dict[type, Callable[[Value, Value], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_PERCENT_FIELD = re.compile(r"%(?:\((\w+)\))?[-0-9.]{0,9}([a-z%])")
_VERSION = re.compile(r"\d{1,9}(?:\.\d{1,9})*")


def binary(op: ast.operator, left: Value, right: Value) -> Value:
    if isinstance(left, int | float) and isinstance(right, int | float):
        if type(op) not in _ARITHMETIC or max(abs(left), abs(right)) > 1 << 64:
            raise TypeError("not arithmetic that a build depends on")
        return _ARITHMETIC[type(op)](left, right)
    match op:
        case ast.Add() if isinstance(left, dict) or isinstance(right, dict):
            raise TypeError("dicts cannot be added")
        case ast.Add() if is_sequence(left) or is_sequence(right):
            items = as_items(left) + as_items(right)
            check_count(len(items))
            return tuple(items) if tuple in (type(left), type(right)) else items
        case ast.Add() if isinstance(left, str) or isinstance(right, str):
            return traced_string.concat(as_text(left), as_text(right))
        case ast.Div() if isinstance(left, str) or isinstance(right, str):
            return join_paths(left, right)
        case ast.Mod() if isinstance(left, str):
            return _percent_format(left, right)
        case ast.Mult() if is_sequence(left) and isinstance(right, int):
            check_count(len(left) * right)
            return left * right
        case ast.BitOr() if isinstance(left, dict) and isinstance(right, dict):
            return {**left, **right}
        case ast.BitOr() if isinstance(left, list):
            return unique(left + as_items(right))
        case ast.Sub() | ast.BitAnd() if isinstance(left, list) and not unknown_within(right):
            others = set(right)
            return [item for item in left if (item in others) == isinstance(op, ast.BitAnd)]
    raise TypeError("unsupported operands")


def unique(items: list[Value]) -> list[Value]:
    return list(
        {item if isinstance(item, str | int) else id(item): item for item in items}.values()
    )


def join_paths(*parts: Value) -> str:
    texts = [as_text(part) for part in parts]
    absolute = [index for index, text in enumerate(texts) if posixpath.isabs(text)]
    kept = [text for text in texts[max(absolute, default=0) :] if text]
    return traced_string.replaced(traced_string.join(kept, "/"), "//", "/") if kept else ""


def compare(op: ast.cmpop, left: Value, right: Value) -> bool:
    if isinstance(op, ast.In | ast.NotIn):
        return _contains(right, left) == isinstance(op, ast.In)
    if isinstance(op, ast.Is | ast.IsNot | ast.Eq | ast.NotEq):
        return _equal(left, right) == isinstance(op, ast.Is | ast.Eq)
    if unknown_within(left, right):
        raise TypeError("not known")
    if isinstance(left, str) or isinstance(right, str):  # only versions are ordered in builds
        left, right = (v if is_sequence(v) else version_numbers(v) for v in (left, right))
        left, right = ((*version, 0, 0, 0)[:4] for version in (left, right))
    return _ORDERINGS[type(op)](left, right)


def version_numbers(version: str) -> tuple[int, ...]:
    match = _VERSION.match(version)
    if not match:
        raise TypeError("not a version")
    return tuple(map(int, match[0].split(".")))


def _equal(left: Value, right: Value) -> bool:
    if left is None or right is None:
        other = right if left is None else left
        if not isinstance(other, UnknownValue) or other.dotted_name.isidentifier():
            return other is None
    if unknown_within(left, right):
        raise TypeError("not known")
    return bool(left == right)


def _contains(container: Value, item: Value) -> bool:
    if unknown_within(item) or isinstance(container, UnknownValue):
        raise TypeError("not known")
    if isinstance(container, dict):
        if isinstance(container.get(item), OneOf):
            raise TypeError("the key may be absent")
        return item in container
    if item not in container:
        if unknown_within(container):
            raise TypeError("not known")
        return False
    matches = [] if isinstance(container, str) else [each for each in container if each == item]
    if matches and all(map(traced_string.uncertainty, matches)):
        raise TypeError("the item may be absent")
    return True


def subscript(container: Value, index: Value) -> Value:
    if isinstance(container, dict):
        if unknown_within(index):
            raise TypeError("not known")
        return container[index]
    if isinstance(container, str):
        if unknown_within(container):
            raise TypeError("not known")
        if isinstance(index, slice) and index.step is None:
            start, end, _ = index.indices(len(container))
            return traced_string.part(container, start, max(start, end))
        return container[index]
    if not is_sequence(container):
        raise TypeError("not subscriptable")
    if len(container) == 1 and isinstance(container[0], UnknownValue):  # any number of items
        return container[0]
    return container[index]


def _percent_format(template: str, values: Value) -> str:
    positional = iter(values if type(values) is tuple else [values])
    parts, position = [], 0
    for field in _PERCENT_FIELD.finditer(template):
        parts.append(traced_string.part(template, position, field.start()))
        if field[2] == "%":
            parts.append("%")
        else:
            parts.append(as_text(values[field[1]] if field[1] else next(positional, None)))
        position = field.end()
    return traced_string.concat(*parts, traced_string.part(template, position))


def brace_format(template: str, args: Sequence[Value], keywords: Mapping[str, Value]) -> str:
    """`str.format`, without its padding and conversions."""
    source = traced_string.pieces_of(template)[0] if template else None
    parts, automatic = [], iter(args)
    for literal, field, _, _ in string.Formatter().parse(template):
        if source and literal:
            parts.append(as_text(traced_string.from_pieces([source._replace(text=literal)])))
        if field == "":
            parts.append(as_text(next(automatic, None)))
        elif field:
            parts.append(as_text(args[int(field)] if field.isdigit() else keywords[field]))
    return traced_string.concat(*parts)
