"""Edits CMakePresets.json: adds, replaces and removes the generated presets."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any

from buildaudit.errors import InputError
from buildaudit.generate import json_text
from buildaudit.generate.draft import Draft, TextFile
from buildaudit.generate.stamp import may_replace, stamp_of

Fields = dict[str, Any]

CONFIGURE = "configurePresets"
BUILD = "buildPresets"

_VENDOR = "buildaudit"
_GENERATED_NAMES = re.compile(r"profile(-build(-\d+)?)?(-split)?")
_NEW_FILE = '{\n  "version": 3\n}\n'
_FIRST_WITH_BUILD_PRESETS = 2


class PresetsFile:
    def __init__(self, directory: str) -> None:
        self._file = TextFile(os.path.join(directory, "CMakePresets.json"))
        self.path = self._file.path
        self._text = _NEW_FILE if self._file.data is None else self._file.text
        self.version: int = self._document()["version"]

    def presets(self, kind: str) -> list[Fields]:
        return list(self._document().get(kind, []))

    def put(self, draft: Draft, kind: str, wanted: Sequence[Fields]) -> None:
        """Replace the generated presets of this kind with `wanted`, keeping their positions."""
        places = [index for index, fields in enumerate(self.presets(kind)) if is_generated(fields)]
        for index, fresh in zip(places, wanted, strict=False):
            if self._may_replace(draft, self.presets(kind)[index], fresh):
                self._text = json_text.replace_item(self._text, kind, index, _stamped(fresh))
        for index in reversed(places[len(wanted) :]):
            if self._may_replace(draft, self.presets(kind)[index], {}):
                self._text = json_text.remove_item(self._text, kind, index)
        for fresh in wanted[len(places) :]:
            self._text = json_text.append_item(self._text, kind, _stamped(fresh))

    def save(self, draft: Draft) -> None:
        if self.version < _FIRST_WITH_BUILD_PRESETS:
            self._text = json_text.set_member(self._text, "version", _FIRST_WITH_BUILD_PRESETS)
            draft.notes.append("build presets need version 2 of the presets format (CMake 3.20)")
        draft.edit(self._file, self._text)

    def _may_replace(self, draft: Draft, current: Fields, fresh: Fields) -> bool:
        stamp = str(current["vendor"][_VENDOR])
        what = f"the preset `{current['name']}`"
        return may_replace(draft, self.path, what, stamp, _content(current), _content(fresh))

    def _document(self) -> Fields:
        return parse(self._text, self.path)


def is_generated(fields: Fields) -> bool:
    """A renamed copy of a generated preset belongs to the user, although it has the stamp."""
    stamped = isinstance(fields.get("vendor"), dict) and _VENDOR in fields["vendor"]
    return stamped and bool(_GENERATED_NAMES.fullmatch(fields["name"]))


def parse(text: str, path: str) -> Fields:
    """As strictly as CMake 4, which takes neither comments nor a key that comes twice."""

    def unique(pairs: list[tuple[str, Any]]) -> Fields:
        if len(fields := dict(pairs)) < len(pairs):
            raise InputError(path, "an object has the same key twice")
        return fields

    try:
        document = json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise InputError(path, f"not valid JSON: {error.msg.lower()}", error.lineno) from None
    except (RecursionError, ValueError):
        raise InputError(path, "not valid JSON: too deeply nested, or too long a number") from None
    if not isinstance(document, dict) or type(document.get("version")) is not int:
        raise InputError(path, 'expected a JSON object with a number as its "version"')
    if document["version"] < 1:
        raise InputError(path, f"the presets format has no version {document['version']}")
    for kind in (CONFIGURE, BUILD):
        presets = document.get(kind, [])
        if not isinstance(presets, list) or not all(map(_has_name, presets)):
            raise InputError(path, f"`{kind}` must be a list of objects that have a name")
    return document


def _has_name(fields: object) -> bool:
    return isinstance(fields, dict) and isinstance(fields.get("name"), str)


def _content(fields: Fields) -> str:
    """The text that the checksum covers, which reformatting the file does not change."""
    vendor = {key: value for key, value in fields.get("vendor", {}).items() if key != _VENDOR}
    return json.dumps({**fields, "vendor": vendor}, sort_keys=True)


def _stamped(fields: Fields) -> Fields:
    return {**fields, "vendor": {_VENDOR: f"generated {stamp_of(_content(fields))}"}}
