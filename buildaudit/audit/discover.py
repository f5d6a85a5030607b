"""Walks the paths that a user names, to find the build files and built files under them."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from buildaudit.audit.path_filter import PathFilter
from buildaudit.binary.read import is_for_windows_or_macos, looks_like_artifact
from buildaudit.config import Config
from buildaudit.errors import InputError
from buildaudit.frontends.projects import PRESET_FILES
from buildaudit.frontends.registry import DIRECTORY_MARKS, MAKEFILE_NAMES, READER_BY_FILE_NAME
from buildaudit.model.place import Location, Unknown

# A build tool's probes, downloads and intermediate objects; its recorded commands speak for those.
_SCRATCH = re.compile(
    r"/(\.git|CMakeFiles|meson-(private|logs)|[^/]+\.p|_deps/[^/]+-(src|subbuild))$"
)
# To open each of these would be a quarter of a hook's time.
_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".cuh", ".cl", ".py", ".pm", ".md")
_NOT_READ = {
    "meson.build": "Meson source files are not read; run `meson setup` and check that directory",
    "configure.ac": "Autotools input is not read; run `./configure` and check the Makefiles",
    "MODULE.bazel": "Bazel files are not read; check a compile database or the built files",
    "SConstruct": "SCons files are not read; check a compile database or the built files",
}


class FoundArtifact(NamedTuple):
    path: str
    root: str  # the path that the user named
    among_sources: bool = False  # under a project's build files, and not in a build directory
    is_foreign: bool = False  # checked in there, and not made by the Linux build that we audit


class _WalkMode(NamedTuple):
    """How the part of a tree that is being walked is to be read."""

    root: str
    filtered: bool  # a source tree: what is ignored, hidden or vendored is left out
    build_files: bool = True
    among_sources: bool = False


class Discovery:
    """The inputs under some paths. A file that is reached twice is listed once."""

    def __init__(self, paths: Sequence[str], config: Config) -> None:
        self.named: list[str] = []  # build files and build directories
        self.found: list[str] = []  # likewise, by walking
        self.artifacts: list[FoundArtifact] = []
        self.unknowns: list[Unknown] = []
        self.errors: list[InputError] = []
        self.path_filter = PathFilter(
            [p if os.path.isdir(p) else os.path.dirname(p) for p in paths]
        )
        self._config = config
        self._seen: set[str] = set()
        for path in paths:
            try:
                self._add_named(path)
            except OSError as error:
                self.errors.append(InputError.from_os_error(path, error))
            except InputError as error:
                self.errors.append(error)

    def _add_named(self, path: str) -> None:
        os.stat(path)
        directory, name = os.path.split(path)
        if os.path.isdir(path):
            self._walk(path, _WalkMode(path, filtered=path == os.getcwd()))
        elif not os.path.isfile(path):
            raise InputError(path, "not a regular file")
        elif not os.access(path, os.R_OK):
            raise InputError(path, "permission denied")
        elif looks_like_artifact(path):
            self._add_artifact(FoundArtifact(path, path))
        elif name in PRESET_FILES:
            self.named.append(os.path.join(directory, "CMakeLists.txt"))
        elif name in ("CMakeCache.txt", "build.ninja"):
            self.named.append(directory)
        else:
            self.named.append(path)

    def _walk(self, top: str, top_scope: _WalkMode) -> None:
        pending = [(top, top_scope)]
        links: list[tuple[str, _WalkMode]] = []  # followed last, so that real names come first
        while pending or links:
            directory, scope = (pending or links).pop()
            try:
                if not self._is_new(directory):
                    continue
                with os.scandir(directory) as listing:
                    entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
            except OSError as error:
                self.errors.append(InputError.from_os_error(directory, error))
                continue
            scope = self._enter(directory, {entry.name for entry in entries}, scope)
            ignored = self.path_filter.ignored_by_git(scope.root) if scope.filtered else ()
            kept = [
                e for e in entries if e.path not in ignored and not self._config.excludes(e.path)
            ]
            self._add_files([entry for entry in kept if os.path.isfile(entry)], scope)
            for entry in reversed(kept):
                inner = os.path.isdir(entry) and self._inner_scope(entry, scope)
                if inner:
                    (links if entry.is_symlink() else pending).append((entry.path, inner))

    def _enter(self, directory: str, names: set[str], scope: _WalkMode) -> _WalkMode:
        if not scope.build_files:
            return scope
        if names & DIRECTORY_MARKS.keys():
            self.found.append(directory)
            if "CMakeLists.txt" not in names:
                return scope._replace(build_files=False, among_sources=False)
        if names & {"CMakeLists.txt", *MAKEFILE_NAMES}:
            return scope._replace(filtered=True, among_sources=True)
        for name in names & _NOT_READ.keys() if directory == scope.root else ():
            place = Location(os.path.join(directory, name))
            self.unknowns.append(Unknown(place, _NOT_READ[name], could_supply_flags=False))
        return scope._replace(filtered=True) if ".git" in names else scope

    def _add_files(self, entries: list["os.DirEntry[str]"], scope: _WalkMode) -> None:
        names = {entry.name for entry in entries}
        generated = "CMakeCache.txt" in names
        makefile = None if generated else next((n for n in MAKEFILE_NAMES if n in names), None)
        for entry in entries:
            name = entry.name
            if name in READER_BY_FILE_NAME:
                if scope.build_files and (name == makefile or name not in MAKEFILE_NAMES):
                    self.found.append(entry.path)
            elif (scope.filtered and name[0] == ".") or (
                scope.among_sources and name.endswith(_SOURCES)
            ):
                continue
            elif looks_like_artifact(entry.path):
                self._add_artifact(FoundArtifact(entry.path, scope.root, scope.among_sources))
            elif not os.access(entry.path, os.R_OK):
                self.errors.append(InputError(entry.path, "permission denied"))

    def _add_artifact(self, found: FoundArtifact) -> None:
        if self._is_new(found.path):
            is_foreign = found.among_sources and is_for_windows_or_macos(found.path)
            self.artifacts.append(found._replace(is_foreign=is_foreign))

    def _is_new(self, path: str) -> bool:
        real = os.path.realpath(path)
        known = real in self._seen
        self._seen.add(real)
        return not known

    def _inner_scope(self, entry: "os.DirEntry[str]", scope: _WalkMode) -> _WalkMode | None:
        """None for a directory that is left out."""
        if _SCRATCH.search(entry.path):
            return None
        foreign = entry.name.startswith(".") or self.path_filter.is_vendored_directory(entry.path)
        if not scope.filtered:
            return scope._replace(build_files=False) if foreign else scope
        leads_out = entry.is_symlink() and not os.path.realpath(entry).startswith(
            os.path.realpath(scope.root) + os.sep
        )
        is_environment = os.path.exists(os.path.join(entry.path, "pyvenv.cfg"))
        return None if foreign or leads_out or is_environment else scope
