"""Files as read-only buffers, so that only the parts that are looked at take memory."""

import mmap
import os
import re
import stat

from buildaudit.errors import InputError

MAX_NAME_BYTES = 1 << 16  # a longer name is cut; C++ symbols reach tens of thousands

ZERO_FILLED = "its end is filled with zeros, as an unfinished copy's is"

_TAIL_CHUNK_BYTES = 1 << 16
_NONZERO_BYTE = re.compile(rb"[^\0]")
_C_STRING = re.compile(rb"[^\0]*")


def map_file(path: str) -> memoryview:
    """The file's bytes. The mapping ends when the last view of it is dropped."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # opening a FIFO would hang
            raise InputError(path, "not a regular file")
        with open(path, "rb") as file:
            return map_descriptor(file.fileno())
    except OSError as error:
        raise InputError.from_os_error(path, error) from None
    except ValueError:
        raise InputError(path, "not a valid file name") from None


def map_descriptor(descriptor: int) -> memoryview:
    if not os.fstat(descriptor).st_size:  # an empty file cannot be mapped
        return memoryview(b"")
    return memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ))


def release_pages(data: memoryview) -> None:
    """Stop holding what was read of the file that `data` is part of. It stays readable."""
    if isinstance(data.obj, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        data.obj.madvise(mmap.MADV_DONTNEED)


def part(data: memoryview, offset: int, size: int, path: str, what: str) -> memoryview:
    """`size` bytes of the file at `path`, which must have them."""
    if size and offset + size > len(data):
        raise InputError(
            path,
            f"cut off or damaged: {what} ends at byte {offset + size:,} "
            f"and the file at {len(data):,}",
        )
    return data[offset : offset + size]


def zero_tail_start(data: memoryview) -> int:
    """Where the zeros that `data` ends with begin."""
    end, size = len(data), 256  # most files have few, so the first look is a short one
    while end:
        start = max(end - size, 0)
        if kept := len(bytes(data[start:end]).rstrip(b"\0")):
            return start + kept
        end, size = start, _TAIL_CHUNK_BYTES
    return 0


def is_blank(data: memoryview | bytes) -> bool:
    """Whether it has bytes, and all are zeros."""
    return bool(data) and not _NONZERO_BYTE.search(data)


def c_bytes(data: memoryview | bytes, offset: int) -> bytes:
    """The bytes from `offset` up to a NUL; empty if `offset` is past the end."""
    if offset >= len(data):
        return b""
    match = _C_STRING.match(data, offset, offset + MAX_NAME_BYTES)
    return match[0] if match else b""


def c_string(data: memoryview | bytes, offset: int) -> str:
    return c_bytes(data, offset).decode(errors="surrogateescape")
