"""Splitting a wheel or tar file: its binaries are stripped, and the archive is written again."""

import contextlib
import os
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.mapping import map_file
from buildaudit.model.split import SplitResult
from buildaudit.split import (
    attributes,
    pair,
    placing,
    preflight,
    refusal,
    store,
    tar_file,
    zip_file,
)
from buildaudit.split.attributes import FileAttributes
from buildaudit.split.debug_zip import DebugZip, DebugZipEntry
from buildaudit.split.inputs import SplitJob
from buildaudit.split.manifest import Manifest
from buildaudit.split.pair import Original, SplitPair
from buildaudit.split.placing import DebugMove
from buildaudit.split.refusal import UnsupportedFile
from buildaudit.split.session import Session
from buildaudit.split.wheel_file import Wheel
from buildaudit.split.workspace import Workspace

_MEMBERS_SHARE = 0.3  # of an archive's time; the rest is compression


class PackageFile(Protocol):
    binaries: list[str]
    nested_packages: list[str]
    unpacked_size: int

    def __contains__(self, name: str) -> bool: ...

    def extract(self, name: str, target: str) -> str: ...

    def debug_entries(self, name: str) -> list[DebugZipEntry]:
        """Where in the debug archive a binary's debug file goes, for gdb to find it."""

    def require_unsigned(self) -> None: ...

    def write(
        self, replaced: Mapping[str, str], target: str, written: Callable[[int], None]
    ) -> list[str]:
        """Write it with those members replaced by files, and read it back. Returns notes."""


class _SplitMember(NamedTuple):
    name: str
    result: SplitResult
    made: SplitPair


def split_package(job: SplitJob, manifest: Manifest, session: Session) -> list[SplitResult]:
    source, output = job.names[0]
    if job.kind == "wheel":  # a wheel with nothing to split needs no write permission
        with zip_file.opened(source) as archive:
            _require_binaries(Wheel(archive))
    with contextlib.ExitStack() as held:
        space = held.enter_context(session.workspace_for(output))
        before = attributes.read(source)
        package: PackageFile
        if job.kind == "wheel":
            package = Wheel(held.enter_context(zip_file.opened(source)))
        else:
            package = tar_file.Tarball(source, space.new_path(), session.raise_if_cancelled)
        _require_binaries(package)
        debug_zip = held.enter_context(DebugZip(source, output, space))
        return [_PackageSplitter(job, package, debug_zip, before, space, manifest, session).run()]


def _require_binaries(package: PackageFile) -> None:
    if not (package.binaries or package.nested_packages):
        raise UnsupportedFile("holds no ELF files")


@dataclass
class _PackageSplitter:
    job: SplitJob
    package: PackageFile
    debug_zip: DebugZip
    before: FileAttributes
    space: Workspace
    manifest: Manifest
    session: Session

    def __post_init__(self) -> None:
        self._source, self._output = self.job.names[0]
        self._bytes_to_write = self._bytes_written = 0
        self._replaces_earlier_build = False

    def run(self) -> SplitResult:
        outcomes = self.session.each(self._split_member, self.package.binaries)
        self.session.report_progress(self.job, _MEMBERS_SHARE)
        reason = "is a package inside an archive; split it before it is packed"
        nested = self.package.nested_packages
        outcomes += [SplitResult(f"{self._source}!{name}", "skipped", reason) for name in nested]
        left = tuple(each for each in outcomes if isinstance(each, SplitResult))
        if any(result.status == "failed" for result in left):
            return SplitResult(self._source, "failed", "a member failed", members=left)
        if len(left) < len(outcomes):
            return self._write(outcomes)
        if any(result.status == "refused" for result in left):
            return SplitResult(self._source, "refused", "none of it can be split", members=left)
        error = UnsupportedFile("holds no executables or shared libraries of its own")
        return refusal.result_of_error(self._source, error, self.job.named)._replace(members=left)

    def _split_member(self, name: str) -> _SplitMember | SplitResult:
        path = f"{self._source}!{name}"
        self.session.raise_if_cancelled()
        if self.session.exclusions.excludes_member(self._source, name):
            return SplitResult(path, "skipped", refusal.EXCLUDED)
        try:
            copy = self.package.extract(name, self.space.new_path())
            original = Original(ElfFile(map_file(copy), path), copy)
            made = self._make_pair(name, original)
        except refusal.EXPECTED as error:
            blamed = refusal.unless_bundled(error, f"{os.path.basename(self._source)}!{name}")
            return refusal.result_of_error(path, blamed, named=False)
        result = pair.result(
            path, original.elf, f"{self._output}!{name}", "", made, self.session.options
        )
        if made.stripped != copy:
            os.unlink(copy)
        return _SplitMember(name, result, made)

    def _make_pair(self, name: str, original: Original) -> SplitPair:
        elf, options = original.elf, self.session.options
        preflight.require_linked_program(elf)
        earlier = self.debug_zip.extract(name, self.package.debug_entries(name))
        in_tree = placing.in_tree(elf, options)
        beside = (self._file_beside(name, place) for place in pair.linked_places(elf))
        if linked := pair.linked_debug_file(elf, [*earlier, *filter(None, beside)], in_tree):
            preflight.require_movable_debug_file(elf, options)
            return SplitPair(original.copy, len(elf.data), linked)
        preflight.require_splittable(elf, options)
        preflight.require_movable_debug_file(elf, options)
        attributes.require_no_signature_beside(name, self.package.__contains__)
        reusable = in_tree if options.store else earlier
        sound = (pair.sound_debug_file(original, path, self.session) for path in reusable)
        link_name, spaces = f"{posixpath.basename(name)}.debug", (self.space, self.space)
        existing = next(filter(None, sound), None)
        return pair.make_pair(original, link_name, existing, spaces, self.session)

    def _write(self, outcomes: list[_SplitMember | SplitResult]) -> SplitResult:
        members = [each for each in outcomes if isinstance(each, _SplitMember)]
        stripped = {name: made.stripped for name, _, made in members if made.tool}
        if stripped:
            self.package.require_unsigned()
            if self._source == self._output:
                attributes.require_replaceable(self._source, self.before)
        self._bytes_to_write = self.package.unpacked_size
        new_package, moves = pair.run_both(
            self._bytes_to_write,
            lambda: self._stage_package(stripped),
            lambda: self._stage_debug_zip(members),
        )
        staged, notes = new_package
        if self._replaces_earlier_build:
            notes.append(placing.REPLACED_NOTE)
        names = placing.outputs_to_write(self.job.names, staged, self.manifest)
        is_new = bool(stripped and names)
        result = SplitResult(
            self._source,
            "split" if is_new else "already-split",
            output=self._output,
            size_before=self.before.status.st_size if stripped else None,
            size_after=os.path.getsize(staged),
            notes=tuple(notes) if is_new else (),
            members=tuple(self._finish_member(each, is_new) for each in outcomes),
        )
        if self.session.options.store:
            result = result._replace(debug_size=sum(made.debug.size for _, _, made in members))
            self.debug_zip.mark_if_stored(result.members, self.session)
        else:
            _, size, crc = pair.describe(moves[0].staged if moves else self.debug_zip.path)
            result = result._replace(debug_file=self.debug_zip.path, debug_size=size, debug_crc=crc)
        placing.commit(moves, staged, names, self.before, self.space, self.manifest, self.session)
        return result

    def _stage_debug_zip(self, members: list[_SplitMember]) -> list[DebugMove]:
        if self.session.options.store:
            return []
        for name, _, made in members:
            self.debug_zip.add(name, self.package.debug_entries(name), made.debug)
        self._replaces_earlier_build = self.debug_zip.is_stale(self.manifest)
        moves = self.debug_zip.stage(self._count_written)
        if not (moves or self.session.options.dry_run):
            self.debug_zip.sync()  # a killed run may not have
        return moves

    def _stage_package(self, stripped: dict[str, str]) -> tuple[str, list[str]]:
        if not stripped:
            in_place = self._source == self._output
            return self._source if in_place else self.space.copy_of(self._source), []
        staged = self.space.new_path()
        return staged, self.package.write(stripped, staged, self._count_written)

    def _finish_member(self, member: _SplitMember | SplitResult, is_new: bool) -> SplitResult:
        """Put its debug file in the build-id tree, if there is one, and say where that file is."""
        if isinstance(member, SplitResult):
            return member
        name, result, made = member
        if made.tool and not is_new:  # the output that an earlier run wrote is the same
            result = result._replace(status="already-split", notes=())
        if self.session.options.debug_dir:
            writer = store.StoreWriter(
                result.build_id or "", self.before, self.manifest, self.session
            )
            stored = writer.add_debug_file(made.debug)
            beside = partial(self._file_beside, name)
            writer.add_companions(made.debug.path, made.stripped, [name], beside)
            result = writer.finish(result)
            if self.session.options.store:
                result = result._replace(
                    debug_file=stored.path, debug_size=stored.size, debug_crc=stored.crc
                )
        if not self.session.options.store:
            entry = self.debug_zip.entry_of(name)
            notes = (*result.notes, entry.note) if entry.note and is_new else result.notes
            result = result._replace(debug_file=f"{self.debug_zip.path}!{entry.name}", notes=notes)
        return result

    def _file_beside(self, member: str, relative: str) -> str | None:
        name = posixpath.normpath(posixpath.join(posixpath.dirname(member), relative))
        if name.lstrip("/") in self.package:
            return self.package.extract(name.lstrip("/"), self.space.new_path())
        return store.file_beside(self._source, relative)

    def _count_written(self, size: int) -> None:
        self.session.raise_if_cancelled()
        self._bytes_written += size
        share = min(self._bytes_written / max(self._bytes_to_write, 1), 1)
        self.session.report_progress(self.job, _MEMBERS_SHARE + share * (1 - _MEMBERS_SHARE))
