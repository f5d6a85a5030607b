"""Works out all that `generate` would change in a project. Nothing is written here."""

import contextlib
import os
import re

from buildaudit import tools
from buildaudit.errors import InputError, ToolError, UsageError
from buildaudit.files import read_text, shown_path
from buildaudit.frontends.generated.builds import CMAKE_FILE, LAUNCHER, MAKE_FILE
from buildaudit.frontends.make.project import read_project as read_make
from buildaudit.frontends.projects import PRESET_FILES
from buildaudit.frontends.registry import MAKEFILE_NAMES, reader_for
from buildaudit.generate import cmake, guide, make, scripts
from buildaudit.generate.draft import Draft, Layout
from buildaudit.model.build import Request
from buildaudit.wording import listed

_CMAKE_LISTS = "CMakeLists.txt"


def plan(
    path: str, *, layout: Layout | None = None, release: str | None = None, force: bool = False
) -> Draft:
    """`path` is a project's directory, or the only build file to add a profiling build to."""
    lists, makefile = _build_files(os.path.abspath(path))
    directory = os.path.dirname(lists or makefile)
    draft = Draft(directory, force=force)
    scripts.add(draft, LAUNCHER)
    # A build that an earlier run added stays, in the guide too, with the options that it had.
    any_lists = lists or _generated_for(draft, CMAKE_FILE, (_CMAKE_LISTS,))
    any_makefile = makefile or _generated_for(draft, MAKE_FILE, MAKEFILE_NAMES)
    if any_lists:
        draft.layout, draft.release = (layout, release) if lists else (None, None)
        _require_top(any_lists)
        cmake.add(draft, any_lists)
    if any_makefile:
        draft.layout = layout if makefile else None
        draft.release = None if lists else release
        project = read_make(any_makefile, Request(every_build=True))
        if not lists or make.compiles_by_itself(project):
            make.add(draft, project)
    guide.add(draft)
    _note_ignored(draft)
    return draft


def _generated_for(draft: Draft, name: str, build_files: tuple[str, ...]) -> str:
    return _first_file(draft.directory, build_files) if scripts.existing(draft, name).text else ""


def _require_top(lists: str) -> None:
    above = os.path.join(os.path.dirname(os.path.dirname(lists)), _CMAKE_LISTS)
    if os.path.isfile(above) and not re.search(r"(?im)^\s*project\s*\(", read_text(lists)):
        raise InputError(lists, f"calls no project(): name the top one, as in {shown_path(above)}")


def _note_ignored(draft: Draft) -> None:
    """Warn if git ignores a new file: `*.cmake` and `.*` are common patterns."""
    paths = "".join(f"{change.path}\0" for change in draft.changes if change.before is None)
    git = ("git", "-c", "core.fsmonitor=false", "check-ignore", "-z", "--stdin")
    with contextlib.suppress(ToolError):
        ignored = tools.run(git, cwd=draft.directory, stdin=paths).stdout.split("\0")[:-1]
        if ignored:
            names = listed([shown_path(path) for path in ignored])
            draft.notes.append(f"git ignores {names}: commit with `git add --force`")


def _build_files(path: str) -> tuple[str, str]:
    """The CMakeLists.txt and the makefile; either may be empty."""
    if not os.path.exists(path):
        raise InputError(path, "no such file or directory")
    directory, name = os.path.split(path)
    if os.path.isdir(path):
        lists = _first_file(path, (_CMAKE_LISTS,))
        makefile = _first_file(path, MAKEFILE_NAMES)
    elif name in (_CMAKE_LISTS, *PRESET_FILES):
        lists, makefile = _first_file(directory, (_CMAKE_LISTS,)), ""
    else:
        reader = reader_for(path)
        lists, makefile = "", path if reader and reader.name == "make" else ""
    if makefile and read_text(makefile).startswith("# CMAKE generated file"):
        if not lists:
            raise UsageError("this is CMake's build directory: name its source directory")
        makefile = ""
    if not lists and not makefile:
        raise InputError(path, f"no CMakeLists.txt or makefile here{_hint(path)}")
    return lists, makefile


def _first_file(directory: str, names: tuple[str, ...]) -> str:
    return next(filter(os.path.isfile, (os.path.join(directory, name) for name in names)), "")


def _hint(path: str) -> str:
    for name in sorted(os.listdir(path)) if os.path.isdir(path) else ():
        if _first_file(os.path.join(path, name), (_CMAKE_LISTS, *MAKEFILE_NAMES)):
            return f"; name a directory that has one, such as {name}/"
    return ""
