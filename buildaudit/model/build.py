"""What a build would run, word by word, with the place where each word was written."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

from buildaudit.model.place import Location, Skipped, Unknown

Role = Literal["release", "profile", "debug"]
System = Literal[
    "cmake",
    "make",
    "meson",
    "ninja",
    "autotools",
    "compile-database",
    "build-log",
    "recorded",
    "packaging",
    "setuptools",
    "jit",
]
Language = Literal["C", "CXX", "CUDA", "HIP", "Fortran", "ASM", "Rust"]
Family = Literal[
    "gcc", "clang", "nvcc", "hipcc", "msvc", "nvhpc", "intel", "cray", "ptxas", "rustc"
]


class Word(NamedTuple):
    """One argument after shell unquoting or, before splitting, one piece of a longer text."""

    text: str
    origin: Location | None = None  # the physical line that spells it; None for a tool's default
    condition: str = ""  # the guards around that line, as written: "if(WITH_DEBUG)"
    via: str = ""  # who adds it, where `origin` does not spell it: "pybind11_add_module"
    unknown: Unknown | None = None  # the text is, or holds, a placeholder for something unknown
    unresolved_condition: Unknown | None = (
        None  # the word is there only if an undecidable condition holds
    )


class Command(NamedTuple):
    """One program run: a compile, a link, strip, cp, a profiler. `flags` gives it meaning.

    A compile may name many sources, so that equal commands need not be repeated.
    """

    words: tuple[Word, ...]
    directory: str  # absolute working directory
    location: Location  # the recipe line, add_executable() call or database entry
    target: str  # the name a user knows it by
    fix_location: Location | None = None  # where a missing flag belongs, if not at `location`
    language: Language | None = None  # set where file names and words[0] do not tell
    family: Family | None = None  # likewise
    prepend_flags: tuple[Word, ...] = ()  # NVCC_PREPEND_FLAGS, split into words
    append_flags: tuple[Word, ...] = ()  # NVCC_APPEND_FLAGS, likewise
    installs: bool = False  # part of an install step, so it acts on a copy
    unresolved_condition: Unknown | None = None  # it runs only if an undecidable condition holds
    # Other variables that tools read flags from, such as PTXAS_FLAGS, split into words.
    environment: tuple[tuple[str, tuple[Word, ...]], ...] = ()
    unknown_flag_sources: tuple[Unknown, ...] = ()  # as a build's, for this command alone
    fix_variable: str = ""  # the variable that is assigned at `fix_location`
    fix_anchor: Location | None = None  # CMake: the command after which an append to it lasts


class LostFlag(NamedTuple):
    """A flag that a build file set and that was then dropped on its way to the commands."""

    word: Word
    how: str  # completes "`-g` is set here, but ...": "line 9 overwrites CMAKE_CXX_FLAGS"
    by: Location | None = None
    language: Language | None = None  # the language it was meant for; None for any
    given: str = ""  # how the user gave it, if no file did: "CFLAGS in the environment"


class Build(NamedTuple):
    """A CMake configuration or preset, a Make goal, or a configured build directory."""

    name: str  # "Release", a preset's name, a goal, a directory's name
    location: Location
    commands: tuple[Command, ...]  # in the order they would run
    default: bool = False  # what one gets without asking for anything
    build_type: str = ""  # CMAKE_BUILD_TYPE, or Meson's buildtype
    settings: tuple[str, ...] = ()  # switches that the reader turned on itself: "GGML_CUDA=ON"
    inherits: str = ""  # the name of the build that it is derived from
    lost: tuple[LostFlag, ...] = ()
    # What could add flags to any command, such as an include that is absent.
    unknown_flag_sources: tuple[Unknown, ...] = ()
    forced: bool = False  # the project itself forces it or defaults to it, so it is never `debug`
    generated: bool = False  # `buildaudit generate` added it
    unreached: tuple[Skipped, ...] = ()  # code that `buildaudit build` did not see compiled


class Switch(NamedTuple):
    """An option of the project's own that is off, and would add profiling flags."""

    setting: str  # as the user would type it: "-DGGML_CUDA_DEBUG=ON", "PROFILE=1"
    location: Location
    adds: tuple[str, ...]  # every flag and define that it adds
    removes: tuple[str, ...] = ()


class Project(NamedTuple):
    """All that one root build file describes."""

    root: str  # the build file, database or build directory
    system: System
    builds: tuple[Build, ...]
    unknowns: tuple[Unknown, ...] = ()  # worth telling the user, beyond those on words
    assumptions: tuple[str, ...] = ()
    switches: tuple[Switch, ...] = ()
    files: frozenset[str] = frozenset()  # build files that were read
    referenced_files: frozenset[str] = frozenset()  # others it reaches under some option: not roots
    covered: frozenset[str] = frozenset()  # Make targets that were walked; "" is the default goal
    skipped: tuple[Skipped, ...] = ()  # the builds and goals that were not evaluated
    reader: str = ""  # its entry in frontends/registry.py, which fills this in
    # For `buildaudit build`, where the reader's usual command will not do; "" if none reaches it.
    build_command: str | None = None
    secondary: tuple[Skipped, ...] = ()  # other roots that this one shows not to be what ships


class Request(NamedTuple):
    """What the user would pass to cmake or make."""

    defines: Mapping[str, str] = MappingProxyType({})
    env: Mapping[str, str] = MappingProxyType({})  # the whole environment: never read os.environ
    preset: str | None = None
    every_build: bool = False  # also the debug builds, which no rule looks at
    roles: Mapping[str, Role] = MappingProxyType({})  # the config's, by pattern of build names
    audited: Mapping[str, frozenset[str]] = MappingProxyType({})  # `covered`, by earlier root
