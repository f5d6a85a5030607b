"""Where a binary's debug file may be.

First come the places that gdb would try. What is in none of them is recorded as lacking; the run
then searches for it by build-id (see debug_search), and reads that binary again.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from buildaudit.binary.containers.listing import ArchiveCache
from buildaudit.binary.source import Address, Source, existing_file
from buildaudit.errors import InputError
from buildaudit.files import absolute_path, real_path

SYSTEM_DEBUG_DIR = "/usr/lib/debug"
DEBUG_ARCHIVE_SUFFIX = ".debug.zip"
_MOST_NAMESAKES = 64


class DebugKey(NamedTuple):
    """What a debug file is looked for by. A .dwo file or PDB has only its base name."""

    build_id: str = ""
    name: str = ""


class DebugPlace(NamedTuple):
    address: Address
    url: str = ""  # where it was downloaded from


def build_id_path(debug_dir: str, build_id: str, suffix: str = ".debug") -> str:
    return posixpath.join(debug_dir, ".build-id", build_id[:2], build_id[2:] + suffix)


def debug_archive_path(archive: str) -> str:
    """Where `split` puts the debug files of a wheel or tar file."""
    stem, suffix = posixpath.splitext(archive)
    return (stem if suffix in (".whl", ".zip") else archive) + DEBUG_ARCHIVE_SUFFIX


class DebugFinder:
    """Yields candidates, the likeliest first. The caller checks them, and stops at a sound one."""

    def __init__(self, debug_dirs: Sequence[str]) -> None:
        self.archives = ArchiveCache()
        self.lacking: set[DebugKey] = set()  # searches that ran out of candidates
        self.located: defaultdict[DebugKey, list[DebugPlace]] = defaultdict(list)
        self._dirs = [absolute_path(directory) for directory in debug_dirs]
        self._names: tuple[Source | None, dict[str, list[Source]]] = None, {}

    def for_elf(self, binary: Source, build_id: str | None, link: str | None) -> Iterator[Source]:
        seen = {binary.path}  # a debug file in .debug/ may have its binary's name
        for candidate in self._for_elf(binary, build_id, link):
            if candidate and candidate.path not in seen:
                seen.add(candidate.path)
                yield candidate

    def by_build_id(self, binary: Source, build_id: str) -> Iterator[Source]:
        """The debug file with this build-id: the binary's own, or a dwz file that it uses."""
        yield from self._in_build_id_trees(binary, build_id, ".debug")
        yield from self._located(DebugKey(build_id))

    def for_dwp(self, binary: Source, build_id: str | None) -> Iterator[Source]:
        if build_id:
            yield from self._in_build_id_trees(binary, build_id, ".dwp")
        yield from self.named(binary, f"{binary.base_name}.dwp")

    def named(self, binary: Source, relative: str) -> Iterator[Source]:
        """A PDB, dSYM or .dwo file, which is known by the end of its path."""
        yield from self._nearby(binary, relative)
        for candidate in self._located(DebugKey(name=posixpath.basename(relative))):
            if _ends_with(candidate, relative):
                yield candidate

    def _for_elf(
        self, binary: Source, build_id: str | None, link: str | None
    ) -> Iterator[Source | None]:
        if link:
            yield binary.beside(link)
            yield binary.beside(f".debug/{link}")
        if link and not binary.archive:
            real = posixpath.dirname(real_path(binary.name))  # where a symlink leads
            yield existing_file(posixpath.join(real, link))
            yield existing_file(posixpath.join(real, ".debug", link))
        yield from self._in_debug_archive(binary)
        if build_id:
            yield from self._in_build_id_trees(binary, build_id, ".debug")
        if link:
            yield from self._in_archive(binary, link)
            name = binary.name if binary.archive else real_path(binary.name)
            home = posixpath.dirname(name).lstrip("/")
            for directory in (*self._dirs, SYSTEM_DEBUG_DIR):
                yield existing_file(posixpath.join(directory, home, link))
            yield from (existing_file(posixpath.join(directory, link)) for directory in self._dirs)
        if build_id or link:
            yield from self._located(DebugKey(build_id) if build_id else DebugKey(name=link or ""))

    def _in_build_id_trees(self, binary: Source, build_id: str, suffix: str) -> Iterator[Source]:
        yield from self._in_archive(binary, f".build-id/{build_id[:2]}/{build_id[2:]}{suffix}")
        for directory in (*self._dirs, SYSTEM_DEBUG_DIR):
            if found := existing_file(build_id_path(directory, build_id, suffix)):
                yield found

    def _nearby(self, binary: Source, relative: str) -> Iterator[Source]:
        places = (existing_file(posixpath.join(directory, relative)) for directory in self._dirs)
        yield from filter(None, (binary.beside(relative), *places))
        yield from self._in_archive(binary, relative)

    def _in_debug_archive(self, binary: Source) -> Iterator[Source | None]:
        package = binary.archive
        if not package or package.format not in ("zip", "tar"):
            return
        name = f"{binary.name.lstrip('/')}.debug"
        for archive in self._nearby(package, debug_archive_path(package.base_name)):
            listed, errors = self.archives.listed(archive)
            yield listed.member(name)
            if errors and not listed.members:
                yield Source(archive.name, 0, partial(_fail, errors[0]), archive.archive)
        yield from (existing_file(posixpath.join(directory, name)) for directory in self._dirs)

    def _in_archive(self, binary: Source, relative: str) -> Iterator[Source]:
        """The members, in any directory of the binary's archive, whose names end so."""
        archive = binary.archive
        if not archive:
            return
        if self._names[0] is not archive:
            self._names = archive, {}
            for member in archive.members.values():
                self._names[1].setdefault(member.base_name, []).append(member)
        namesakes = self._names[1].get(posixpath.basename(relative), [])[:_MOST_NAMESAKES]
        yield from (member for member in namesakes if _ends_with(member, relative))

    def _located(self, key: DebugKey) -> Iterator[Source]:
        for address, url in self.located.get(key, [])[:_MOST_NAMESAKES]:
            if source := self.archives.at(address):
                yield Source(url, source.size, source.load) if url else source
        self.lacking.add(key)


def _ends_with(source: Source, relative: str) -> bool:
    return f"/{source.name}".endswith(f"/{relative}")


def _fail(error: InputError) -> memoryview:
    raise error
