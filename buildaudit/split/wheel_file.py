"""Reading a wheel, and writing it again with some members replaced and its RECORD right."""

import base64
import contextlib
import csv
import hashlib
import io
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO
from zipfile import ZipFile, ZipInfo

from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.streams import PIECE_BYTES
from buildaudit.errors import InputError

MAX_RECORD_BYTES = 1 << 28

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)
_ENCRYPTED = 0x1
_UNIX = 3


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


def record_name(wheel: Archive) -> str:
    names = [n for n in wheel.members if n.endswith(".dist-info/RECORD") and n.count("/") == 1]
    if len(names) != 1:
        raise InputError(wheel.path, "not a wheel: it needs exactly one .dist-info/RECORD")
    return names[0]


def write_wheel(
    wheel: Archive, replaced: Mapping[str, str], target: str, written: Callable[[int], None]
) -> list[str]:
    """Write `wheel` with the files in `replaced` as members, and read it back.

    Returns the members that the old RECORD was wrong about.
    """
    record = record_name(wheel)
    rows = {name: _row(name, wheel.pieces(name)) for name in _recorded(wheel)}
    old_rows, line_end = _read_record(wheel, record)
    wrong = [name for name, row in rows.items() if not _agrees(old_rows.get(name), row)]
    rows |= {name: _row(name, _file_pieces(path)) for name, path in replaced.items()}
    listed = {**rows, record: [record, "", ""]}
    text = io.StringIO()
    in_order = (listed[name] for name in {**old_rows, **listed} if name in listed)
    csv.writer(text, lineterminator=line_end).writerows(in_order)
    new_record = text.getvalue().encode()

    with ZipFile(target, "x") as output:
        output.comment = wheel.comment
        for name, info in wheel.members.items():
            if name == record:
                _add(output, info, len(new_record), [new_record], written)
            elif name in replaced:
                _add(output, info, int(rows[name][2]), _file_pieces(replaced[name]), written)
            else:
                _add(output, info, info.file_size, wheel.pieces(name), written)
    with opened(target) as result:
        if (
            list(result.members) != list(wheel.members)
            or b"".join(result.pieces(record)) != new_record
            or any(_row(name, result.pieces(name)) != row for name, row in rows.items())
        ):
            raise InputError(wheel.path, "the new wheel did not read back as it was written")
    return wrong


def write_debug_archive(
    files: Iterable[tuple[ZipInfo, str, int]], target: str, written: Callable[[int], None]
) -> None:
    """Write the debug file, given by path and size, of each member, and read them back."""
    with ZipFile(target, "x") as output:
        for member, path, size in files:
            info = ZipInfo(f"{member.filename}.debug", member.date_time)
            info.compress_type = zipfile.ZIP_DEFLATED
            info.create_system, info.external_attr = _UNIX, (stat.S_IFREG | 0o644) << 16
            _add(output, info, size, _file_pieces(path), written)
    with opened(target) as result:
        for name in result.members:
            for _ in result.pieces(name):  # which checks the CRC
                pass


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


def _recorded(wheel: Archive) -> list[str]:
    record = record_name(wheel)
    return [name for name in wheel.members if name != record and not name.endswith("/")]


def _read_record(wheel: Archive, name: str) -> tuple[dict[str, list[str]], str]:
    """The rows by path, and what ends each."""
    path = f"{wheel.path}!{name}"
    if wheel.members[name].file_size > MAX_RECORD_BYTES:
        raise InputError(path, f"larger than the limit of {MAX_RECORD_BYTES:,} bytes")
    try:
        text = b"".join(wheel.pieces(name)).decode("utf-8-sig")
        rows = {row[0]: row for row in csv.reader(io.StringIO(text, newline="")) if row}
    except (UnicodeDecodeError, csv.Error):
        raise InputError(path, "not CSV in UTF-8") from None
    return rows, "\r\n" if "\r\n" in text else "\n"


def _row(name: str, pieces: Iterable[bytes]) -> list[str]:
    digest, size = hashlib.sha256(), 0
    for piece in pieces:
        digest.update(piece)
        size += len(piece)
    encoded = base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode()
    return [name, f"sha256={encoded}", str(size)]


def _agrees(old: list[str] | None, right: list[str]) -> bool:
    if not old or len(old) != len(right):
        return False
    return old == right or (old[1].startswith(("sha384=", "sha512=")) and old[2] == right[2])


def _file_pieces(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while piece := file.read(PIECE_BYTES):
            yield piece


def _add(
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
