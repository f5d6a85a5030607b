"""Having gdb name the function and source line at addresses. It never starts the program."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from buildaudit import tools
from buildaudit.model.verify import FileLine, VerifyRequest
from buildaudit.profilers import workload
from buildaudit.profilers.explain import ProfilerError, gist

_MARK = "@buildaudit "
_READING = re.compile(r"^Reading symbols from (.*)\.\.\.$", re.MULTILINE)
_LINE = re.compile(r'^Line (\d{1,9}) of "(.*)" (?:starts|is) at address', re.MULTILINE)
_FUNCTION = re.compile(r"^(.+?)(?: \+ \d+)? in section \S+", re.MULTILINE)


class GdbAnswer(NamedTuple):
    function: str  # empty if gdb has no name for it
    size: int
    place: FileLine | None


def look_up(
    program: str, sizes: Mapping[int, int], request: VerifyRequest
) -> tuple[list[GdbAnswer], list[str]]:
    """An answer for each function, given as its size by address; and the debug files gdb read."""
    name = os.path.basename(request.path)
    outcome = tools.run(
        [program, *_arguments(sizes, request)],
        timeout=workload.MAX_ANALYSIS_SECONDS,
        env={**workload.environment(request), "LC_ALL": "C"},
    )
    if outcome.timed_out:
        raise ProfilerError(f"gdb did not read {name} in {workload.MAX_ANALYSIS_SECONDS} s")
    opening, *answers = outcome.stdout.split(_MARK)
    loaded = _READING.findall(opening)
    if not loaded or len(answers) != len(sizes) + 1:
        raise ProfilerError(f"gdb cannot read {name}: {gist(outcome.stderr)}")
    return list(map(_read, answers, sizes.values())), loaded[1:]


def _arguments(addresses: Iterable[int], request: VerifyRequest) -> Iterator[str]:
    yield from ("-nx", "-batch", f"--se={request.path}")
    settings = [
        "auto-load off",  # a binary can name scripts for gdb to run
        f"debuginfod enabled {'on' if request.debuginfod else 'off'}",
        "filename-display absolute",
        "verbose on",  # which names the debug file
    ]
    if request.debug_dirs:
        directories = os.pathsep.join([*request.debug_dirs, "/usr/lib/debug"])
        settings.append(f"debug-file-directory {directories}")
    for setting in settings:
        yield from ("-iex", f"set {setting}")
    mark = ("-ex", f"echo {_MARK}\\n")
    yield from ("-ex", "set verbose off", *mark)
    for address in addresses:
        yield from ("-ex", f"info symbol {address:#x}", "-ex", f"info line *{address:#x}", *mark)


def _read(printed: str, size: int) -> GdbAnswer:
    function, line = _FUNCTION.search(printed), _LINE.search(printed)
    place = (line[2], int(line[1])) if line and int(line[1]) else None
    return GdbAnswer(function[1] if function else "", size, place)
