"""Finds, reads and validates buildaudit.toml or pyproject.toml's [tool.buildaudit]."""

import fnmatch
import json
import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar, get_args

from buildaudit.errors import InputError
from buildaudit.files import absolute_path, read_bytes
from buildaudit.model.build import Role
from buildaudit.model.severity import SEVERITIES, Severity
from buildaudit.roles import configured_role
from buildaudit.wording import suggestion

ROLES: tuple[Role, ...] = get_args(Role)

_Choice = TypeVar("_Choice", bound=str)
_KEYS = [
    "select",
    "ignore",
    "fail-on",
    "severity",
    "roles",
    "defines",
    "env",
    "preset",
    "arch",
    "exclude",
    "debug-dirs",
    "per-path-ignores",
    "baseline",
    "strict",
]


class Config(NamedTuple):
    directory: str  # patterns are relative to it
    path: str = ""  # empty if there is no file
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    fail_on: Severity = "error"
    severity: Mapping[tuple[str, Role], Severity] = MappingProxyType({})
    roles_by_build: Mapping[str, Role] = MappingProxyType({})
    roles_by_path: Mapping[str, Role] = MappingProxyType({})
    defines: Mapping[str, str] = MappingProxyType({})
    env: Mapping[str, str] = MappingProxyType({})
    preset: str | None = None
    arch: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    debug_dirs: tuple[str, ...] = ()
    per_path_ignores: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    baseline: str | None = None
    strict: bool = False  # findings outside the `own` scope keep their severity
    # These come only from the command line.
    cache: bool = False
    tracked_only: bool = False
    allow_empty: bool = False
    debuginfod: bool = False

    def matches(self, pattern: str, path: str) -> bool:
        """Whether `pattern` names `path` or what holds it. Without a slash, at any depth."""
        parts = re.split("[/!]", posixpath.relpath(path, self.directory))
        pattern = pattern.rstrip("/").replace("!", "/").replace("[/", "[!")
        if "/" in pattern:
            parts = ["/".join(parts[: end + 1]) for end in range(len(parts))]
        pattern = pattern.removeprefix("./").lstrip("/")
        return any(
            fnmatch.fnmatchcase(part, form)
            for form in {pattern, pattern.replace("**/", "")}
            for part in parts
        )

    def excludes(self, path: str) -> bool:
        return any(self.matches(pattern, path) for pattern in self.exclude)

    def ignores(self, rule: str, path: str) -> bool:
        return any(
            rule in rules and self.matches(pattern, path)
            for pattern, rules in self.per_path_ignores.items()
        )

    def role_of(self, build: str, path: str) -> Role | None:
        placed = (r for pattern, r in self.roles_by_path.items() if self.matches(pattern, path))
        return configured_role(build, self.roles_by_build) or next(placed, None)


def find_config(paths: Sequence[str], rules: Collection[str]) -> Config:
    """The nearest config at or above the inputs; failing that, the working directory's."""
    for start in (posixpath.commonpath(paths), absolute_path(".")):
        for directory in _up_to_repository_root(start):
            own = posixpath.join(directory, "buildaudit.toml")
            if os.path.lexists(own):
                return load_config(own, rules)
            shared = posixpath.join(directory, "pyproject.toml")
            if os.path.isfile(shared) and "buildaudit" in _read(shared):
                table = _table_in(shared)
                if table is not None:
                    return _ConfigParser(shared, rules).config(table)
    return Config(absolute_path("."))


def load_config(path: str, rules: Collection[str]) -> Config:
    table = _table_in(path)
    if table is None:
        raise InputError(path, "has no [tool.buildaudit] table")
    return _ConfigParser(path, rules).config(table)


def _up_to_repository_root(directory: str) -> Iterator[str]:
    while True:
        yield directory
        parent = posixpath.dirname(directory)
        if parent == directory or os.path.exists(posixpath.join(directory, ".git")):
            return
        directory = parent


def _read(path: str) -> str:
    """Format 1 of the config may be saved as UTF-16 too."""
    data = read_bytes(path)
    return re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data), "replace"))


def _table_in(path: str) -> object:
    import tomli  # most runs of `split` have no config

    try:
        document = tomli.loads(_read(path))
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise InputError(path, f"not valid TOML: {error}") from None
    tool = document.get("tool")
    nested = tool.get("buildaudit") if isinstance(tool, dict) else None
    if posixpath.basename(path) == "pyproject.toml" or (nested and len(document) == 1):
        return nested
    return document


class _ConfigParser:
    """Checks each value's type and names, and says which key is wrong."""

    def __init__(self, path: str, rules: Collection[str]) -> None:
        self._path = path
        self._rules = rules

    def config(self, document: object) -> Config:
        table = self._table("the config", document, _KEYS)
        directory = posixpath.dirname(self._path)
        roles = self._table("roles", table.get("roles", {}), ("builds", "paths"))
        baseline = self._optional_text("baseline", table)
        debug_dirs = self._texts("debug-dirs", table.get("debug-dirs", []))
        by_path = self._table("per-path-ignores", table.get("per-path-ignores", {}))
        return Config(
            directory,
            self._path,
            select=self._rule_names("select", table.get("select", [])),
            ignore=self._rule_names("ignore", table.get("ignore", [])),
            fail_on=self._choice("fail-on", table.get("fail-on", "error"), SEVERITIES),
            severity=self._severities(table.get("severity", {})),
            roles_by_build=self._roles("roles.builds", roles.get("builds", {})),
            roles_by_path=self._roles("roles.paths", roles.get("paths", {})),
            defines=self._variables("defines", table.get("defines", {})),
            env=self._variables("env", table.get("env", {})),
            preset=self._optional_text("preset", table),
            arch=self._texts("arch", table.get("arch", [])),
            exclude=self._texts("exclude", table.get("exclude", [])),
            debug_dirs=tuple(posixpath.join(directory, name) for name in debug_dirs),
            per_path_ignores={
                pattern: self._rule_names("per-path-ignores", names)
                for pattern, names in by_path.items()
            },
            baseline=baseline and posixpath.join(directory, baseline),
            strict=self._switch("strict", table.get("strict", False)),
        )

    def _table(
        self, key: str, value: object, names: Collection[str] | None = None, noun: str = "key"
    ) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise InputError(self._path, f"{key} must be a table")
        for name in value if names else ():
            self._choice(key, name, names or (), noun)
        return value

    def _choice(
        self, key: str, value: object, choices: Collection[_Choice], noun: str = "value"
    ) -> _Choice:
        for choice in choices:
            if choice == value:
                return choice
        hint = suggestion(str(value), choices)
        raise InputError(self._path, f"unknown {noun} `{value}` in {key}; {hint}")

    def _optional_text(self, key: str, table: dict[str, Any]) -> str | None:
        value = table.get(key)
        if value is not None and not isinstance(value, str):
            raise InputError(self._path, f"{key} must be a string")
        return value

    def _switch(self, key: str, value: object) -> bool:
        if not isinstance(value, bool):
            raise InputError(self._path, f"{key} must be true or false")
        return value

    def _texts(self, key: str, value: object) -> tuple[str, ...]:
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise InputError(self._path, f'{key} must be a list of strings, as in {key} = ["..."]')
        return tuple(value)

    def _rule_names(self, key: str, value: object) -> tuple[str, ...]:
        return tuple(self._choice(key, n, self._rules, "rule") for n in self._texts(key, value))

    def _roles(self, key: str, value: object) -> dict[str, Role]:
        table = self._table(key, value)
        return {name: self._choice(key, role, ROLES, "role") for name, role in table.items()}

    def _variables(self, key: str, value: object) -> dict[str, str]:
        table = self._table(key, value)
        for name, setting in table.items():
            # CMake's ON is Make's 1, so a boolean would be a guess.
            if isinstance(setting, bool) or not isinstance(setting, str | int):
                raise InputError(self._path, f'{key}.{name} must be a string, such as "ON" or "1"')
        return {name: str(setting) for name, setting in table.items()}

    def _severities(self, value: object) -> dict[tuple[str, Role], Severity]:
        judged: tuple[Role, ...] = ("release", "profile")
        severities = {}
        for rule, setting in self._table("severity", value, self._rules, "rule").items():
            key = f"severity.{rule}"
            by_role = setting if isinstance(setting, dict) else dict.fromkeys(judged, setting)
            for role, level in by_role.items():
                known_role = self._choice(key, role, ROLES, "role")
                severities[rule, known_role] = self._choice(key, level, SEVERITIES, "severity")
        return severities
