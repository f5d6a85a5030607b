"""What the PE and Mach-O readers share: a quiet, bounded lief."""

import contextlib
import io
from collections.abc import Callable, Iterator
from typing import TypeVar

import lief

from buildaudit.errors import InputError

MAX_PARSED_BYTES = 2 << 30  # lief holds the whole file in memory, twice

# Objects that are still alive at exit are no leak, and would fill standard error.
lief.disable_leak_warning()

_Parsed = TypeVar("_Parsed")


def parse(
    parser: Callable[[io.BytesIO], _Parsed | None], data: memoryview, path: str, kind: str
) -> _Parsed:
    if len(data) > MAX_PARSED_BYTES:
        raise InputError(path, f"a {kind} file past the limit of {MAX_PARSED_BYTES:,} bytes")
    lief.logging.disable()
    parsed = parser(io.BytesIO(data))
    if parsed is None:
        raise InputError(path, f"cut off or damaged {kind} file")
    return parsed


@contextlib.contextmanager
def guarded(path: str, kind: str) -> Iterator[None]:
    """lief decodes a name or a flag only when it is asked for, and raises on a bad one."""
    try:
        yield
    except ValueError:
        raise InputError(path, f"damaged {kind} file: a name or a flag is not valid") from None


def text(name: str | bytes) -> str:
    """lief gives bytes for a name that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="surrogateescape")
