"""The manifest: a record of what was split, which tells a later run what it may replace."""

import json
import os
import stat
import threading
from collections.abc import Iterable
from typing import Any

from buildaudit.errors import InputError
from buildaudit.files import read_bytes
from buildaudit.model.split import SplitResult
from buildaudit.split import workspace

VERSION = 1
MAX_MANIFEST_BYTES = 1 << 28

ManifestEntry = dict[str, Any]


class Manifest:
    """Raises InputError for a file that is not a manifest, which is never overwritten."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._real = os.path.realpath(path)
        self._earlier = {e["file"]: e for e in self._read() if not e.get("superseded")}
        self._begin_lock = threading.Lock()

    def entry(self, output: str) -> ManifestEntry:
        """What earlier runs recorded of the shipped file `output`; empty if nothing."""
        return self._earlier.get(self._relative(output), {})

    def lists_debug_file(self, output: str, path: str, size: int, crc: int) -> bool:
        """Whether an earlier run wrote this very debug file for `output`."""
        entry = self.entry(output)
        recorded = entry.get("debug_file"), entry.get("debug_size"), entry.get("debug_crc32")
        return recorded == (self._relative(path), size, f"{crc:08x}")

    def debug_files(self) -> list[str]:
        """The debug files and debug archives that it lists."""
        names = (str(entry.get("debug_file")).partition(".zip!") for entry in self._read())
        home = os.path.dirname(self._real)
        return [os.path.join(home, name + in_zip.rstrip("!")) for name, in_zip, _ in names]

    def begin(self) -> None:
        """Create the file before any binary changes, so that a rerun records a killed run."""
        with self._begin_lock:
            if not os.path.exists(self._real):
                self.record(())

    def record(self, results: Iterable[SplitResult]) -> None:
        """Merge `results` into the file as it is now, which another split may have added to."""
        entries = [self._entry(result) for result in results]
        if os.path.exists(self._real) and _merged(on_disk := self._read(), entries) == on_disk:
            return
        with workspace.beside(self._real) as space:
            files = _merged(self._read(), entries)
            staged = space.new_path()
            with open(staged, "x") as file:
                file.write(json.dumps({"schema": VERSION, "files": files}, indent=2) + "\n")
            if os.path.exists(self._real):
                os.chmod(staged, stat.S_IMODE(os.stat(self._real).st_mode))
            workspace.sync(staged)
            os.replace(staged, self._real)
        workspace.sync(os.path.dirname(self._real))

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, os.path.dirname(self._real))

    def _entry(self, result: SplitResult) -> ManifestEntry:
        entry = {
            "file": self._relative(result.output or ""),
            "build_id": result.build_id,
            "debug_file": result.debug_file and self._relative(result.debug_file),
            "debug_crc32": result.debug_file and f"{result.debug_crc:08x}",
            "size_before": result.size_before,
            "size_after": result.size_after,
            "debug_size": result.debug_size,
        }
        stored = [self._relative(path) for path in result.stored]
        return {**entry, "stored": stored} if stored and stored != [entry["debug_file"]] else entry

    def _read(self) -> list[ManifestEntry]:
        if not os.path.lexists(self._real):
            return []
        return parse(read_bytes(self._real, MAX_MANIFEST_BYTES), self.path)


def parse(data: bytes, path: str) -> list[ManifestEntry]:
    advice = "move it away, or name another with --manifest"
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", None)
        raise InputError(path, f"not a manifest, since it is not JSON; {advice}", line) from None
    version = document.get("schema") if isinstance(document, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise InputError(path, f"a manifest of version {version}, from a newer buildaudit")
    files = document.get("files") if version == VERSION else None
    if not isinstance(files, list) or not all(
        isinstance(entry, dict) and isinstance(entry.get("file"), str) for entry in files
    ):
        raise InputError(path, f"not a manifest of split files; {advice}")
    return files


def _merged(earlier: list[ManifestEntry], entries: list[ManifestEntry]) -> list[ManifestEntry]:
    """A file's new entry replaces its old one, unless a build-id tree still has that build."""
    current = {entry["file"]: entry for entry in earlier if not entry.get("superseded")}
    replaced = [entry for entry in earlier if entry.get("superseded")]
    before = dict(current)
    archives = {entry["file"] for entry in entries if not entry["build_id"]}
    for entry in entries:  # an archive comes before its members
        name = entry["file"]
        old = before.get(name, {})
        if all(old.get(key) == entry[key] for key in ("build_id", "debug_crc32", "size_after")):
            size_before = entry["size_before"] or old.get("size_before")
            entry = {**old, **entry, "size_before": size_before}
            if "stored" in old:  # a run without --sources leaves them in the store
                entry["stored"] = list(dict.fromkeys([*_stored(old), *_stored(entry)]))
        if name in archives and entry != old:  # members that it no longer has must go
            replaced += [current.pop(key) for key in list(current) if key.startswith(f"{name}!")]
        replaced += [old] if old else []
        current[name] = entry
    builds = {(name, str(entry.get("build_id"))) for name, entry in current.items()}
    history = {(e["file"], str(e.get("build_id"))): e for e in replaced if _stored(e)}
    kept = [{**entry, "superseded": True} for key, entry in history.items() if key not in builds]
    return sorted([*kept, *current.values()], key=lambda entry: entry["file"])


def _stored(entry: ManifestEntry) -> list[str]:
    """Its files in a build-id tree."""
    stored, debug_file = entry.get("stored"), str(entry.get("debug_file"))
    if isinstance(stored, list):
        return [str(path) for path in stored]
    return [debug_file] if ".build-id/" in debug_file else []
