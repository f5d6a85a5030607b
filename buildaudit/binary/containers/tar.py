"""Tar files, plain or compressed."""

import contextlib
import re
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple, cast

from buildaudit.binary import streams
from buildaudit.binary.codecs import codec_of
from buildaudit.binary.containers.limits import MAX_HEADER_BYTES, SizeBudget
from buildaudit.binary.containers.sequential import ForwardStream, MemberFile
from buildaudit.binary.formats import HEAD_BYTES, format_of
from buildaudit.binary.mapping import ZERO_FILLED, zero_tail_start
from buildaudit.binary.source import Loader
from buildaudit.errors import InputError

# tarfile lets these out of a damaged header, beside its own.
TAR_DAMAGE = (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError)

_HEADER_MAGIC = re.compile(rb"ustar(\x0000|  \0)")
_LARGEST_RECORD = 2048 * tarfile.BLOCKSIZE


class TarEntry(NamedTuple):
    name: str
    info: tarfile.TarInfo
    load: Loader | None = None  # for a file that was kept; usable once the listing has ended
    is_artifact: bool = False


def entries(
    data: memoryview,
    path: str,
    budget: SizeBudget,
    also_keep: Callable[[str], bool] = lambda name: False,
    needs_end_mark: bool = True,
) -> Iterator[TarEntry]:
    """Every entry. The contents are kept of artifacts, and of the names that `also_keep` takes."""
    start = bytes(data[:HEAD_BYTES])
    codec = "none" if format_of(start) == "tar" else codec_of(start)
    pieces = streams.unpack(data, codec)
    stream = ForwardStream(pieces if needs_end_mark else _with_end_mark(pieces), path, budget)
    place = path
    try:
        with (
            contextlib.closing(MemberFile()) as kept,
            tarfile.TarFile(fileobj=cast(IO[bytes], stream), encoding="utf-8") as archive,
        ):
            while info := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]
                budget.spend(path, members=1)
                entry = TarEntry(info.name.removeprefix("./"), info)
                if info.isreg() and (content := archive.extractfile(info)):
                    place = f"{path}!{entry.name}"
                    head = content.read(HEAD_BYTES)
                    is_artifact = bool(format_of(head))
                    if is_artifact or also_keep(entry.name):
                        if codec == "none" and not info.issparse():
                            load = _in_place(data, info)
                        else:
                            budget.spend(place, size=info.size if info.issparse() else 0)
                            rest = iter(partial(content.read, MAX_HEADER_BYTES // 2), b"")
                            load = kept.add(head, rest)[1]
                        entry = entry._replace(load=load, is_artifact=is_artifact)
                    place = path
                yield entry
        # tarfile takes a missing or damaged header for the end; the true end is a block of zeros.
        if stream.last_read != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError
        end_mark = stream.tell() - tarfile.BLOCKSIZE
        # This also reaches a compressed stream's checksum, which is at its end.
        if any(_HEADER_MAGIC.search(piece) for piece in stream.pieces()):
            raise InputError(path, "damaged tar archive: it has members after its end mark")
        if codec == "none" and _is_zero_filled(data, end_mark):
            raise InputError(path, f"damaged tar archive: {ZERO_FILLED}")
    except TAR_DAMAGE:
        raise InputError(place, "the tar archive is cut off or damaged") from None
    except streams.StreamError as error:
        raise InputError(place, f"the archive {error}") from None


def _is_zero_filled(data: memoryview, end_mark: int) -> bool:
    """Zeros in place of the last members read as an end mark, with too much padding after it.

    `tar -b` can pad that much too, but then the zeros do not begin within a member.
    """
    padding = len(data) - end_mark - 2 * tarfile.BLOCKSIZE
    if padding < tarfile.RECORDSIZE:
        return False
    return padding > _LARGEST_RECORD or zero_tail_start(data) <= end_mark - tarfile.BLOCKSIZE


def _with_end_mark(pieces: streams.Pieces) -> streams.Pieces:
    size = 0
    for piece in pieces:
        size += len(piece)
        yield piece
    yield bytes(-size % tarfile.BLOCKSIZE + tarfile.BLOCKSIZE)


def _in_place(data: memoryview, info: tarfile.TarInfo) -> Loader:
    contents = data[info.offset_data : info.offset_data + info.size]
    if len(contents) < info.size:
        raise tarfile.ReadError
    return contents.toreadonly
