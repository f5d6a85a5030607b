"""What a command does, as far as a profile is concerned."""

from typing import NamedTuple

from buildaudit.flags.facts import YES, Fact
from buildaudit.flags.routing import Routed
from buildaudit.flags.tokenizer import Option
from buildaudit.model.build import Command, Family, Language
from buildaudit.model.place import Unknown


class HostSettings(NamedTuple):
    optimized: Fact
    debug_info: Fact
    frame_pointers: Fact
    instrumentation: tuple[Option, ...]
    unwind_tables: Fact = YES  # .eh_frame or .debug_frame
    source_paths: Fact = YES  # no prefix map cuts a source's path in the middle of a name


class GpuSettings(NamedTuple):
    optimized: Fact
    lineinfo: Fact


class LinkSettings(NamedTuple):
    keeps_symbols: Fact
    build_id: Fact


class Compilation(NamedTuple):
    """A run of a compiler driver or a linker. A part is None where it does no such thing."""

    command: Command
    family: Family | None  # None for a linker that is run directly
    language: Language | None
    sources: tuple[str, ...]
    output: str
    host: HostSettings | None
    device: GpuSettings | None
    link: LinkSettings | None
    options: Routed


class FileChange(NamedTuple):
    """strip, objcopy, install or cp making `result` from `source`, which may be the same file."""

    command: Command
    source: str
    result: str
    strips: Option | None = None
    saves_debug_info: bool = False


class Profiling(NamedTuple):
    command: Command
    files: tuple[str, ...]  # its arguments as paths: one of them is the program


class Opaque(NamedTuple):
    """A program that we do not know, or a compiler that we do not audit."""

    command: Command
    files: tuple[str, ...]
    unknown: Unknown | None = None  # set if it seems to compile something


Step = Compilation | FileChange | Profiling | Opaque
