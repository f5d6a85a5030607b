"""The environment variables that load the recorder into a command, and give JIT kernels lines."""

import os
import time
from collections.abc import Mapping

from buildaudit import files, jit
from buildaudit.model.recording import RecordRequest

INJECTION_VARIABLE = "CUDA_INJECTION64_PATH"

_NVTX_VARIABLE = "NVTX_INJECTION64_PATH"
_NANOSECONDS = 1_000_000_000


def recorder_variables(request: RecordRequest, library: str, directory: str) -> dict[str, str]:
    """All processes record the same stretch of time, which is counted from now."""
    start = time.time_ns() + int(request.delay * _NANOSECONDS)
    stop = start + int(request.duration * _NANOSECONDS) if request.duration else 0
    return {
        INJECTION_VARIABLE: library,
        # NVTX looks for its entry point in the library's dependencies too, and so finds it in
        # whichever CUPTI the process has loaded.
        _NVTX_VARIABLE: os.environ.get(_NVTX_VARIABLE) or library,
        "BUILDAUDIT_RECORDING": os.path.abspath(directory),
        "BUILDAUDIT_START": str(start if request.delay else 0),
        "BUILDAUDIT_STOP": str(stop),
        "BUILDAUDIT_PERIOD": str(request.period),
        "BUILDAUDIT_SERIALIZE": str(int(request.serialize)),
        "BUILDAUDIT_MAX_BYTES": str(request.max_mebibytes << 20),
    }


def jit_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Turns on the line info of each system that has a switch for it.

    A system whose switch is changed also gets a cache of its own: the user's holds kernels
    without lines, and must not come to hold ones with them.
    """
    variables: dict[str, str] = {}
    for system in jit.JIT_SYSTEMS:
        switches = _switches(system, env)
        if switches and system.cache_variable:
            name = system.cache_variable.lower()
            switches[system.cache_variable] = os.path.join(files.cache_directory("jit"), name)
        variables |= switches
    return variables


def _switches(system: jit.JitSystem, env: Mapping[str, str]) -> dict[str, str]:
    switches = {
        variable.name: "0"
        for variable in system.harmful_variables
        if variable.rule == "no-lineinfo" and variable.is_active(env)
    }
    if system.lineinfo_variable and not jit.is_on(env.get(system.lineinfo_variable, "")):
        switches[system.lineinfo_variable] = "1"
    if system is jit.TORCH_LOAD:
        switches["NVCC_APPEND_FLAGS"] = f"{env.get('NVCC_APPEND_FLAGS', '')} -lineinfo".strip()
    return switches
