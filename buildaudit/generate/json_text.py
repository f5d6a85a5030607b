"""Edits the text of a valid JSON object in its own style, leaving every other byte as it is."""

import json
import re
from typing import NamedTuple

_DECODER = json.JSONDecoder()
_TOKEN_START = re.compile(r"[^ \t\r\n,:]")
_INDENT = re.compile(r"[ \t]*")


class Span(NamedTuple):
    """A member of an object, or an item of an array."""

    key: str | int
    start: int  # of the key, where there is one
    value_start: int
    end: int


def set_member(text: str, key: str, value: object) -> str:
    members = _children(text, text.index("{"))
    found = next((member for member in members if member.key == key), None)
    if found:
        return _replaced(text, found, value)
    return _appended(text, members[-1], f"{json.dumps(key)}: ", value)


def append_item(text: str, key: str, value: object) -> str:
    """Add `value` to the array under `key`, which is made if need be."""
    items = _items(text, key)
    return _appended(text, items[-1], "", value) if items else set_member(text, key, [value])


def replace_item(text: str, key: str, index: int, value: object) -> str:
    return _replaced(text, _items(text, key)[index], value)


def remove_item(text: str, key: str, index: int) -> str:
    items = _items(text, key)
    if len(items) == 1:
        return set_member(text, key, [])
    if index == 0:
        return text[: items[0].start] + text[items[1].start :]
    return text[: items[index - 1].end] + text[items[index].end :]


def _items(text: str, key: str) -> list[Span]:
    for member in _children(text, text.index("{")):
        if member.key == key:
            return _children(text, member.value_start)
    return []


def _children(text: str, opening: int) -> list[Span]:
    spans: list[Span] = []
    end = opening + 1
    while text[start := _skip(text, end)] not in "]}":
        key: str | int = len(spans)
        value_start = start
        if text[opening] == "{":
            key, end = _DECODER.raw_decode(text, start)
            value_start = _skip(text, end)
        _, end = _DECODER.raw_decode(text, value_start)
        spans.append(Span(key, start, value_start, end))
    return spans


def _skip(text: str, position: int) -> int:
    return next(_TOKEN_START.finditer(text, position)).start()


def _replaced(text: str, span: Span, value: object) -> str:
    return text[: span.value_start] + _formatted(text, span, value) + text[span.end :]


def _appended(text: str, last: Span, label: str, value: object) -> str:
    addition = "," + (_line_break(text, last) or " ") + label + _formatted(text, last, value)
    return text[: last.end] + addition + text[last.end :]


def _formatted(text: str, neighbour: Span, value: object) -> str:
    line_break = _line_break(text, neighbour)
    if not line_break:
        return json.dumps(value)
    step = _line_break(text, _children(text, text.index("{"))[-1]).lstrip("\r\n")
    return json.dumps(value, indent=step).replace("\n", line_break)


def _line_break(text: str, span: Span) -> str:
    """A line end and the indentation of the line that `span` starts on; none on the first line."""
    line_start = text.rfind("\n", text.index("{"), span.start) + 1
    indent = _INDENT.match(text, line_start)
    if not line_start or not indent:
        return ""
    return ("\r\n" if text[line_start - 2] == "\r" else "\n") + indent[0]
