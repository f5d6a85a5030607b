"""Splitting one executable or shared library, with all its hard links."""

import contextlib
import os
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from buildaudit.binary.elf.file import DebugLink, ElfFile
from buildaudit.binary.mapping import map_file
from buildaudit.errors import InputError
from buildaudit.files import shown_path
from buildaudit.model.split import SplitOptions, SplitResult
from buildaudit.split import attributes, pair, placing, preflight, sections, store, workspace
from buildaudit.split.attributes import FileAttributes
from buildaudit.split.inputs import SplitJob
from buildaudit.split.manifest import Manifest
from buildaudit.split.pair import DebugData, Original, SplitPair
from buildaudit.split.placing import DebugMove
from buildaudit.split.refusal import IsDebugFile, Refusal
from buildaudit.split.session import Session
from buildaudit.split.workspace import Workspace
from buildaudit.wording import counted


def split_binary(job: SplitJob, manifest: Manifest, session: Session) -> list[SplitResult]:
    source, output = job.names[0]
    options = session.options
    before, elf, linked = _examine(source, options)  # needs no lock or write permission
    if linked and _is_in_place(job, elf, linked, options):
        return _left_in_place(job, elf, linked, before, manifest, session)
    with contextlib.ExitStack() as held:
        space = debug_space = held.enter_context(session.workspace_for(output))
        if attributes.has_changed(source, before):  # another split came first
            before, elf, linked = _examine(source, options)
            if linked and _is_in_place(job, elf, linked, options):
                return _left_in_place(job, elf, linked, before, manifest, session)
        original = Original(elf, space.copy_of(source))
        attributes.require_unchanged(before, source)
        elf.data = map_file(original.copy)  # a mapped file that someone truncates would crash us
        if options.debug_dir:
            lock = placing.build_id_lock(options.debug_dir, elf.build_id or "")
            debug_space = held.enter_context(session.workspace_for(lock))
        session.report_progress(job, 0.1)
        return _BinarySplitter(job, original, before, space, debug_space, manifest, session).run(
            linked
        )


def _examine(path: str, options: SplitOptions) -> tuple[FileAttributes, ElfFile, DebugData | None]:
    """Open a binary and refuse it if it cannot be split. If it is split, find its debug file."""
    before = attributes.read(path)
    elf = ElfFile.open(path)
    preflight.require_linked_program(elf)
    _require_no_link_to(elf.path)
    beside = pair.linked_places(elf, os.path.dirname(path))
    linked = pair.linked_debug_file(elf, beside, placing.in_tree(elf, options))
    if not linked:
        preflight.require_splittable(elf, options)
    preflight.require_movable_debug_file(elf, options)
    return before, elf, linked


def _require_no_link_to(path: str) -> None:
    """Leave alone an unstripped copy, such as app.full, that app's debug link names."""
    stem, suffix = os.path.splitext(path)
    link = _debug_link_of(stem) if suffix and os.path.isfile(stem) else None
    if link and link.name == os.path.basename(path):
        raise IsDebugFile(f"is the debug file of {os.path.basename(stem)}")


def _debug_link_of(path: str) -> DebugLink | None:
    try:
        return ElfFile.open(path).debug_link
    except InputError:
        return None


def _files_of_size(directory: str, size: object) -> Iterator[str]:
    for entry in list(os.scandir(directory)):
        with contextlib.suppress(FileNotFoundError):
            if entry.stat(follow_symlinks=False).st_size == size:
                yield entry.path


def _is_in_place(job: SplitJob, elf: ElfFile, linked: DebugData, options: SplitOptions) -> bool:
    if options.debug_dir and linked.path not in placing.in_tree(elf, options):
        return False
    return job.names[0].source == job.names[0].output


def _left_in_place(
    job: SplitJob,
    elf: ElfFile,
    linked: DebugData,
    before: FileAttributes,
    manifest: Manifest,
    session: Session,
) -> list[SplitResult]:
    found = SplitPair(elf.path, len(elf.data), linked)
    results = [
        pair.result(n.source, elf, n.output, linked.path, found, session.options) for n in job.names
    ]
    writer = _add_to_tree(job, elf, found, before, manifest, session)
    return [writer.finish(result) for result in results] if writer else results


def _add_to_tree(
    job: SplitJob,
    elf: ElfFile,
    made: SplitPair,
    before: FileAttributes,
    manifest: Manifest,
    session: Session,
) -> store.StoreWriter | None:
    """Put all that its debug file needs in the build-id tree, if there is one."""
    if not session.options.debug_dir:
        return None
    writer = store.StoreWriter(elf.build_id or "", before, manifest, session)
    sources = [name.source for name in job.names]
    beside = partial(store.file_beside, sources[0])
    writer.add_companions(made.debug.path, made.stripped, sources, beside)
    earlier = {path for each in sources for path in pair.linked_places(elf, os.path.dirname(each))}
    for path in earlier:  # an unstripped copy that serves as a debug file may ship
        if placing.holds(path, made.debug.path) and sections.is_debug_file(ElfFile.open(path)):
            writer.note_earlier_debug_file(path)
    return writer


class _BinarySplitter(NamedTuple):
    """Makes the stripped file and debug file of one binary, and moves them into place."""

    job: SplitJob
    original: Original
    before: FileAttributes
    space: Workspace
    debug_space: Workspace
    manifest: Manifest
    session: Session

    def run(self, linked: DebugData | None) -> list[SplitResult]:
        job, elf = self.job, self.original.elf
        debug_paths = self._debug_paths(elf.debug_link if linked else None)
        if linked:
            made = SplitPair(self.original.copy, len(elf.data), linked)
        else:
            made = self._make_pair(debug_paths[0])
        self.session.report_progress(job, 0.7)
        moves = self._debug_moves(made.debug, debug_paths)
        companions = [] if self.session.options.debug_dir else list(self._dwp_copies())
        names = placing.outputs_to_write(job.names, made.stripped, self.manifest)
        writer = _add_to_tree(job, elf, made, self.before, self.manifest, self.session)
        placing.commit(
            [*moves, *companions],
            made.stripped,
            names,
            self.before,
            self.space,
            self.manifest,
            self.session,
        )
        notes = self._notes(moves) if made.tool and names else ()
        results = [
            pair.result(
                name.source,
                elf,
                name.output,
                debug_path,
                made,
                self.session.options,
                notes,
                name in names,
            )
            for name, debug_path in zip(job.names, debug_paths, strict=True)
        ]
        return [writer.finish(result) for result in results] if writer else results

    def _debug_paths(self, link: DebugLink | None) -> list[str]:
        """A debug file's path for each hard link. They share a debug link, so a base name."""
        outputs = [name.output for name in self.job.names]
        if self.session.options.debug_dir:
            return placing.in_tree(self.original.elf, self.session.options) * len(outputs)
        name = os.path.basename(link.name if link else f"{outputs[0]}.debug")
        return [os.path.join(os.path.dirname(output), name) for output in outputs]

    def _make_pair(self, debug_path: str) -> SplitPair:
        for source, output in self.job.names:
            if source == output:
                attributes.require_replaceable(source, self.before)
        # An interrupted run, or another file with this build-id, may have written it already.
        existing = pair.sound_debug_file(self.original, debug_path, self.session)
        if existing and not self.session.options.dry_run:
            workspace.sync_with_name(debug_path)
        spaces = self.space, self.debug_space
        link_name = os.path.basename(debug_path)
        return pair.make_pair(self.original, link_name, existing, spaces, self.session)

    def _debug_moves(self, debug: DebugData, paths: list[str]) -> list[DebugMove]:
        targets = [path for path in dict.fromkeys(paths) if not placing.holds(path, debug.path)]
        for target in filter(os.path.lexists, targets):
            self._require_obsolete(target)
        space = self.debug_space
        staged = space.copy_of(debug.path) if targets and not space.has(debug.path) else debug.path
        return [DebugMove(staged, target, space, os.path.lexists(target)) for target in targets]

    def _dwp_copies(self) -> Iterator[DebugMove]:
        """A copy in --output-dir needs its .dwp file beside it too."""
        for source, output in self.job.names:
            dwp, target = store.file_beside(source, f"{source}.dwp"), f"{output}.dwp"
            if dwp and output != source and not placing.holds(target, dwp):
                is_taken = os.path.lexists(target)
                if is_taken and not self.manifest.entry(output):
                    raise placing.in_the_way(target, "its .dwp file")
                yield DebugMove(self.space.copy_of(dwp), target, self.space, is_taken)

    def _require_obsolete(self, path: str) -> None:
        """Refuse to replace `path`, unless we wrote it for an earlier build that is now gone."""
        if self.session.options.debug_dir or not placing.is_plain_file(path):
            raise placing.in_the_way(path, "its debug file")
        old = pair.describe(path)
        link = DebugLink(os.path.basename(path), old.crc)
        outputs = [name.output for name in self.job.names]
        ours = [o for o in outputs if self.manifest.lists_debug_file(o, path, old.size, old.crc)]
        earlier = self.manifest.entry(ours[0]) if ours else {}
        build_id = self.original.elf.build_id
        if not earlier or (build_id and earlier.get("build_id") == build_id):
            raise placing.in_the_way(path, "its debug file")
        for neighbour in _files_of_size(os.path.dirname(path), earlier.get("size_after")):
            if neighbour not in outputs and _debug_link_of(neighbour) == link:
                raise Refusal(
                    f"its debug file would replace {shown_path(path)}, "
                    f"which {os.path.basename(neighbour)} still needs; move the two away"
                )

    def _notes(self, moves: list[DebugMove]) -> tuple[str, ...]:
        notes = [placing.REPLACED_NOTE] if any(move.replace for move in moves) else []
        others = self.before.status.st_nlink - len(self.job.names)
        if others > 0 and not self.session.options.output_dir:
            notes.append(f"is parted from {counted(others, 'other hard link')}, left unsplit")
        return tuple(notes)
