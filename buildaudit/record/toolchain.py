"""Choosing the CUPTI that suits a command, and the compiler to build the recorder with."""

import glob
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from buildaudit import tools
from buildaudit.binary.elf.file import ElfFile
from buildaudit.errors import InputError, ToolError
from buildaudit.model.verify import Problem
from buildaudit.profilers import driver, explain, locate
from buildaudit.profilers.explain import ProfilerError

OLDEST_CUDA = 12

_MAX_HEADER_BYTES = 1 << 16
_INCLUDE_DIRECTORIES = (
    "../include",  # a toolkit's, conda's, or a wheel's
    "../targets/*/include",
    "../../../include",  # a toolkit's, from extras/CUPTI/lib64
    "../../cuda_runtime/include",  # CUDA 12's wheels keep cuda.h apart
    "../../include",  # Debian's, from lib/x86_64-linux-gnu
)
_PYTHON = re.compile(r"python[\d.t]*")
_PRINT_PATH = "import sys; print(*sys.path, sep=chr(10))"
_RUNTIME_LIBRARY = re.compile(rb"libcudart\.so\.(\d{2})\0")


class CuptiKit(NamedTuple):
    library: str
    includes: tuple[str, ...]
    cuda: int  # the major version


def find_compiler() -> str:
    """CC is not used: it often names a cross compiler, or a wrapper such as mpicc."""
    found = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
    return explain.require(found, explain.NO_COMPILER)


def python_packages(command: Sequence[str]) -> list[str]:
    """The module path of the Python that `command` most likely runs; empty for a native program.

    Any word may name it, as in `mpirun -n 2 venv/bin/torchrun`. If none does and the command runs
    a script, it is the project's own, as under `uv run`, or the one on PATH.
    """
    programs = [path for word in command if (path := shutil.which(word))]
    candidates = list(map(_interpreter, programs))
    runs_script = any(_first_line(program).startswith("#!") for program in programs)
    if runs_script or any(word.endswith(".py") for word in command):
        candidates += map(shutil.which, (".venv/bin/python", "python3", "python"))
    python = next(filter(None, candidates), None)
    if not python:
        return []
    try:
        listing = tools.run([python, "-c", _PRINT_PATH], timeout=locate.MAX_PROBE_SECONDS).stdout
    except ToolError:  # running the command will say why
        return []
    return list(filter(os.path.isabs, listing.splitlines()))


def _interpreter(program: str) -> str | None:
    if _PYTHON.fullmatch(os.path.basename(program)):
        return program
    line = _first_line(program)
    words = line[2:].split() if line.startswith("#!") else []
    return next((shutil.which(w) for w in words if _PYTHON.fullmatch(os.path.basename(w))), None)


def _first_line(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.readline(1024).partition(b"\0")[0])
    except OSError:
        return ""


def choose_cupti(command: Sequence[str], driver_cuda: int | None) -> CuptiKit:
    """The program's own CUPTI if it brings one, as a process can only use one.

    Otherwise one of the program's CUDA version. None that is newer than the driver will run.
    """
    libraries = explain.require(locate.find_cupti(python_packages(command)), explain.NO_CUPTI)
    kits = [kit for library in libraries if (kit := kit_of(library))]
    if not kits:
        raise ProfilerError(
            f"{libraries[0]} has no headers beside it (cupti_activity.h and cuda.h), "
            f"or is older than CUDA {OLDEST_CUDA}",
            explain.NO_CUPTI.remedy,
        )
    usable = [kit for kit in kits if not driver_cuda or kit.cuda <= driver_cuda]
    if not usable:
        cause = f"the driver is for CUDA {driver_cuda}, and {kits[0].library} for {kits[0].cuda}"
        raise ProfilerError(cause, explain.CUPTI_MISMATCH.remedy)
    wanted = set(_runtime_versions(command))
    return next((kit for kit in usable if kit.cuda in wanted), usable[0])


def kit_of(library: str) -> CuptiKit | None:
    home = glob.escape(os.path.dirname(library))
    directories = [d for end in _INCLUDE_DIRECTORIES for d in glob.glob(os.path.join(home, end))]
    includes = []
    for header in ("cupti_activity.h", "cuda.h"):
        found = next((d for d in directories if os.path.isfile(os.path.join(d, header))), None)
        if not found:
            return None
        includes.append(os.path.realpath(found))
    with open(os.path.join(includes[-1], "cuda.h"), "rb") as file:
        version = re.search(rb"#define CUDA_VERSION (\d+)\d{3}\b", file.read(_MAX_HEADER_BYTES))
    if not version or int(version[1]) < OLDEST_CUDA:
        return None
    return CuptiKit(library, tuple(dict.fromkeys(includes)), int(version[1]))


def _runtime_versions(command: Sequence[str]) -> Iterator[int]:
    """The CUDA versions of the runtimes that the command's programs link to."""
    for program in filter(None, map(shutil.which, command)):
        try:
            elf = ElfFile.open(program)
            names = elf.section(".dynstr")
            yield from map(int, _RUNTIME_LIBRARY.findall(elf.raw(names)) if names else ())
        except InputError:  # a script
            continue


def describe() -> str | Problem:
    """How the recorder would be built for the Python on PATH, or why it cannot be."""
    try:
        kit = choose_cupti(["python3"], driver.cuda_version())
        return f"builds with {find_compiler()}, against {kit.library}"
    except ProfilerError as error:
        return error.problem
