"""A file to read, on disk or inside another, and access to the files beside it."""

import os
import posixpath
from collections.abc import Callable
from functools import partial

from buildaudit.binary.mapping import map_file


class Source:
    """`load` gives the bytes or raises InputError. It may unpack them, so call it once."""

    def __init__(
        self,
        name: str,
        size: int,
        load: Callable[[], memoryview],
        archive: "Source | None" = None,
    ) -> None:
        self.name = name  # an absolute path, or a member's name in its archive
        self.size = size
        self.load = load
        self.archive = archive
        self.path: str = f"{archive.path}!{name}" if archive else name
        self.depth: int = archive.depth + 1 if archive else 0
        self.format: str | None = None  # known once it has been opened
        self.members: dict[str, Source] = {}  # by normal name, once it has been listed

    @property
    def base_name(self) -> str:
        return posixpath.basename(self.name)

    def member(self, name: str) -> "Source | None":
        return self.members.get(normal_name(name))

    def beside(self, relative: str) -> "Source | None":
        """The file at `relative` from this one's directory, if there is one."""
        name = os.path.join(os.path.dirname(self.name), relative)
        if not self.archive:
            return existing_file(name)
        if self.archive.format in ("ar", "universal", "compressed"):  # these hold no directories
            return self.archive.beside(relative)
        return self.archive.member(name)


def normal_name(name: str) -> str:
    return posixpath.normpath(name).lstrip("/")


def file_source(path: str) -> Source:
    """A file on disk. If it cannot be read, loading it says why."""
    try:
        size = os.stat(path).st_size
    except (OSError, ValueError):
        size = 0
    return Source(path, size, partial(map_file, path))


def existing_file(path: str) -> Source | None:
    return file_source(path) if os.path.isfile(path) else None
