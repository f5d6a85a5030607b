"""The methods of strings, lists and dicts. Each raises TypeError where the result is not known."""

import re
from functools import partial

from buildaudit.flags.words import split_words
from buildaudit.frontends.common import traced_string
from buildaudit.frontends.python.operators import (
    brace_format,
    unique,
    version_numbers,
)
from buildaudit.frontends.python.state import ScriptState
from buildaudit.frontends.python.values import (
    NativeFunction,
    OneOf,
    UnknownValue,
    Value,
    as_items,
    as_text,
    check_count,
    flattened,
    merge,
    unknown_within,
)

# These give no flags, so their results need not know their line.
_PLAIN_STRING_METHODS = {
    *("lower", "upper", "casefold", "title", "capitalize", "isdigit", "isnumeric", "isalpha"),
    *("find", "rfind", "index", "count", "partition", "rpartition", "rsplit"),
}
_VERSION_FIELDS = ("major", "minor", "micro")


def string_attribute(text: str, name: str) -> Value:
    """Raises AttributeError for a name that only a path has."""
    match name:
        case "join":
            return partial(_join, text)
        case "split":
            return partial(_split, text)
        case "splitlines":
            return lambda: _split(text.removesuffix("\n"), "\n")
        case "format":
            return lambda *args, **keywords: brace_format(text, args, keywords)
        case "replace":
            return lambda old, new, count=-1: traced_string.replaced(text, old, as_text(new))
        case "strip" | "lstrip" | "rstrip" | "removeprefix" | "removesuffix":
            return partial(_trimmed, text, name)
        case "startswith" | "endswith":
            return partial(_has_affix, text, name)
        case "encode" | "decode":
            return lambda *args, **keywords: text
        case "value" | "base_version" | "public":  # of an enum's member, and of a version
            return text
        case "release":
            return version_numbers(_known(text))
    if name in _VERSION_FIELDS:
        return (*version_numbers(_known(text)), 0, 0)[_VERSION_FIELDS.index(name)]
    if name in _PLAIN_STRING_METHODS:
        return getattr(_known(text), name)
    raise AttributeError(name)


def shell_split(text: Value, **options: Value) -> list[str]:
    words = split_words(traced_string.pieces_of(as_text(text)))
    return [traced_string.from_pieces([word]) for word in words]


def _known(text: str) -> str:
    if traced_string.unknown_in(text):
        raise TypeError("not known")
    return text


def _join(separator: str, items: Value) -> str:
    return traced_string.join([as_text(item) for item in flattened(as_items(items))], separator)


def _split(text: str, sep: str | None = None, maxsplit: int = -1) -> list[Value]:
    if maxsplit >= 0:
        return list(_known(text).split(sep, maxsplit))
    if sep is None:
        parts = traced_string.cut(text, (word.span() for word in re.finditer(r"\S+", text)))
    else:
        parts = traced_string.split(text, sep)
    check_count(len(parts))
    # A part that is nothing but a placeholder may really be several parts.
    return [UnknownValue(u) if p == "{unknown}" and (u := unknown_within(p)) else p for p in parts]


def _trimmed(text: str, method: str, *args: Value) -> str:
    kept = getattr(str(text), method)(*args)
    start = text.find(kept)
    return traced_string.part(text, start, start + len(kept))


def _has_affix(text: str, method: str, affixes: Value) -> bool:
    pieces = [piece for piece in traced_string.pieces_of(text) if piece.text]
    if pieces and pieces[0 if method == "startswith" else -1].unknown:
        raise TypeError("not known")
    return bool(getattr(text, method)(affixes))


def list_method(state: ScriptState, items: list[Value], name: str) -> NativeFunction:
    """Also those of a set."""

    def change(*args: Value, **keywords: Value) -> Value:
        state.will_change(items)
        if name in ("extend", "update"):
            items.extend(as_items(args[0]))
        elif name in ("append", "add"):
            items.append(args[0])
        elif name in ("remove", "discard"):
            if args[0] in items:
                items.remove(args[0])
        elif name != "sort":  # the order of sources does not matter, and flags are never sorted
            return getattr(items, name)(*args)
        if name in ("add", "update"):
            items[:] = unique(items)
        check_count(len(items))
        return None

    if name in ("copy", "index", "count"):
        method: NativeFunction = getattr(items, name)
        return method
    if name == "union":
        return lambda other: unique(items + as_items(other))
    mutators = ("extend", "update", "append", "add", "remove", "discard", "sort", "insert", "pop")
    if name in (*mutators, "reverse", "clear"):
        return change
    raise AttributeError(name)


def dict_method(state: ScriptState, table: dict[Value, Value], name: str) -> NativeFunction:
    def get(key: Value, default: Value = None) -> Value:
        if unknown_within(key):
            raise TypeError("not known")
        value = table.get(key, default)
        if isinstance(value, OneOf):  # None stands for a key that one side did not set
            sides = (default if side is None else side for side in (value.first, value.second))
            return merge(value.chosen_by, *sides)
        return value

    def change(*args: Value, **keywords: Value) -> Value:
        state.will_change(table)
        return getattr(table, name)(*args, **keywords)

    if name == "get":
        return get
    if name in ("keys", "values", "items", "copy"):
        return table.copy if name == "copy" else lambda: list(getattr(table, name)())
    if name in ("update", "setdefault", "pop", "clear"):
        return change
    raise AttributeError(name)
