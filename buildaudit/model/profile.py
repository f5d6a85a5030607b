"""What a profiler recorded, in one form for every profiler. None means not recorded."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

from buildaudit.model.device import Kernel

Dimensions = tuple[int, int, int]
CopyKind = Literal["to-device", "to-host", "on-device", "memset", "other"]
OverheadKind = Literal["jit", "module-load", "profiler"]

_EMPTY: Mapping[str, float] = MappingProxyType({})


class SourceLine(NamedTuple):
    path: str  # as the profiler recorded it, which may be on another machine
    line: int | None = None
    function: str = ""


class Gpu(NamedTuple):
    name: str = ""
    arch: str = ""  # "sm_90"
    multiprocessors: int | None = None


class LaunchShape(NamedTuple):
    grid: Dimensions
    block: Dimensions
    registers: int | None = None  # for each thread
    shared: int | None = None  # static and dynamic bytes for each block


# The events of a timeline. Times are nanoseconds, on one clock for all processes. A call and the
# GPU work that it started have the same `process` and `correlation`.


class ApiCall(NamedTuple):
    """A call of the CUDA runtime or driver. One that is inside another is ignored."""

    name: str  # "cudaMemcpy", "cuLaunchKernel"; a suffix such as "_v3020" or "_ptsz" may stay
    start: int
    end: int
    process: int
    thread: int
    correlation: int
    site: SourceLine | None = None  # the user's own frame; None where it was not sampled


class KernelRun(NamedTuple):
    name: str  # demangled, with its parameters where they are known
    start: int
    end: int
    process: int
    device: int
    correlation: int  # the kernels of one graph launch share it
    shape: LaunchShape | None = None
    stream: int = 0


class MemoryCopy(NamedTuple):
    kind: CopyKind
    start: int
    end: int
    process: int
    device: int
    correlation: int
    size: int  # bytes
    pageable: bool = False  # the host's side is not pinned
    stream: int = 0


class Overhead(NamedTuple):
    """Time that the driver spent compiling PTX or loading code, or that the profiler took."""

    kind: OverheadKind
    start: int
    end: int
    process: int
    detail: str = ""  # the kernel or module, where it is known


class HostRange(NamedTuple):
    """An NVTX range, a framework's operator or a Python frame. It places the calls inside it."""

    name: str
    start: int
    end: int
    process: int
    thread: int
    site: SourceLine | None = None  # only for a frame of the user's own code


Event = ApiCall | KernelRun | MemoryCopy | Overhead | HostRange


class Instruction(NamedTuple):
    """One machine instruction of a kernel, or one source line where `text` is empty."""

    place: SourceLine | None
    # PC samples by stall reason, named as CUPTI does without its prefix: "long_scoreboard",
    # "selected". The "_not_issued" twins are left out, since they count the same samples again.
    stalls: Mapping[str, float] = _EMPTY
    offset: int | None = None  # its address, in the terms of the branch targets in `text`
    text: str = ""  # its SASS, as in "@P0 LDG.E R2, desc[UR4][R2.64]"
    counters: Mapping[str, float] = _EMPTY  # by the short names of profiles/metrics.py


class KernelProfile(NamedTuple):
    """What is known of a kernel beyond its place on the timeline: counters, samples, its cubin."""

    name: str  # as in KernelRun
    launches: int = 0  # how many the counters cover; 0 with none
    duration_ns: int = 0  # of those launches together
    shape: LaunchShape | None = None
    counters: Mapping[str, float] = _EMPTY  # of a typical launch, by the same short names
    # In address order. With every instruction's text, a stall is traced to the line that causes it.
    instructions: tuple[Instruction, ...] = ()
    code: Kernel | None = None  # from its cubin: `lineinfo`, `debug`, `printf` and `spills` matter
    gpu: Gpu | None = None


class Profile(NamedTuple):
    path: str
    tool: str  # "Nsight Compute", "Nsight Systems", "PyTorch" or "buildaudit"
    gpus: Mapping[int, Gpu] = MappingProxyType({})  # by the events' `device`
    events: Iterable[Event] = ()  # in any order; read once, so a generator will do
    kernels: tuple[KernelProfile, ...] = ()
    sources: Mapping[str, Mapping[int, str]] = MappingProxyType({})  # path -> line -> its text
    command: str = ""  # the program's command line, for the `ncu` command that is advised
    # What must be equal for durations to be compared, such as {"clock control": "base"}.
    settings: Mapping[str, str] = MappingProxyType({})
    dropped_samples: int = 0
    dropped_events: int = 0
    notes: tuple[str, ...] = ()  # what is missing and why, one sentence each
