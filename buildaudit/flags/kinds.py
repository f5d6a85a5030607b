"""Tells the flags that serve a profiler from the rest, one flag at a time."""

import functools
import re

from buildaudit.flags.tables import GCC, NVCC, Meaning

_PROFILING: tuple[Meaning, ...] = ("debug-info", "frame-pointers", "lineinfo")
_MEANINGS: dict[str, Meaning] = {
    spelling: meaning
    for table in (GCC, NVCC)
    for spelling, meaning in table.switches.items()
    if meaning in _PROFILING
}
_MEANINGS |= {"-gopt": "debug-info", "-Mframe": "frame-pointers"}  # nvc++'s
_RUSTC: dict[Meaning, str] = {
    "frame-pointers": "force[-_]frame[-_]pointers(?:=(?:y|yes|on|true))?",
    "debug-info": "debuginfo=(?:[12]|limited|full|line-[a-z-]+)",
}
_CARRIER = re.compile(r"(-X\w+|--\w+-options)[= ]|-Wl,")
_SEPARATORS = re.compile(r"""[\s,=;:<>"']+""")


def profiling_flags(text: str) -> dict[Meaning, str]:
    """The profiling flags in `text`: a flag, or one that carries others (-Xcompiler=-g,-O2)."""
    found = {_MEANINGS[part]: part for part in _SEPARATORS.split(text) if part in _MEANINGS}
    if "-gpu=" in text and re.search(r"-gpu=(?:\S*,)?lineinfo", text[:500]):
        found["lineinfo"] = "-gpu=lineinfo"
    if "-C" in text:
        for meaning, pattern in _RUSTC.items():
            if match := re.search(rf"-C ?{pattern}(?![\w=-])", text):
                found[meaning] = match[0]
    return found


@functools.lru_cache(maxsize=4096)
def is_profiling_flag(text: str) -> bool:
    """Whether `text` asks for host line tables, device line info or frame pointers."""
    return "-" in text and bool(profiling_flags(text))


def without_carrier(spelling: str) -> str:
    """The flag itself: `-g` for `-Xcompiler -g`."""
    match = _CARRIER.match(spelling)
    return spelling[match.end() :] if match else spelling
