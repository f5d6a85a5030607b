"""The user's source files: where a recorded path lies on this machine, and the text of a line."""

import os
from collections.abc import Iterable

from buildaudit.errors import InputError
from buildaudit.files import read_text, shown_path
from buildaudit.model.profile import Profile, SourceLine

_MAX_SOURCE_BYTES = 1 << 24


class SourceFiles:
    def __init__(self, profiles: Iterable[Profile]) -> None:
        self._recorded: dict[str, dict[int, str]] = {}
        for profile in profiles:
            for path, lines in profile.sources.items():
                self._recorded.setdefault(path, {}).update(lines)
        self._located: dict[str, str | None] = {}
        self._files: dict[str, list[str]] = {}

    def shown(self, place: SourceLine | None) -> SourceLine | None:
        """With its path relative to the working directory, if the file is on this machine."""
        local = self._locate(place.path) if place else None
        return place._replace(path=shown_path(local)) if place and local else place

    def text(self, place: SourceLine | None) -> str:
        """As it was when it was profiled, if the profile holds it; else as it is now."""
        if not place or not place.line:
            return ""
        recorded = self._recorded.get(place.path, {}).get(place.line)
        if recorded is not None:
            return recorded.strip()
        lines = self._lines(place.path)
        return lines[place.line - 1].strip() if 0 < place.line <= len(lines) else ""

    def _lines(self, path: str) -> list[str]:
        if path not in self._files:
            local = self._locate(path)
            try:
                self._files[path] = read_text(local, _MAX_SOURCE_BYTES).split("\n") if local else []
            except InputError:
                self._files[path] = []
        return self._files[path]

    def _locate(self, path: str) -> str | None:
        """The path itself or, for one from another checkout, its longest end that exists here."""
        if path not in self._located:
            parts = path.replace("\\", "/").split("/")
            ends = ("/".join(parts[start:]) for start in range(len(parts)))
            found = next(filter(os.path.isfile, ends), None)
            self._located[path] = found and os.path.abspath(found)
        return self._located[path]
