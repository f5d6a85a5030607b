"""The readers of build files, one record each. A reader is imported only when a file needs it."""

import importlib
import posixpath
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.platform import MAKEFILE_NAMES
from buildaudit.model.build import Project

ANY_BUILD_COMMAND = "YOUR-BUILD-COMMAND"
_SNIFFED_CHARACTERS = 65536
# After `Makefile.`, these mark a template, a document, a copy or a part of another makefile.
_NOT_MAKEFILES = (
    "am|in|PL|template|tmpl|example|sample|txt|md|rst|html|py|pl|sh|[ch]|cmake|json|ya?ml|bak|old"
    "|orig|rej|patch|diff|swp|inc|include|deps?|depend|common|rules?|defs?|defines|conf|config"
    "|vars|local"
)
_SUFFIXED_MAKEFILE = rf"(?:GNUm|[Mm])akefile[._-](?!(?:.*\.)?(?:{_NOT_MAKEFILES})$)[\w.+-]+"


class BuildReader(NamedTuple):
    """Functions are named as `package.module:function`, below `frontends`."""

    name: str
    read: str  # takes a path and a Request, and returns a Project
    file_names: tuple[str, ...] = ()  # the files that a walk hands to it
    walk_pattern: str = ""  # and those whose names match this
    # A walk hands it all the files with this suffix at once: `read` then takes the directory, the
    # paths and a Request, and returns a list of Projects.
    file_suffix: str = ""
    directory_marks: tuple[str, ...] = ()  # a directory that holds one is read as a whole
    name_pattern: str = ""  # these two recognise a file that the user names
    content_pattern: str = ""
    is_source_tree: bool = True  # False for what a configure step or a build left behind
    is_general: bool = True  # False if it cannot be another way to build a C or C++ project
    is_slow: bool = False  # a root is worth a worker process
    can_generate: bool = False
    build_command: str = ANY_BUILD_COMMAND  # for advice to run it under `buildaudit build`
    suggest_fix: str = ""  # takes a FixRequest, and yields Fixes, the best first


READERS = (
    BuildReader(
        "compile-database",
        "build_dir.database:read_compile_database",
        file_names=("compile_commands.json",),
        name_pattern=r".*\.json",
        content_pattern=r'\A\s*\[\s*(\]\s*\Z|\{\s*"(directory|command|arguments|file|output)")',
        is_source_tree=False,
    ),
    BuildReader(  # before cmake and make, whose patterns a log may match too
        "build-log",
        "build_dir.build_log:read_build_log",
        name_pattern=r".*\.log",
        content_pattern=r"(?m)Entering directory [`']/|^[ \t]*\[[ \d]+(%|/\d+)\] "
        r"|^libtool: compile:|^(\+ )?[\w./-]*(cc|\+\+|clang|fortran)[\d.-]* [^$\n=]*-[co] ",
        is_source_tree=False,
    ),
    BuildReader(
        "cmake",
        "cmake.project:read_project",
        file_names=("CMakeLists.txt",),
        suggest_fix="cmake.fixes:suggest_fix",
        build_command="sh -c 'cmake -B build && cmake --build build'",
        content_pattern=r"(?im)^[ \t]*(cmake_minimum_required|project|add_executable|add_library)"
        r"\s*\(",
        is_slow=True,
        can_generate=True,
    ),
    BuildReader(
        "make",
        "make.project:read_project",
        file_names=MAKEFILE_NAMES,
        walk_pattern=_SUFFIXED_MAKEFILE,
        build_command="make",
        suggest_fix="make.fixes:suggest_fix",
        name_pattern=r"(?i:makefile).*|.*\.(mk|mak|make)",
        content_pattern=r"(?m)^[^\s#:][^\n:]*:.*\n(#.*\n)*\t|^-?include \S+\.mk$",
        is_slow=True,
        can_generate=True,
    ),
    BuildReader(
        "build-directory",
        "build_dir.build_directory:read_build_directory",
        directory_marks=("CMakeCache.txt", "meson-info"),
        is_source_tree=False,
        suggest_fix="build_dir.fixes:suggest_fix",
    ),
    BuildReader(
        "autotools",
        "build_dir.autotools_directory:read_autotools_directory",
        directory_marks=("config.status",),
        is_source_tree=False,
        build_command="make",
        suggest_fix="build_dir.fixes:suggest_fix",
    ),
    BuildReader(
        "ninja",
        "build_dir.ninja_build:read_ninja_file",
        file_names=("build.ninja",),
        name_pattern=r".*\.ninja",
        is_source_tree=False,
        build_command="ninja",
        suggest_fix="build_dir.fixes:suggest_fix",
    ),
    BuildReader("recorded", "", is_source_tree=False),  # `buildaudit build` makes these projects
    BuildReader(
        "packaging",
        "packaging.project:read_packaging",
        file_names=("pyproject.toml", "setup.py"),
        build_command="pip install .",
        suggest_fix="packaging.fixes:suggest_fix",
    ),
    BuildReader(
        "cargo",
        "cargo.project:read_manifest",
        file_names=("Cargo.toml",),
        is_general=False,
        build_command="cargo build --release",
        suggest_fix="cargo.fixes:suggest_fix",
    ),
    BuildReader(
        "jit",
        "jit.project:read_jit",
        file_suffix=".py",
        is_general=False,
        build_command="python YOUR-PROGRAM",
        suggest_fix="jit.fixes:suggest_fix",
    ),
)
READER_BY_FILE_NAME = {name: reader for reader in READERS for name in reader.file_names}
DIRECTORY_MARKS = {mark: reader for reader in READERS for mark in reader.directory_marks}
_READER_BY_NAME = {reader.name: reader for reader in READERS}

_OBSERVE = "run the build under `buildaudit build --observe`"
# Build systems whose files are not read: their names, and what to audit instead.
UNREAD_SYSTEMS = {
    "Meson": (r"meson\.build", f"check a directory that `meson setup` made, or {_OBSERVE}"),
    "Autotools": (r"configure\.(ac|in)", f"check a configured directory, or {_OBSERVE}"),
    "Bazel": (
        r"(MODULE|BUILD|WORKSPACE)\.bazel|BUILD|WORKSPACE",
        "check the built files, or a compile database, which hedron_compile_commands can write",
    ),
    "SCons": ("SConstruct", _OBSERVE),
    "Waf": ("wscript", _OBSERVE),
    "GN": (r"BUILD\.gn", "check the directory that `gn gen` made"),
    "Buck": ("BUCK", "check the built files"),
    "xmake": (r"xmake\.lua", _OBSERVE),
    "Premake": (r"premake\d\.lua", "check the makefiles that it writes"),
    "qmake": (r".+\.pro", "check the makefiles that it writes"),
    "Zig": (r"build\.zig", "check the built files"),
    "Go": (r"go\.mod", "check the built files"),
    "GYP": (r".+\.gyp", _OBSERVE),
    "B2": (r"Jamroot(\.jam)?", _OBSERVE),
    "Visual Studio": (r".+\.(sln|vcxproj)", "check the built files"),
    "Build script": (r"(build|compile|make)\.sh", _OBSERVE),
}
_UNREAD_NAMES = re.compile(
    "|".join(f"(?P<_{index}>{names})" for index, (names, _) in enumerate(UNREAD_SYSTEMS.values()))
)


def reader_in_walk(name: str) -> BuildReader | None:
    """The reader of a file that a walk comes upon."""
    if name in READER_BY_FILE_NAME:
        return READER_BY_FILE_NAME[name]
    for reader in READERS:
        if reader.file_suffix and name.endswith(reader.file_suffix):
            return reader
        if reader.walk_pattern and re.fullmatch(reader.walk_pattern, name):
            return reader
    return None


def unread_system(name: str) -> str | None:
    """The build system of a file that no reader reads."""
    match = _UNREAD_NAMES.fullmatch(name)
    return list(UNREAD_SYSTEMS)[int(match.lastgroup[1:])] if match and match.lastgroup else None


def reader_for(path: str) -> BuildReader | None:
    """By the file's name or, for one that the user named, by its content."""
    if filesystem.is_dir(path):
        marks = (mark for mark in DIRECTORY_MARKS if filesystem.exists(posixpath.join(path, mark)))
        return DIRECTORY_MARKS[next(marks, "CMakeCache.txt")]
    name = posixpath.basename(path)
    if walked := reader_in_walk(name):
        return walked
    for reader in READERS:
        if reader.name_pattern and re.fullmatch(reader.name_pattern, name):
            return reader
    head = filesystem.read_text(path)[:_SNIFFED_CHARACTERS]
    by_content = (r for r in READERS if r.content_pattern and re.search(r.content_pattern, head))
    return next(by_content, None)


def reader_of(project: Project) -> BuildReader:
    return _READER_BY_NAME[project.reader or project.system]


def load(function: str) -> Callable[..., Any]:
    module, _, name = function.partition(":")
    loaded: Callable[..., Any] = getattr(importlib.import_module(f"{__package__}.{module}"), name)
    return loaded
