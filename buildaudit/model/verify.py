"""What the profilers say about a file, and what `doctor` says about a machine."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

TOOLS = ("perf", "gdb", "cupti", "ncu")

FileLine = tuple[str, int]  # a source file and line


class VerifyRequest(NamedTuple):
    path: str  # absolute
    command: tuple[str, ...] = ()
    timeout: float = 60  # seconds for each run of `command`
    debug_dirs: tuple[str, ...] = ()
    debuginfod: bool = False


class LineSamples(NamedTuple):
    path: str  # relative if it is under the working directory
    line: int
    samples: int
    text: str = ""


class FunctionSamples(NamedTuple):
    """A function or kernel as one tool saw it. For gdb and CUPTI a sample is an address."""

    name: str
    samples: int
    resolved: int  # samples with a source line
    has_lines: bool  # can hold for a kernel too short to be sampled
    lines: tuple[LineSamples, ...] = ()  # the hottest few


class Ending(NamedTuple):
    """How the user's command ended under a profiler."""

    status: int | None  # negative for a signal; None if we stopped it
    summary: str = ""  # a clause for the user; empty if it exited 0


class Check(NamedTuple):
    tool: str
    status: Literal["passed", "failed", "not-tested"]
    detail: str  # what was seen, with the cause of a failure, or what is missing
    help: str = ""
    notes: tuple[str, ...] = ()
    figures: Mapping[str, float] = MappingProxyType({})
    functions: tuple[FunctionSamples, ...] = ()
    ending: Ending | None = None


class Problem(NamedTuple):
    cause: str
    remedy: str


class MachineCheck(NamedTuple):
    topic: str
    status: Literal["ok", "warning", "problem", "unknown"]
    detail: str
    help: str = ""
