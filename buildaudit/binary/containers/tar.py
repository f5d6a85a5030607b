"""Tar files, plain or compressed, and single compressed files.

A compressed stream can be read only once and in order, while a binary and its debug file come in
any order. So the members that matter are copied to one nameless temporary file as they go by.
"""

import os
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, cast

from buildaudit.binary import streams
from buildaudit.binary.codecs import codec_of
from buildaudit.binary.containers.limits import MAX_HEADER_BYTES, SizeBudget, SizeLimitError
from buildaudit.binary.formats import HEAD_BYTES, format_inside, format_of
from buildaudit.binary.mapping import map_descriptor
from buildaudit.binary.source import Source
from buildaudit.errors import InputError

_Loader = Callable[[], memoryview]
# tarfile lets these out of a damaged header, beside its own.
_DAMAGE = (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError)


class _Stream:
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

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("a member of negative size")
        while self._take(position - self._position):
            pass

    def read(self, size: int) -> bytes:
        if size > MAX_HEADER_BYTES:
            raise SizeLimitError(
                self._path, f"a header is past the limit of {MAX_HEADER_BYTES:,} bytes"
            )
        end = self._position + size
        self.last_read = b"".join(iter(lambda: self._take(end - self._position), b""))
        return self.last_read

    def _take(self, most: int) -> memoryview:
        while most > 0 and not self._piece:
            piece = next(self._pieces, None)
            if piece is None:
                break
            self._budget.spend(self._path, size=len(piece))
            self._piece = memoryview(piece)
        taken = self._piece[: max(most, 0)]
        self._piece = self._piece[len(taken) :]
        self._position += len(taken)
        return taken


class _Store:
    """Members are added to it, and loaded from it once it is closed."""

    def __init__(self) -> None:
        self._file = streams.temporary_file()
        self._data = memoryview(b"")

    def add(self, head: bytes, rest: IO[bytes]) -> tuple[int, _Loader]:
        start = self._file.tell()
        self._file.write(head)
        self._file.writelines(iter(partial(rest.read, MAX_HEADER_BYTES // 2), b""))
        end = self._file.tell()
        return end - start, lambda: self._data[start:end]

    def close(self) -> None:
        with self._file:
            self._file.flush()
            self._data = map_descriptor(self._file.fileno())


def members(source: Source, data: memoryview, budget: SizeBudget) -> Iterator[Source]:
    codec = "none" if source.format == "tar" else codec_of(bytes(data[:HEAD_BYTES]))
    stream = _Stream(streams.unpack(data, codec), source.path, budget)
    store = _Store()
    try:
        inside = "tar" if codec == "none" else format_inside(data, source.name)
        if inside == "tar":
            yield from _tar_members(source, stream, store, budget)
        elif inside:
            name = os.path.splitext(source.base_name)[0]
            yield Source(name, *store.add(b"", cast(IO[bytes], stream)), source)
    except streams.StreamError as error:
        raise InputError(source.path, f"the archive {error}") from None
    finally:
        store.close()


def _tar_members(
    source: Source, stream: _Stream, store: _Store, budget: SizeBudget
) -> Iterator[Source]:
    place = source.path
    try:
        with tarfile.TarFile(fileobj=cast(IO[bytes], stream), encoding="utf-8") as archive:
            while entry := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]
                budget.spend(source.path, members=1)
                if entry.isreg() and (content := archive.extractfile(entry)):
                    name = entry.name.removeprefix("./")
                    place = f"{source.path}!{name}"
                    head = content.read(HEAD_BYTES)
                    if format_of(head):
                        budget.spend(place, size=entry.size if entry.issparse() else 0)
                        yield Source(name, *store.add(head, content), source)
                    place = source.path
    except _DAMAGE:
        raise InputError(place, "the tar archive is cut off or damaged") from None
    except streams.StreamError as error:
        raise InputError(place, f"the archive {error}") from None
    # tarfile takes a missing or damaged header for the end; the true end is a block of zeros.
    if stream.last_read != bytes(tarfile.BLOCKSIZE):
        raise InputError(source.path, "the tar archive is cut off or damaged")
    stream.seek(1 << 62)  # a compressed stream's checksum is at its end
