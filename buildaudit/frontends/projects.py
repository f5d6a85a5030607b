"""Reads a tree's build files, each with its reader, without reading any twice."""

import itertools
import posixpath
import time
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from typing import TypeVar

from buildaudit import parallel
from buildaudit.errors import BuildauditError, InputError, UsageError
from buildaudit.frontends import registry
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.generated import builds as generated
from buildaudit.model.build import Project, Request

_Result = TypeVar("_Result")

PRESET_FILES = ("CMakePresets.json", "CMakeUserPresets.json")
_SECONDS_BEFORE_WORKERS = 0.1  # a tree that is read sooner would not repay them


def read_project(path: str, request: Request) -> Project:
    reader = registry.reader_for(path)
    if reader is None:
        raise InputError(path, "not a build file, a compile database or a built file")
    project: Project = registry.load(reader.read)(path, request)
    return generated.apply(project._replace(reader=reader.name), request)


def read_together(
    reader: registry.BuildReader, directory: str, paths: Sequence[str], request: Request
) -> list[Project]:
    """For a reader that takes all the files with one suffix."""
    projects: list[Project] = registry.load(reader.read)(directory, paths, request)
    return [project._replace(reader=reader.name) for project in projects]


def read_projects(
    found: Sequence[str], named: Sequence[str], request: Request
) -> tuple[list[Project], list[InputError]]:
    return read_roots(found, named, request, read_project, lambda project: project)


def read_roots(
    found: Sequence[str],
    named: Sequence[str],
    request: Request,
    read: Callable[[str, Request], _Result],
    project_of: Callable[[_Result], Project],
) -> tuple[list[_Result], list[InputError]]:
    """`read` the `named` files, and those `found` by a walk that no other one reaches."""
    paths = sorted({*found, *named}, key=lambda path: (_depth(path), path))
    if request.preset and not any(map(_has_presets, paths)):
        raise UsageError(f"--preset {request.preset}: no CMakeLists.txt with presets was found")
    results: list[_Result] = []
    errors: list[InputError] = []
    reached: set[str] = set()
    covered: dict[str, frozenset[str]] = {}
    unreadable: list[tuple[str, str]] = []  # a root's name, and its directory

    def is_root(path: str) -> bool:
        name = posixpath.basename(path)
        orphaned = any(name == root and path.startswith(above) for root, above in unreadable)
        return path in named or not (path in reached or orphaned)

    def attempt(path: str) -> _Result | BuildauditError:
        above = {
            root: goals
            for root, goals in covered.items()
            if posixpath.dirname(path).startswith(posixpath.dirname(root) + "/")
        }
        preset = request.preset if _has_presets(path) else None
        try:
            return read(path, request._replace(preset=preset, audited=above))
        except BuildauditError as error:
            return error

    ahead: dict[str, _Result | BuildauditError | None] = {}
    alone_until = time.process_time() + _SECONDS_BEFORE_WORKERS
    for index, path in enumerate(paths):
        if not is_root(path):
            continue
        if path not in ahead and _slow_reader(path) and time.process_time() >= alone_until:
            ahead |= _read_ahead([*filter(is_root, paths[index:])], ahead, attempt)
        result = ahead.pop(path, None) or attempt(path)
        if isinstance(result, InputError):
            errors.append(result)
            unreadable.append((posixpath.basename(path), posixpath.dirname(path) + "/"))
            continue
        if isinstance(result, BuildauditError):
            raise result
        project = project_of(result)
        results = [each for each in results if not _is_part_of(project_of(each), project, named)]
        results.append(result)
        if project.covered and not request.every_build:
            covered[path] = project.covered
        if project.reader != "packaging":  # setup.py does not hide the CMake files that it uses
            reached |= project.files | project.referenced_files
    return results, errors


def _is_part_of(earlier: Project, project: Project, named: Container[str]) -> bool:
    """A sibling that was read first may turn out to belong to a later project."""
    return (
        earlier.root in project.files
        and earlier.root not in named
        and earlier.system == project.system
        and _depth(earlier.root) >= _depth(project.root)
    )


def _read_ahead(
    pending: list[str], done: Container[str], read: Callable[[str], _Result]
) -> dict[str, _Result | None]:
    """Read, on every core, the roots that none above them could turn out to reach."""
    roots = [path for path in _outermost(pending) if path not in done]
    workers = min(parallel.usable_cores(), len(roots))
    if workers < 2:
        return dict.fromkeys(roots)
    jobs = [partial(read, path) for path in roots]
    return {roots[index]: outcome for index, outcome in parallel.run_all(jobs, workers)}


def _outermost(paths: list[str]) -> Iterator[str]:
    """The CMake and Make files that have no other of their kind in a directory above."""
    places = {(_slow_reader(path), posixpath.dirname(path)) for path in paths}
    for path in paths:
        kind = _slow_reader(path)
        above = itertools.accumulate(path.split("/")[:-2], lambda top, name: top + "/" + name)
        if kind and not any((kind, each) in places for each in above):
            yield path


def _slow_reader(path: str) -> str | None:
    """Other readers finish sooner than a worker could hand their result back."""
    reader = registry.reader_in_walk(posixpath.basename(path))
    return reader.name if reader and reader.is_slow else None


def _depth(path: str) -> int:
    return path.count("/")


def _has_presets(path: str) -> bool:
    directory, name = posixpath.split(path)
    return name == "CMakeLists.txt" and any(
        filesystem.is_file(posixpath.join(directory, presets)) for presets in PRESET_FILES
    )
