"""A crate's workspace, and the settings that apply to it: profiles, rustflags and variables."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.flags.words import split_word
from buildaudit.frontends.cargo.cfg import TARGET, cfg_holds
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.toml import TomlValue, read_toml
from buildaudit.model.build import Word
from buildaudit.model.place import Location

MANIFEST = "Cargo.toml"

_BUILT_IN_PARENTS = {"bench": "release", "test": "dev"}
_VALUES = {
    "opt-level": "[0-3sz]",
    "debug": "true|false|[012]|none|limited|full|line-(tables|directives)-only",
    "strip": "true|false|none|debuginfo|symbols",
    "inherits": r"[\w-]+",
}
_DEFAULTS = {
    "release": {"opt-level": "3", "debug": "false", "strip": "none"},
    "dev": {"opt-level": "0", "debug": "true", "strip": "none"},
}


class ProfileSetting(NamedTuple):
    value: str  # booleans are "true" and "false"
    origin: Location | None = None  # None for a default, or for the environment


class CargoWorkspace:
    """Cargo reads profiles from the root of a workspace alone."""

    def __init__(self, manifest: TomlValue, env: Mapping[str, str]) -> None:
        self.root = _workspace_root(manifest)
        self.directory = posixpath.dirname(self.root.file.path)
        self.configs = list(_configs(posixpath.dirname(manifest.file.path)))  # the nearest first
        self.env = env

    def members(self) -> list[TomlValue]:
        directories = [self.directory]
        for pattern in self.root.get("workspace", "members").elements():
            directories += _matching_directories(self.directory, pattern.text)
        kept = (d for d in dict.fromkeys(directories) if not _is_excluded(self.root, d))
        manifests = (read_toml(posixpath.join(directory, MANIFEST)) for directory in kept)
        return [manifest for manifest in manifests if manifest.get("package").value]

    def profile_names(self) -> list[str]:
        named = (
            name for file in (self.root, *self.configs) for name in file.get("profile").entries()
        )
        return list(dict.fromkeys(("release", "dev", *named)))

    def lineage(self, profile: str) -> list[str]:
        """The profile, then those that it inherits from."""
        names = [profile]
        while names[-1] not in _DEFAULTS:
            parent = self._own_setting(names[-1], "inherits", "")
            name = parent.value if parent else _BUILT_IN_PARENTS.get(names[-1], "release")
            names.append("release" if name in names else name)
        return names

    def setting(self, profile: str, key: str, package: str = "") -> ProfileSetting:
        lineage = self.lineage(profile)
        for scope in dict.fromkeys((package, "")):
            for name in lineage:
                if found := self._own_setting(name, key, scope):
                    return found
        return ProfileSetting(_DEFAULTS[lineage[-1]][key])

    def profile_place(self, profile: str) -> Location:
        tables = (file.get("profile", profile) for file in (self.root, *self.configs))
        written = next((table for table in tables if table.value is not None), None)
        return written.place() if written else Location(self.root.file.path, 1)

    def rustflags(self) -> list[list[Word]]:
        """Each source of flags that is set. Cargo uses only the first, and ignores the others."""
        sources = []
        if "RUSTFLAGS" in self.env:
            sources.append(split_word(Word(self.env["RUSTFLAGS"], via="RUSTFLAGS")))
        for settings in self.rustflags_settings():
            sources.append([word for setting in settings for word in _flag_words(setting)])
        return list(map(_joined_codegen_options, sources))

    def rustflags_settings(self) -> list[list[TomlValue]]:
        """Those for this target, then those of `[build]`. Outer directories come first in each."""
        for_target = [
            table.get("rustflags")
            for config in reversed(self.configs)
            for name, table in config.get("target").entries().items()
            if name == TARGET or (name.startswith("cfg(") and cfg_holds(name))
        ]
        general = [config.get("build", "rustflags") for config in reversed(self.configs)]
        groups = ([each for each in group if each.value] for group in (for_target, general))
        return list(filter(None, groups))

    def variable(self, name: str) -> list[Word]:
        """The words of an environment variable, as a build script gets it."""
        for config in self.configs:
            entry = config.get("env", name)
            text = entry.text or entry.get("value").text
            if text and (name not in self.env or entry.get("force").value):
                return split_word(Word(text, entry.place()))
        return split_word(Word(self.env.get(name, ""), via=name))

    def _own_setting(self, profile: str, key: str, package: str) -> ProfileSetting | None:
        variable = f"CARGO_PROFILE_{profile}_{key}".upper().replace("-", "_")
        if variable in self.env and not package:
            return ProfileSetting(self.env[variable])
        for file in (*self.configs, self.root):
            table = file.get("profile", profile, *(("package", package) if package else ()))
            value = table.get(key).value
            if value is not None:
                text = str(value).lower() if isinstance(value, bool) else str(value)
                place = table.get(key).place()
                if not re.fullmatch(_VALUES[key], text):
                    raise InputError(place.path, f"Cargo rejects this value of `{key}`", place.line)
                return ProfileSetting(text, place)
        return None


def _directories_up_from(directory: str) -> Iterator[str]:
    """As far as the top of the repository: what lies above is the user's, not the project's."""
    while True:
        yield directory
        if directory == posixpath.dirname(directory) or filesystem.exists(
            posixpath.join(directory, ".git")
        ):
            return
        directory = posixpath.dirname(directory)


def _workspace_root(manifest: TomlValue) -> TomlValue:
    crate = posixpath.dirname(manifest.file.path)
    for directory in _directories_up_from(crate):
        root = manifest if directory == crate else read_toml(posixpath.join(directory, MANIFEST))
        if root.get("workspace").value is not None:
            return manifest if _is_excluded(root, crate) else root
    return manifest


def _is_excluded(root: TomlValue, crate: str) -> bool:
    top = posixpath.dirname(root.file.path)
    excluded = (
        posixpath.join(top, each.text) for each in root.get("workspace", "exclude").elements()
    )
    return any((crate + "/").startswith(posixpath.normpath(path) + "/") for path in excluded)


def _configs(crate: str) -> Iterator[TomlValue]:
    for directory in _directories_up_from(crate):
        if not filesystem.is_dir(posixpath.join(directory, ".cargo", "bin")):  # not the user's own
            paths = (
                posixpath.join(directory, ".cargo", name) for name in ("config", "config.toml")
            )
            yield from map(read_toml, list(filter(filesystem.is_file, paths))[:1])


def _matching_directories(top: str, pattern: str) -> list[str]:
    found = [top]
    for part in pattern.split("/"):
        if any(wildcard in part for wildcard in "*?["):
            inner = ((path, filesystem.list_dir(path)) for path in found)
            found = [
                posixpath.join(p, name)
                for p, names in inner
                for name in fnmatch.filter(names, part)
            ]
        else:
            found = [posixpath.join(path, part) for path in found]
        found = list(dict.fromkeys(map(posixpath.normpath, found)))
    return found


def _flag_words(setting: TomlValue) -> list[Word]:
    if isinstance(setting.value, str):
        return [Word(text, setting.place(text)) for text in setting.text.split()]
    return [Word(each.text, each.place(each.text)) for each in setting.elements()]


def _joined_codegen_options(words: list[Word]) -> list[Word]:
    """`-C name=value` as one word."""
    joined: list[Word] = []
    for word in words:
        if joined and joined[-1].text == "-C":
            joined[-1] = word._replace(text=f"-C{word.text}")
        else:
            joined.append(word._replace(text=word.text.replace("-C ", "-C", 1)))
    return joined
