"""What NVIDIA's tools record about a compilation, and which of their versions have been tested."""

import re
from typing import NamedTuple

# tests/binary/device/test_toolkits.py builds with each of these. 124 stands for CUDA 12.4.
TESTED_TOOLKITS = range(117, 136)
TESTED_ARCHITECTURES = frozenset(
    (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 107, 110, 120, 121)
)
NEWEST_CUBIN_ABI = 8
_FIRST_COMPLETE_RECORD = 129  # 12.8 leaves -Ofc out of its note

# A note of `.note.nv.tkinfo` ends with four strings: the tool, its version, its build and its
# options. This is matched directly, since a library has thousands of cubins and pyelftools takes
# 0.2 ms for each one's notes.
_TOOL_NOTE = re.compile(
    rb"(?<=\0)(\w{1,32})\0Cuda compilation tools, release (\d{1,3})\.(\d)[^\0]{0,99}\0"
    rb"[^\0]{0,999}\0([^\0]*)"
)
_UNOPTIMIZED = re.compile(
    r"(?<!\S)(?:-g|--device-debug|(?:-O|--opt-level)[= ]?0|(?:-Ofc|--Ofast-compile)[= ]max)(?!\S)"
)


class PtxasRun(NamedTuple):
    toolkit: int
    unoptimized: bool


def ptxas_runs(notes: bytes | memoryview) -> list[PtxasRun]:
    """One for each object in a cubin. The linker's own options do not change the code."""
    return [
        PtxasRun(int(major + minor), disables_optimization(options.decode("latin-1")))
        for tool, major, minor, options in _TOOL_NOTE.findall(notes)
        if tool != b"nvlink"
    ]


def disables_optimization(ptxas_options: str) -> bool:
    return bool(_UNOPTIMIZED.search(ptxas_options))


def recorded_as_unoptimized(runs: list[PtxasRun], sm: int | None) -> bool | None:
    """None if the records do not settle it for every function in the cubin."""
    if not runs:
        return None
    if all(run.unoptimized for run in runs):
        return True
    is_complete = all(
        run.toolkit >= _FIRST_COMPLETE_RECORD and is_tested(run.toolkit, sm) for run in runs
    )
    return False if is_complete and not any(run.unoptimized for run in runs) else None


def is_tested(toolkit: int, sm: int | None) -> bool:
    return toolkit in TESTED_TOOLKITS and sm in TESTED_ARCHITECTURES


def why_untested(toolkit: int, sm: int) -> str:
    if sm not in TESTED_ARCHITECTURES:
        what = f"sm_{sm}"
    elif toolkit:
        what = f"CUDA {toolkit // 10}.{toolkit % 10}"
    else:
        what = "a toolkit that does not record its version"
    return f"cannot tell whether it is optimised: buildaudit was never tested with {what}"
