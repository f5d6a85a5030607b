"""The entry points: telling whether a file is an artifact, and reading artifacts."""

import os
import re
import stat
from collections.abc import Sequence

from buildaudit.binary.formats import (
    HEAD_BYTES,
    PACKAGE_SUFFIXES,
    TAR_SUFFIXES,
    Format,
    format_inside,
    format_of,
    is_image_directory,
    why_not_read,
)
from buildaudit.binary.mapping import is_blank, map_file
from buildaudit.errors import InputError
from buildaudit.files import absolute_path
from buildaudit.model.progress import Progress, no_progress
from buildaudit.model.reading import Reading, ReadOptions

_LIBRARY_NAME = re.compile(r"\.(so(\.\d+)*|a|dll|pyd|dylib|cubin|fatbin)$")


def looks_like_artifact(path: str) -> bool:
    """Whether `path` is for read_artifacts, which reads it or says why it does not."""
    if has_artifact_format(path):
        return True
    if _LIBRARY_NAME.search(path):  # an empty one is a placeholder, as container runtimes leave
        return is_blank(_head(path) or b"")
    return path.endswith(PACKAGE_SUFFIXES + TAR_SUFFIXES) and os.path.isfile(path)


def has_artifact_format(path: str) -> bool:
    """Whether `path` starts like a binary, or like an archive that could hold one."""
    head = _head(path)
    if head is None:
        return is_image_directory(path)
    kind = _format_at(path, head)
    if kind in (None, "unread"):
        return bool(why_not_read(head, os.path.basename(path)))
    return kind != "pdb"


def is_for_windows_or_macos(path: str) -> bool:
    kind = _format_at(path, _head(path) or b"")
    if kind == "ar":
        from buildaudit.binary.containers.ar import holds_foreign_objects

        return holds_foreign_objects(path)
    return kind in ("pe", "coff", "mach-o", "universal")


def _head(path: str) -> bytes | None:
    """None for what is not a regular file that can be read."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return None
        with open(path, "rb", buffering=0) as file:
            return file.read(HEAD_BYTES)
    except (OSError, ValueError):
        return None


def _format_at(path: str, head: bytes) -> Format | None:
    kind = format_of(head)
    if kind != "compressed":
        return kind
    try:
        return format_inside(map_file(path), path)
    except InputError:
        return None


def read_artifacts(
    paths: Sequence[str], options: ReadOptions, progress: Progress = no_progress
) -> Reading:
    """Read the files and all that they hold, in order. What is damaged goes in `errors`."""
    from buildaudit.binary.schedule import read_files  # a source tree's check never needs it

    if options.debuginfod:
        from buildaudit.binary import debuginfod

        debuginfod.servers()  # having none is an error even if no file needs them
    return read_files([absolute_path(path) for path in paths], options, progress)
