"""The search for debug files that are not where gdb would look.

In order: the run's other inputs, the debug archives beside its wheels, every file and archive
under a --debug-dir, and the user's debuginfod servers.
"""

import contextlib
import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.containers.listing import CONTAINERS, list_members, open_source
from buildaudit.binary.debug_files import DEBUG_ARCHIVE_SUFFIX, DebugKey, DebugPlace
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.source import Address, Source, file_source
from buildaudit.errors import InputError
from buildaudit.files import absolute_path
from buildaudit.model.reading import ReadOptions
from buildaudit.model.split import MANIFEST_NAME, STORE_SOURCES

MAX_INDEXED_FILES = 200_000  # under one debug directory


class DebugSearch(contextlib.ExitStack):
    """Downloads last until it is closed."""

    def __init__(
        self, inputs: Sequence[str], found: Iterable[tuple[DebugKey, Address]], options: ReadOptions
    ) -> None:
        super().__init__()
        self.errors: list[InputError] = []  # from servers
        self._inputs, self._options = inputs, options
        self._index: defaultdict[DebugKey, list[DebugPlace]] = defaultdict(list)
        self._add(found)
        self._unindexed = self._files_to_index()

    def locate(self, keys: set[DebugKey]) -> dict[DebugKey, list[DebugPlace]]:
        """The candidates for each key that has any. Each step is taken only while one lacks."""
        lacking = {key for key in keys if key not in self._index}
        while lacking and (path := next(self._unindexed, None)):
            source = file_source(path)
            found = list(_debug_files_in(source, SizeBudget(source.size)))
            self._add(found)
            # A build-id has one file, but a name may have many, of which only one is right.
            lacking -= {key for key, _ in found if key.build_id}
        if self._options.debuginfod:
            self._download(sorted(key.build_id for key in lacking if key.build_id))
        return {key: self._index[key] for key in keys if key in self._index}

    def _add(self, found: Iterable[tuple[DebugKey, Address]]) -> None:
        for key, address in found:
            self._index[key].append(DebugPlace(address))

    def _files_to_index(self) -> Iterator[str]:
        # auditwheel renames a wheel, and not the debug archive beside it.
        homes = sorted({os.path.dirname(path) for path in self._inputs if path.endswith(".whl")})
        inputs = set(self._inputs)
        for home in homes:
            with contextlib.suppress(OSError):
                paths = (f"{home}/{name}" for name in sorted(os.listdir(home)))
                yield from (
                    p for p in paths if p.endswith(DEBUG_ARCHIVE_SUFFIX) and p not in inputs
                )
        for directory in self._options.debug_dirs:
            yield from itertools.islice(_files_under(directory), MAX_INDEXED_FILES)

    def _download(self, build_ids: list[str]) -> None:
        if not build_ids:
            return
        import tempfile

        from buildaudit.binary import debuginfod

        directory = self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        downloads, errors = debuginfod.download_all(build_ids, directory)
        self.errors += errors
        for build_id, download in downloads.items():
            self._index[DebugKey(build_id)].append(DebugPlace((download.path,), download.url))


def _debug_files_in(source: Source, budget: SizeBudget) -> Iterator[tuple[DebugKey, Address]]:
    """In a debug directory, an unstripped copy of a binary counts as its debug file too."""
    with contextlib.suppress(InputError, OSError):
        data = open_source(source)
        if source.format in CONTAINERS and source.format != "universal":
            for member in list_members(source, data, budget)[0]:
                yield from _debug_files_in(member, budget)
        elif source.format:
            yield DebugKey(name=source.base_name), source.address
        if source.format == "elf":
            elf = ElfFile(data, source.path)
            has_debug_data = elf.section(".symtab") or any(map(elf.debug_section, ("info", "str")))
            if elf.build_id and has_debug_data:
                yield DebugKey(elf.build_id), source.address


def _files_under(directory: str) -> Iterator[str]:
    for parent, directories, names in os.walk(directory):
        # A build-id tree was tried by name already, and a store's sources only repeat it.
        is_store = MANIFEST_NAME in names and ".build-id" in directories
        left_out = {STORE_SOURCES} if is_store else set()
        if parent == directory:
            left_out.add(".build-id")
        directories[:] = sorted(set(directories) - left_out)
        yield from (absolute_path(os.path.join(parent, name)) for name in sorted(names))
