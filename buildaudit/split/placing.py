"""Moving verified files into place, without overwriting anything that is still needed."""

import os
from typing import NamedTuple

from buildaudit.binary.debug_files import build_id_path
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.mapping import map_file
from buildaudit.files import shown_path
from buildaudit.model.split import SplitOptions
from buildaudit.split import attributes, workspace
from buildaudit.split.attributes import FileAttributes
from buildaudit.split.inputs import InputOutput
from buildaudit.split.manifest import Manifest
from buildaudit.split.proof import same_bytes
from buildaudit.split.refusal import Refusal
from buildaudit.split.session import Session
from buildaudit.split.workspace import Workspace

REPLACED_NOTE = "was built anew, so the debug file of its earlier build was replaced"


class DebugMove(NamedTuple):
    staged: str
    target: str
    space: Workspace
    replace: bool = False


def in_tree(elf: ElfFile, options: SplitOptions) -> list[str]:
    """The place of its debug file under --debug-dir, if it has one."""
    directory, build_id = options.debug_dir, elf.build_id
    return [tree_file(directory, build_id)] if directory and build_id else []


def tree_file(debug_dir: str, build_id: str) -> str:
    """A build's debug file itself, to which the usual name may be only a symlink."""
    moved = in_own_directory(debug_dir, build_id)
    return moved if is_plain_file(moved) else build_id_path(debug_dir, build_id)


def in_own_directory(debug_dir: str, build_id: str) -> str:
    """Where the debug file goes of a build whose .dwp file would take the name of another's."""
    return os.path.join(build_id_path(debug_dir, build_id, ""), f"{build_id[2:]}.debug")


def build_id_lock(debug_dir: str, build_id: str) -> str:
    """The path to lock for a build-id. All are in one directory, so stale ones are found."""
    return os.path.join(debug_dir, ".build-id", build_id)


def is_plain_file(path: str) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)


def holds(path: str, staged: str) -> bool:
    return is_plain_file(path) and same_bytes(map_file(path), map_file(staged))


def in_the_way(path: str, what: str) -> Refusal:
    return Refusal(f"{what} would replace {shown_path(path)}, which may be needed; move that away")


def outputs_to_write(
    names: tuple[InputOutput, ...], staged: str, manifest: Manifest
) -> list[InputOutput]:
    """The outputs that differ from `staged`. Only the input or an earlier output is replaced."""
    pending = [name for name in names if not holds(name.output, staged)]
    for source, output in pending:
        if output != source and os.path.lexists(output):
            size = os.path.getsize(output) if is_plain_file(output) else -1
            if manifest.entry(output).get("size_after") != size:
                raise in_the_way(output, "its copy")
    return pending


def commit(
    moves: list[DebugMove],
    staged: str,
    names: list[InputOutput],
    before: FileAttributes,
    space: Workspace,
    manifest: Manifest,
    session: Session,
) -> None:
    """Move staged files into place. Debug files are on disk before any binary is replaced."""
    if session.options.dry_run or not (moves or names):
        return
    for path in {move.staged for move in moves}:
        attributes.copy_to_debug_file(path, before)
        workspace.sync(path)
    if names:
        attributes.copy_to_binary(staged, before, in_place=names[0].source == names[0].output)
        workspace.sync(staged)
    manifest.begin()
    session.raise_if_cancelled()
    attributes.require_unchanged(before, *(name.source for name in names))
    if any(move.replace for move in moves):  # an old copy must not outlive its debug file
        for source, output in names:
            if output != source and os.path.lexists(output):
                os.unlink(output)
    for move in moves:
        workspace.make_directories(os.path.dirname(move.target))
        move.space.publish(move.staged, move.target, move.replace)
        workspace.sync(os.path.dirname(move.target))
    attributes.require_unchanged(before, *(name.source for name in names))
    for source, output in names:
        space.publish(staged, output, replace=output == source or os.path.lexists(output))
