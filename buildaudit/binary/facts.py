"""The result type that the ELF, PE and Mach-O readers share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from buildaudit.model.artifact import Host
from buildaudit.wording import listed, shortened

HOST_CODE, GPU_CODE, DATA = "host code", "GPU code", "data"
DEBUG_INFO, SYMBOLS, UNWIND_TABLES = "debug info", "symbols", "unwind tables"

LINE_RULES = ("no-debug-info", "unusable-debug-info")
FRAME_RULES = ("no-frame-pointers", "no-unwind-tables")
OPTIMIZATION_RULES = ("unoptimized",)
HOST_CODE_RULES = (*LINE_RULES, *FRAME_RULES, *OPTIMIZATION_RULES, "instrumented")
DEVICE_RULES = ("device-debug", "no-lineinfo", "missing-arch", "device-printf", "register-spills")

_PLACES_SHOWN = 3
_PLACE_WIDTH = 60


class DeviceCode(NamedTuple):
    data: memoryview
    loadable: bool = True


class Undecided(NamedTuple):
    reason: str  # the same text for every file that has this cause, so that they are grouped
    rules: tuple[str, ...] = ()  # those whose verdict it holds back; empty for all


ELF_ONLY = Undecided(
    "frame pointers and optimisation are read from ELF files only", FRAME_RULES + OPTIMIZATION_RULES
)


class HostFacts(NamedTuple):
    host: Host | None = None
    device_code: tuple[DeviceCode, ...] = ()
    unknowns: tuple[Undecided, ...] = ()
    sampling: str = ""


def size_table(parts: Iterable[tuple[str, int]], file_size: int) -> tuple[tuple[str, int], ...]:
    """The bytes of each kind, largest first, and last whatever the parts leave of the file."""
    sizes: Counter[str] = Counter()
    for kind, size in parts:
        sizes[kind] += size
    rows = [*sizes.most_common(), ("other", file_size - sizes.total())]
    return tuple((kind, size) for kind, size in rows if size > 0)


def some_places(places: Sequence[str]) -> str:
    """The first few offending files and functions, with no total, since the list is truncated."""
    names = [name.rpartition("/")[2] if name[:1] == "/" else name for name in places]
    names = [shortened(name, _PLACE_WIDTH) for name in names]  # C++ signatures run to a page
    shown = [*names[:_PLACES_SHOWN], "others"] if len(names) > _PLACES_SHOWN else names
    return listed(shown, len(shown))
