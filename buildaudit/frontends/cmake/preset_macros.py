"""The macros and conditions of a preset."""

import posixpath
import re
from collections.abc import Mapping
from typing import Any

from buildaudit.frontends.cmake.language import regex
from buildaudit.frontends.common import platform
from buildaudit.frontends.common.traced_string import check_length


class PresetMacros:
    def __init__(
        self, source: str, environment: Mapping[str, str], fields: Mapping[str, Any], path: str
    ) -> None:
        self.needs_vendor = False  # it uses `$vendor{}`, so only some IDE can configure it
        self._outer = environment
        self._own: dict[str, str | None] = fields.get("environment", {})
        self._expanded: dict[str, str | None] = {}
        self._values = {
            "sourceDir": source,
            "sourceParentDir": posixpath.dirname(source),
            "sourceDirName": posixpath.basename(source),
            "presetName": fields.get("name", ""),
            "configurePresetName": fields.get("configurePreset", fields.get("name", "")),
            "generator": fields.get("generator", ""),
            "hostSystemName": platform.SYSTEM,
            "fileDir": posixpath.dirname(path),
            "dollar": "$",
            "pathListSep": ":",
        }

    def expand(self, text: str) -> str:
        """Raises ValueError where cmake would refuse."""
        parts = re.split(r"\$(env|penv|vendor|)\{([^{}]*)\}", text)
        values = [parts[0]]
        for kind, name, literal in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            values += [self._value(kind, name), literal]
        check_length(sum(map(len, values)))
        return "".join(values)

    def _value(self, kind: str, name: str) -> str:
        self.needs_vendor |= kind == "vendor"
        if kind == "env":
            return self.from_environment(name)
        if kind:
            return self._outer.get(name, "")
        if name not in self._values:
            raise ValueError(f"`${{{name}}}` is no macro of presets")
        return str(self._values[name])

    def from_environment(self, name: str) -> str:
        if self._own.get(name) is None:
            return self._outer.get(name, "")
        if name not in self._expanded:
            self._expanded[name] = None
            self._expanded[name] = self.expand(str(self._own[name] or ""))
        value = self._expanded[name]
        if value is None:
            raise ValueError(f"the environment variable {name} refers to itself")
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
