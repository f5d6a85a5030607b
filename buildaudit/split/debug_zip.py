"""The zip file of debug files that lies beside a split wheel or tar file."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterable
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from buildaudit.binary.debug_files import debug_archive_path
from buildaudit.errors import InputError
from buildaudit.model.split import SplitResult
from buildaudit.split import pair, placing, workspace, zip_file
from buildaudit.split.manifest import Manifest
from buildaudit.split.pair import DebugData
from buildaudit.split.placing import DebugMove
from buildaudit.split.session import Session
from buildaudit.split.workspace import Workspace

_UNIX = 3


class DebugZipEntry(NamedTuple):
    name: str
    date_time: tuple[int, int, int, int, int, int]
    note: str = ""


class DebugZip(contextlib.ExitStack):
    """The zip that the output is to have, and those that earlier runs left."""

    def __init__(self, source: str, output: str, space: Workspace) -> None:
        super().__init__()
        self.path = debug_archive_path(output)
        self._output, self._space = output, space
        self._earlier: dict[str, zip_file.Archive] = {}
        for path in filter(placing.is_plain_file, {self.path, debug_archive_path(source)}):
            with contextlib.suppress(InputError):  # such a file is refused if it is in the way
                self._earlier[path] = self.enter_context(zip_file.opened(path))
        own = self._earlier.get(self.path)
        self._present = {(name, info.CRC) for name, info in own.members.items()} if own else set()
        self._wanted: dict[str, tuple[DebugZipEntry, DebugData]] = {}
        self._by_member: dict[str, DebugZipEntry] = {}

    def extract(self, member: str, entries: list[DebugZipEntry]) -> list[str]:
        """Copies of the debug files that earlier runs made for a member of that name."""
        return [
            archive.extract(name, self._space.new_path())
            for _, archive in sorted(self._earlier.items(), key=lambda item: item[0] != self.path)
            for name in dict.fromkeys((entries[0].name, f"{member}.debug"))
            if name in archive.members
        ]

    def add(self, member: str, entries: list[DebugZipEntry], debug: DebugData) -> None:
        # The first release named every entry after its member, and such a zip is left as it is.
        if (f"{member}.debug", debug.crc) in self._present and len(entries) == 1:
            entries = [entries[0]._replace(name=f"{member}.debug")]
        self._by_member[member] = entries[0]
        self._wanted |= {entry.name: (entry, debug) for entry in entries}

    def entry_of(self, member: str) -> DebugZipEntry:
        return self._by_member[member]

    def is_stale(self, manifest: Manifest) -> bool:
        """Whether the zip that is there is from an earlier build. Refuses to replace any other."""
        present, wanted = self._present, self._wanted_crcs()
        if not os.path.lexists(self.path) or wanted <= present or (present and present <= wanted):
            return False
        if self.path in self._earlier:
            old = pair.describe(self.path)
            if manifest.lists_debug_file(self._output, self.path, old.size, old.crc):
                return True
        raise placing.in_the_way(self.path, "its debug archive")

    def stage(self, written: Callable[[int], None]) -> list[DebugMove]:
        """Write a new zip and read it back, unless the one that is there lacks nothing."""
        if self._wanted_crcs() <= self._present:
            return []
        staged = self._space.new_path()
        with ZipFile(staged, "x") as output:
            for entry, debug in self._wanted.values():
                info = ZipInfo(entry.name, entry.date_time)
                info.compress_type = ZIP_DEFLATED
                info.create_system, info.external_attr = _UNIX, (stat.S_IFREG | 0o644) << 16
                zip_file.add(output, info, debug.size, zip_file.file_pieces(debug.path), written)
        with zip_file.opened(staged) as result:
            for name in result.members:
                for _ in result.pieces(name):  # which checks the CRC
                    pass
        return [DebugMove(staged, self.path, self._space, os.path.lexists(self.path))]

    def sync(self) -> None:
        workspace.sync_with_name(self.path)

    def mark_if_stored(self, members: Iterable[SplitResult], session: Session) -> None:
        """An earlier run's zip may be removed once the store has every file in it."""
        stored = {(member.debug_size, member.debug_crc) for member in members if member.is_split}
        for path, archive in self._earlier.items():
            if all((info.file_size, info.CRC) in stored for info in archive.members.values()):
                session.mark_stored(path)

    def _wanted_crcs(self) -> set[tuple[str, int]]:
        return {(name, debug.crc) for name, (_, debug) in self._wanted.items()}
