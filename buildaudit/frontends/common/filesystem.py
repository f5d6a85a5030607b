"""The readers' only access to the disk, so that a run can tell exactly what it depended on."""

import os
from collections.abc import Iterator

from buildaudit import files

is_file = os.path.isfile
is_dir = os.path.isdir
is_link = os.path.islink
exists = os.path.exists
real_path = os.path.realpath
read_bytes = files.read_bytes
read_text = files.read_text


def list_dir(directory: str) -> list[str]:
    """The names in it, sorted. One that cannot be listed has none."""
    try:
        return sorted(os.listdir(directory))
    except (OSError, ValueError):
        return []


def walk(top: str) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`: a caller may prune the list of directories, and links are not followed."""
    return os.walk(top)
