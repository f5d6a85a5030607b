"""Recognises programs by name, and finds the one that a launcher really runs."""

import functools
import re
from typing import Literal, NamedTuple

from buildaudit.model.build import Command, Word

ProgramKind = Literal[
    "gcc",
    "clang",
    "nvcc",
    "hipcc",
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
    "other-compiler": r"emcc|em\+\+|nvc|nvc\+\+|nvfortran|pgcc|pgc\+\+|pgf90|pgfortran|icc|icpc|icx"
    r"|icpx|ifort|ifx|dpcpp|mpiicp?[cx]|xlc|xlc\+\+|tcc|sdcc|armcc"
    rf"|{_NOT_LINUX}(?:g?cc|[gc]\+\+|clang(?:\+\+)?|ld|strip|objcopy)",
    "nvcc": r"nvcc",
    "hipcc": r"hipcc",
    "clang": rf"{_TRIPLE}(?:amd|arm)?clang(?:\+\+)?",
    "gcc": rf"{_TRIPLE}(?:gcc|g\+\+|cc|c\+\+|gfortran)|c89|c99|f77|f95|h5p?cc|h5c\+\+|oshcc"
    r"|mpi(?:cc|cxx|c\+\+|fort|f77|f90)(?:\.\w+)?",
    "linker": rf"{_TRIPLE}ld(?:\.\w+)?|mold",
    "strip": rf"{_TRIPLE}s?strip",
    "objcopy": rf"{_TRIPLE}g?objcopy",
    "install": r"g?install|install-sh",
    "copy": r"cp|mv|ln",
    "splitter": r"buildaudit|dsymutil|dh_strip",
    "profiler": r"ncu|nv-nsight-cu-cli|nsys|nvprof|perf|rocprof|rocprofv\d|rocprof-compute|vtune"
    r"|hpcrun|samply",
    "cmake": r"cmake",
    "launcher": r"s?ccache|buildcache|distcc|icecc|env|time|nice|sudo|exec|command|timeout|stdbuf"
    r"|taskset|numactl|mpirun|mpiexec|srun|g?libtool|xargs|xcrun|scorep|ctest|sh|bash",
    "inert": r"echo|printf|which|type|test|\[|true|false|:|rm|mkdir|touch|cat|sed|awk|grep|chmod"
    rf"|{_TRIPLE}(?:ar|ranlib|nm|size|objdump|readelf)|clang-(?:tidy|format|scan-deps)|cppcheck"
    r"|makedepend|ctags|etags|tar|zip|git|make|apt|apt-get|brew|docker|ls|file|ldd|du",
}
_COMPILERS = ("gcc", "clang", "nvcc", "hipcc", "msvc", "other-compiler")


class Launched(NamedTuple):
    program: ProgramKind
    word: Word  # the program's name
    arguments: tuple[Word, ...]
    wrapper: Word | None = None  # an unknown program in front, which may change the flags


@functools.cache
def _pattern() -> re.Pattern[str]:
    groups = "|".join(f"({names})" for names in _NAMES.values())
    return re.compile(rf"(?:{groups}){_VERSION}(?:\.exe)?", re.IGNORECASE)


def base_name(path: str) -> str:
    return path[max(path.rfind("/"), path.rfind("\\")) + 1 :]


@functools.lru_cache(maxsize=4096)
def program_named(path: str) -> ProgramKind:
    name = base_name(path)
    match = len(name) < 100 and not name.startswith("-") and _pattern().fullmatch(name)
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
        if program in _COMPILERS or (not wrapper and program not in ("launcher", "unknown")):
            return Launched(program, word, words[index + 1 :], wrapper)
        if program == "unknown" and word.text.endswith((".sh", ".py")):
            wrapper = wrapper or word
    if words[0].unknown and not command.family and _is_for_nvcc_alone(words[1:]):
        return Launched("nvcc", words[0], words[1:], wrapper)
    return Launched(command.family or "unknown", words[0], words[1:])


def _is_for_nvcc_alone(arguments: tuple[Word, ...]) -> bool:
    texts = [word.text for word in arguments]
    has_own_flag = not {"-G", "--device-debug", "-gencode", "-lineinfo"}.isdisjoint(texts)
    return has_own_flag and any(text.endswith(".cu") for text in texts)
