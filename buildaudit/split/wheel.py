"""Splitting a wheel: its binaries are stripped, and their debug files go in a zip beside it."""

import contextlib
import os
import posixpath
from dataclasses import dataclass
from typing import NamedTuple

from buildaudit.binary.elf.constants import ELF_MAGIC
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.mapping import map_file
from buildaudit.errors import InputError
from buildaudit.model.split import SplitResult
from buildaudit.split import attributes, pair, placing, preflight, refusal, wheel_file, workspace
from buildaudit.split.attributes import FileAttributes
from buildaudit.split.inputs import DEBUG_ARCHIVE_SUFFIX, WHEEL_SUFFIX, SplitJob
from buildaudit.split.manifest import Manifest
from buildaudit.split.pair import Original, SplitPair
from buildaudit.split.placing import DebugMove
from buildaudit.split.proof import prove_debug_file
from buildaudit.split.refusal import AlreadyStripped, Refusal, UnsupportedFile, VerificationError
from buildaudit.split.session import Session
from buildaudit.split.wheel_file import Archive
from buildaudit.split.workspace import Workspace
from buildaudit.wording import counted, listed

_SIGNATURE_SUFFIXES = (".jws", ".p7s")
_MEMBERS_SHARE = 0.3  # of a wheel's time; the rest is compression


class _Member(NamedTuple):
    name: str
    result: SplitResult
    made: SplitPair | None = None


def debug_archive_path(wheel: str) -> str:
    return wheel.removesuffix(WHEEL_SUFFIX) + DEBUG_ARCHIVE_SUFFIX


def split_wheel(job: SplitJob, manifest: Manifest, session: Session) -> list[SplitResult]:
    source, output = job.names[0]
    with wheel_file.opened(source) as wheel:  # a first look needs no right to write
        _binaries_in(wheel)
    with contextlib.ExitStack() as held:
        space = held.enter_context(session.workspace_for(output))
        before = attributes.read(source)
        wheel = held.enter_context(wheel_file.opened(source))
        archives = {}
        for path in filter(placing.is_plain_file, map(debug_archive_path, (output, source))):
            with contextlib.suppress(InputError):  # such a file is refused if it is in the way
                archives[path] = held.enter_context(wheel_file.opened(path))
        return [_WheelSplitter(job, wheel, archives, before, space, manifest, session).run()]


def _binaries_in(wheel: Archive) -> list[str]:
    wheel_file.record_name(wheel)
    names = [name for name in wheel.members if wheel.head(name, len(ELF_MAGIC)) == ELF_MAGIC]
    if not names:
        raise UnsupportedFile("holds no ELF files")
    return names


@dataclass
class _WheelSplitter:
    """One wheel. `archives` are the debug archives that are there, beside it or its output."""

    job: SplitJob
    wheel: Archive
    archives: dict[str, Archive]
    before: FileAttributes
    space: Workspace
    manifest: Manifest
    session: Session

    def __post_init__(self) -> None:
        self._source, self._output = self.job.names[0]
        self._archive_path = debug_archive_path(self._output)
        self._bytes_to_write = self._bytes_written = 0

    def run(self) -> SplitResult:
        members = self.session.each(self._split_member, _binaries_in(self.wheel))
        self.session.report_progress(self.job, _MEMBERS_SHARE)
        pairs = {member.name: member.made for member in members if member.made}
        results = tuple(member.result for member in members)
        if pairs and not any(result.status == "failed" for result in results):
            return self._write(pairs, results)
        left = tuple(result for result in results if not result.is_split)
        if any(result.status == "failed" for result in left):
            return SplitResult(self._source, "failed", "a member failed", members=left)
        if all(result.status == "skipped" for result in left):
            raise UnsupportedFile("holds no executables or shared libraries of its own")
        return SplitResult(self._source, "refused", "none of it can be split", members=left)

    def _split_member(self, name: str) -> _Member:
        path = f"{self._source}!{name}"
        self.session.raise_if_cancelled()
        try:
            copy = self.wheel.extract(name, self.space.new_path())
            original = Original(ElfFile(map_file(copy), path), copy)
            made = self._make(name, original)
        except refusal.EXPECTED as error:
            # What auditwheel copied in from the system is not the project's to keep symbols for.
            if isinstance(error, AlreadyStripped) and posixpath.dirname(name).endswith(".libs"):
                error = UnsupportedFile("is a bundled library that came stripped")
            return _Member(name, refusal.result_of_error(path, error, named=False))
        places = f"{self._output}!{name}", f"{self._archive_path}!{name}.debug"
        result = pair.result(path, original.elf, *places, made)
        os.unlink(copy)
        return _Member(name, result, made)

    def _make(self, name: str, original: Original) -> SplitPair:
        preflight.require_linked_program(original.elf)
        earlier = [
            archive.extract(f"{name}.debug", self.space.new_path())
            for archive in self.archives.values()
            if f"{name}.debug" in archive.members
        ]
        elf, options = original.elf, self.session.options
        if linked := pair.linked_debug_file(elf, [*earlier, *placing.in_tree(elf, options)]):
            preflight.require_movable_debug_file(elf, options)
            return SplitPair(original.copy, len(elf.data), linked)
        preflight.require_splittable(elf, options)
        preflight.require_movable_debug_file(elf, options)
        attributes.require_no_signature_beside(name, self.wheel.members.__contains__)
        sound = (pair.sound_debug_file(original, path, self.session) for path in earlier)
        link_name, spaces = f"{posixpath.basename(name)}.debug", (self.space, self.space)
        existing = next(filter(None, sound), None)
        return pair.make_pair(original, link_name, existing, spaces, self.session)

    def _write(self, pairs: dict[str, SplitPair], members: tuple[SplitResult, ...]) -> SplitResult:
        stripped = {name: made.stripped for name, made in pairs.items() if made.tool}
        if stripped:
            self._require_unsigned()
        self._bytes_to_write = sum(made.debug.size for made in pairs.values()) + sum(
            pairs[name].size if name in pairs else info.file_size
            for name, info in self.wheel.members.items()
        )
        is_stale = self._archive_is_stale(pairs)
        new_wheel, archive = pair.run_both(
            self._bytes_to_write,
            lambda: self._stage_wheel(stripped),
            lambda: self._stage_archive(pairs, must_write=bool(stripped)),
        )
        staged, notes = new_wheel
        notes += [placing.REPLACED_NOTE] if is_stale else []
        moves = []
        if self.space.has(archive):
            replace = os.path.lexists(self._archive_path)
            moves.append(DebugMove(archive, self._archive_path, self.space, replace))
        names = placing.outputs_to_write(self.job.names, staged, self.manifest)
        debug = pair.describe(archive)
        size_after = os.path.getsize(staged)
        self._add_to_tree(members, pairs)
        placing.commit(moves, staged, names, self.before, self.space, self.manifest, self.session)
        is_new = bool(stripped and names)
        return SplitResult(
            self._source,
            "split" if is_new else "already-split",
            output=self._output,
            debug_file=self._archive_path,
            size_before=self.before.status.st_size if stripped else None,
            size_after=size_after,
            debug_size=debug.size,
            debug_crc=debug.crc,
            notes=tuple(notes) if is_new else (),
            members=members if is_new else tuple(map(_as_already_split, members)),
        )

    def _require_unsigned(self) -> None:
        record = wheel_file.record_name(self.wheel)
        for suffix in _SIGNATURE_SUFFIXES:
            if record + suffix in self.wheel.members:
                raise Refusal(f"is signed by its RECORD{suffix}; split before signing")
        if self._source == self._output:
            attributes.require_replaceable(self._source, self.before)

    def _stage_wheel(self, stripped: dict[str, str]) -> tuple[str, list[str]]:
        if not stripped:
            in_place = self._source == self._output
            return self._source if in_place else self.space.copy_of(self._source), []
        staged = self.space.new_path()
        wrong = wheel_file.write_wheel(self.wheel, stripped, staged, self._count_written)
        note = f"had a RECORD that was wrong about {counted(len(wrong), 'member')}: {listed(wrong)}"
        return staged, [note] if wrong else []

    def _entries(
        self, pairs: dict[str, SplitPair]
    ) -> tuple[set[tuple[str, int]], set[tuple[str, int]]]:
        """The names and CRCs that the archive has, and that it should have."""
        archive = self.archives.get(self._archive_path)
        present = {(name, info.CRC) for name, info in archive.members.items()} if archive else set()
        return present, {(f"{name}.debug", made.debug.crc) for name, made in pairs.items()}

    def _archive_is_stale(self, pairs: dict[str, SplitPair]) -> bool:
        """Whether the debug zip is from an earlier build. Refuses to replace any other."""
        path = self._archive_path
        present, wanted = self._entries(pairs)
        if not os.path.lexists(path) or wanted <= present or (present and present <= wanted):
            return False
        if path in self.archives:
            old = pair.describe(path)
            if self.manifest.lists_debug_file(self._output, path, old.size, old.crc):
                return True
        raise placing.in_the_way(path, "its debug archive")

    def _stage_archive(self, pairs: dict[str, SplitPair], must_write: bool) -> str:
        """A new archive, or the one that is there if it lacks nothing."""
        present, wanted = self._entries(pairs)
        if wanted <= present:
            if must_write and not self.session.options.dry_run:
                workspace.sync_with_name(self._archive_path)
            return self._archive_path
        staged = self.space.new_path()
        files = [(self.wheel.members[n], m.debug.path, m.debug.size) for n, m in pairs.items()]
        wheel_file.write_debug_archive(files, staged, self._count_written)
        return staged

    def _add_to_tree(self, members: tuple[SplitResult, ...], pairs: dict[str, SplitPair]) -> None:
        """With --debug-dir, the tree gets each debug file as well."""
        debug_dir = self.session.options.debug_dir
        if not debug_dir:
            return
        for member, made in zip((m for m in members if m.is_split), pairs.values(), strict=True):
            build_id = member.build_id or ""
            target = placing.build_id_path(debug_dir, build_id)
            with self.session.workspace_for(placing.build_id_lock(debug_dir, build_id)) as space:
                if os.path.lexists(target):
                    _require_equivalent(made.debug.path, target)
                    continue
                move = DebugMove(space.copy_of(made.debug.path), target, space)
                placing.commit([move], "", [], self.before, space, self.manifest, self.session)

    def _count_written(self, size: int) -> None:
        self.session.raise_if_cancelled()
        self._bytes_written += size
        share = min(self._bytes_written / max(self._bytes_to_write, 1), 1)
        self.session.report_progress(self.job, _MEMBERS_SHARE + share * (1 - _MEMBERS_SHARE))


def _require_equivalent(debug_file: str, target: str) -> None:
    try:
        prove_debug_file(ElfFile.open(debug_file), ElfFile.open(target))
    except (VerificationError, InputError):
        raise placing.in_the_way(target, "a debug file of it") from None


def _as_already_split(member: SplitResult) -> SplitResult:
    return member._replace(status="already-split", notes=()) if member.is_split else member
