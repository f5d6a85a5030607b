"""What the files in models/ call as `model.NAME`, where their own Python cannot say it."""

import posixpath
import re
from functools import partial

from buildaudit.frontends.common import filesystem, traced_string
from buildaudit.frontends.python.methods import shell_split
from buildaudit.frontends.python.paths import ScriptPaths
from buildaudit.frontends.python.state import ScriptState
from buildaudit.frontends.python.values import (
    NativeFunction,
    UnknownValue,
    Value,
    flattened,
    unknown_within,
)
from buildaudit.model.build import Word
from buildaudit.model.place import Location

# By suffix, the suffix of what is compiled for such a source.
_COMPILED_AS = {".pyx": ".c", ".py": ".c", ".i": ".c", ".cc": ".cpp", ".cxx": ".cpp", ".C": ".cpp"}
_COMPILED = (".c", ".cpp", ".cu")
_CYTHON_DIRECTIVE = re.compile(r"#\s*distutils\s*:\s*(\w+)\s*=(.*)")


def model_hooks(state: ScriptState, paths: ScriptPaths) -> dict[str, NativeFunction]:
    return {
        "<model>.is_known": _is_known,
        "<model>.known_entries": _known_entries,
        "<model>.flag_list": partial(_flag_list, state),
        "<model>.shell_words": _shell_words,
        "<model>.names_architecture": _names_architecture,
        "<model>.one_source_of_each_kind": _one_source_of_each_kind,
        "<model>.cython_directives": partial(_cython_directives, paths),
    }


def _is_known(*values: Value) -> bool:
    return not any(isinstance(item, UnknownValue) for item in flattened(values))


def _known_entries(table: Value) -> dict[str, Value]:
    entries = table.items() if isinstance(table, dict) else ()
    return {key: value for key, value in entries if not isinstance(value, UnknownValue)}


def _flag_list(state: ScriptState, flags: Value, key: str = "") -> list[Value]:
    """`extra_compile_args` is a list or, for a builder that knows `key`, a dict of lists."""
    if isinstance(flags, dict):
        if not key:
            return [state.unknown("which of these lists of flags is used is not known")]
        flags = flags.get(key, flags.get("**"))
    return flattened([flags])


def _shell_words(flags: Value) -> list[Value]:
    words: list[Value] = []
    for flag in flattened([flags]):
        words += shell_split(flag) if isinstance(flag, str) else [flag]
    return words


def _names_architecture(flags: Value) -> bool:
    return any(isinstance(flag, str) and "arch" in flag for flag in flattened(flags))


def _one_source_of_each_kind(sources: Value, defaults: list[str]) -> list[str]:
    """Sources of one language get the same flags, so one stands for all. A certain one is best."""
    by_suffix: dict[str, str] = {}
    items = flattened([sources])
    is_complete = bool(items)
    for source in items:
        suffix = posixpath.splitext(source)[1] if isinstance(source, str) else ""
        kind = _COMPILED_AS.get(suffix, suffix)
        if kind not in _COMPILED:
            is_complete &= not unknown_within(source)
        elif kind not in by_suffix or traced_string.uncertainty(by_suffix[kind]):
            is_generated = kind == ".c" and suffix != kind
            by_suffix[kind] = traced_string.concat(source, kind) if is_generated else source
    for source in () if is_complete else defaults:
        by_suffix.setdefault(posixpath.splitext(source)[1], source)
    return list(by_suffix.values())


def _cython_directives(paths: ScriptPaths, source: Value) -> dict[str, list[str]]:
    is_cython = isinstance(source, str) and source.endswith(".pyx") and not unknown_within(source)
    if not is_cython or not filesystem.is_file(path := paths.on_disk(source)):
        return {}
    directives = {}
    for number, line in enumerate(filesystem.read_text(path).split("\n"), 1):
        if line.strip() and not line.startswith("#"):
            break
        if match := _CYTHON_DIRECTIVE.match(line):
            text = re.sub(r"^\s*\[|\]\s*$|,\s", " ", match[2])
            word = Word(text, Location(path, number))
            directives[match[1]] = shell_split(traced_string.from_pieces([word]))
    return directives
