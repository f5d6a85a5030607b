"""`--sources`: keeping the project's sources that a binary's line tables name.

They go in sources/BUILD-ID/ under the paths that they had when built, for gdb and Nsight Compute.
debuginfod serves sources only from where they were built, or else from an archive that holds the
debug file too, so sources/BUILD-ID.tar.gz is such an archive.
"""

import gzip
import os
import re
import tarfile
from collections.abc import Iterator, Mapping, Sequence

from buildaudit.binary.debug_sources import named_sources
from buildaudit.binary.elf.file import ElfFile
from buildaudit.files import shown_path
from buildaudit.model.split import STORE_SOURCES, SourceRoot
from buildaudit.split import attributes, placing, workspace
from buildaudit.split.attributes import FileAttributes
from buildaudit.split.session import Session
from buildaudit.split.workspace import Workspace
from buildaudit.wording import counted, listed

# Not the project's even where they are under its root, as all is in a container that works in /.
_FOREIGN = re.compile(
    r"^/(usr/(local/)?(include|lib|lib64|share|cuda[^/]*)|etc|proc|sys|dev)/"
    r"|/(site-packages|dist-packages|\.git)/"
)
_ROOT_ADVICE = "say where they are with --source-root"


def add(
    binary: ElfFile,
    debug: ElfFile,
    shared: ElfFile | None,
    before: FileAttributes,
    session: Session,
) -> tuple[list[str], list[str]]:
    """Returns the paths that the store has for these sources, and notes for the user."""
    options, build_id = session.options, debug.build_id or ""
    tree = os.path.join(options.debug_dir or "", STORE_SOURCES, build_id)
    archive = f"{tree}.tar.gz"
    named = sorted(named_sources(binary, debug, shared))
    found = {_stored_name(n): path for n in named if (path := _find(n, options.source_roots))}
    # What an earlier run stored is nearer in time to the build, and stays.
    stored = (os.path.join(home, name) for home, _, names in os.walk(tree) for name in names)
    kept = {os.path.relpath(path, tree): path for path in stored}
    new = {name: path for name, path in found.items() if name not in kept}
    if not (new or kept):
        return [], [f"has none of its sources here; {_ROOT_ADVICE}"] if named else []
    if new and not options.dry_run:
        lock = placing.build_id_lock(options.debug_dir or "", f"{build_id}.sources")
        with session.workspace_for(lock) as space:
            copies = {name: space.copy_of(path) for name, path in new.items()}
            # The archive comes first: a rerun knows that it is whole when the tree lacks nothing.
            staged = _write_archive(debug, {**kept, **copies}, space)
            _publish(staged, archive, before, space)
            for name, copy in copies.items():
                session.raise_if_cancelled()
                _publish(copy, os.path.join(tree, name), before, space)
    missing = [
        n for n in named if _is_missing(n, options.source_roots) and _stored_name(n) not in kept
    ]
    changed = [shown_path(p) for p in new.values() if os.stat(p).st_mtime > before.status.st_mtime]
    return [tree, archive], list(_notes(missing, changed))


def _notes(missing: list[str], changed: list[str]) -> Iterator[str]:
    if missing:
        count = counted(len(missing), "source")
        yield f"names {count} that cannot be found ({listed(missing, 2)}); {_ROOT_ADVICE}"
    if changed:
        yield f"is older than {listed(changed, 2)}, so the stored lines may not match its code"


def _stored_name(name: str) -> str:
    """The path without what would lead out of the store."""
    return os.path.normpath(os.path.join(os.sep, name)).lstrip(os.sep)


def _places(name: str, roots: Sequence[SourceRoot]) -> Iterator[tuple[str, str]]:
    """Where each root would have the file, and that root."""
    for built, here in roots:
        if not os.path.isabs(name) and not os.path.isabs(built):
            yield os.path.join(here, os.path.relpath(name, built)), here
        elif not os.path.isabs(name):  # as -ffile-prefix-map=$PWD=. leaves it
            yield os.path.join(here, name), here
        elif os.path.isabs(built) and _is_under(name, built):
            yield os.path.join(here, os.path.relpath(name, built)), here
        elif _is_under(os.path.realpath(name), here):  # built through a symlink to the project
            yield name, here


def _find(name: str, roots: Sequence[SourceRoot]) -> str | None:
    for path, root in _places(name, roots):
        real = os.path.realpath(path)
        if _is_under(real, root) and not _FOREIGN.search(real) and os.path.isfile(real):
            return real
    return None


def _is_missing(name: str, roots: Sequence[SourceRoot]) -> bool:
    """Whether it was under a root and is gone. A relative name may be a static library's."""
    places = [path for path, _ in _places(name, roots)] if os.path.isabs(name) else []
    return bool(places) and not _FOREIGN.search(name) and not any(map(os.path.exists, places))


def _is_under(path: str, root: str) -> bool:
    return path.startswith(root.rstrip(os.sep) + os.sep)


def _write_archive(debug: ElfFile, files: Mapping[str, str], space: Workspace) -> str:
    staged = space.new_path()
    members = {f"{debug.build_id}.debug": debug.path, **dict(sorted(files.items()))}
    with (
        open(staged, "xb") as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) as packed,
        tarfile.TarFile(mode="w", fileobj=packed) as archive,
    ):
        for name, path in members.items():
            info = tarfile.TarInfo(f"./{name}")
            info.size = os.path.getsize(path)
            with open(path, "rb") as contents:
                archive.addfile(info, contents)
    return staged


def _publish(staged: str, target: str, before: FileAttributes, space: Workspace) -> None:
    attributes.copy_to_debug_file(staged, before)
    workspace.sync(staged)
    workspace.make_directories(os.path.dirname(target))
    space.publish(staged, target, replace=True)
