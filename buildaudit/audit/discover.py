"""Walks the paths that a user names, to find the build files and built files under them."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from buildaudit.audit.path_filter import PathFilter
from buildaudit.binary.formats import IMAGE_MARKS
from buildaudit.binary.read import is_for_windows_or_macos, looks_like_artifact
from buildaudit.config import Config
from buildaudit.errors import InputError
from buildaudit.files import absolute_path, real_path
from buildaudit.frontends import registry
from buildaudit.frontends.common.platform import MAKEFILE_NAMES
from buildaudit.frontends.projects import PRESET_FILES
from buildaudit.frontends.registry import DIRECTORY_MARKS, BuildReader
from buildaudit.model.place import Location, Skipped

EXCLUDED = "the config excludes it"

# A build tool's probes, downloads and intermediate objects; its recorded commands speak for those.
_SCRATCH = re.compile(
    r"/(\.git|CMakeFiles|__pycache__|meson-(private|logs)|[^/]+\.p|_deps/[^/]+-(src|subbuild))$"
)
_DEBUG_STORES = (".build-id", ".debug", ".dwz")  # hidden, and an input all the same
# To open each of these among a project's sources would be most of a hook's time.
_SOURCES = (
    *(".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inl", ".inc", ".cu", ".cuh", ".cl"),
    *(".hip", ".f", ".F", ".f90", ".F90", ".S", ".asm", ".rs", ".go", ".java", ".js", ".ts"),
    *(".py", ".pyi", ".pm", ".cmake", ".md", ".rst", ".html", ".css", ".xml", ".yml"),
    *(".yaml", ".png", ".jpg", ".svg"),
)
_SOURCE_TREE_MARKS = {
    name for reader in registry.READERS if reader.is_source_tree for name in reader.file_names
}


class FoundArtifact(NamedTuple):
    path: str
    root: str  # the path that the user named
    among_sources: bool = False  # under a project's build files, and not in a build directory
    is_foreign: bool = False  # checked in there, and not made by the Linux build that we audit


class _Entry(NamedTuple):
    is_link: bool
    name: str
    path: str
    is_file: bool
    is_directory: bool


class _WalkMode(NamedTuple):
    """How the part of a tree that is being walked is to be read."""

    root: str
    filtered: bool  # a source tree: what is ignored, hidden or vendored is left out
    build_files: bool = True
    among_sources: bool = False
    unread_systems: frozenset[str] = frozenset()  # listed above here, which covers all below


class Discovery:
    """The inputs under some paths. A file that is reached twice is listed once."""

    def __init__(self, paths: Sequence[str], config: Config) -> None:
        self.named: list[str] = []  # build files and build directories
        self.found: list[str] = []  # likewise, by walking
        self.by_suffix: defaultdict[tuple[BuildReader, str], list[str]] = defaultdict(list)
        self.artifacts: list[FoundArtifact] = []
        self.unread: list[Skipped] = []  # the files of build systems that no reader reads
        self.skipped: list[Skipped] = []
        self.errors: list[InputError] = []
        directories = [path if os.path.isdir(path) else posixpath.dirname(path) for path in paths]
        self.path_filter = PathFilter(directories, config.tracked_only)
        self._config = config
        self._seen: set[object] = set()
        for path in paths:
            try:
                self._add_named(path)
            except OSError as error:
                self.errors.append(InputError.from_os_error(path, error))
            except InputError as error:
                self.errors.append(error)

    def _add_named(self, path: str) -> None:
        os.stat(path)
        directory, name = posixpath.split(path)
        reader = registry.reader_in_walk(name)
        if os.path.isdir(path):
            self._walk(path, _WalkMode(path, filtered=path == absolute_path(".")))
        elif not os.path.isfile(path):
            raise InputError(path, "not a regular file")
        elif not os.access(path, os.R_OK):
            raise InputError(path, "permission denied")
        elif looks_like_artifact(path):
            self._add_artifact(FoundArtifact(path, path))
        elif name in PRESET_FILES:
            self.named.append(posixpath.join(directory, "CMakeLists.txt"))
        elif name in DIRECTORY_MARKS:
            self.named.append(directory)
        elif reader and reader.file_suffix:
            self.by_suffix[reader, directory].append(path)
        elif system := not reader and registry.unread_system(name):
            self._add_unread(path, system)
        else:
            self.named.append(path)

    def _walk(self, top: str, top_mode: _WalkMode) -> None:
        pending = [(top, top_mode)]
        links: list[tuple[str, _WalkMode]] = []  # followed last, so that real names come first
        while pending or links:
            directory, mode = (pending or links).pop()
            try:
                if not self._is_new(directory):
                    continue
                entries = _entries_of(directory)
            except OSError as error:
                self.errors.append(InputError.from_os_error(directory, error))
                continue
            names = {entry.name for entry in entries}
            if names & IMAGE_MARKS and looks_like_artifact(directory):
                self.artifacts.append(FoundArtifact(directory, mode.root))
                continue
            mode = self._enter(directory, names, mode)
            kept = self._without_ignored(entries, mode)
            mode = self._add_files([entry for entry in kept if entry.is_file], mode)
            for entry in reversed(kept):
                inner = entry.is_directory and self._inner_mode(entry, mode)
                if inner:
                    (links if entry.is_link else pending).append((entry.path, inner))

    def _enter(self, directory: str, names: set[str], mode: _WalkMode) -> _WalkMode:
        if not mode.build_files:
            return mode
        if names & DIRECTORY_MARKS.keys():
            self.found.append(directory)
            if names.isdisjoint(("CMakeLists.txt", "configure")):  # else configured in its sources
                return mode._replace(build_files=False, among_sources=False)
        if names & _SOURCE_TREE_MARKS:
            return mode._replace(filtered=True, among_sources=True)
        if ".git" in names:
            mode = mode._replace(filtered=True)
        if mode.filtered and not mode.among_sources:
            return mode._replace(among_sources=any(map(registry.unread_system, names)))
        return mode

    def _without_ignored(self, entries: list[_Entry], mode: _WalkMode) -> list[_Entry]:
        ignored = self.path_filter.ignored_by_git(mode.root) if mode.filtered else ()
        kept = []
        for entry in entries:
            if entry.path in ignored:
                continue
            if not (self._config.exclude and self._config.excludes(entry.path)):
                kept.append(entry)
            elif entry.is_directory or _is_input(entry):
                self.skipped.append(Skipped(Location(entry.path), EXCLUDED))
        return kept

    def _add_files(self, entries: list[_Entry], mode: _WalkMode) -> _WalkMode:
        names = {entry.name for entry in entries}
        for entry in entries:
            name = entry.name
            is_source = mode.among_sources and name.endswith(_SOURCES)
            if reader := registry.reader_in_walk(name):
                if mode.build_files:
                    self._add_build_file(entry.path, reader, names, mode)
            elif is_source or (mode.filtered and name.startswith(".")):
                continue
            elif looks_like_artifact(entry.path):
                self._add_artifact(FoundArtifact(entry.path, mode.root, mode.among_sources))
            elif not os.access(entry.path, os.R_OK):
                self.errors.append(InputError(entry.path, "permission denied"))
            elif mode.build_files:
                system = registry.unread_system(name)
                if system and system not in mode.unread_systems:
                    self._add_unread(entry.path, system)
                    mode = mode._replace(unread_systems=mode.unread_systems | {system})
        return mode

    def _add_build_file(
        self, path: str, reader: BuildReader, siblings: set[str], mode: _WalkMode
    ) -> None:
        name = posixpath.basename(path)
        preferred = next((each for each in MAKEFILE_NAMES if each in siblings), None)
        if reader.file_suffix:
            self.by_suffix[reader, mode.root].append(path)
        elif name in MAKEFILE_NAMES and siblings & DIRECTORY_MARKS.keys():
            return  # configuring wrote it, and its directory is read as a whole
        elif name in MAKEFILE_NAMES and name != preferred:
            reason = f"make reads {preferred} in its place; name it to audit it"
            self.skipped.append(Skipped(Location(path), reason))
        else:
            self.found.append(path)

    def _add_unread(self, path: str, system: str) -> None:
        advice = registry.UNREAD_SYSTEMS[system][1]
        self.unread.append(Skipped(Location(path), f"{system} files are not read; {advice}"))

    def _add_artifact(self, found: FoundArtifact) -> None:
        if self._is_new(found.path):
            is_foreign = found.among_sources and is_for_windows_or_macos(found.path)
            self.artifacts.append(found._replace(is_foreign=is_foreign))

    def _is_new(self, path: str) -> bool:
        status = os.stat(path)
        # A file's hard links are separate things that ship; a directory has none.
        is_directory = os.path.isdir(path) and status.st_ino
        identity = (status.st_dev, status.st_ino) if is_directory else real_path(path)
        known = identity in self._seen
        self._seen.add(identity)
        return not known

    def _inner_mode(self, entry: _Entry, mode: _WalkMode) -> _WalkMode | None:
        """None for a directory that is left out."""
        if _SCRATCH.search(entry.path):
            return None
        is_hidden = entry.name.startswith(".") and entry.name not in _DEBUG_STORES
        is_vendored = not is_hidden and self.path_filter.is_vendored_directory(entry.path)
        if not mode.filtered:
            return mode._replace(build_files=False) if is_hidden or is_vendored else mode
        if is_hidden:
            return None
        if is_vendored:
            reason = "vendored: audited only as far as the project's build reaches it"
        elif os.path.exists(posixpath.join(entry.path, "pyvenv.cfg")):
            reason = "a virtual environment"
        elif entry.is_link and not _is_under(entry.path, mode.root):
            reason = "a link that leads out of the tree"
        else:
            return mode
        self.skipped.append(Skipped(Location(entry.path), f"{reason}; name it to audit all of it"))
        return None


def _entries_of(directory: str) -> list[_Entry]:
    """Links come last."""
    entries = []
    prefix = directory.rstrip("/") + "/"
    with os.scandir(directory) as listing:
        for found in listing:
            is_link = found.is_symlink()
            # Unlike the entry's own methods, os.path does not raise for a link that loops.
            is_file = os.path.isfile(found) if is_link else found.is_file()
            is_directory = os.path.isdir(found) if is_link else found.is_dir()
            entries.append(_Entry(is_link, found.name, prefix + found.name, is_file, is_directory))
    return sorted(entries)


def _is_input(entry: _Entry) -> bool:
    is_build_file = entry.name in registry.READER_BY_FILE_NAME
    return is_build_file or (entry.is_file and looks_like_artifact(entry.path))


def _is_under(path: str, root: str) -> bool:
    return real_path(path).startswith(real_path(root) + "/")
