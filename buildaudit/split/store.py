"""Filling a build-id tree with all that a debug file needs: dwz and .dwp files, and sources."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from buildaudit.binary.debug_files import build_id_path
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.elf.linkage import Linkage
from buildaudit.binary.source import file_source
from buildaudit.errors import InputError
from buildaudit.model.split import SplitResult
from buildaudit.split import pair, placing, preflight, proof, workspace
from buildaudit.split.attributes import FileAttributes
from buildaudit.split.manifest import Manifest
from buildaudit.split.pair import DebugData
from buildaudit.split.placing import DebugMove
from buildaudit.split.refusal import Refusal, VerificationError
from buildaudit.split.session import Session

FileBeside = Callable[[str], str | None]  # from a path relative to a binary to a file on disk


def file_beside(binary: str, relative: str) -> str | None:
    path = os.path.realpath(os.path.join(os.path.dirname(binary), relative))
    return path if os.path.isfile(path) else None


class StoreWriter:
    """Adds the files of one binary. Each is verified and on disk before it has its name."""

    def __init__(
        self, build_id: str, before: FileAttributes, manifest: Manifest, session: Session
    ) -> None:
        self._build_id, self._before = build_id, before
        self._manifest, self._session = manifest, session
        self._root = session.options.debug_dir or ""
        self._stored = [placing.tree_file(self._root, build_id)]
        self._notes: list[str] = []
        self._new_place = ""  # of the debug file, if its .dwp file needs it to move
        self._copies: list[tuple[str, str]] = []  # a file beside the binary, and its place here

    def finish(self, result: SplitResult) -> SplitResult:
        """Call it once the binary is split: only then may its files be removed from beside it."""
        if self._new_place:
            self._move_debug_file()
        for path, target in self._copies:
            self._mark_if_stored(path, target)
        notes = result.notes
        if any(path.endswith(".dwp") for path in self._stored):
            notes = tuple(note for note in notes if note != preflight.SPLIT_DWARF_NOTE)
        return result._replace(stored=tuple(self._stored), notes=(*notes, *self._notes))

    def note_earlier_debug_file(self, path: str) -> None:
        """An earlier split left it beside the binary."""
        self._copies.append((path, self._stored[0]))

    def add_debug_file(self, debug: DebugData) -> DebugData:
        """Returns the tree's file, which may have other bytes with the same meaning."""
        target = self._stored[0]
        if self._copy(debug.path, target, self._build_id):
            return debug._replace(path=target)
        try:
            proof.prove_debug_file(ElfFile.open(debug.path), ElfFile.open(target))
        except (VerificationError, InputError):
            raise placing.in_the_way(target, "a debug file of it") from None
        return pair.describe(target)

    def add_companions(
        self, debug_path: str, binary: str, names: Sequence[str], beside: FileBeside
    ) -> None:
        """`binary` is a copy to read, `names` are its paths, and `beside` finds files around it."""
        elf, debug = ElfFile.open(binary), ElfFile.open(debug_path)
        shared = self._add_shared_dwarf(*debug.alt_link, beside) if debug.alt_link else None
        self._add_dwp([os.path.basename(name) for name in names], elf, debug, beside)
        if self._session.options.sources:
            from buildaudit.split import sources  # the line-table reader is slow to import

            paths, notes = sources.add(elf, debug, shared, self._before, self._session)
            self._stored += paths
            self._notes += notes

    def _add_shared_dwarf(self, name: str, build_id: str, beside: FileBeside) -> ElfFile | None:
        target = build_id_path(self._root, build_id)
        candidates = self._shared_dwarf_candidates(name, build_id, beside)
        source = next((path for path in candidates if _has_build_id(path, build_id)), None)
        if source is None and not _has_build_id(target, build_id):
            problem = f"shares its DWARF with {name}, which was not found"
            if self._session.options.store or not os.path.isabs(name):
                raise Refusal(f"{problem}; name that file as an input too")
            self._notes.append(f"{problem}, so the tree lacks it")
            return None
        if source and self._copy(source, target, f"{build_id}.dwz"):
            self._mark_if_stored(source, target, is_shared=True)
        elif not _has_build_id(target, build_id):
            raise placing.in_the_way(target, "its shared DWARF file")
        self._stored.append(target)
        return ElfFile.open(source or target)

    def _shared_dwarf_candidates(
        self, name: str, build_id: str, beside: FileBeside
    ) -> Iterator[str]:
        """A package's link names the file as it will be installed, and not as it is staged."""
        yield from filter(None, [beside(name)])
        yield from self._session.inputs_by_build_id.get(build_id, ())

    def _add_dwp(
        self, names: list[str], binary: ElfFile, debug: ElfFile, beside: FileBeside
    ) -> None:
        target = build_id_path(self._root, self._build_id, ".dwp")
        source = next(filter(None, (beside(f"{name}.dwp") for name in names)), None)
        if source and (problem := _dwp_problem(source, debug)):
            self._notes.append(f"gets no .dwp file, as the {names[0]}.dwp beside it {problem}")
            source = None
        if source and not self._copy(source, target, f"{self._build_id}.dwp"):
            raise placing.in_the_way(target, "its .dwp file")
        if source or os.path.exists(target):
            self._stored.append(target)
        if source:
            self._copies.append((source, target))
        if source and not self._session.options.dry_run:
            soname = os.path.basename(Linkage(binary).soname)
            self._link_dwp_by_name(target, [f"{name}.dwp" for name in {*names, soname} if name])

    def _link_dwp_by_name(self, dwp: str, names: list[str]) -> None:
        """gdb looks for it beside the debug file, under the binary's name and by no build-id.

        If another build has that name, the two files go in a directory of their own.
        """
        home = os.path.dirname(dwp)
        with self._workspace(f"{self._build_id[:2]}.names") as space:
            taken = filter(os.path.lexists, (os.path.join(home, name) for name in names))
            if not all(placing.holds(alias, dwp) for alias in taken):
                self._new_place = placing.in_own_directory(self._root, self._build_id)
                home = os.path.dirname(self._new_place)
            for name in names:
                _link(dwp, os.path.join(home, name), space)

    def _move_debug_file(self) -> None:
        """gdb follows the symlink that is left, and looks for the .dwp file where it leads."""
        usual = build_id_path(self._root, self._build_id)
        with self._workspace(f"{self._build_id[:2]}.names") as space:
            _link(usual, self._new_place, space)
            if placing.holds(usual, self._new_place) and placing.is_plain_file(self._new_place):
                symlink = space.new_path()
                os.symlink(os.path.relpath(self._new_place, os.path.dirname(usual)), symlink)
                os.replace(symlink, usual)

    def _copy(self, source: str, target: str, lock: str) -> bool:
        """Returns whether `target` has the bytes of `source`. A file that is there is kept."""
        with self._workspace(lock) as space:
            if os.path.lexists(target):
                if placing.is_plain_file(target) and not self._session.options.dry_run:
                    workspace.sync_with_name(target)  # a killed run may not have
                return source == target or placing.holds(target, source)
            move = DebugMove(space.copy_of(source), target, space)
            if not placing.holds(move.staged, source):
                raise InputError(source, "changed while it was being copied")
            placing.commit([move], "", [], self._before, space, self._manifest, self._session)
        return True

    def _mark_if_stored(self, path: str, target: str, is_shared: bool = False) -> None:
        """Allow `path` to be removed, if `target` is a separate file with its bytes, on disk."""
        if not self._session.options.dry_run:
            if os.path.realpath(path) == os.path.realpath(target) or not placing.holds(
                target, path
            ):
                return
            workspace.sync_with_name(target)
        self._session.mark_stored(path, is_shared)

    def _workspace(self, lock: str) -> AbstractContextManager[workspace.Workspace]:
        return self._session.workspace_for(placing.build_id_lock(self._root, lock))


def _link(file: str, name: str, space: workspace.Workspace) -> None:
    if not os.path.lexists(name):
        workspace.make_directories(os.path.dirname(name))
        space.publish(space.link_or_copy(file), name, replace=False)
        workspace.sync_with_name(name)


def _dwp_problem(path: str, debug: ElfFile) -> str:
    """A build system does not always make the .dwp file again when it links."""
    from buildaudit.binary.elf.dwarf import read_units
    from buildaudit.binary.elf.memory import Memory
    from buildaudit.binary.elf.split_dwarf import package_problem

    return package_problem(file_source(path), [u for u in read_units(Memory(debug)) if u.dwo])


def _has_build_id(path: str, build_id: str) -> bool:
    try:
        elf = ElfFile.open(path)
    except InputError:
        return False
    return build_id in (elf.build_id, elf.supplementary_id)
