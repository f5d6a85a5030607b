"""The temporary directory that intercept.c works in, and the environment that loads it."""

import contextlib
import hashlib
import json
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Iterator
from importlib import resources
from typing import NamedTuple

from buildaudit import tools
from buildaudit.errors import ToolError
from buildaudit.files import cache_directory
from buildaudit.flags.tables import FLAG_VARIABLES

# Run through the launcher. Wrappers such as mpicc and hipcc are missing on purpose: they run one
# of these. A compiler cache is here, since it must see the flags before it looks for a result.
LAUNCHED_TOOLS = (
    *("cc", "c++", "gcc", "g++", "gfortran", "clang", "clang++", "amdclang", "amdclang++"),
    *("flang", "flang-new", "icx", "icpx", "nvcc", "rustc"),
    *("ld", "ld.bfd", "ld.gold", "ld.lld", "strip", "objcopy"),
    *("ccache", "sccache", "buildcache", "distcc", "icecc"),
)
# The launcher has no flags for these.
OTHER_COMPILERS = ("nvc", "nvc++", "nvfortran", "icc", "icpc", "ifort", "ifx", "ftn", "tcc")
# A compiler that is intercepted hides its children, so one of these means that it was missed.
COMPILER_BACK_ENDS = ("cc1", "cc1plus", "f951", "cicc")
_OBJECT_TOOLS = ("ar", "as", "nasm", "yasm")
# These would cache the profiling objects as release ones, so nothing below them is intercepted.
SEALED_BUILD_SYSTEMS = ("bazel", "bazelisk", "buck2")
SEALED_TOOLS = (*SEALED_BUILD_SYSTEMS, "buildaudit")  # `split` needs the real objcopy
NVCC_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")

_PRELOADABLE = re.compile(r"[^\s:$]+")  # what the dynamic loader takes literally


class BuildSession(NamedTuple):
    directory: str
    start_ns: int  # by the file system's clock
    environment: dict[str, str]

    @property
    def records(self) -> str:
        return os.path.join(self.directory, "records")


@contextlib.contextmanager
def open_session(launcher: str) -> Iterator[BuildSession]:
    """`launcher` is the text of the bash script that every compiler is to run through."""
    with _temporary_directory() as directory:
        library = os.path.join(directory, "intercept.so")
        _provide_library(library)
        os.mkdir(os.path.join(directory, "records"))
        with open(os.path.join(directory, "launch.sh"), "w", encoding="utf-8") as file:
            file.write(launcher)
        environment = {
            "LD_PRELOAD": _appended("LD_PRELOAD", library),
            # A sanitized program that the build runs would refuse to start after another library.
            "ASAN_OPTIONS": _appended("ASAN_OPTIONS", "verify_asan_link_order=0"),
        }
        yield BuildSession(directory, os.stat(file.name).st_mtime_ns, environment)


def _appended(variable: str, value: str) -> str:
    return ":".join(filter(None, (os.environ.get(variable), value)))


def _temporary_directory() -> "tempfile.TemporaryDirectory[str]":
    """In the user's cache if possible: uv hard-links from there, and /tmp may forbid programs."""
    for parent in (cache_directory("build"), tempfile.gettempdir(), "/tmp"):
        if _PRELOADABLE.fullmatch(parent):
            with contextlib.suppress(OSError):
                os.makedirs(parent, exist_ok=True)
                return tempfile.TemporaryDirectory("", "session-", parent, True)
    raise ToolError("cannot make a temporary directory; TMPDIR must have no space or colon")


def _provide_library(library: str) -> None:
    """Compile intercept.c, or take the copy that an earlier run left in the cache."""
    source = (resources.files(__package__) / "intercept.c").read_text("utf-8")
    recorded = (*OTHER_COMPILERS, *COMPILER_BACK_ENDS, *_OBJECT_TOOLS)
    macros = {
        "BASH": [_first_program("bash")],
        "LAUNCHED_TOOLS": LAUNCHED_TOOLS,
        "RECORDED_TOOLS": recorded,
        "FLAG_VARIABLES": [f"{name}=" for name in (*NVCC_VARIABLES, *FLAG_VARIABLES)],
        "SEALED_TOOLS": SEALED_TOOLS,
    }
    defines = [f"-D{name}={','.join(map(json.dumps, texts))}" for name, texts in macros.items()]
    # A home directory can be shared by machines with other processors and C libraries.
    key = ascii((source, defines, platform.machine(), platform.libc_ver()))
    name = f"intercept-{hashlib.sha256(key.encode()).hexdigest()[:16]}.so"
    cached = os.path.join(cache_directory("build"), name)
    with contextlib.suppress(OSError):
        shutil.copy(cached, library)
        if not _load_error(library):
            return
    # The system's compiler comes first: one on PATH may be for another machine.
    compiler = _first_program("/usr/bin/cc", "cc", "gcc", "clang", os.environ.get("CC", "cc"))
    options = ["-std=gnu11", "-O1", "-shared", "-fPIC", *defines, "-o", library]
    outcome = tools.run([compiler, *options, "-x", "c", "-", "-ldl"], stdin=source)
    problem = outcome.stderr if outcome.status else _load_error(library)
    if outcome.status or problem:
        cause = problem.strip().partition("\n")[0]
        raise ToolError(f"{compiler} cannot build the library that intercepts compilers: {cause}")
    with contextlib.suppress(OSError):  # the cache is optional
        os.replace(shutil.copy(library, f"{library}.copy"), cached)


def _load_error(library: str) -> str:
    outcome = tools.run([_first_program("bash"), "-pc", ":"], env={"LD_PRELOAD": library})
    if outcome.status or library in outcome.stderr:
        return outcome.stderr or "it cannot be loaded"
    return ""


def _first_program(*names: str) -> str:
    for name in names:
        if path := shutil.which(name):
            return os.path.abspath(path)
    raise ToolError(f"`buildaudit build` needs {os.path.basename(names[0])}, which was not found")
