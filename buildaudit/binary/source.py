"""A file to read, on disk or inside another, and access to the files beside it."""

import os
import posixpath
from collections.abc import Callable
from functools import partial

from buildaudit.binary.formats import PACKAGE_SUFFIXES
from buildaudit.binary.mapping import map_file
from buildaudit.errors import InputError

Loader = Callable[[], memoryview]
Address = tuple[str, ...]  # a path on disk, then a member's name for each level of archive


class SkippedInput(InputError):
    """Not damage: the file is of a kind that is not read, and is reported as skipped."""


class Source:
    """`load` gives the bytes or raises InputError. It may unpack them, so call it once."""

    def __init__(self, name: str, size: int, load: Loader, archive: "Source | None" = None) -> None:
        self.name = name  # an absolute path, or a member's name in its archive
        self.size = size
        self.load = load
        self.archive = archive
        self.path: str = f"{archive.path}!{name}" if archive else name
        self.address: Address = (*archive.address, name) if archive else (name,)
        self.format: str | None = None  # known once it has been opened
        self.members: dict[str, Source] = {}  # by normal name, once it has been listed
        self.why_skipped = ""  # set for the distribution's files in an image, which --full reads

    @property
    def base_name(self) -> str:
        return posixpath.basename(self.name)

    @property
    def package(self) -> "Source | None":
        """What it ships in: the innermost wheel or the like, or else the outermost archive."""
        outermost = None
        holder = self.archive
        while holder:
            if holder.name.endswith(PACKAGE_SUFFIXES):
                return holder
            if holder.format not in ("ar", "universal", "compressed"):
                outermost = holder
            holder = holder.archive
        return outermost

    def member(self, name: str) -> "Source | None":
        return self.members.get(normal_name(name))

    def beside(self, relative: str) -> "Source | None":
        """The file at `relative` from this one's directory, if there is one."""
        name = posixpath.join(posixpath.dirname(self.name), relative)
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
