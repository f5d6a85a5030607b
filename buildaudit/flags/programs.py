"""Recognises programs by name, and finds the one that a launcher really runs."""

import functools
import re
from typing import Literal, NamedTuple, get_args

from buildaudit.model.build import Command, Family, Word

ProgramKind = Literal[
    "gcc",
    "clang",
    "nvcc",
    "hipcc",
    "nvhpc",
    "intel",
    "cray",
    "ptxas",
    "rustc",
    "msvc",
    "other-compiler",
    "linker",
    "strip",
    "objcopy",
    "install",
    "copy",
    "splitter",
    "profiler",
    "cmake",
    "launcher",
    "inert",  # mentions files and compilers without building anything
    "unknown",
]

_TRIPLE = r"(?:[\w.]+-)*"
# Cross tools for Windows, DOS, WebAssembly and bare metal, where none of our profilers run.
_NOT_LINUX = rf"{_TRIPLE}(?:mingw32(?:ucrt)?|cygwin|msdosdjgpp|wasi|none-eabi|elf|avr)-"
_VERSION = r"(?:-?[\d.]+)?(?:-posix|-win32)?"
_NAMES: dict[ProgramKind, str] = {
    "msvc": r"cl|clang-cl|icl|link|lld-link",
    "other-compiler": r"emcc|em\+\+|xlc|xlc\+\+|xlf\w*|tcc|sdcc|armcc|nagfor"
    rf"|{_NOT_LINUX}(?:g?cc|[gc]\+\+|clang(?:\+\+)?|ld|strip|objcopy)",
    "nvcc": r"nvcc|nvcc_wrapper",
    "hipcc": r"hipcc",
    "nvhpc": r"nvc|nvc\+\+|nvfortran|pgcc|pgc\+\+|pgf(?:77|90|95|ortran)",
    "intel": r"(?:mpi)?(?:icp?[cx]|ifort|ifx)|dpcpp",
    "cray": r"(?:cray)?ftn",
    "ptxas": r"ptxas",
    "rustc": r"rustc",
    "clang": rf"{_TRIPLE}(?:amd|arm)?(?:clang(?:\+\+)?|flang(?:-new)?)|cray(?:cc|cxx|c\+\+)",
    "gcc": rf"{_TRIPLE}(?:gcc|g\+\+|cc|c\+\+|gfortran)|c89|c99|c17|f77|f90|f95|fort77"
    r"|h5p?[cf]c|h5c\+\+|osh(?:cc|cxx|c\+\+|fort)|mpi(?:cc|cxx|c\+\+|fort|f77|f90)(?:\.\w+)?",
    "linker": rf"{_TRIPLE}ld(?:\.\w+)?|mold",
    "strip": rf"{_TRIPLE}s?strip|upx|upx-ucl",
    "objcopy": rf"{_TRIPLE}g?objcopy",
    "install": r"g?install|install-sh",
    "copy": r"cp|mv|ln",
    "splitter": r"buildaudit|dsymutil|dh_strip",
    "profiler": r"ncu|nv-nsight-cu-cli|nsys|nvprof|perf|rocprof|rocprofv\d|rocprof-compute|vtune"
    r"|hpcrun|samply",
    "cmake": r"cmake",
    "launcher": r"s?ccache|buildcache|distcc|icecc|env|time|nice|sudo|exec|command|timeout|stdbuf"
    r"|taskset|numactl|mpirun|mpiexec|srun|g?libtool|xargs|xcrun|scorep|ctest|sh|bash"
    r"|kokkos_launch_compiler|doltlibtool|slibtool|depcomp|compile",
    "inert": r"echo|printf|which|type|test|\[|true|false|:|rm|mkdir|touch|cat|sed|awk|grep|chmod"
    rf"|{_TRIPLE}(?:ar|ranlib|nm|size|objdump|readelf)|clang-(?:tidy|format|scan-deps)|cppcheck"
    r"|makedepend|ctags|etags|tar|zip|git|make|apt|apt-get|brew|docker|ls|file|ldd|du",
}
COMPILERS: tuple[ProgramKind, ...] = (*get_args(Family), "other-compiler")
_BUILDS_FILES = re.compile(r"-[co]$|.*\.(?:[cfF]\w{0,2}|o|hip|rs|ptx)$|@")


class Launched(NamedTuple):
    program: ProgramKind
    word: Word  # the program's name
    arguments: tuple[Word, ...]
    wrapper: Word | None = None  # an unknown program in front, which may change the flags


@functools.cache
def _pattern() -> re.Pattern[str]:
    groups = "|".join(f"({names})" for names in _NAMES.values())
    return re.compile(rf"(?:{groups}){_VERSION}(?:\.exe)?")


def base_name(path: str) -> str:
    return path[max(path.rfind("/"), path.rfind("\\")) + 1 :]


@functools.lru_cache(maxsize=4096)
def program_named(path: str) -> ProgramKind:
    name = base_name(path)
    match = len(name) < 100 and not name.startswith("-") and _pattern().fullmatch(name.lower())
    return list(_NAMES)[match.lastindex - 1] if match and match.lastindex else "unknown"


def is_windows_nvcc(launched: Launched) -> bool:
    """Its host compiler is always MSVC."""
    return launched.program == "nvcc" and launched.word.text.lower().endswith(".exe")


def find_program(command: Command) -> Launched:
    """Look past launchers and wrapper scripts."""
    words = command.words
    first = program_named(words[0].text)
    if first == "cmake" and [word.text for word in words[1:3]] in (["-E", "env"], ["-E", "time"]):
        first = "launcher"
    if first not in ("launcher", "unknown"):
        return Launched(first, words[0], words[1:])
    wrapper = words[0] if first == "unknown" else None
    for index, word in enumerate(words[1:], 1):
        if word.text in ("-c", "-o"):
            break
        program = program_named(word.text)
        if wrapper and program in COMPILERS and not _names_files(words[index + 1 :]):
            break  # `yum install gcc` names a compiler, and does not run it
        if program in COMPILERS or (not wrapper and program not in ("launcher", "unknown")):
            return Launched(program, word, words[index + 1 :], wrapper)
        if program == "unknown" and word.text.endswith((".sh", ".py")):
            wrapper = wrapper or word
    if words[0].unknown and not command.family and _is_for_nvcc_alone(words[1:]):
        return Launched("nvcc", words[0], words[1:], wrapper)
    return Launched(command.family or "unknown", words[0], words[1:])


def _names_files(arguments: tuple[Word, ...]) -> bool:
    return any(_BUILDS_FILES.match(word.text) for word in arguments)


def _is_for_nvcc_alone(arguments: tuple[Word, ...]) -> bool:
    texts = [word.text for word in arguments]
    has_own_flag = not {"-G", "--device-debug", "-gencode", "-lineinfo"}.isdisjoint(texts)
    return has_own_flag and any(text.endswith(".cu") for text in texts)
