"""What programs say about the machine that we assume: Linux on x86-64, with GCC and nvcc."""

import re
from collections.abc import Sequence

from buildaudit.frontends.common import platform

ASSUMPTION = (
    "make runs on Linux x86-64 with GCC and nvcc; probes succeed and dependencies are found"
)

_COMPILER = re.compile(
    r"(?:.*-)?(gcc|g\+\+|cc|c\+\+|c[89]9|gfortran|clang(?:\+\+)?|nvcc|hipcc|nvc(?:\+\+)?"
    r"|nvfortran|nvcc_wrapper|flang|ifx|ifort|ftn|icp?[cx]|mpi(?:cc|CC|cxx|c\+\+|f90|fort))(?:-[0-9.]+|-posix|-win32)?"
)
_UNAME_LONG = {"--kernel-name": "s", "--machine": "m", "--operating-system": "o", "--all": "a"}
_FIXED = {
    ("arch",): platform.PROCESSOR,
    ("getconf", "LONG_BIT"): "64",
    ("dpkg", "--print-architecture"): "amd64",
}
_NVCC_VERSION = (
    "nvcc: NVIDIA (R) Cuda compiler driver\n"
    "Copyright (c) 2005-2025 NVIDIA Corporation\n"
    "Built on Wed_Aug_20_01:58:59_PM_PDT_2025\n"
    f"Cuda compilation tools, release 13.0, V{platform.CUDA_VERSION}\n"
    "Build cuda_13.0.r13.0/compiler.36424714_0"
)
_OURS = ("linux", "x86_64", "x86-64", "amd64", "x64")
_THEIRS = (
    r"windows|win(?:32|64)|mingw\d*|msys\d*|cygwin|darwin|apple|macos|osx|ios|iphone|android"
    r"|[a-z]*bsd|dragonfly|sunos|solaris|aix|haiku|ps[345]|emscripten|wasm\d*|clang|raspberry"
    r"|aarch64|arm(?:64|v\d|eb|el|hf)?|ppc\d*|powerpc\d*|mips(?:el)?\d*|riscv\d*|s390|sparc\d*"
    r"|loongarch\d*|i[3-6]86|tegra|jetson"
)
_PREDEFINED = ("__GNUC__ 12", "__GNUC_MINOR__ 2", "__linux__ 1", "__x86_64__ 1", "__SSE2__ 1")
_NOT_INSTALLED = frozenset(
    {"sw_vers", "xcrun", "xcodebuild", "xcode-select", "brew", "port", "sysctl.exe", "where"}
    | {"cygpath", "cmd", "cmd.exe", "cl", "cl.exe", "ver", "wmic", "powershell", "isainfo"}
    | {"emcc"}
)
# Other makers' compilers. A build that needs one has it; one that has a choice may not.
_MAYBE_INSTALLED = frozenset({"icc", "icpc", "icx", "icpx", "hipcc", "hipconfig", "amdclang"})
# Programs that print versions, names, counts, paths or a library's -I and -l flags.
_PRINT_NO_FLAGS = frozenset(
    {"git", "hg", "svn", "svnversion", "date", "whoami", "id", "hostname", "nproc", "getconf"}
    | {"sysctl", "nvidia-smi", "lscpu", "lsb_release", "ldconfig", "ldd", "mktemp", "uname"}
    | {"pkgconf", "ls", "find", "wc", "expr", "bc", "seq", "which", "whereis", "stat", "du"}
    | {"dirname", "basename", "realpath", "readlink", "md5sum", "sha1sum", "sha256sum", "cksum"}
    | {"rocm_agent_enumerator", "amdgpu-arch", "__nvcc_device_query", "hipconfig", "ld", "as"}
)
_ASKS_FOR_NO_FLAGS = (
    r"version|include|prefix|suffix|path|dir\b|\.h\b|gencode|arch\b|"
    r"compute|manifest|source|obj|list|^/(?:proc|etc|sys)/"
)


def compiler_name(program: str) -> str:
    """Which compiler driver `program` is, without directory, target or version; else empty."""
    match = _COMPILER.fullmatch(program.rpartition("/")[2][-100:])
    return match[1] if match else ""


def describes_us(text: str, in_part: bool = False) -> bool | None:
    """Whether a system, processor or compiler that `text` names is ours; None if it names none.

    This settles a test of what a probe printed, even where the probe is not modelled.
    With `in_part`, our name may be one word of `text`, as in TARGET_X64.
    """
    names = re.findall(r"x86[-_]64|[a-z]+[0-9]*", text[:200].lower())
    if any(re.fullmatch(_THEIRS, name) for name in names):
        return False
    return (any(name in _OURS for name in names) and (in_part or len(names) == 1)) or None


def is_installed(program: str) -> bool | None:
    name = program.rpartition("/")[2]
    return None if name in _MAYBE_INSTALLED else name not in _NOT_INSTALLED


def location_of(program: str) -> str:
    if "/" in program:
        return program
    return f"{platform.CUDA_ROOT}/bin/nvcc" if program == "nvcc" else f"/usr/bin/{program}"


def could_print_flags(name: str, arguments: Sequence[str]) -> bool:
    """Whether the output of a program that is not modelled could hold -g, -O2 or the like."""
    if name in _PRINT_NO_FLAGS or compiler_name(name):
        return False
    if name.endswith("-config"):  # Python's and LLVM's hand on the flags that built them
        asks_for_flags = not {"--cflags", "--cxxflags"}.isdisjoint(arguments)
        return asks_for_flags and name.startswith(("python", "llvm"))
    if any("flags" in argument.lower() for argument in (name, *arguments)):
        return True
    return not any(re.search(_ASKS_FOR_NO_FLAGS, word.lower()) for word in (name, *arguments))


def opening_of_output(name: str, arguments: Sequence[str]) -> str:
    """A library that is found has flags, so a test for empty output can be settled."""
    is_asked = not {"--includes", "--libs", "--ldflags"}.isdisjoint(arguments)
    return "-" if is_asked and name.endswith(("-config", "pkgconf")) else ""


def answer(name: str, arguments: Sequence[str]) -> str | None:
    """What a program that describes the machine prints; None if it is not one."""
    if name == "uname":
        letters = "".join(_UNAME_LONG.get(word, word.lstrip("-")) for word in arguments) or "s"
        letters = "snrvmo" if "a" in letters else letters
        return " ".join(value for letter, value in platform.UNAME.items() if letter in letters)
    if name in ("pkg-config", "pkgconf"):
        prints = ("--cflags", "--libs", "--modversion", "--variable", "--version", "--list")
        return None if any(word.startswith(prints) for word in arguments) else ""
    compiler = compiler_name(name)
    return _compiler_answer(compiler, arguments) if compiler else _FIXED.get((name, *arguments))


def _compiler_answer(compiler: str, arguments: Sequence[str]) -> str | None:
    clang = compiler.startswith(("clang", "hipcc"))
    version = platform.CLANG_VERSION if clang else platform.GCC_VERSION
    for argument in arguments:
        if argument in ("--version", "-V") and compiler == "nvcc":
            return _NVCC_VERSION
        if argument in ("--version", "-v") and clang:
            return f"clang version {version}\nTarget: x86_64-pc-linux-gnu"
        if argument == "--version":
            return f"{compiler} (GCC) {version}\nCopyright (C) 2022 Free Software Foundation, Inc."
        if argument == "-v" and len(arguments) == 1:
            return f"Target: x86_64-linux-gnu\nThread model: posix\ngcc version {version} (GCC)"
        if argument in ("-dumpversion", "-dumpfullversion"):
            return version
        if argument == "-dumpmachine":
            return platform.TARGET_TRIPLE
    if "-dM" in arguments and not clang and not any(re.search(r"\.\w+$|^-m", a) for a in arguments):
        return "\n".join(f"#define {macro}" for macro in _PREDEFINED)
    prints = ("-E", "-M", "-print", "--print", "--help", "--list", "-###", "-v", "-show", "--show")
    return None if any(word.startswith(prints) for word in arguments) else ""
