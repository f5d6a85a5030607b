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

NAME = "buildaudit-split.json"
VERSION = 1
MAX_MANIFEST_BYTES = 1 << 28

ManifestEntry = dict[str, Any]


class Manifest:
    """Raises InputError for a file that is not a manifest, which is never overwritten."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._real = os.path.realpath(path)
        self._earlier = self._read()
        self._begin_lock = threading.Lock()

    def entry(self, output: str) -> ManifestEntry:
        """What earlier runs recorded of the shipped file `output`; empty if nothing."""
        return self._earlier.get(self._relative(output), {})

    def lists_debug_file(self, output: str, path: str, size: int, crc: int) -> bool:
        """Whether an earlier run wrote this very debug file for `output`."""
        entry = self.entry(output)
        recorded = entry.get("debug_file"), entry.get("debug_size"), entry.get("debug_crc32")
        return recorded == (self._relative(path), size, f"{crc:08x}")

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
            files = [entry for _, entry in sorted(_merged(self._read(), entries).items())]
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
        return {
            "file": self._relative(result.output or ""),
            "build_id": result.build_id,
            "debug_file": self._relative(result.debug_file or ""),
            "debug_crc32": f"{result.debug_crc:08x}",
            "size_before": result.size_before,
            "size_after": result.size_after,
            "debug_size": result.debug_size,
        }

    def _read(self) -> dict[str, ManifestEntry]:
        if not os.path.lexists(self._real):
            return {}
        return parse(read_bytes(self._real, MAX_MANIFEST_BYTES), self.path)


def parse(data: bytes, path: str) -> dict[str, ManifestEntry]:
    """The entries by the name of their file."""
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
    return {entry["file"]: entry for entry in files}


def _merged(
    earlier: dict[str, ManifestEntry], entries: list[ManifestEntry]
) -> dict[str, ManifestEntry]:
    merged = dict(earlier)
    for entry in entries:  # a wheel comes before its members
        name = entry["file"]
        old = earlier.get(name, {})
        is_same = all(old.get(k) == entry[k] for k in ("build_id", "debug_crc32", "size_after"))
        if entry["size_before"] is None and is_same:
            entry = {**old, **entry, "size_before": old.get("size_before")}
        if name.endswith(".whl") and entry != old:  # members that it no longer has must go
            merged = {key: kept for key, kept in merged.items() if not key.startswith(f"{name}!")}
        merged[name] = entry
    return merged
