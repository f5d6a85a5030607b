"""Reads a configured build directory: the commands that CMake or Meson generated in it."""

import posixpath

from buildaudit.frontends.build_dir import meson_info
from buildaudit.frontends.build_dir.cache import CACHE_FILE
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Project, Request


def is_build_directory(directory: str) -> bool:
    return _is_cmake(directory) or meson_info.is_configured(directory)


def read_build_directory(directory: str, request: Request) -> Project:
    # Imported here, since every walk of a tree asks `is_build_directory` and few find one.
    if _is_cmake(directory):
        from buildaudit.frontends.build_dir.cmake_directory import read_cmake_directory

        return read_cmake_directory(directory, request)
    from buildaudit.frontends.build_dir.meson_directory import read_meson_directory

    return read_meson_directory(directory, request)


def _is_cmake(directory: str) -> bool:
    return filesystem.is_file(posixpath.join(directory, CACHE_FILE))
