"""Facts about built files. Throughout, None means unknown."""

from typing import Literal, NamedTuple

from buildaudit.model.device import Image
from buildaudit.model.place import Unknown

HostKind = Literal["executable", "shared-library", "object", "debug-file"]
HostCompiler = Literal["gcc", "clang", "rustc", "go"]
FramePointers = Literal["kept", "mixed", "absent"]


class DebugFile(NamedTuple):
    path: str
    problem: str = ""  # empty if sound; else completes "its debug file X ...": "has no DWARF"


class DebugFault(NamedTuple):
    """A reason why tools cannot use debug information that seems to be there."""

    kind: Literal["shared-dwarf", "split-dwarf", "missing-section", "line-table", "source-path"]
    detail: str  # a sentence about the binary: "its shared DWARF file X was not found"


class LoadedSection(NamedTuple):
    name: str
    address: int
    size: int
    code: bytes | None  # its bytes, if it is executable
    constants: bytes | None = None  # its bytes, if it holds the program's literals


class Contents(NamedTuple):
    """What an ELF file is made of, in the terms that no profiling flag changes."""

    producers: frozenset[tuple[str, str]] = frozenset()  # each source file, and its DWARF's record
    imports: frozenset[str] | None = None
    functions: frozenset[str] | None = None  # if they all have names, and were all read


class Host(NamedTuple):
    """The CPU side of a binary. `symbols` and `lines` count a sound debug file's too."""

    format: Literal["elf", "pe", "mach-o"]
    machine: str  # "x86-64", "aarch64", ...
    kind: HostKind
    has_code: bool = True  # False for data alone, or nothing but start-up stubs
    symbols: bool | None = None  # names of local functions
    lines: bool | None = None  # line tables for the user's code, not just a runtime's
    line_coverage: float | None = None  # share of the user's code that has lines
    without_lines: tuple[str, ...] = ()  # source files, else functions, if only some lack them
    build_id: str | None = None  # hex; a PDB's GUID, a Mach-O UUID; None if there is none
    debug_link: str | None = None  # the debug file or PDB that it names
    debug_file: DebugFile | None = None  # the one found: a sound one if any is
    missing_dwo: tuple[str, ...] = ()
    debug_faults: tuple[DebugFault, ...] = ()
    mini_debuginfo: bool = False  # its symbols come from .gnu_debugdata
    debug_compression: str = ""  # of its DWARF: "zlib" or "zstd"
    lacks_aranges: bool = False  # .debug_aranges does not list the user's units
    compiler: HostCompiler | None = None  # of most of the user's code
    frame_pointers: FramePointers | None = None
    frame_pointer_share: float | None = None  # of the user's functions that have a frame
    without_frame_pointers: tuple[str, ...] = ()  # offending source files, else functions
    not_unwindable: tuple[str, ...] = ()  # the same, for code with no unwind entry either
    not_unwindable_share: float = 0.0  # of the user's code, by size
    untyped_symbols: tuple[str, ...] = ()  # functions without .type or .size
    optimized: bool | None = None
    unoptimized_sources: tuple[str, ...] = ()
    instrumentation: tuple[str, ...] = ()  # "AddressSanitizer", "gcov", "gprof"
    recorded_flags: tuple[str, ...] = ()  # distinct producer strings and command lines
    sizes: tuple[tuple[str, int], ...] = ()  # where the bytes go: ("host code", 1024)
    layout: tuple[LoadedSection, ...] = ()  # this and the next only with ReadOptions.code
    contents: Contents = Contents()


class Artifact(NamedTuple):
    path: str  # absolute; a member is "archive!member"
    size: int
    host: Host | None = None
    images: tuple[Image, ...] = ()
    unknowns: tuple[Unknown, ...] = ()  # one for each verdict that is None and matters
    sampling: tuple[str, ...] = ()  # what was sampled, each as a clause for the user
    library: str | None = None  # the static library that it is a member of
    package: str | None = None  # the wheel, .deb, RPM, image or other archive that it ships in
