"""The file that the recorder writes for each process. docs/recording.md describes it."""

import enum
import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from buildaudit.binary.mapping import release_pages
from buildaudit.errors import InputError
from buildaudit.model.recording import FORMAT_VERSION

_MAGIC = b"BAUDREC\n"
_HEADER = struct.Struct("<8sIIIIQQ64s")
_CHUNK_HEADER = struct.Struct("<II")
_ID = struct.Struct("<I")
_FRAME = struct.Struct("<IIII")


class Chunk(enum.IntEnum):
    CALLS = 1
    KERNELS = 2
    COPIES = 3
    OVERHEADS = 4
    MARKERS = 5
    SAMPLES = 6
    DROPPED = 7
    DEVICES = 8
    CUBINS = 9
    NOTES = 10
    STRING = 32
    STACK = 33


class StopReason(enum.IntEnum):
    NONE = 0  # the process was killed, or still runs
    EXIT = 1
    DURATION = 2
    SIZE = 3
    WRITE = 4
    RIVAL = 5


# The structures of record/c/recorder.h.
_RECORDS: dict[int, struct.Struct] = {
    Chunk.CALLS: struct.Struct("<QQIIII"),
    Chunk.KERNELS: struct.Struct("<QQIIII3I3III"),
    Chunk.COPIES: struct.Struct("<QQQIIIB??x"),
    Chunk.OVERHEADS: struct.Struct("<QQI4x"),
    Chunk.MARKERS: struct.Struct("<QIIII"),
    Chunk.SAMPLES: struct.Struct("<QIIII"),
    Chunk.DROPPED: struct.Struct("<QQ"),
    Chunk.DEVICES: struct.Struct("<16sIIIII4x"),
    Chunk.CUBINS: struct.Struct("<QI4x"),
    Chunk.NOTES: struct.Struct("<II"),
}


class NativeFrame(NamedTuple):
    file: str
    build_id: str
    address: int


class PythonFrame(NamedTuple):
    file: str
    function: str
    line: int


RecordedStack = tuple[NativeFrame | PythonFrame, ...]  # innermost first, the native frames first


class ProcessFile:
    """Holds the definitions in memory. The records stay in `data` until they are asked for."""

    def __init__(self, data: memoryview, path: str) -> None:
        self.path = path
        if len(data) < _HEADER.size or data[: len(_MAGIC)] != _MAGIC:
            raise InputError(path, "not a file of a buildaudit recording, or its start is damaged")
        _, version, self.pid, reason, self.error, self.start, size, host = _HEADER.unpack_from(data)
        if version != FORMAT_VERSION:
            raise InputError(path, f"has format {version}; a newer buildaudit may read it")
        if reason > max(StopReason):
            raise InputError(path, "its header is damaged")
        self.stop_reason = StopReason(reason)
        self.host = os.fsdecode(host.partition(b"\0")[0])
        self.strings: defaultdict[int, str] = defaultdict(str)
        self.stacks: dict[int, RecordedStack] = {}
        self._data = data
        self._chunks: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        self._read_chunks(size)

    def has(self, chunk: Chunk) -> bool:
        return bool(self._chunks[chunk])

    def records(self, chunk: Chunk) -> Iterator[tuple[Any, ...]]:
        for start, end in self._chunks[chunk]:
            yield from _RECORDS[chunk].iter_unpack(self._data[start:end])
            release_pages(self._data)

    def _read_chunks(self, final_size: int) -> None:
        at = _HEADER.size
        while at + _CHUNK_HEADER.size <= len(self._data):
            kind, size = _CHUNK_HEADER.unpack_from(self._data, at)
            start = at + _CHUNK_HEADER.size
            if start + size > len(self._data):
                break
            if not self._add(kind, start, start + size):
                raise InputError(self.path, f"damaged at byte {at:,}")
            at = start + size
        # A kill or a full disk can cut the last write short. What was written before must be whole.
        if at < final_size:
            raise InputError(self.path, f"cut off or damaged at byte {at:,}")

    def _add(self, kind: int, start: int, end: int) -> bool:
        """False if the chunk cannot be one that the recorder wrote."""
        if kind in _RECORDS:
            self._chunks[kind].append((start, end))
            return (end - start) % _RECORDS[kind].size == 0
        if end - start < _ID.size:
            return False
        (number,) = _ID.unpack_from(self._data, start)
        content = self._data[start + _ID.size : end]
        if kind == Chunk.STRING:
            self.strings[number] = os.fsdecode(bytes(content))
            return 0 not in content
        if kind == Chunk.STACK and len(content) % _FRAME.size == 0:
            self.stacks[number] = tuple(self._frame(*row) for row in _FRAME.iter_unpack(content))
            return True
        return False

    def _frame(
        self, file: int, detail: int, position: int, is_python: int
    ) -> NativeFrame | PythonFrame:
        kind = PythonFrame if is_python else NativeFrame
        return kind(self.strings[file], self.strings[detail], position)
