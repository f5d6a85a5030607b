"""Reading the samples that `perf script` prints."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from buildaudit.model.verify import FileLine

FIELDS = "event,pid,time,ip,sym,dso"
UNKNOWN = "[unknown]"

_HEADER = re.compile(r"\s*(-?\d{1,10})\s+(\d+\.\d+):\s+(\S+)")
_MAPPING = re.compile(
    r"\[(0x[0-9a-f]+)\((0x[0-9a-f]+)\) @ (0x[0-9a-f]+|0)\b[^]]*\]: (?:..x.|x) (.*)"
)
_FRAME = re.compile(r"\t *([0-9a-f]{1,16}) (.*)\)")
_FILE_START = re.compile(r" \((?=[/[])")  # a C++ name holds " (" too, but not before these
_PLACE = re.compile(r"  (.+):(\d{1,9})(?: \(discriminator \d+\))?")
_JIT_SYMBOLS = re.compile(r"/perf-\d+\.map$")


class PerfFrame(NamedTuple):
    file: str  # UNKNOWN for an address that is in no code
    offset: int  # in that file
    function: str  # empty if perf has no name for it
    place: FileLine | None = None


class PerfSample(NamedTuple):
    event: str
    pid: int
    time: str
    frames: tuple[PerfFrame, ...]  # innermost first


class _Mapping(NamedTuple):
    start: int
    size: int
    offset: int


class PerfScript:
    """`mapped` fills in as the samples are read."""

    def __init__(self) -> None:
        self.mapped: dict[str, set[int]] = {}  # each file with code, and the processes that load it
        self._mappings: dict[str, list[_Mapping]] = {}
        self._frames: dict[str, PerfFrame | None] = {}  # most lines are repeats

    def samples(self, lines: Iterable[str]) -> Iterator[PerfSample]:
        header = None
        frames: list[PerfFrame] = []
        for line in lines:
            line = line.rstrip("\n")
            if line.startswith("\t"):
                if line not in self._frames:
                    self._frames[line] = self._frame(line)
                if frame := self._frames[line]:
                    frames.append(frame)
            elif start := _HEADER.match(line):
                if header:
                    yield _sample(header, frames)
                header, frames = start, []
                if start[3].startswith("PERF_RECORD_"):
                    self._map(int(start[1]), line)
                    header = None
            elif frames and (place := _PLACE.fullmatch(line)) and _is_line(place):
                frames[-1] = frames[-1]._replace(place=(place[1], int(place[2])))
        if header:
            yield _sample(header, frames)

    def _map(self, pid: int, line: str) -> None:
        if match := _MAPPING.search(line):
            self.mapped.setdefault(match[4], set()).add(pid)
            numbers = (int(number, 16) for number in match.groups()[:3])
            self._mappings.setdefault(match[4], []).append(_Mapping(*numbers))

    def _frame(self, line: str) -> PerfFrame | None:
        match = _FRAME.fullmatch(line)
        parts = _FILE_START.split(match[2], maxsplit=1) if match else ()
        if not match or len(parts) != 2:
            return None
        function, file = parts
        offset = self._offset(file, int(match[1], 16))
        if offset is None:
            return PerfFrame(UNKNOWN, 0, "")
        return PerfFrame(file, offset, "" if function == UNKNOWN else function)

    def _offset(self, file: str, printed: int) -> int | None:
        """None outside code, where a stack wanders once it has lost its way."""
        if _JIT_SYMBOLS.search(file):
            return printed
        # Up to version 6.4 perf prints offsets in the file, and from then on addresses.
        for mapping in reversed(self._mappings.get(file, ())):
            for base in (mapping.start, mapping.offset):
                if 0 <= printed - base < mapping.size:
                    return printed - base + mapping.offset
        return None


def _sample(header: re.Match[str], frames: list[PerfFrame]) -> PerfSample:
    return PerfSample(header[3].removesuffix(":"), int(header[1]), header[2], tuple(frames))


def _is_line(place: re.Match[str]) -> bool:
    return place[1] != "??" and int(place[2]) > 0
