"""The readers' only access to the disk, so that a run can tell exactly what it depended on."""

import os
import posixpath
from collections.abc import Iterator

from buildaudit import files
from buildaudit.observations import observed


def _names_in(directory: str) -> list[str]:
    """The names in it, sorted. One that cannot be listed has none."""
    try:
        return sorted(os.listdir(directory))
    except (OSError, ValueError):
        return []


def _subdirectories_and_files(directory: str) -> tuple[list[str], list[str]]:
    _, directories, names = next(os.walk(directory), ("", [], []))
    return sorted(directories), sorted(names)


is_file = files.is_file
is_dir = observed("is_dir", os.path.isdir)
is_link = observed("is_link", os.path.islink)
exists = observed("exists", os.path.exists)
real_path = observed("real_path", files.real_path)
list_dir = observed("list_dir", _names_in)
read_bytes = files.read_bytes
read_text = files.read_text
_scan = observed("scan", _subdirectories_and_files)


def walk(top: str) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`: a caller may prune the list of directories, and links are not followed."""
    pending = [top] if is_dir(top) else []
    while pending:
        directory = pending.pop()
        directories, names = _scan(directory)
        yield directory, directories, names
        below = (posixpath.join(directory, name) for name in reversed(directories))
        pending += [path for path in below if not is_link(path)]
