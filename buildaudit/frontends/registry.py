"""The readers of build files, one record each. A reader is imported only when a file needs it."""

import importlib
import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Project

MAKEFILE_NAMES = ("GNUmakefile", "makefile", "Makefile")  # in the order that make tries them
_SNIFFED_CHARACTERS = 65536


class BuildReader(NamedTuple):
    """Functions are named as `package.module:function`, below `frontends`."""

    name: str
    read: str  # takes a path and a Request, and returns a Project
    file_names: tuple[str, ...] = ()  # the files that a walk hands to it
    directory_marks: tuple[str, ...] = ()  # a directory that holds one is read as a whole
    name_pattern: str = ""  # these two recognise a file that the user names
    content_pattern: str = ""
    is_source_tree: bool = True  # False for what a configure step or a build left behind
    is_slow: bool = False  # a root is worth a worker process
    can_generate: bool = False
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
    BuildReader(
        "cmake",
        "cmake.project:read_project",
        file_names=("CMakeLists.txt",),
        content_pattern=r"(?im)^\s*(cmake_minimum_required|project|add_executable|add_library)\s*\(",
        is_slow=True,
        can_generate=True,
    ),
    BuildReader(
        "make",
        "make.project:read_project",
        file_names=MAKEFILE_NAMES,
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
    ),
    BuildReader(
        "packaging",
        "packaging.project:read_packaging",
        file_names=("pyproject.toml", "setup.py", "Cargo.toml"),
    ),
)
READER_BY_FILE_NAME = {name: reader for reader in READERS for name in reader.file_names}
DIRECTORY_MARKS = {mark: reader for reader in READERS for mark in reader.directory_marks}
_READER_BY_NAME = {reader.name: reader for reader in READERS}


def reader_for(path: str) -> BuildReader | None:
    """By the file's name or, for one that the user named, by its content."""
    if filesystem.is_dir(path):
        marks = (mark for mark in DIRECTORY_MARKS if filesystem.exists(os.path.join(path, mark)))
        return DIRECTORY_MARKS[next(marks, "CMakeCache.txt")]
    name = os.path.basename(path)
    if name in READER_BY_FILE_NAME:
        return READER_BY_FILE_NAME[name]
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
