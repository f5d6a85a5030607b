"""Where a binary's debug file may be."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from functools import partial

from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.containers.listing import list_members
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.source import Source, existing_file
from buildaudit.errors import InputError

SYSTEM_DEBUG_DIR = "/usr/lib/debug"
MAX_INDEXED_FILES = 200_000  # under one debug directory
_MOST_NAMESAKES = 64


class DebugFinder:
    """Yields candidates, the likeliest first, and leaves it to the caller to check them."""

    def __init__(self, debug_dirs: Sequence[str]) -> None:
        self._dirs = [os.path.abspath(directory) for directory in debug_dirs]
        self._zip: tuple[Source, list[InputError]] | None = None
        self._indexes: dict[str, dict[str, list[str]]] = {}
        self._names: tuple[Source | None, dict[str, list[Source]]] = None, {}

    def for_elf(self, binary: Source, build_id: str | None, link: str | None) -> Iterator[Source]:
        seen = {binary.path}  # a debug file in .debug/ may have its binary's name
        for candidate in self._for_elf(binary, build_id, link):
            if candidate and candidate.path not in seen:
                seen.add(candidate.path)
                yield candidate

    def named(self, binary: Source, relative: str) -> Iterator[Source]:
        """A PDB, dSYM or .dwo file: beside the binary, in its archive or in a debug directory."""
        places = (existing_file(os.path.join(directory, relative)) for directory in self._dirs)
        yield from filter(None, (binary.beside(relative), *places))
        yield from self._in_archive(binary, relative)

    def _for_elf(
        self, binary: Source, build_id: str | None, link: str | None
    ) -> Iterator[Source | None]:
        if link:
            yield binary.beside(link)
            yield binary.beside(f".debug/{link}")
        yield from self._for_wheel_member(binary)
        relatives = []
        if build_id:
            relatives.append(f".build-id/{build_id[:2]}/{build_id[2:]}.debug")
            yield from self._in_archive(binary, relatives[0])
        if link and binary.archive:
            yield from self._in_archive(binary, link)
            relatives.append(os.path.join(os.path.dirname(binary.name), link))
        elif link:
            real = os.path.dirname(os.path.realpath(binary.name))  # where a symlink leads
            yield existing_file(os.path.join(real, link))
            yield existing_file(os.path.join(real, ".debug", link))
            relatives.append(os.path.join(real, link).lstrip("/"))
        for directory in (*self._dirs, SYSTEM_DEBUG_DIR):
            yield from (existing_file(os.path.join(directory, name)) for name in relatives)
        for directory in self._dirs:
            yield existing_file(os.path.join(directory, link)) if link else None
            yield from map(existing_file, self._index(directory).get(build_id or "", ()))

    def _for_wheel_member(self, binary: Source) -> Iterator[Source | None]:
        wheel = binary.archive
        if not wheel or wheel.format != "zip":
            return
        name = f"{os.path.splitext(wheel.base_name)[0]}.debug.zip"
        for archive in self.named(wheel, name):
            listed, errors = self._listed(archive)
            yield listed.member(f"{binary.name}.debug")
            if errors and not listed.members:
                yield Source(archive.name, 0, partial(_fail, errors[0]), archive.archive)
        for directory in self._dirs:
            yield existing_file(os.path.join(directory, f"{binary.name.lstrip('/')}.debug"))

    def _listed(self, archive: Source) -> tuple[Source, list[InputError]]:
        # Only the last one is cached, because each holds a file open.
        if not self._zip or self._zip[0].path != archive.path:
            listed = Source(archive.name, archive.size, archive.load, archive.archive)
            listed.format = "zip"
            try:
                self._zip = listed, list_members(listed, listed.load(), SizeBudget(listed.size))[1]
            except InputError as error:
                self._zip = listed, [error]
        return self._zip

    def _in_archive(self, binary: Source, relative: str) -> Iterator[Source]:
        """The members, in any directory of the binary's archive, whose names end so."""
        archive = binary.archive
        if not archive:
            return
        if self._names[0] is not archive:
            self._names = archive, {}
            for member in archive.members.values():
                self._names[1].setdefault(member.base_name, []).append(member)
        for member in self._names[1].get(os.path.basename(relative), ())[:_MOST_NAMESAKES]:
            if f"/{member.name}".endswith(f"/{relative}"):
                yield member

    def _index(self, directory: str) -> dict[str, list[str]]:
        """Every ELF file under a debug directory, whatever its name, by build-id."""
        if directory not in self._indexes:
            index = self._indexes[directory] = {}
            for path in itertools.islice(_files_under(directory), MAX_INDEXED_FILES):
                with contextlib.suppress(InputError):
                    index.setdefault(ElfFile.open(path).build_id or "none", []).append(path)
        return self._indexes[directory]


def _fail(error: InputError) -> memoryview:
    raise error


def _files_under(directory: str) -> Iterator[str]:
    for parent, directories, names in os.walk(directory):
        directories[:] = sorted(name for name in directories if name != ".build-id")
        yield from (os.path.join(parent, name) for name in sorted(names))
