"""CMakePresets.json and CMakeUserPresets.json, with their includes and inheritance resolved."""

import posixpath
from collections.abc import Mapping
from typing import Any, NamedTuple

from buildaudit.errors import InputError
from buildaudit.frontends.cmake.language import pathnames
from buildaudit.frontends.cmake.limits import MAX_NESTING
from buildaudit.frontends.cmake.preset_file import NEWEST_VERSION, PresetFile, read_preset_file
from buildaudit.frontends.cmake.preset_macros import PresetMacros
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.model.place import Location, Unknown

FILE_NAMES = ("CMakePresets.json", "CMakeUserPresets.json")
_CONFIGURE, _BUILD = "configurePresets", "buildPresets"
_NOT_INHERITED = ("name", "hidden", "inherits", "displayName", "description")
_TABLES = ("cacheVariables", "environment")
_AS_CACHE_ENTRIES = {"toolchainFile": "CMAKE_TOOLCHAIN_FILE", "installDir": "CMAKE_INSTALL_PREFIX"}


class Preset(NamedTuple):
    """A configure preset, with what it inherits merged in and its macros expanded."""

    name: str
    location: Location
    hidden: bool
    unusable: str  # why cmake would not offer it on Linux: "its condition is false"
    ancestors: tuple[str, ...]  # what it inherits from, nearest first
    generator: str
    binary_dir: str  # absolute; "" if it names none
    cache: dict[str, str]
    origins: dict[str, Location]  # the line of each cache variable and environment variable
    environment: dict[str, str]  # the caller's, with the preset's changes
    configurations: tuple[str, ...]  # that its build presets ask for

    @property
    def enabled(self) -> bool:
        return not self.unusable


class _RawPreset(NamedTuple):
    fields: dict[str, Any]
    file: PresetFile
    location: Location
    origins: dict[str, Location]
    ancestors: tuple[str, ...] = ()
    lacks_parent: bool = False


def preset_files(source: str) -> list[str]:
    return [path for name in FILE_NAMES if filesystem.is_file(path := posixpath.join(source, name))]


def read_presets(source: str, environment: Mapping[str, str]) -> list[Preset]:
    """Every configure preset of the project in the directory `source`, hidden ones too."""
    return list(PresetSet(source, environment).by_name.values())


class PresetSet:
    def __init__(self, source: str, environment: Mapping[str, str]) -> None:
        self.files: dict[str, str] = {}  # by real path
        self.unknowns: list[Unknown] = []
        self._source = source
        self._environment = environment
        self._written: dict[tuple[str, str], _RawPreset] = {}  # by kind and name
        self._merged: dict[tuple[str, str], _RawPreset] = {}
        self._lacks_a_file = False
        for path in preset_files(self._source):
            self._read(path, ())
        merged = [(kind, self._merge(kind, name, ())) for kind, name in self._written]
        self._build_presets: dict[str, list[_RawPreset]] = {}  # by their configure preset
        for kind, raw in merged:
            if kind == _BUILD and not raw.fields.get("hidden"):
                owner = str(raw.fields.get("configurePreset"))
                if (_CONFIGURE, owner) not in self._written and not self._lacks_a_file:
                    cause = f"the build preset `{raw.fields['name']}` names no configure preset"
                    raise InputError(raw.location.path, cause, raw.location.line)
                self._build_presets.setdefault(owner, []).append(raw)
        presets = [self._checked(raw) for kind, raw in merged if kind == _CONFIGURE]
        self.by_name = {preset.name: preset for preset in presets}

    def _read(self, path: str, including: tuple[str, ...]) -> None:
        real = filesystem.real_path(path)
        if real in including or len(including) > MAX_NESTING:
            raise InputError(path, "presets files include one another in a cycle")
        if real in self.files:
            return
        file = read_preset_file(path)
        self.files[real] = file.path
        if file.version > NEWEST_VERSION:
            reason = f"presets version {file.version} is read as {NEWEST_VERSION}, the newest known"
            self.unknowns.append(Unknown(file.location("version"), reason, False))
        for name in file.document.get("include", []):
            self._include(file, name, (*including, real))
        for kind in (_CONFIGURE, _BUILD):
            for index, fields in enumerate(file.document.get(kind, [])):
                self._add(file, kind, index, fields)

    def _include(self, file: PresetFile, name: str, including: tuple[str, ...]) -> None:
        try:
            name = PresetMacros(self._source, self._environment, {}, file.path).expand(name)
        except (ValueError, LimitExceeded) as error:
            raise file.error(str(error), "include") from None
        path = pathnames.resolved(posixpath.dirname(file.path), name)
        if filesystem.exists(path):
            self._read(path, including)
        else:  # Conan's, for one, is written only by its install step
            self._lacks_a_file = True
            reason = f"the presets file {name} was not found, so its presets are not audited"
            self.unknowns.append(Unknown(file.location("include"), reason, False))

    def _add(self, file: PresetFile, kind: str, index: int, fields: dict[str, Any]) -> None:
        name = fields["name"]
        if (kind, name) in self._written:
            raise file.error(f"the preset `{name}` is defined twice", kind, index, "name")
        if file.version >= 12:  # from then on, it is not the directory of whoever inherits
            fields = _with_file_dir(fields, posixpath.dirname(file.path))
        origins = {
            key: file.location(kind, index, table, key)
            for table in reversed(_TABLES)
            for key in fields.get(table, {})
        }
        location = file.location(kind, index, "name")
        self._written[kind, name] = _RawPreset(fields, file, location, origins)

    def _merge(self, kind: str, name: str, heirs: tuple[str, ...]) -> _RawPreset:
        if (kind, name) in self._merged:
            return self._merged[kind, name]
        raw = self._written[kind, name]
        path, line = raw.location
        if name in heirs or len(heirs) > MAX_NESTING:
            raise InputError(path, f"the preset `{name}` inherits from itself", line)
        inherits = raw.fields.get("inherits", [])
        names = list(map(str, inherits if isinstance(inherits, list) else [inherits]))
        missing = [each for each in names if (kind, each) not in self._written]
        if missing and not self._lacks_a_file:
            cause = f"`{name}` inherits from `{missing[0]}`, which is not defined"
            raise InputError(path, cause, line)
        names = [each for each in names if each not in missing]
        raw = raw._replace(ancestors=tuple(names), lacks_parent=bool(missing))
        for parent in names:
            raw = _inheriting(raw, self._merge(kind, parent, (*heirs, name)))
        self._merged[kind, name] = raw
        return raw

    def _checked(self, raw: _RawPreset) -> Preset:
        try:
            return self._expanded(raw)
        except (LimitExceeded, ValueError) as error:
            cause = str(error)
        except (KeyError, TypeError, RecursionError):
            cause = "a condition or macro is malformed"
        if raw.file.version <= NEWEST_VERSION:
            path, line = raw.location
            raise InputError(path, f"in the preset `{raw.fields['name']}`, {cause}", line)
        bare = self._expanded(raw._replace(fields={"name": raw.fields["name"]}), with_build=False)
        return bare._replace(unusable="it uses what only a newer cmake understands")

    def _expanded(self, raw: _RawPreset, with_build: bool = True) -> Preset:
        fields, origins = raw.fields, raw.origins
        builds = self._build_presets.get(fields["name"], []) if with_build else []
        # nvcc reads these when it runs, so those of a build preset count too.
        for build in builds[:1]:
            variables = build.fields.get("environment", {})
            for_nvcc = {key: text for key, text in variables.items() if key.startswith("NVCC_")}
            fields = fields | {"environment": fields.get("environment", {}) | for_nvcc}
            origins = origins | {key: build.origins[key] for key in for_nvcc}
        macros = PresetMacros(self._source, self._environment, fields, raw.file.path)
        entries = fields.get("cacheVariables", {})
        entries = entries | {k: fields[f] for f, k in _AS_CACHE_ENTRIES.items() if fields.get(f)}
        cache = {k: macros.expand(_cache_text(v)) for k, v in entries.items() if v is not None}
        binary = macros.expand(fields.get("binaryDir", ""))
        environment = dict(self._environment)
        for key, value in fields.get("environment", {}).items():
            if value is None:
                environment.pop(key, None)
            else:
                environment[key] = macros.from_environment(key)
        obstacles = {
            "its condition is false on Linux": not macros.holds(fields.get("condition")),
            "it inherits from a file that was not found": raw.lacks_parent,
            "it needs the macros of an IDE": macros.needs_vendor,
        }
        configurations = (build.fields.get("configuration") for build in builds)
        return Preset(
            fields["name"],
            raw.location,
            fields.get("hidden") is True,
            next((reason for reason, applies in obstacles.items() if applies), ""),
            raw.ancestors,
            fields.get("generator", ""),
            binary and pathnames.resolved(self._source, binary),
            cache,
            origins,
            environment,
            tuple(dict.fromkeys(filter(None, configurations))),
        )


def _inheriting(heir: _RawPreset, parent: _RawPreset) -> _RawPreset:
    tables = {key: parent.fields.get(key, {}) | heir.fields.get(key, {}) for key in _TABLES}
    passed_on = {
        k: v for k, v in parent.fields.items() if k not in _NOT_INHERITED and v is not None
    }
    return heir._replace(
        fields=passed_on | heir.fields | tables,
        origins=parent.origins | heir.origins,
        ancestors=tuple(dict.fromkeys(heir.ancestors + parent.ancestors)),
        lacks_parent=heir.lacks_parent or parent.lacks_parent,
    )


def _with_file_dir(value: Any, directory: str, depth: int = 0) -> Any:
    if isinstance(value, dict) and depth < MAX_NESTING:
        return {key: _with_file_dir(item, directory, depth + 1) for key, item in value.items()}
    return value.replace("${fileDir}", directory) if isinstance(value, str) else value


def _cache_text(value: object) -> str:
    value = value["value"] if isinstance(value, dict) else value
    return str(value).upper() if isinstance(value, bool) else str(value)
