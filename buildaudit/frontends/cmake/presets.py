"""CMakePresets.json and CMakeUserPresets.json: includes, inheritance, conditions and macros."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from buildaudit.errors import InputError
from buildaudit.frontends.cmake.language import regex
from buildaudit.frontends.cmake.limits import MAX_FILE_BYTES, MAX_NESTING
from buildaudit.frontends.common import filesystem, platform
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.frontends.common.traced_string import check_length
from buildaudit.model.place import Location

FILE_NAMES = ("CMakePresets.json", "CMakeUserPresets.json")
_NOT_INHERITED = ("name", "hidden", "inherits", "displayName", "description")
_TABLES = ("cacheVariables", "environment")


class Preset(NamedTuple):
    """A configure preset, with what it inherits merged in and its macros expanded."""

    name: str
    location: Location
    hidden: bool
    enabled: bool  # its condition holds on Linux, and all that it inherits from is there
    ancestors: tuple[str, ...]  # what it inherits from, nearest first
    generator: str
    binary_dir: str  # absolute; "" if it names none
    cache: dict[str, str]
    origins: dict[str, Location]  # the line of each cache variable and environment variable
    environment: dict[str, str]  # the caller's, with the preset's changes
    configurations: tuple[str, ...]  # that its build presets ask for


class _RawPreset(NamedTuple):
    fields: dict[str, Any]
    location: Location
    origins: dict[str, Location]
    ancestors: tuple[str, ...] = ()


def preset_files(source: str) -> list[str]:
    return [path for name in FILE_NAMES if filesystem.is_file(path := os.path.join(source, name))]


def read_presets(source: str, environment: Mapping[str, str]) -> list[Preset]:
    """Every configure preset of the project in the directory `source`, hidden ones too."""
    reader = _PresetReader(source, environment)
    for path in preset_files(source):
        reader.read(path, ())
    return [reader.preset(name) for name in reader.entries]


class _PresetReader:
    def __init__(self, source: str, environment: Mapping[str, str]) -> None:
        self._source = source
        self._environment = environment
        self._lacks_a_file = False
        self._read: set[str] = set()
        self._merged: dict[str, _RawPreset] = {}
        self._configurations: dict[str, list[str]] = {}
        self.entries: dict[str, _RawPreset] = {}

    def read(self, path: str, including: tuple[str, ...]) -> None:
        real = filesystem.real_path(path)
        if real in including or len(including) > MAX_NESTING:
            raise InputError(path, "presets files include one another in a cycle")
        if real in self._read:
            return
        self._read.add(real)
        text = filesystem.read_text(path, MAX_FILE_BYTES)
        document = _parse(text, path)
        for name in _list_of(document, "include", str, path):
            included = _Macros(
                self._source, self._environment, _RawPreset({}, Location(path), {})
            ).expand(name)
            included = os.path.normpath(os.path.join(os.path.dirname(path), included))
            if filesystem.exists(included):  # Conan's, for one, is written only by its install step
                self.read(included, (*including, real))
            else:
                self._lacks_a_file = True
        places = _Places(text, path)
        for fields in _list_of(document, "configurePresets", dict, path):
            name = fields.get("name")
            if not isinstance(name, str) or not all(
                isinstance(fields.get(key, {}), dict) for key in _TABLES
            ):
                raise InputError(path, "a configure preset lacks a name, or has a malformed table")
            location, origins = places.of_preset(name)
            if name in self.entries:
                raise InputError(path, f"the preset `{name}` is defined twice", location.line)
            self.entries[name] = _RawPreset(fields, location, origins)
        for fields in _list_of(document, "buildPresets", dict, path):
            if isinstance(config := fields.get("configuration"), str):
                owner = str(fields.get("configurePreset"))
                self._configurations.setdefault(owner, []).append(config)

    def _merge(self, name: str, heirs: tuple[str, ...]) -> _RawPreset:
        if name in self._merged:
            return self._merged[name]
        entry = self.entries[name]
        path, line = entry.location
        if name in heirs or len(heirs) > MAX_NESTING:
            raise InputError(path, f"the preset `{name}` inherits from itself", line)
        fields, origins = dict(entry.fields), entry.origins
        inherits = fields.get("inherits", [])
        parents = list(map(str, inherits if isinstance(inherits, list) else [inherits]))
        ancestors = list(parents)
        for parent_name in parents:
            if parent_name not in self.entries and self._lacks_a_file:
                fields["condition"] = False
                ancestors.remove(parent_name)
                continue
            if parent_name not in self.entries:
                raise InputError(
                    path, f"`{name}` inherits from `{parent_name}`, which is not defined", line
                )
            parent = self._merge(parent_name, (*heirs, name))
            tables = {key: parent.fields.get(key, {}) | fields.get(key, {}) for key in _TABLES}
            passed_on = {
                k: v for k, v in parent.fields.items() if k not in _NOT_INHERITED and v is not None
            }
            fields, origins = passed_on | fields | tables, parent.origins | origins
            ancestors += parent.ancestors
        self._merged[name] = _RawPreset(
            fields, entry.location, origins, tuple(dict.fromkeys(ancestors))
        )
        return self._merged[name]

    def preset(self, name: str) -> Preset:
        entry = self._merge(name, ())
        fields, macros = entry.fields, _Macros(self._source, self._environment, entry)
        try:
            cache = {
                key: macros.expand(_cache_text(value))
                for key, value in fields.get("cacheVariables", {}).items()
                if value is not None
            }
            for field, key in (
                ("toolchainFile", "CMAKE_TOOLCHAIN_FILE"),
                ("installDir", "CMAKE_INSTALL_PREFIX"),
            ):
                if fields.get(field):
                    cache[key] = macros.expand(str(fields[field]))
            binary = macros.expand(str(fields.get("binaryDir") or ""))
            environment = {
                key: macros.from_environment(key) for key in fields.get("environment", {})
            }
            enabled = macros.holds(fields.get("condition"))
        except (LimitExceeded, ValueError, KeyError, TypeError, RecursionError) as error:
            cause = (
                error if isinstance(error, LimitExceeded) else "a condition or macro is malformed"
            )
            raise InputError(
                entry.location.path, f"in the preset `{name}`, {cause}", entry.location.line
            ) from None
        return Preset(
            name,
            entry.location,
            fields.get("hidden") is True,
            enabled,
            entry.ancestors,
            str(fields.get("generator") or ""),
            binary and os.path.normpath(os.path.join(self._source, binary)),
            cache,
            entry.origins,
            {**self._environment, **environment},
            tuple(dict.fromkeys(self._configurations.get(name, ()))),
        )


def _parse(text: str, path: str) -> dict[str, Any]:
    import json

    # Newer versions of cmake accept comments. Blanking them keeps the line numbers.
    bare = re.sub(
        r'"(?:[^"\\\n]|\\.)*"?|//[^\n]*|/\*.*?(?:\*/|\Z)',
        lambda match: match[0] if match[0][0] == '"' else "\n" * match[0].count("\n"),
        text,
        flags=re.DOTALL,
    )
    try:
        document = json.loads(bare, strict=False)
    except json.JSONDecodeError as error:
        raise InputError(path, f"not valid JSON: {error.msg.lower()}", error.lineno) from None
    except (RecursionError, ValueError):
        raise InputError(
            path, "not valid JSON: it nests too deeply, or a number is too long"
        ) from None
    if not isinstance(document, dict):
        raise InputError(path, "expected a JSON object")
    return document


def _list_of(document: dict[str, Any], key: str, kind: type, path: str) -> list[Any]:
    items = document.get(key, [])
    if not isinstance(items, list) or not all(isinstance(item, kind) for item in items):
        raise InputError(
            path, f"`{key}` must be a list of {'strings' if kind is str else 'objects'}"
        )
    return items


def _cache_text(value: object) -> str:
    value = value.get("value", "") if isinstance(value, dict) else value
    return str(value).upper() if isinstance(value, bool) else str(value)


class _Places:
    """The lines of presets and of the keys in their tables, which `json` does not keep."""

    def __init__(self, text: str, path: str) -> None:
        self._path = path
        self._presets: dict[str, tuple[Location, dict[str, Location]]] = {}
        keys: list[str] = []  # the latest key of each open object or list
        origins: dict[str, Location] = {}
        line = 1
        for match in re.finditer(r'"((?:[^"\\\n]|\\.)*)"([ \t]*:)?|//[^\n]*|[][{}\n]', text):
            token = match[0]
            line += token == "\n"
            if token in "{[":
                keys.append("")
                origins = {} if len(keys) == 3 else origins
            elif token in "}]":
                del keys[-1:]
            elif match[2] and keys:
                keys[-1] = match[1]
                if len(keys) == 4 and keys[2] in _TABLES:
                    origins[match[1]] = Location(path, line)
            elif match[1] and keys == ["configurePresets", "", "name"]:
                self._presets[match[1]] = Location(path, line), origins

    def of_preset(self, name: str) -> tuple[Location, dict[str, Location]]:
        return self._presets.get(name, (Location(self._path, 1), {}))


class _Macros:
    def __init__(self, source: str, environment: Mapping[str, str], entry: _RawPreset) -> None:
        self._outer = environment
        self._own: dict[str, Any] = entry.fields.get("environment", {})
        self._expanded: dict[str, str | None] = {}
        self._values = {
            "sourceDir": source,
            "sourceParentDir": os.path.dirname(source),
            "sourceDirName": os.path.basename(source),
            "presetName": str(entry.fields.get("name", "")),
            "generator": str(entry.fields.get("generator", "")),
            "hostSystemName": platform.SYSTEM,
            "fileDir": os.path.dirname(entry.location.path),
            "dollar": "$",
            "pathListSep": ":",
        }

    def expand(self, text: str) -> str:
        parts = re.split(r"\$(env|penv|)\{([^{}]*)\}", text)
        values = [parts[0]]
        for kind, name, literal in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            if kind == "env":
                values += [self.from_environment(name), literal]
            else:
                values += [(self._outer if kind else self._values).get(name, ""), literal]
        check_length(sum(map(len, values)))
        return "".join(values)

    def from_environment(self, name: str) -> str:
        if name not in self._own:
            return self._outer.get(name, "")
        if name not in self._expanded:
            self._expanded[name] = None
            self._expanded[name] = self.expand(str(self._own[name] or ""))
        value = self._expanded[name]
        if value is None:
            raise LimitExceeded(f"the environment variable {name} refers to itself")
        return value

    def holds(self, condition: Any) -> bool:
        if condition is None or isinstance(condition, bool):
            return condition is not False
        kind = condition["type"]
        if kind == "const":
            return bool(condition["value"])
        if kind == "not":
            return not self.holds(condition["condition"])
        if kind in ("anyOf", "allOf"):
            return (any if kind == "anyOf" else all)(map(self.holds, condition["conditions"]))
        if kind in ("equals", "notEquals"):
            positive = self.expand(condition["lhs"]) == self.expand(condition["rhs"])
        elif kind in ("inList", "notInList"):
            positive = self.expand(condition["string"]) in map(self.expand, condition["list"])
        else:
            subject = self.expand(condition["string"])
            positive = bool(regex.search(self.expand(condition["regex"]), subject))
        return not positive if kind.startswith("not") else positive
