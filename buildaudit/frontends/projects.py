"""Picks the reader for a build file, and reads a tree's files without reading any twice."""

import itertools
import os
import re
import time
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from typing import Literal

from buildaudit import parallel
from buildaudit.errors import BuildauditError, InputError, UsageError
from buildaudit.files import read_text
from buildaudit.frontends.generated import builds as generated
from buildaudit.model.build import Project, Request

Kind = Literal["cmake", "make", "database", "build-directory", "packaging"]

MAKEFILE_NAMES = ("GNUmakefile", "makefile", "Makefile")  # in the order that make tries them
PRESET_FILES = ("CMakePresets.json", "CMakeUserPresets.json")
KIND_BY_NAME: dict[str, Kind] = {
    "CMakeLists.txt": "cmake",
    **dict.fromkeys(MAKEFILE_NAMES, "make"),
    "compile_commands.json": "database",
    "pyproject.toml": "packaging",
    "setup.py": "packaging",
    "Cargo.toml": "packaging",
}
_SECONDS_BEFORE_WORKERS = 0.1  # a tree that is read sooner would not repay them
_BY_CONTENT: tuple[tuple[Kind, str], ...] = (
    ("database", r'\A\s*\[\s*(\]\s*\Z|\{\s*"(directory|command|arguments|file|output)")'),
    ("cmake", r"(?im)^\s*(cmake_minimum_required|project|add_executable|add_library)\s*\("),
    ("make", r"(?m)^[^\s#:][^\n:]*:.*\n(#.*\n)*\t|^-?include \S+\.mk$"),
)


def kind_of(path: str) -> Kind | None:
    """By the file's name or, for one that the user named, by its content."""
    if os.path.isdir(path):
        return "build-directory"
    name = os.path.basename(path)
    if name in KIND_BY_NAME:
        return KIND_BY_NAME[name]
    if name.endswith((".mk", ".mak", ".make")) or name.lower().startswith("makefile"):
        return "make"
    head = read_text(path)[:65536]
    found = (kind for kind, pattern in _BY_CONTENT if re.search(pattern, head))
    return next(found, "database" if name.endswith(".json") else None)


def read_project(path: str, request: Request) -> Project:
    """Each reader is imported only when it is needed."""
    read: Callable[[str, Request], Project]
    match kind_of(path):
        case "cmake":
            from buildaudit.frontends.cmake.project import read_project as read
        case "make":
            from buildaudit.frontends.make.project import read_project as read
        case "database":
            from buildaudit.frontends.build_dir.database import read_compile_database as read
        case "build-directory":
            from buildaudit.frontends.build_dir.build_directory import read_build_directory as read
        case "packaging":
            from buildaudit.frontends.packaging.project import read_packaging as read
        case None:
            raise InputError(path, "not a build file, a compile database or a built file")
    return generated.apply(read(path, request), request)


def read_projects(
    found: Sequence[str], named: Sequence[str], request: Request
) -> tuple[list[Project], list[InputError]]:
    """Read the `named` files, and those `found` by a walk that no other one reaches."""
    paths = sorted({*found, *named}, key=lambda path: (_depth(path), path))
    if request.preset and not any(map(_has_presets, paths)):
        raise UsageError(f"--preset {request.preset}: no CMakeLists.txt with presets was found")
    projects: list[Project] = []
    errors: list[InputError] = []
    reached: set[str] = set()
    unreadable: list[tuple[str, str]] = []  # a root's name, and its directory

    def is_root(path: str) -> bool:
        name = os.path.basename(path)
        orphaned = any(name == root and path.startswith(above) for root, above in unreadable)
        return path in named or not (path in reached or orphaned)

    ahead: dict[str, Project | BuildauditError | None] = {}
    alone_until = time.process_time() + _SECONDS_BEFORE_WORKERS
    for index, path in enumerate(paths):
        if not is_root(path):
            continue
        if path not in ahead and _evaluator(path) and time.process_time() >= alone_until:
            ahead |= _read_ahead([*filter(is_root, paths[index:])], ahead, request)
        project = ahead.pop(path, None) or _outcome(path, request)
        if isinstance(project, InputError):
            errors.append(project)
            unreadable.append((os.path.basename(path), os.path.dirname(path) + os.sep))
            continue
        if isinstance(project, BuildauditError):
            raise project
        # A sibling that was read first may turn out to be a part of this project.
        projects = [
            other
            for other in projects
            if other.root in named
            or other.root not in project.files
            or project.system != other.system
            or _depth(other.root) < _depth(path)
        ]
        projects.append(project)
        if project.covered and not request.every_build:
            request = request._replace(audited={**request.audited, path: project.covered})
        if project.system != "packaging":
            reached |= project.files | project.referenced_files
    return projects, errors


def _outcome(path: str, request: Request) -> Project | BuildauditError:
    try:
        return read_project(path, request if _has_presets(path) else request._replace(preset=None))
    except BuildauditError as error:
        return error


def _read_ahead(
    pending: list[str], done: Container[str], request: Request
) -> dict[str, Project | BuildauditError | None]:
    """Read, on every core, the roots that none above them could turn out to reach."""
    roots = [path for path in _outermost(pending) if path not in done]
    workers = min(parallel.usable_cores(), len(roots))
    if workers < 2:
        return dict.fromkeys(roots)
    jobs = [partial(_outcome, path, request) for path in roots]
    return {roots[index]: outcome for index, outcome in parallel.run_all(jobs, workers)}


def _outermost(paths: list[str]) -> Iterator[str]:
    """The CMake and Make files that have no other of their kind in a directory above."""
    places = {(_evaluator(path), os.path.dirname(path)) for path in paths}
    for path in paths:
        kind = _evaluator(path)
        above = itertools.accumulate(path.split(os.sep)[:-2], lambda top, name: top + os.sep + name)
        if kind and not any((kind, each) in places for each in above):
            yield path


def _evaluator(path: str) -> Kind | None:
    """Files of the other kinds are read sooner than a worker could hand them back."""
    kind = KIND_BY_NAME.get(os.path.basename(path))
    return kind if kind in ("cmake", "make") else None


def _depth(path: str) -> int:
    return path.count(os.sep)


def _has_presets(path: str) -> bool:
    directory, name = os.path.split(path)
    return name == "CMakeLists.txt" and any(
        os.path.isfile(os.path.join(directory, presets)) for presets in PRESET_FILES
    )
