"""A TOML file's values, each with the line that it is on."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import tomli

from buildaudit.errors import InputError
from buildaudit.frontends.common import filesystem
from buildaudit.model.fix import Edit
from buildaudit.model.place import Location

Key = tuple[str | int, ...]

_STRING = r'''"""(?:[^\\]|\\.)*?"{3,5}|\'\'\'.*?'{3,5}|"(?:[^"\\]|\\.)*"|'[^']*\''''
_TOKEN = re.compile(rf"{_STRING}|#[^\n]*|[][{{}}=\n]", re.DOTALL)


class TomlValue(NamedTuple):
    """A value, or None where the file has none. `get` gives the values inside it."""

    value: object
    key: Key
    file: "_TomlFile"

    def get(self, *names: str | int) -> "TomlValue":
        value = self.value
        for name in names:
            if isinstance(name, int):
                value = value[name] if isinstance(value, list) else None
            else:
                value = value.get(name) if isinstance(value, dict) else None
        return TomlValue(value, self.key + names, self.file)

    def entries(self) -> dict[str, "TomlValue"]:
        return {n: self.get(n) for n in self.value} if isinstance(self.value, dict) else {}

    def elements(self) -> list["TomlValue"]:
        """A lone value counts as a list of one."""
        if isinstance(self.value, list):
            return [self.get(index) for index in range(len(self.value))]
        return [] if self.value is None else [self]

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    def place(self, spelling: str = "") -> Location:
        """The line of its key or, if its value runs over several, the one that holds `spelling`."""
        lines = self.file.lines
        key = next((self.key[:n] for n in range(len(self.key), 0, -1) if self.key[:n] in lines), ())
        first, last = lines.get(key, (1, 1))
        rows = enumerate(self.file.rows[first - 1 : last], first)
        found = (n for n, row in rows if spelling in row and not row.lstrip().startswith("#"))
        return Location(self.file.path, next(found, first))


class _TomlFile(NamedTuple):
    path: str
    rows: list[str]
    lines: dict[Key, tuple[int, int]]  # the first and last line of each statement


def parse_toml(text: str, path: str) -> TomlValue:
    try:
        document = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")
        line = re.match(r"line (\d+)", place)
        cause = f"not valid TOML: {cause[:1].lower()}{cause[1:]}"
        raise InputError(path, cause, int(line[1]) if line else None) from None
    except (RecursionError, ValueError):
        raise InputError(path, "a value is too deep or too large to decode") from None
    return TomlValue(document, (), _TomlFile(path, text.split("\n"), _key_lines(text)))


def read_toml(path: str) -> TomlValue:
    """As `parse_toml`, for a file that need not exist."""
    return parse_toml(filesystem.read_text(path) if filesystem.is_file(path) else "", path)


def set_key(table: TomlValue, name: str, literal: str) -> tuple[Edit, ...]:
    """An edit that sets one key of `table`. There is none for a table that is written inline."""
    path, rows, lines = table.file
    if (*table.key, name) in lines:
        first, last = lines[(*table.key, name)]
        value = re.search(r"""=\s*("[^"]*"|'[^']*'|[\w.]+)\s*(#|$)""", rows[first - 1])
        return (Edit(path, first, *value.span(1), literal),) if value and first == last else ()
    if table.value is None:
        header = ".".join(map(str, table.key))
        return (Edit(path, len(rows) + 1, 0, 0, f"\n[{header}]\n{name} = {literal}\n"),)
    line = lines.get(table.key, (0, 0))[0]
    if not line or not rows[line - 1].lstrip().startswith("["):
        return ()
    end = len(rows[line - 1])
    return (Edit(path, line, end, end, f"\n{name} = {literal}"),)


def _key_lines(text: str) -> dict[Key, tuple[int, int]]:
    lines: dict[Key, tuple[int, int]] = {}
    table: Key = ()
    lengths: dict[Key, int] = {}  # of the arrays of tables so far
    for head, first, last in _statements(text):
        key = table
        if head.startswith("["):
            key = ()
            *outer, name = _names(head.strip("[]"))
            for part in outer:
                key += (part, lengths[(*key, part)] - 1) if (*key, part) in lengths else (part,)
            key += (name,)
            if head.startswith("[["):
                lengths[key] = lengths.get(key, 0) + 1
                key += (lengths[key] - 1,)
            table = key
        else:
            key += _names(head)
        lines[key] = (first, last)
    return lines


def _statements(text: str) -> Iterator[tuple[str, int, int]]:
    """Of valid TOML: each table header or key, with the first and last line that it covers."""
    head, start, depth = "", 0, 0
    first = line = 1
    for match in _TOKEN.finditer(text + "\n"):
        token = match[0]
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if not depth and not head and token in ("=", "]"):
            head = text[start : match.end()].removesuffix("=").strip()
        elif not depth and token == "\n":
            if head:
                yield head, first, line
            head, start, first = "", match.end(), line + 1
        line += token.count("\n")


def _names(dotted: str) -> tuple[str, ...]:
    names = []
    value = tomli.loads(f"{dotted} = 0")
    while isinstance(value, dict):
        ((name, value),) = value.items()
        names.append(name)
    return tuple(names)
