"""Facts about GPU code. Throughout, None means unknown."""

from typing import Literal, NamedTuple

ImageKind = Literal["cubin", "ptx", "lto", "amdgpu", "unknown"]
PartKind = Literal["kernel", "function", "variable"]


class Kernel(NamedTuple):
    symbol: str
    lineinfo: bool | None = None
    registers: int | None = None
    stack: int | None = None
    shared: int | None = None
    max_threads: int | None = None  # from __launch_bounds__; None also where it has none
    spills: int | None = None  # spill and refill instructions; on AMD, registers spilled
    printf: bool | None = None
    debug: bool | None = None
    code_size: int | None = None  # bytes of machine code
    barriers: int | None = None
    shared_reserved: int = 0  # how much of `shared` is the system's and not the kernel's


class Part(NamedTuple):
    """A function or variable, digested so that two builds of it can be compared."""

    symbol: str
    kind: PartKind
    size: int
    content: bytes  # a digest of its instructions, or of its initial value
    operands: bytes = b""  # a digest of the literals and symbols that the instructions refer to


class Image(NamedTuple):
    kind: ImageKind
    arch: str  # "sm_90", "sm_90a", "gfx906"; PTX too is named by its target, "sm_90"
    has_code: bool | None = None
    lineinfo: bool | None = None  # True only if every kernel has source lines
    debug: bool | None = None  # unoptimised: -G without -dopt on, or ptxas -O0
    loadable: bool = True  # False for the __nv_relfatbin copy of code that is linked elsewhere
    size: int = 0  # bytes in the file
    compression: str = ""  # "lz4", "zstd" or "zlib"; empty if it is stored as it is
    lineinfo_size: int | None = None  # how many of those bytes are line and debug information
    source: str = ""  # the source file, where the image names one
    kernels: tuple[Kernel, ...] | None = None  # None where they were not read
    problem: str = ""  # why a fact above is unknown
    skimmed: bool = False  # judged by its start alone, which is why `kernels` is None
    functions_without_lines: tuple[str, ...] = ()  # the user's, other than kernels
    parts: tuple[Part, ...] | None = None  # only with ReadOptions.code
