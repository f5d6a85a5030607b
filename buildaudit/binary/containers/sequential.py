"""Reading an archive that has no index, such as tar or cpio.

A compressed stream can be read only once and in order, while a binary and its debug file come in
any order. So the members that matter are copied to one nameless temporary file as they go by.
"""

from collections.abc import Iterable, Iterator

from buildaudit.binary import streams
from buildaudit.binary.containers.limits import MAX_HEADER_BYTES, SizeBudget, SizeLimitError
from buildaudit.binary.mapping import map_descriptor
from buildaudit.binary.source import Loader

_TO_THE_END = 1 << 62


class ForwardStream:
    """Unpacked bytes as a file that only moves forward, and charges a budget for them."""

    def __init__(self, pieces: streams.Pieces, path: str, budget: SizeBudget) -> None:
        self._pieces, self._path, self._budget = pieces, path, budget
        self._piece = memoryview(b"")
        self._position = 0
        self.last_read = b""

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True

    def seek(self, position: int = _TO_THE_END) -> None:
        if position < self._position:
            raise streams.StreamError("has a member of negative size")
        for _ in self.pieces(position - self._position):
            pass

    def read(self, size: int) -> bytes:
        if size >= MAX_HEADER_BYTES:  # newer Pythons read a longer header in pieces of this size
            cause = f"a header is past the limit of {MAX_HEADER_BYTES:,} bytes"
            raise SizeLimitError(self._path, cause)
        self.last_read = b"".join(self.pieces(size))
        return self.last_read

    def pieces(self, size: int = _TO_THE_END) -> Iterator[memoryview]:
        """The next `size` bytes, or as many as are left."""
        while size > 0:
            if not self._piece:
                piece = next(self._pieces, None)
                if piece is None:
                    return
                self._budget.spend(self._path, size=len(piece))
                self._piece = memoryview(piece)
            taken, self._piece = self._piece[:size], self._piece[size:]
            self._position += len(taken)
            size -= len(taken)
            yield taken


class MemberFile:
    """A temporary file. Members are added to it, and can be loaded once it is closed."""

    def __init__(self) -> None:
        self._file = streams.temporary_file()
        self._data = memoryview(b"")

    def add(self, head: bytes, rest: Iterable[bytes | memoryview]) -> tuple[int, Loader]:
        start = self._file.tell()
        self._file.write(head)
        self._file.writelines(rest)
        end = self._file.tell()
        return end - start, lambda: self._data[start:end]

    def close(self) -> None:
        with self._file:
            self._file.flush()
            self._data = map_descriptor(self._file.fileno())
