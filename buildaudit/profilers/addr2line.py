"""Having addr2line give the function, source line and inlined calls at addresses in a file."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence

from buildaudit import tools
from buildaudit.model.profile import SourceLine
from buildaudit.profilers import explain, workload

_ADDRESS = re.compile(r"0x[0-9a-f]{1,16}")
_PLACE = re.compile(r"(.+):([1-9]\d{0,8})(?: \(discriminator \d+\))?")


def look_up(path: str, addresses: Sequence[int]) -> dict[int, list[SourceLine]]:
    """The frames at each address, innermost first. One with no source line has an empty path."""
    # LLVM's is the faster, and binutils 2.40 names the wrong file in nvcc's DWARF 5.
    found = shutil.which("llvm-addr2line") or shutil.which("addr2line")
    program = explain.require(found, explain.NO_ADDR2LINE)
    outcome = tools.run(
        [program, "--addresses", "--functions", "--inlines", "-e", os.path.abspath(path)],
        stdin="".join(f"{address:#x}\n" for address in addresses),
        timeout=workload.MAX_ANALYSIS_SECONDS,
        env={"DEBUGINFOD_URLS": ""},
    )
    if outcome.status:
        raise explain.ProfilerError(f"addr2line cannot read it: {explain.gist(outcome.stderr)}")
    return read_frames(outcome.stdout.split("\n"))


def read_frames(lines: Iterable[str]) -> dict[int, list[SourceLine]]:
    """Each address is followed by two lines for each frame: its function, and its place."""
    by_address: dict[int, list[SourceLine]] = {}
    frames: list[SourceLine] = []
    function = None
    for line in lines:
        if function is not None:
            place = _PLACE.fullmatch(line)
            if place and place[1] != "??":
                frames.append(SourceLine(os.path.normpath(place[1]), int(place[2]), function))
            else:
                frames.append(SourceLine("", None, function))
            function = None
        elif _ADDRESS.fullmatch(line):
            frames = by_address.setdefault(int(line, 16), [])
        else:
            function = "" if line == "??" else line
    return by_address
