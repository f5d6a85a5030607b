"""Reading text as people save it, and replacing files without ever losing one."""

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

from buildaudit.errors import InputError, UsageError
from buildaudit.model.place import Location
from buildaudit.observations import observed

MAX_TEXT_BYTES = 1 << 30

_edited: dict[str, bytes] = {}  # by real path


def _size(path: str) -> int:
    try:
        status = os.stat(path)
    except OSError as error:
        raise InputError.from_os_error(path, error) from None
    except ValueError:
        raise InputError(path, "not a valid file name") from None
    if not stat.S_ISREG(status.st_mode):  # opening a FIFO would hang
        raise InputError(path, "not a regular file")
    return status.st_size


def _content(path: str) -> bytes:
    _size(path)
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise InputError.from_os_error(path, error) from None


is_file = observed("is_file", os.path.isfile)
_observed_size = observed("size", _size)
_observed_content = observed("content", _content)


def read_bytes(path: str, limit: int = MAX_TEXT_BYTES) -> bytes:
    if _observed_size(path) > limit:
        raise InputError(path, f"larger than the limit of {limit:,} bytes")
    if _edited and os.path.realpath(path) in _edited:
        return _edited[os.path.realpath(path)]
    return _observed_content(path)


@contextlib.contextmanager
def edited_in_memory(contents: Mapping[str, bytes]) -> Iterator[None]:
    """In here, files read as `contents` gives them, so that an edit can be tried out."""
    before = dict(_edited)
    _edited.update({os.path.realpath(path): data for path, data in contents.items()})
    try:
        yield
    finally:
        _edited.clear()
        _edited.update(before)


def decode(data: bytes, path: str) -> str:
    """Bytes that are not UTF-8 survive, as they do in make and cmake: `encode` gives them back."""
    if b"\0" in data:
        raise InputError(path, "holds NUL bytes, so it is not UTF-8 text; save it as UTF-8")
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def read_text(path: str, limit: int = MAX_TEXT_BYTES) -> str:
    """The file's text, with "\\n" line ends and no byte-order mark."""
    text = decode(read_bytes(path, limit), path).removeprefix("\ufeff")
    if "\r" not in text:
        return text
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def write_atomically(
    path: str, data: bytes | Iterable[bytes], mode: int | None = None, *, sync: bool = True
) -> None:
    """Replace `path` whole or not at all. It keeps its mode and owner, and a symlink stays one."""
    chunks = [data] if isinstance(data, bytes) else data
    real = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(real), f".buildaudit-{os.urandom(6).hex()}.tmp")
    try:
        if stream := _open_stream(path):
            with stream:
                stream.writelines(chunks)
            return
        if mode is None and os.path.exists(real):
            mode = stat.S_IMODE(os.stat(real).st_mode)
        with open(temporary, "xb") as file:
            file.writelines(chunks)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        take_owner(temporary, real)
        if mode is not None:
            os.chmod(temporary, mode)
        os.replace(temporary, real)
    except OSError as error:
        raise InputError.from_os_error(path, error) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)


def _open_stream(path: str) -> BinaryIO | None:
    """A pipe, a device, or a file that the shell opened for us: those cannot be replaced."""
    if not os.path.exists(path):
        return None
    numbered = re.fullmatch(r"/(?:dev|proc/\w+)/fd/(\d+)", path)
    for descriptor in [int(numbered[1])] if numbered else [1, 2]:
        with contextlib.suppress(OSError):  # it may be closed
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return open(descriptor, "wb", closefd=False)
    return None if os.path.isfile(path) else open(path, "wb")


def take_owner(path: str, model: str) -> None:
    """Give `path` the owner of `model`, where we may: root in a container edits a user's files."""
    with contextlib.suppress(OSError, AttributeError):  # Windows has no chown
        status = os.stat(model)
        os.chown(path, status.st_uid, status.st_gid)


def cache_directory(name: str) -> str:
    """A directory of ours in the user's cache. It may not exist yet."""
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return os.path.abspath(os.path.join(os.path.expanduser(base), "buildaudit", name))


def absolute_path(path: str | os.PathLike[str]) -> str:
    """An absolute path with forward slashes, and on Windows with no drive.

    Builds are evaluated as on Linux, so every path that an audit handles has this form. Windows
    reads it as a path on the working directory's drive.
    """
    drive, rest = os.path.splitdrive(os.path.abspath(path))
    if drive and drive.lower() != os.path.splitdrive(os.getcwd())[0].lower():
        raise UsageError(f"{os.fspath(path)} is on another drive: run buildaudit from {drive}")
    return rest.replace(os.sep, "/") or "/"


def real_path(path: str) -> str:
    """As `absolute_path`, with links resolved."""
    try:
        return absolute_path(os.path.realpath(path))
    except UsageError:
        return path


def shown_path(path: str) -> str:
    """`path` as reports give it: relative to the working directory."""
    if not (path.startswith("/") or os.path.isabs(path)):
        return path
    archive, bang, member = (path, "", "") if os.path.lexists(path) else path.partition("!")
    with contextlib.suppress(ValueError):  # on another of Windows's drives
        archive = os.path.relpath(archive)
    return archive.replace(os.sep, "/") + bang + member


def shown_place(location: Location) -> str:
    path = shown_path(location.path)
    return path if location.line is None else f"{path}:{location.line}"
