"""list()."""

import posixpath
import re
from collections.abc import Callable

from buildaudit.frontends.cmake.commands.keywords import value_after
from buildaudit.frontends.cmake.commands.strings import EDITS, regex_replaced
from buildaudit.frontends.cmake.language import regex
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.cmake.language.text import appended, computed, join, split_list
from buildaudit.frontends.common.traced_string import (
    concat,
    mark_conditional,
    uncertainty,
    unknown_in,
)

_TRANSFORM_OPERANDS = {"APPEND": 1, "PREPEND": 1, "REPLACE": 2}


def _list(cm: Interpreter, arguments: list[str]) -> None:
    action, name, *rest = arguments
    variables = cm.variables
    value = variables.get(name)
    if action == "APPEND":
        if rest:
            variables[name] = appended(value, rest)
            cm.record_edit(name)
        return
    items = split_list(value or "", keep_empty=True)
    cm.budget.steps += len(items) >> 5
    if action in _QUERIES:
        try:
            variables[rest[-1]] = _QUERIES[action](items, rest[:-1], value or "")
        except (IndexError, ValueError):
            if not uncertainty(value or "", *rest):
                raise
            variables[rest[-1]] = computed("", value or "", *rest)
    elif action in ("POP_BACK", "POP_FRONT"):
        for output in rest or [""]:
            item = items.pop(-1 if action == "POP_BACK" else 0) if items else None
            variables[output] = item
        if value:
            variables[name] = join(items)
    elif action == "TRANSFORM":
        output = value_after(rest, "OUTPUT_VARIABLE", name)
        variables[output] = join(_transform(cm, items, rest[:-2] if output != name else rest))
    elif action not in _EDITS:
        raise ValueError(action)
    elif value is not None or (action in ("INSERT", "PREPEND") and rest):
        variables[name] = join(_EDITS[action](items, rest))


def _get(items: list[str], indices: list[str], value: str) -> str:
    if not value:
        return "NOTFOUND"
    return mark_conditional(join([items[int(index)] for index in indices]), uncertainty(*indices))


def _find(items: list[str], rest: list[str], value: str) -> str:
    if rest[0] not in items:
        return mark_conditional("-1", uncertainty(value, rest[0]))
    index = items.index(rest[0])
    return mark_conditional(str(index), uncertainty(items[index]))


def _sublist(items: list[str], rest: list[str], _: str) -> str:
    start, length = map(int, rest)
    return join(items[start:] if length < 0 else items[start : start + length])


_QUERIES: dict[str, Callable[[list[str], list[str], str], str]] = {
    "LENGTH": lambda items, _, value: mark_conditional(str(len(items)), uncertainty(value)),
    "GET": _get,
    "FIND": _find,
    "JOIN": lambda items, rest, _: join(items, rest[0]),
    "SUBLIST": _sublist,
}


def _insert(items: list[str], rest: list[str]) -> list[str]:
    index = int(rest[0])
    return [*items[:index], *rest[1:], *items[index:]]


def _remove_at(items: list[str], rest: list[str]) -> list[str]:
    gone = {range(len(items))[int(index)] for index in rest}
    return [item for index, item in enumerate(items) if index not in gone]


def _remove_item(items: list[str], rest: list[str]) -> list[str]:
    gone = set(rest)  # a quoted list is not split, and so matches nothing
    return [item for item in items if item not in gone]


def without_duplicates(items: list[str]) -> list[str]:
    kept: dict[str, str] = {}
    for item in items:
        if item not in kept or uncertainty(kept[item]):
            kept[item] = item
    return list(kept.values())


def _filter(items: list[str], rest: list[str]) -> list[str]:
    mode, _, pattern = rest
    matches = regex.compiled(pattern).search
    return regex.bounded(
        lambda: [i for i in items if unknown_in(i) or bool(matches(i)) == (mode == "INCLUDE")]
    )


def _sort(items: list[str], rest: list[str]) -> list[str]:
    kind = value_after(rest, "COMPARE")

    def key(item: str) -> str:
        text = posixpath.basename(item) if kind == "FILE_BASENAME" else item
        text = text.lower() if "INSENSITIVE" in rest else text
        return re.sub(r"\d+", lambda m: m[0].zfill(20), text) if kind == "NATURAL" else text

    return sorted(items, key=key, reverse="DESCENDING" in rest)


_EDITS: dict[str, Callable[[list[str], list[str]], list[str]]] = {
    "PREPEND": lambda items, rest: rest + items,
    "INSERT": _insert,
    "REMOVE_AT": _remove_at,
    "REMOVE_ITEM": _remove_item,
    "REMOVE_DUPLICATES": lambda items, _: without_duplicates(items),
    "REVERSE": lambda items, _: items[::-1],
    "FILTER": _filter,
    "SORT": _sort,
}


def _transform(cm: Interpreter, items: list[str], rest: list[str]) -> list[str]:
    action = rest[0]
    count = _TRANSFORM_OPERANDS.get(action, 0)
    operands, selector = rest[1 : 1 + count], rest[1 + count :]
    for index in _selected(items, selector):
        if action == "APPEND":
            items[index] = concat(items[index], operands[0])
        elif action == "PREPEND":
            items[index] = concat(operands[0], items[index])
        elif action == "REPLACE":
            items[index] = regex_replaced(cm, operands[0], operands[1], items[index])
        elif action in EDITS:
            items[index] = EDITS[action](items[index])
    return items


def _selected(items: list[str], selector: list[str]) -> list[int]:
    everything = range(len(items))
    kind, *operands = selector or [""]
    if kind == "AT":
        return [everything[int(index)] for index in operands]
    if kind == "FOR":
        start, stop = (everything[int(index)] for index in operands[:2])
        return list(range(start, stop + 1, int(operands[2]) if operands[2:] else 1))
    if kind == "REGEX":
        return [index for index in everything if regex.search(operands[0], items[index])]
    return list(everything)


COMMANDS: dict[str, Handler] = {"list": _list}
