"""Finding the profilers, which are often installed and not on PATH."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence

from buildaudit import tools

MAX_PROBE_SECONDS = 60  # for a tool to print its version, or the like

_TOOLKIT_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX")
_TOOLKIT_LIBRARIES = ("lib64", "lib", "extras/CUPTI/lib64", "targets/*/lib", "lib/*-linux-gnu")
_WHEEL_LIBRARIES = ("nvidia/cu[0-9]*/lib", "nvidia/cuda_cupti/lib")
_WHEEL_PROGRAMS = ("nvidia/cu[0-9]*/bin", "triton/backends/nvidia/bin")


def find_gdb() -> str | None:
    return shutil.which("gdb") or shutil.which("gdb-multiarch") or _cuda_program("cuda-gdb")


def find_ncu() -> str | None:
    return _cuda_program("ncu") or next(iter(_newest("/opt/nvidia/nsight-compute/*/ncu")), None)


def find_nsys() -> str | None:
    installed = _newest("/opt/nvidia/nsight-systems*/*/bin/nsys")
    bundled = _newest("/opt/nvidia/nsight-compute/*/host/target-linux-*/nsys")
    return _cuda_program("nsys") or next(iter(installed + bundled), None)


def find_nvdisasm(packages: Sequence[str] = ()) -> str | None:
    """Also in NVIDIA's wheel and in Triton's, which comes with PyTorch."""
    patterns = _under([*packages, *filter(os.path.isabs, sys.path)], _WHEEL_PROGRAMS)
    in_wheels = (path for pattern in patterns for path in _newest(f"{pattern}/nvdisasm"))
    return _cuda_program("nvdisasm") or next(in_wheels, None)


def find_cupti(packages: Sequence[str] = ()) -> list[str]:
    """Every libcupti: first those in `packages`, a program's site-packages directories. Then
    those of the toolkits that the user chose, of our own wheels, and of the usual places.
    """
    places = [
        *_under(packages, _WHEEL_LIBRARIES),
        *_under(_chosen_toolkits(), _TOOLKIT_LIBRARIES),
        *_under(filter(os.path.isabs, sys.path), _WHEEL_LIBRARIES),
        *_under(os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep), ("",)),
        *_under(_usual_toolkits(), _TOOLKIT_LIBRARIES),
    ]
    found = (path for place in places for path in _newest(os.path.join(place, "libcupti.so*")))
    return list(dict.fromkeys(map(os.path.realpath, filter(os.path.isfile, found))))


def version(program: str, env: Mapping[str, str]) -> str | None:
    """None if the program does not run, or names no version."""
    outcome = tools.run([program, "--version"], timeout=MAX_PROBE_SECONDS, env=env)
    text = re.sub(r"\([^)]*\)|(?m:^exec: .*)", "", outcome.stdout)
    match = re.search(r"\b\d+(?:\.\d+)+", text)
    return match[0] if match and outcome.status == 0 else None


def _cuda_program(name: str) -> str | None:
    directories = (os.path.join(root, "bin") for root in _chosen_toolkits() + _usual_toolkits())
    return shutil.which(name) or shutil.which(name, path=os.pathsep.join(directories))


def _chosen_toolkits() -> list[str]:
    roots = [os.environ.get(name, "") for name in _TOOLKIT_VARIABLES]
    if nvcc := shutil.which("nvcc"):
        roots.append(os.path.dirname(os.path.dirname(os.path.realpath(nvcc))))
    return [os.path.abspath(root) for root in roots if root]


def _usual_toolkits() -> list[str]:
    return ["/usr/local/cuda", *_newest("/usr/local/cuda-*"), "/opt/cuda", "/usr"]


def _under(roots: Iterable[str], patterns: tuple[str, ...]) -> list[str]:
    return [os.path.join(glob.escape(root), end) for root in roots if root for end in patterns]


def _newest(pattern: str) -> list[str]:
    """Matching paths, the highest version number first."""
    paths = glob.glob(pattern)
    return sorted(paths, key=lambda path: [*map(int, re.findall(r"\d+", path))], reverse=True)
