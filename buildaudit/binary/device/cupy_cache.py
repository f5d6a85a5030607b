"""A file of CuPy's kernel cache: a checksum, at times a list of kernel names, then the image."""

from buildaudit.binary.magic import CUPY_CHECKSUM_BYTES, has_cupy_checksum
from buildaudit.binary.mapping import part

_NAMES_MAGIC = b"\x93CUPYNE\0"
_NAMES_AT = CUPY_CHECKSUM_BYTES + len(_NAMES_MAGIC)


def lists_names(data: bytes | memoryview) -> bool:
    """CuPy 14 stores the mangled names of a module's `name_expressions`."""
    return has_cupy_checksum(data) and data[CUPY_CHECKSUM_BYTES:_NAMES_AT] == _NAMES_MAGIC


def image_in(data: memoryview, path: str) -> memoryview:
    """`data` itself, if it is not a file of that cache."""
    if not lists_names(data):
        return data[CUPY_CHECKSUM_BYTES:] if has_cupy_checksum(data) else data

    def number(at: int) -> int:
        return int.from_bytes(part(data, at, 4, path, "the list of kernel names"), "little")

    at = _NAMES_AT + 4
    for _ in range(number(_NAMES_AT)):
        at += 4 + number(at)
    part(data, at, 1, path, "the list of kernel names")
    return data[at:]
