"""Works out all that `generate` would change in a repository. Nothing is written here."""

import contextlib
import dataclasses
import os
import re
import shlex
from collections.abc import Callable, Sequence

from buildaudit import tools
from buildaudit.errors import InputError, ToolError, UsageError
from buildaudit.files import read_text, shown_path
from buildaudit.frontends.common.platform import MAKEFILE_NAMES
from buildaudit.frontends.generated.builds import CMAKE_FILE, MAKE_FILE
from buildaudit.frontends.projects import PRESET_FILES, read_projects
from buildaudit.frontends.registry import reader_for, reader_of
from buildaudit.generate import cmake, commands, guide, make, release, scripts
from buildaudit.generate.draft import Draft, Layout
from buildaudit.model.build import Project, Request
from buildaudit.model.generation import ProfilingBuild
from buildaudit.roles import is_extra_name
from buildaudit.wording import listed

_CMAKE_LISTS = "CMakeLists.txt"
_NOTHING_COMPILED = (
    "found no build here that compiles anything; if a script does the compiling, "
    "run it as `buildaudit build -- COMMAND`"
)


def plan(
    path: str,
    find_build_files: Callable[[str], Sequence[str]],
    *,
    layout: Layout | None = None,
    release: str | None = None,
    force: bool = False,
) -> Draft:
    """`path` is a directory, with all the builds under it, or the only build file to add one to."""
    path = os.path.abspath(path)
    if not os.path.exists(path):
        raise InputError(path, "no such file or directory")
    top = path if os.path.isdir(path) else os.path.dirname(path)
    named = _top_build_files(path)
    draft = Draft(top, layout=layout, release=release, force=force, top=top)
    # A build that an earlier run added stays, in the guide too, with the options that it had.
    found = [*find_build_files(top), *_top_build_files(top)]
    if path != top:
        found = [file for file in found if _was_generated_for(file)]
    projects, errors = read_projects(found, named, Request())
    for error in errors:
        if error.path in named or not projects:
            raise error
        draft.notes.append(f"{shown_path(error.path)} could not be read: {error.cause}")

    chosen = _projects_to_extend(projects, named, top)
    takes_release = named[:1] or [project.root for project in chosen]
    for project in chosen:
        options = dataclasses.replace(
            draft,
            directory=os.path.dirname(project.root),
            builds=[],
            layout=layout if path == top or project.root in named else None,
            release=release if project.root in takes_release or len(chosen) == 1 else None,
        )
        (cmake if project.system == "cmake" else make).add(options, project.root)
        draft.builds += [_seen_from(top, options.directory, build) for build in options.builds]
    if path == top or not draft.builds or any(map(_was_generated_for, named)):
        for directory, build in commands.for_other_systems(top, projects, draft.builds):
            draft.builds.append(_seen_from(top, directory, build))
    if not draft.builds:
        raise InputError(path, _NOTHING_COMPILED)
    if not chosen and (layout or release):
        raise UsageError("--layout and --release apply only to CMake and Make projects")
    if scripts.home(draft) == top:  # else the guide is that of the repository around it
        guide.add(draft)
    _note_ignored(draft)
    return draft


def _top_build_files(path: str) -> list[str]:
    """The CMakeLists.txt and the makefile that `path` is or holds, in that order."""
    directory, name = os.path.split(path)
    if os.path.isdir(path):
        lists, makefile = _first_file(path, (_CMAKE_LISTS,)), _first_file(path, MAKEFILE_NAMES)
    elif name in (_CMAKE_LISTS, *PRESET_FILES):
        lists, makefile = _first_file(directory, (_CMAKE_LISTS,)), ""
    elif name in commands.FILE_NAMES:
        return [path] if name in ("setup.py", "pyproject.toml") else []
    elif (reader := reader_for(path)) and reader.name == "make":
        lists, makefile = "", path
    else:
        raise InputError(path, "not a build file; name the project's directory")
    if makefile and read_text(makefile).startswith("# CMAKE generated file"):
        if not lists:
            raise UsageError("this is CMake's build directory: name its source directory")
        makefile = ""
    if lists:
        _require_top(lists)
    return list(filter(None, (lists, makefile)))


def _first_file(directory: str, names: tuple[str, ...]) -> str:
    return next(filter(os.path.isfile, (os.path.join(directory, name) for name in names)), "")


def _require_top(lists: str) -> None:
    above = os.path.join(os.path.dirname(os.path.dirname(lists)), _CMAKE_LISTS)
    if os.path.isfile(above) and not _calls_project(lists):
        raise InputError(lists, f"calls no project(): name the top one, as in {shown_path(above)}")


def _calls_project(lists: str) -> bool:
    return bool(re.search(r"(?im)^\s*project\s*\(", read_text(lists)))


def _was_generated_for(build_file: str) -> bool:
    directory, name = os.path.split(build_file)
    if name == _CMAKE_LISTS:
        return bool(scripts.existing(directory, CMAKE_FILE).text)
    if not os.path.isfile(build_file) or not scripts.existing(directory, MAKE_FILE).text:
        return False
    return name in MAKEFILE_NAMES or make.includes_generated_file(build_file)


def _projects_to_extend(projects: list[Project], named: list[str], top: str) -> list[Project]:
    """The CMake and Make projects that compile something, less the examples beside a main build."""
    unused = {other.location.path for project in projects for other in project.secondary}
    working = [p for p in projects if reader_of(p).is_source_tree and _may_compile(p, named)]
    has_other_system = bool(commands.builds_in(top, projects, ()))
    has_main_build = has_other_system or any(not _is_extra(project, top) for project in working)
    candidates = [project for project in working if project.system in ("cmake", "make")]
    with_cmake = {os.path.dirname(p.root) for p in candidates if p.system == "cmake"}

    def is_wanted(project: Project) -> bool:
        if _was_generated_for(project.root) or (named == [project.root] and not unused):
            return True
        if project.root in unused or (has_main_build and _is_extra(project, top)):
            return False
        if project.system == "cmake":
            return project.root in named or _calls_project(project.root)
        return os.path.dirname(project.root) not in with_cmake or make.compiles_by_itself(project)

    # A directory has one profile.mk, so only one of its makefiles can have the goal.
    chosen: dict[tuple[bool, str, str], Project] = {}
    for project in sorted(candidates, key=lambda p: _preference(p.root, named)):
        directory = os.path.dirname(project.root)
        if is_wanted(project):
            chosen.setdefault((directory != top, directory, project.system), project)
    return [chosen[key] for key in sorted(chosen)]


def _may_compile(project: Project, named: list[str]) -> bool:
    """The top project has the benefit of the doubt: `make profile` fails if it builds nothing."""
    if release.compiles(project):
        return True
    if project.root not in named:
        return False
    unknowns = (*project.unknowns, *(u for b in project.builds for u in b.unknown_flag_sources))
    is_partly_unknown = any(unknown.could_supply_flags for unknown in unknowns)
    return is_partly_unknown or make.mentions_a_compiler(read_text(project.root))


def _preference(build_file: str, named: list[str]) -> tuple[bool, ...]:
    name = os.path.basename(build_file)
    return build_file not in named, not _was_generated_for(build_file), name not in MAKEFILE_NAMES


def _is_extra(project: Project, top: str) -> bool:
    directories = os.path.relpath(os.path.dirname(project.root), top).split(os.sep)
    return any(map(is_extra_name, directories))


def _seen_from(top: str, directory: str, build: ProfilingBuild) -> ProfilingBuild:
    """Make the commands and paths of a build in `directory` start from `top`."""
    if directory == top:
        return build
    below = os.path.relpath(directory, top)

    def command(text: str) -> str:
        return text and f"(cd {shlex.quote(below)} && {text})"

    def path(text: str) -> str:
        return text and os.path.normpath(os.path.join(below, text))

    return build._replace(
        directory=path(build.directory),
        command=command(build.command),
        release_command=command(build.release_command),
        split_command=command(build.split_command),
        wheel_command=command(build.wheel_command),
        program=path(build.program),
        gpu_program=path(build.gpu_program),
    )


def _note_ignored(draft: Draft) -> None:
    """Warn if git ignores a new file: `*.cmake` and `.*` are common patterns."""
    paths = "".join(f"{change.path}\0" for change in draft.changes if change.before is None)
    git = ("git", "-c", "core.fsmonitor=false", "check-ignore", "-z", "--stdin")
    with contextlib.suppress(ToolError):
        ignored = tools.run(git, cwd=draft.directory, stdin=paths).stdout.split("\0")[:-1]
        if ignored:
            names = listed([shown_path(path) for path in ignored])
            draft.notes.append(f"git ignores {names}: commit with `git add --force`")
