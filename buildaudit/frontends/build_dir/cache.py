"""CMakeCache.txt: the settings that a CMake build directory was configured with."""

import posixpath
import re
from typing import NamedTuple

from buildaudit.frontends.common import filesystem
from buildaudit.model.place import Location

CACHE_FILE = "CMakeCache.txt"

_ENTRY = re.compile(r'(?!#|//)(?:"([^"]*)"|([^:=]+))(?::([^=]*))?=(.*)')


class CacheEntry(NamedTuple):
    value: str
    kind: str  # "STRING", "BOOL", "INTERNAL", ...
    location: Location


class Cache(NamedTuple):
    path: str
    entries: dict[str, CacheEntry]

    def value(self, name: str) -> str:
        entry = self.entries.get(name)
        return entry.value if entry else ""


def read_cache(directory: str) -> Cache:
    path = posixpath.join(directory, CACHE_FILE)
    entries = {}
    for number, line in enumerate(filesystem.read_text(path).split("\n"), 1):
        if match := _ENTRY.match(line.strip()):
            value = match[4]
            if len(value) > 1 and value[0] == value[-1] == "'":  # CMake keeps end spaces so
                value = value[1:-1]
            entries[match[1] or match[2]] = CacheEntry(
                value, match[3] or "", Location(path, number)
            )
    return Cache(path, entries)
