"""CMake's variables and default flags on the assumed platform."""

import posixpath
import re

from buildaudit.frontends.common import platform
from buildaudit.model.build import Family, Language
from buildaudit.roles import role_of_name

CMAKE_VERSION = (3, 31)  # unless the project asks for a newer one
NEWEST_CMAKE = (4, 5)  # that this evaluator was compared with
COMPILER_VERSIONS = {
    "GNU": platform.GCC_VERSION,
    "NVIDIA": platform.CUDA_VERSION,
    "Clang": platform.CLANG_VERSION,
    "MSVC": "19.40",
}
ASSUMPTIONS = (
    "x86-64 Linux with GCC 12, CUDA 13.0 and CMake 3.31, unless the project or a preset chooses",
    "configure-time probes succeed, and dependencies are found and bring no flags of their own",
)

# For each language: the environment variables for its compiler and flags, and its usual compiler.
LANGUAGES: dict[Language, tuple[str, str, str]] = {
    "C": ("CC", "CFLAGS", "/usr/bin/cc"),
    "CXX": ("CXX", "CXXFLAGS", "/usr/bin/c++"),
    "CUDA": ("CUDACXX", "CUDAFLAGS", f"{platform.CUDA_ROOT}/bin/nvcc"),
    "HIP": ("HIPCXX", "HIPFLAGS", "/opt/rocm/llvm/bin/clang++"),
    "Fortran": ("FC", "FFLAGS", "/usr/bin/gfortran"),
    "ASM": ("ASM", "ASMFLAGS", "/usr/bin/cc"),
}
_SUFFIXES: dict[Language, str] = {
    "C": "c m",
    "CXX": "C M c++ cc cpp cxx CPP mm mpp ixx cppm ccm cxxm c++m",
    "CUDA": "cu",
    "HIP": "hip",
    "Fortran": "f F fpp FPP f77 F77 f90 F90 for For FOR f95 F95 f03 F03 f08 F08 cuf CUF",
    "ASM": "s S asm",
}
SOURCE_LANGUAGES = {suffix: name for name, text in _SUFFIXES.items() for suffix in text.split()}
STANDARD_BUILD_TYPES = ("Debug", "Release", "RelWithDebInfo", "MinSizeRel")
# CMake's CMAKE_<LANG>_FLAGS_<CONFIG> for each of those, by compiler, less -DNDEBUG.
_USUAL_FLAGS = ("-g", "-O3", "-O2 -g", "-Os")
_BUILD_TYPE_FLAGS = {
    "NVIDIA": ("-g", "-O3", "-O2 -g", "-O1"),
    "NVHPC": ("-g -O0", "-fast -O3", "-O2 -gopt", "-O2 -s"),
    "LLVMFlang": ("-O0 -g", "-O3", "-O2 -g", ""),
    "Cray": ("", "", "", ""),
}
# By the program's name. What matches none is taken for GCC, as CMake takes Kokkos's nvcc_wrapper.
_COMPILER_IDS = {
    "MSVC": r"^(?:clang-)?cl(?:\.exe)?$",
    "NVIDIA": r"nvcc(?!_wrapper)",
    "LLVMFlang": r"flang",
    "Clang": r"clang|hipcc|^em(?:cc|\+\+)",
    "IntelLLVM": r"^(?:mpii?)?(?:icp?x|ifx|dpcpp)",
    "Intel": r"^(?:mpii?)?(?:icp?c|ifort)",
    "NVHPC": r"^(?:nvc(?:\+\+)?$|nvfortran|pg(?:cc|c\+\+|f))",
    "Cray": r"^(?:cray)?ftn$",
    "CrayClang": r"^(?:CC|cray(?:cc|CC|cxx))$",
}

HOST_VARIABLES = {
    "CMAKE_COMMAND": "/usr/bin/cmake",
    "CMAKE_CTEST_COMMAND": "/usr/bin/ctest",
    "CMAKE_CPACK_COMMAND": "/usr/bin/cpack",
    "CMAKE_ROOT": "/usr/share/cmake",
    "CMAKE_HOST_SYSTEM_NAME": platform.SYSTEM,
    "CMAKE_HOST_SYSTEM_PROCESSOR": platform.PROCESSOR,
    "CMAKE_HOST_UNIX": "1",
    "CMAKE_HOST_LINUX": "1",
    "UNIX": "1",
    "CMAKE_FILES_DIRECTORY": "/CMakeFiles",
}
TARGET_VARIABLES = {
    "CMAKE_SIZEOF_VOID_P": "8",
    "CMAKE_SYSTEM_VERSION": "6.1",
    "CMAKE_CFG_INTDIR": ".",
    "CMAKE_DL_LIBS": "dl",
    "CMAKE_EXECUTABLE_FORMAT": "ELF",
    "CMAKE_LIBRARY_ARCHITECTURE": platform.TARGET_TRIPLE,
    "CMAKE_SHARED_LIBRARY_PREFIX": "lib",
    "CMAKE_SHARED_LIBRARY_SUFFIX": ".so",
    "CMAKE_SHARED_MODULE_PREFIX": "lib",
    "CMAKE_SHARED_MODULE_SUFFIX": ".so",
    "CMAKE_STATIC_LIBRARY_PREFIX": "lib",
    "CMAKE_STATIC_LIBRARY_SUFFIX": ".a",
}
SYSTEM_VARIABLES = {
    "Linux": {"LINUX": "1"},
    "Android": {"ANDROID": "1"},
    "Darwin": {"APPLE": "1"},
    "iOS": {"APPLE": "1", "IOS": "1"},
    "Windows": {"WIN32": "1", "MINGW": "1", "UNIX": "", "CMAKE_EXECUTABLE_SUFFIX": ".exe"},
    "Generic": {"UNIX": ""},
}
_BINUTILS = ("ar", "ranlib", "strip", "objcopy", "objdump", "readelf", "nm")
TOOLS = {f"CMAKE_{tool.upper()}": tool for tool in _BINUTILS}
TOOLS |= {"CMAKE_LINKER": "ld", "CMAKE_MAKE_PROGRAM": "make"}


def version_variables(version: tuple[int, ...]) -> dict[str, str]:
    numbers = [str(number) for number in (*version, 0, 0)[:3]]
    names = ("CMAKE_MAJOR_VERSION", "CMAKE_MINOR_VERSION", "CMAKE_PATCH_VERSION")
    return {"CMAKE_VERSION": ".".join(numbers), **dict(zip(names, numbers, strict=True))}


def compiler_id(command: str) -> str:
    """`command` may have a launcher before the compiler, and flags after it."""
    for word in re.split("[; ]", command):
        name = "" if word.startswith("-") else posixpath.basename(word)
        for identity, names in _COMPILER_IDS.items() if name not in ("", "cc", "c++") else ():
            if re.search(names, name):
                return identity
    return "GNU"


def family(compiler: str, identity: str) -> Family | None:
    if "hipcc" in posixpath.basename(compiler):
        return "hipcc"
    if "nvcc_wrapper" in compiler:  # which has options of its own, known by its name
        return None
    known: dict[str, Family] = {"GNU": "gcc", "Clang": "clang", "NVIDIA": "nvcc", "MSVC": "msvc"}
    return known.get(identity)


def build_type_flags(language: str, identity: str) -> dict[str, str]:
    """CMake's own CMAKE_<LANG>_FLAGS_<CONFIG>, by upper-case configuration."""
    texts = _BUILD_TYPE_FLAGS.get(identity, _USUAL_FLAGS)
    flags = dict(zip(map(str.upper, STANDARD_BUILD_TYPES), texts, strict=True))
    if language != "Fortran":
        for name in ("RELEASE", "MINSIZEREL", *["RELWITHDEBINFO"] * (identity != "NVHPC")):
            flags[name] = f"{flags[name]} -DNDEBUG".lstrip()
    elif identity == "NVHPC":
        flags["DEBUG"] += " -Mbounds"
    return flags


def configuration_name(build: str, configuration: str) -> str:
    """Debug goes by its own name: it is no profiling build, even in a directory called one."""
    return configuration if role_of_name(configuration) == "debug" else f"{build}:{configuration}"
