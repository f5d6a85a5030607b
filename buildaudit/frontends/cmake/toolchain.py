"""CMake's variables and default flags on the assumed platform."""

import os
import re

from buildaudit.frontends.common import platform
from buildaudit.model.build import Family, Language

CMAKE_VERSION = "3.31.0"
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
    "Fortran": "f F fpp FPP f77 F77 f90 F90 for For FOR f95 F95 f03 F03 f08 F08",
    "ASM": "s S asm",
}
SOURCE_LANGUAGES = {suffix: name for name, text in _SUFFIXES.items() for suffix in text.split()}
STANDARD_BUILD_TYPES = ("Debug", "Release", "RelWithDebInfo", "MinSizeRel")
_BUILD_TYPE_FLAGS = ("-g", "-O3 -DNDEBUG", "-O2 -g -DNDEBUG", "-Os -DNDEBUG")
_COMPILER_IDS = {
    "MSVC": r"^(?:clang-)?cl(?:\.exe)?$",
    "NVIDIA": r"nvcc",
    "Clang": r"clang|hipcc|^em(?:cc|\+\+)",
    "IntelLLVM": r"^(?:mpi)?(?:icp?x|ifx|dpcpp)",
    "Intel": r"^(?:mpi)?(?:icp?c|ifort)",
    "NVHPC": r"^(?:nvc|nvfortran|pg)",
}

HOST_VARIABLES = {
    "CMAKE_VERSION": CMAKE_VERSION,
    **{
        f"CMAKE_{part}_VERSION": number
        for part, number in zip(("MAJOR", "MINOR", "PATCH"), CMAKE_VERSION.split("."), strict=True)
    },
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


def compiler_id(compiler: str) -> str:
    name = os.path.basename(compiler)
    if name in ("cc", "c++"):
        return "GNU"
    return next((known for known, names in _COMPILER_IDS.items() if re.search(names, name)), "GNU")


def family(compiler: str, identity: str) -> Family | None:
    if "hipcc" in os.path.basename(compiler):
        return "hipcc"
    known: dict[str, Family] = {"GNU": "gcc", "Clang": "clang", "NVIDIA": "nvcc", "MSVC": "msvc"}
    return known.get(identity)


def build_type_flags(language: str, identity: str) -> dict[str, str]:
    """CMake's own CMAKE_<LANG>_FLAGS_<CONFIG>, by upper-case configuration."""
    flags = dict(zip(map(str.upper, STANDARD_BUILD_TYPES), _BUILD_TYPE_FLAGS, strict=True))
    if identity == "NVIDIA":
        flags["MINSIZEREL"] = "-O1 -DNDEBUG"
    if language == "Fortran":
        return {name: text.removesuffix(" -DNDEBUG") for name, text in flags.items()}
    return flags
