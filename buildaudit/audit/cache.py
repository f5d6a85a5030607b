"""Keeps each root's outcome in the user's cache directory, until something that it read changes.

An entry is a checksum, then a pickle of what was observed on the disk and of the outcome. Entries
are replaced by renaming, so two runs at once are safe, and a damaged one is only a miss.
"""

import contextlib
import hashlib
import io
import os
import pickle
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from buildaudit import observations
from buildaudit.engine.rules import rules_directory
from buildaudit.errors import InputError
from buildaudit.files import cache_directory, write_atomically
from buildaudit.frontends.common import filesystem

_Outcome = TypeVar("_Outcome")

MAX_BYTES = 128 << 20
MAX_ENTRIES = 10_000
_CHECKSUM_BYTES = 16
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


class OutcomeCache:
    def __init__(self, settings: object) -> None:
        """`settings` are all that changes an outcome, beside the files and a root's own key."""
        self._directory = cache_directory("check")
        # Messages hold paths relative to the working directory.
        self._salt = ascii((_code_version(), sys.version, os.getcwd(), settings))
        self._checker = observations.ObservationChecker()
        self._last_change = self._change_time()

    def outcome(self, key: object, compute: Callable[[], _Outcome]) -> _Outcome:
        path = os.path.join(self._directory, _checksum(ascii((self._salt, key)).encode()).hex())
        with contextlib.suppress(Exception):  # absent, or damaged in any way
            stored: _Outcome
            observed, stored = _load(path)
            if self._checker.still_hold(observed):
                with contextlib.suppress(OSError):
                    os.utime(path)
                return stored
        with observations.recording() as observed:
            outcome = compute()
        data = pickle.dumps((observed, outcome))
        with contextlib.suppress(OSError, InputError):  # a cache that cannot be written is no cache
            os.makedirs(self._directory, mode=0o700, exist_ok=True)
            write_atomically(path, _checksum(data) + data, sync=False)
        return outcome

    def prune(self) -> None:
        """Delete the entries that were used longest ago, until the rest fit the limits."""
        if self._change_time() == self._last_change:
            return
        entries = []
        for name in filesystem.list_dir(self._directory):
            with contextlib.suppress(OSError):  # another run may be pruning too
                status = os.stat(path := os.path.join(self._directory, name))
                entries.append((status.st_mtime, status.st_size, path))
        kept_bytes = 0
        for count, (_, size, path) in enumerate(sorted(entries, reverse=True), 1):
            kept_bytes += size
            if count > MAX_ENTRIES or kept_bytes > MAX_BYTES:
                with contextlib.suppress(OSError):
                    os.unlink(path)

    def _change_time(self) -> int | None:
        try:
            return os.stat(self._directory).st_mtime_ns
        except OSError:
            return None


class _RecordUnpickler(pickle.Unpickler):
    """Builds only our own named tuples, so that no entry can run anything."""

    def find_class(self, module: str, name: str) -> Any:
        is_ours = module.startswith("buildaudit.model.") or module == "buildaudit.engine.outcomes"
        found = super().find_class(module, name) if is_ours and name.isidentifier() else None
        if not (isinstance(found, type) and issubclass(found, tuple)):
            raise pickle.UnpicklingError(name)
        return found


def _load(path: str) -> Any:
    with open(path, "rb") as file:
        checksum, data = file.read(_CHECKSUM_BYTES), file.read(MAX_BYTES)
    if checksum != _checksum(data):
        raise pickle.UnpicklingError(path)
    return _RecordUnpickler(io.BytesIO(data)).load()


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:_CHECKSUM_BYTES]


def _code_version() -> str:
    """Two checkouts of one version can differ, so this looks at the files themselves."""
    stamps = []
    for top in (_PACKAGE, rules_directory()):
        for directory, below, names in os.walk(top):
            below[:] = sorted(set(below) - {"__pycache__"})
            for name in sorted(names):
                status = os.stat(os.path.join(directory, name))
                stamps.append((name, status.st_size, status.st_mtime_ns))
    return _checksum(ascii(stamps).encode()).hex()
