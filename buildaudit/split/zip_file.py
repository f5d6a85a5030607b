"""Reading and writing the zip files that `split` handles: wheels and debug archives."""

import contextlib
import io
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO
from zipfile import ZipFile, ZipInfo

from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.streams import PIECE_BYTES
from buildaudit.errors import InputError

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)
_ENCRYPTED = 0x1


class Archive:
    """A zip file. Any damage is raised as an InputError that names the member."""

    def __init__(self, file: IO[bytes], path: str) -> None:
        self.path = path
        with _reporting_damage(path):
            self._zip = ZipFile(file)
        self.comment = self._zip.comment
        self.members = {info.filename: info for info in self._zip.infolist()}
        if len(self.members) < len(self._zip.infolist()):
            raise InputError(path, "damaged zip file: two members have one name")
        unpacked = sum(info.file_size for info in self.members.values())
        SizeBudget(file.seek(0, io.SEEK_END)).spend(path, size=unpacked, members=len(self.members))
        for info in self.members.values():
            if problem := _problem_with(info):
                raise InputError(f"{path}!{info.filename}", problem)

    def head(self, name: str, size: int) -> bytes:
        with _reporting_damage(f"{self.path}!{name}"), self._zip.open(name) as member:
            return member.read(size)

    def pieces(self, name: str) -> Iterator[bytes]:
        size = 0
        with _reporting_damage(f"{self.path}!{name}"), self._zip.open(name) as member:
            while piece := member.read(PIECE_BYTES):
                size += len(piece)
                yield piece
            if size != self.members[name].file_size:
                raise zipfile.BadZipFile("it is not of the size that it declares")

    def extract(self, name: str, target: str) -> str:
        with open(target, "xb") as file:
            file.writelines(self.pieces(name))
        return target


@contextlib.contextmanager
def opened(path: str) -> Iterator[Archive]:
    with open(path, "rb") as file:
        yield Archive(file, path)


@contextlib.contextmanager
def _reporting_damage(path: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(path, f"damaged zip file: {str(error) or 'it is cut off'}") from None


def _problem_with(info: ZipInfo) -> str:
    name = info.filename
    if not name or name != info.orig_filename or name[0] == "/" or ".." in name.split("/"):
        return "not a safe name for a member"
    if info.flag_bits & _ENCRYPTED:
        return "is encrypted"
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "is compressed with something other than deflate"
    return "damaged zip file: it starts before the file does" if info.header_offset < 0 else ""


def file_pieces(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while piece := file.read(PIECE_BYTES):
            yield piece


def add(
    output: ZipFile,
    like: ZipInfo,
    size: int,
    pieces: Iterable[bytes],
    written: Callable[[int], None],
) -> None:
    """A new entry, because the old one's extra field may hold its old zip64 sizes."""
    info = ZipInfo(like.filename, like.date_time)
    info.compress_type, info.create_system = like.compress_type, like.create_system
    info.comment, info.file_size = like.comment, size
    with output.open(info, "w") as member:
        for piece in pieces:
            member.write(piece)
            written(len(piece))
    info.external_attr = like.external_attr  # afterwards, since open() replaces a zero
