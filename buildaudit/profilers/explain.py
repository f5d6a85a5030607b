"""Why a profiler cannot work, and the remedy. `doctor` and `verify` use the same words."""

import re
from typing import TypeVar

from buildaudit.errors import ToolError
from buildaudit.model.verify import Ending, Problem
from buildaudit.wording import shortened

_Found = TypeVar("_Found")


class ProfilerError(ToolError):
    """A profiler is missing or failed. `ending` is how the user's command ended, if it ran."""

    def __init__(self, cause: str, remedy: str = "", ending: Ending | None = None) -> None:
        super().__init__(f"{cause}; {remedy}" if remedy else cause)
        self.problem = Problem(cause, remedy)
        self.ending = ending


NO_PERF = Problem(
    "perf is not installed",
    "install `linux-perf` (Debian), `linux-tools-$(uname -r)` (Ubuntu) or `perf` (Fedora)",
)
NO_ADDR2LINE = Problem(
    "addr2line, which finds the source lines of host code, is not installed", "install `binutils`"
)
NO_GDB = Problem("gdb is not installed", "install `gdb`")
NO_CUPTI = Problem(
    "libcupti was not found",
    "run `pip install 'buildaudit[cupti]'`, or set CUDA_HOME to a toolkit that has CUPTI",
)
NO_COMPILER = Problem(
    "there is no C compiler to build the recorder with", "install `gcc` or `clang`"
)
CUPTI_MISMATCH = Problem(
    "CUPTI cannot work with this driver",
    "update the driver, or set CUDA_HOME to a toolkit that is no newer than the driver",
)
NO_CUDA_USE = Problem(
    "no process of the command loaded the recorder",
    "either none used CUDA, or it ran under another profiler, or something such as sudo, ssh, "
    "docker or `env -i` dropped CUDA_INJECTION64_PATH from its environment",
)
NO_NCU = Problem(
    "Nsight Compute (ncu) is not installed",
    "install it from the CUDA toolkit, and put `ncu` on PATH",
)
NO_GPU = Problem(
    "no NVIDIA GPU or driver was found",
    "run on a machine with an NVIDIA GPU; start a container with `--gpus all`",
)
PERF_FOR_OTHER_KERNEL = Problem(
    "the installed perf is for another kernel",
    "install `linux-tools-$(uname -r)`, or put a directory under /usr/lib/linux-tools on PATH",
)
PERF_PARANOID = Problem(
    "kernel.perf_event_paranoid forbids this user to sample",
    "run `sudo sysctl kernel.perf_event_paranoid=2`, or give perf CAP_PERFMON",
)
PERF_SANDBOXED = Problem(
    "a seccomp filter or security module blocks perf_event_open",
    "start the container with `--cap-add PERFMON` (SYS_ADMIN on older hosts), or profile outside",
)
NO_PERF_EVENTS = Problem(
    "this kernel has no perf events",
    "profile under a kernel built with CONFIG_PERF_EVENTS; gVisor and WSL 1 have none",
)
PERF_LOCKED_MEMORY = Problem(
    "perf may not lock enough memory for its buffers",
    "end other perf sessions, or raise `ulimit -l` or kernel.perf_event_mlock_kb",
)
COUNTERS_RESTRICTED = Problem(
    "the driver lets only administrators read GPU performance counters (ERR_NVGPUCTRPERM)",
    "profile with sudo (in a container: `--cap-add SYS_ADMIN`), or put "
    "`options nvidia NVreg_RestrictProfilingToAdminUsers=0` in /etc/modprobe.d and reboot",
)
COUNTERS_HELD = Problem(
    "DCGM or another profiler may hold the GPU's performance counters",
    "run `dcgmi profile --pause` first and `dcgmi profile --resume` after, or stop dcgm-exporter",
)
MPS = Problem(
    "kernels that run under MPS are not profiled",
    "stop MPS with `echo quit | nvidia-cuda-mps-control`, or use `ncu --mps` (2025.2 and later)",
)
GPU_UNSUPPORTED = Problem(
    "this Nsight Compute does not support the GPU",
    "install a version whose `ncu --list-chips` names it: at most 2025.2 for Volta, "
    "2019.5 for Pascal, the latest for a new GPU",
)
NO_CODE_FOR_GPU = Problem(
    "the program has no code that runs on this GPU",
    "build it for this GPU; `buildaudit doctor FILE` names the architecture",
)
DRIVER_MISMATCH = Problem(
    "the NVIDIA kernel module and the driver's libraries are of different versions",
    "reboot, or reload the nvidia module; in a container, use the host's libraries",
)

_PERF_ERRORS = (
    (r"perf not found for kernel|perf_\d.*not found", PERF_FOR_OTHER_KERNEL),
    (r"Permission error mapping pages", PERF_LOCKED_MEMORY),
    (r"perf_event_paranoid( setting|`)? is ([3-9])|The current value is [3-9]", PERF_PARANOID),
    (r"perf_event_paranoid|No permission to enable|Operation not permitted", PERF_SANDBOXED),
    (r"Function not implemented|CONFIG_PERF_EVENTS|No such device", NO_PERF_EVENTS),
)
_NCU_ERRORS = (
    (r"ERR_NVGPUCTRPERM", COUNTERS_RESTRICTED),
    (r"driver resource was unavailable", COUNTERS_HELD),
    (r"--mps client|Multi-Process Service|\bMPS\b", MPS),
    (r"refer --list-chips|Unsupported GPU", GPU_UNSUPPORTED),
    (r"failed to connect to the CUDA driver", NO_GPU),
    (
        r"driver is not compatible",
        Problem(
            "the NVIDIA driver is too old for this Nsight Compute",
            "update the driver, or use the Nsight Compute of the driver's CUDA version",
        ),
    ),
    (
        r"lock file",
        Problem(
            "ncu cannot take its lock file, which another user may own",
            "set TMPDIR to a directory of your own",
        ),
    ),
    (
        r"LibraryNotLoaded",
        Problem(
            "ncu cannot load the driver's profiling support",
            "check that the driver is as new as ncu needs, and profile outside any sandbox",
        ),
    ),
)
_DRIVER_ERRORS = (
    (r"version mismatch", DRIVER_MISMATCH),
    (r"No devices were found", NO_GPU),
    (
        r"not a valid field",
        Problem("the driver is too old to name its GPUs' architecture", "update the NVIDIA driver"),
    ),
)
_GPU_PROGRAM_ERRORS = (
    (r"no kernel image is available", NO_CODE_FOR_GPU),
    (r"no CUDA-capable device", NO_GPU),
)


def require(found: _Found | None, missing: Problem) -> _Found:
    if not found:
        raise ProfilerError(*missing)
    return found


def perf_error(output: str) -> Problem:
    """What perf's own complaint means; the complaint itself if it is not a known one."""
    return _look_up(_PERF_ERRORS, output) or Problem(f"perf says: {gist(output)}", "")


def ncu_error(output: str) -> Problem:
    return _look_up(_NCU_ERRORS, output) or Problem(f"ncu says: {gist(output)}", "")


def driver_error(output: str) -> Problem:
    """What it means that nvidia-smi failed."""
    remedy = "check that the NVIDIA driver is installed, and its kernel module loaded"
    return _look_up(_DRIVER_ERRORS, output) or Problem(f"nvidia-smi says: {gist(output)}", remedy)


def gpu_program_error(output: str) -> Problem | None:
    """Why a program launched no kernel, if it printed one of CUDA's errors."""
    return _look_up(_GPU_PROGRAM_ERRORS, output)


def gist(output: str, length: int = 300) -> str:
    """A tool's output as one short line."""
    text = " ".join(re.sub(r"==[A-Z]+==|^Error:", "", output).split()) or "nothing"
    return shortened(text, length)


def _look_up(table: tuple[tuple[str, Problem], ...], output: str) -> Problem | None:
    return next((problem for pattern, problem in table if re.search(pattern, output)), None)
