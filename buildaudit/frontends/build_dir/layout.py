"""The name, build type and working directories of a compile database, from where it lies."""

import posixpath
import re
from collections.abc import Sequence

from buildaudit.errors import InputError
from buildaudit.frontends.build_dir import meson_info
from buildaudit.frontends.build_dir.cache import CACHE_FILE, read_cache
from buildaudit.frontends.common import filesystem

_DEEPEST_TAIL = 32
_OBJECT_FOLDER = re.compile(r"CMakeFiles/([^/]+)\.dir(?:/|$)|([^/]+)\.p/")
_BUILD_WORDS = re.compile(
    r"(?:[-_.]*(?:cmake|build(?:dir)?|out|debug|release|prof(?:ile|iling)?))+", re.IGNORECASE
)


def target_of(output: str) -> str:
    """The target that an object file belongs to, where CMake or Meson named its folder."""
    match = _OBJECT_FOLDER.search(output) if ".dir" in output or ".p/" in output else None
    return match[1] or match[2] if match else ""


def is_named_as_build(folder: str) -> bool:
    return bool(_BUILD_WORDS.fullmatch(folder)) or folder.lower().startswith("build-")


def role_name(path: str) -> str:
    """The build's name, which sets its role. A project called `debug-tools` is no debug build."""
    folder = posixpath.basename(posixpath.dirname(path))
    return folder if is_named_as_build(folder) else posixpath.basename(path)


class DatabaseLayout:
    def __init__(self, database: str) -> None:
        self._database = database
        # Editors want the database at the top of the sources, so it is often a link.
        real = filesystem.real_path(database) if filesystem.is_link(database) else database
        self._folder = posixpath.dirname(real)
        self._directories: dict[str, str] = {}
        self._is_cmake = filesystem.is_file(posixpath.join(self._folder, CACHE_FILE))
        self.in_build_directory = self._is_cmake or meson_info.is_configured(self._folder)

    def build_type(self) -> str:
        try:
            if self._is_cmake:
                return read_cache(self._folder).value("CMAKE_BUILD_TYPE")
            if self.in_build_directory:
                return meson_info.build_type(meson_info.options(self._folder))
        except InputError:  # the database is what was asked for, and is of use without this
            pass
        return ""

    def build_name(self, sources: Sequence[tuple[str, str]]) -> str:
        """The folder's name, which sets the role, unless the folder is the project itself.

        A project that is called `debug-tools` is no debug build. `sources` holds the
        `directory` and `file` of entries.
        """
        name = posixpath.basename(self._folder)
        inside = sum(
            posixpath.normpath(posixpath.join(self.local_directory(directory), file)).startswith(
                self._folder + "/"
            )
            for directory, file in sources
        )
        out_of_source = self.in_build_directory and 2 * inside <= len(sources)
        is_build = out_of_source or is_named_as_build(name)
        return name if is_build else posixpath.basename(self._database)

    def local_directory(self, recorded: str) -> str:
        """Where an entry's `directory` is on this machine, for finding its response files."""
        if recorded not in self._directories:
            self._directories[recorded] = self._find(recorded)
        return self._directories[recorded]

    def _find(self, recorded: str) -> str:
        parts = [part for part in re.split(r"[\\/]", recorded) if part][-_DEEPEST_TAIL:]
        tails = (posixpath.join(*parts[start:]) for start in range(len(parts)))
        for path in (recorded, *tails):
            found = posixpath.normpath(posixpath.join(self._folder, path))
            if filesystem.is_dir(found):
                return found
        return self._folder
