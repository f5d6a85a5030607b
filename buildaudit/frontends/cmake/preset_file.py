"""One presets file: its JSON, checked as cmake checks it, and the line of each key."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from buildaudit.errors import InputError
from buildaudit.frontends.cmake.limits import MAX_FILE_BYTES
from buildaudit.frontends.common import filesystem
from buildaudit.model.place import Location
from buildaudit.wording import suggestion

NEWEST_VERSION = 13
JsonPath = tuple[str | int, ...]

# The keys of each object, with the version that brought those that came later than the first.
_ROOT_KEYS = """version cmakeMinimumRequired vendor configurePresets buildPresets:2 testPresets:2
    include:4 packagePresets:6 workflowPresets:6 $schema:8 $comment:10"""
_COMMON_KEYS = (
    "name hidden inherits vendor displayName description environment condition:3 $comment:10"
)
_PRESET_KEYS = {
    "configurePresets": f"""{_COMMON_KEYS} generator architecture toolset binaryDir cmakeExecutable
        cacheVariables warnings errors debug toolchainFile:3 installDir:3 trace:7 graphviz:10""",
    "buildPresets": f"""{_COMMON_KEYS} configurePreset inheritConfigureEnvironment jobs targets
        configuration cleanFirst verbose nativeToolOptions resolvePackageReferences:4""",
}
_STRING_KEYS = ("name", "generator", "binaryDir", "toolchainFile", "installDir", "configuration")
_TOKEN = r'"((?:[^"\\\n]|\\.)*)"(\s*:)?|[][{},\n]'


class PresetFile(NamedTuple):
    path: str
    document: dict[str, Any]
    lines: Mapping[JsonPath, int]

    @property
    def version(self) -> int:
        return int(self.document["version"])

    def location(self, *key: str | int) -> Location:
        return Location(self.path, self.lines.get(key, 1))

    def error(self, cause: str, *key: str | int) -> InputError:
        return InputError(self.path, cause, self.location(*key).line)


def read_preset_file(path: str) -> PresetFile:
    # Newer versions of cmake accept comments. Blanking them keeps the line numbers.
    text = re.sub(
        r'"(?:[^"\\\n]|\\.)*"?|//[^\n]*|/\*.*?(?:\*/|\Z)',
        lambda match: match[0] if match[0][0] == '"' else "\n" * match[0].count("\n"),
        filesystem.read_text(path, MAX_FILE_BYTES),
        flags=re.DOTALL,
    )
    file = PresetFile(path, _parse(text, path), _lines_of_keys(text))
    _check(file)
    return file


def _parse(text: str, path: str) -> dict[str, Any]:
    import json

    try:
        document = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise InputError(path, f"not valid JSON: {error.msg.lower()}", error.lineno) from None
    except (RecursionError, ValueError):
        cause = "not valid JSON: it nests too deeply, or a number is too long"
        raise InputError(path, cause) from None
    if not isinstance(document, dict):
        raise InputError(path, "expected a JSON object")
    return document


def _lines_of_keys(text: str) -> dict[JsonPath, int]:
    """`json` keeps no positions, so valid text is scanned once more."""
    lines: dict[JsonPath, int] = {}
    position: list[str | int] = []  # the current key of each open object, or index of each list
    line = 1
    for match in re.finditer(_TOKEN, text):
        token = match[0]
        if token in "{[":
            position.append("" if token == "{" else 0)
        elif token in "}]":
            del position[-1:]
        elif token == "," and position and isinstance(position[-1], int):
            position[-1] += 1
        elif match[2] and 0 < len(position) <= 4:
            position[-1] = match[1]
            lines[tuple(position)] = line
        line += token.count("\n")
    return lines


def _check(file: PresetFile) -> None:
    version = file.document.get("version", 0)
    if type(version) not in (int, float) or not 1 <= version < 1 << 31 or version % 1:
        raise file.error("`version` must be given, as a whole number from 1", "version")
    _check_keys(file, file.document, _ROOT_KEYS)
    for key, kind in (("include", str), *((name, dict) for name in _PRESET_KEYS)):
        items = file.document.get(key, [])
        if not isinstance(items, list) or not all(isinstance(item, kind) for item in items):
            noun = "strings" if kind is str else "objects"
            raise file.error(f"`{key}` must be a list of {noun}", key)
    for kind_of_preset, keys in _PRESET_KEYS.items():
        for index, fields in enumerate(file.document.get(kind_of_preset, [])):
            _check_keys(file, fields, keys, kind_of_preset, index)
            _check_values(file, fields, kind_of_preset, index)


def _check_keys(file: PresetFile, fields: dict[str, Any], keys: str, *where: str | int) -> None:
    if file.version > NEWEST_VERSION:
        return
    since = {key: int(first or 1) for key, _, first in (k.partition(":") for k in keys.split())}
    for key in fields:
        if key not in since:
            raise file.error(
                f"cmake rejects the key `{key}`; {suggestion(key, since)}", *where, key
            )
        if since[key] > file.version:
            raise file.error(f"`{key}` needs `version` {since[key]} or later", *where, key)


def _check_values(file: PresetFile, fields: dict[str, Any], *where: str | int) -> None:
    if not fields.get("name"):
        raise file.error("a preset has no name", *where, next(iter(fields), ""))
    for key in _STRING_KEYS:
        if not isinstance(fields.get(key, ""), str):
            raise file.error(f"`{key}` must be a string", *where, key)
    for table, kinds in (("cacheVariables", (str, bool)), ("environment", (str,))):
        entries = fields.get(table, {})
        if not isinstance(entries, dict):
            raise file.error(f"`{table}` is malformed: it must be an object", *where, table)
        entries.pop("$comment", None)
        for name, value in entries.items():
            is_typed = isinstance(value, dict) and table == "cacheVariables"
            if value is not None and not isinstance(
                value.get("value") if is_typed else value, kinds
            ):
                raise file.error(f"the value of `{name}` must be a string", *where, table, name)
