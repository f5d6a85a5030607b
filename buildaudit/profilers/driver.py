"""Asking the NVIDIA driver's library whether there is a GPU, and which CUDA it is for."""

import ctypes
import glob

from buildaudit.profilers import explain
from buildaudit.profilers.explain import ProfilerError

_DEVICE_FILES = ("/dev/nvidia[0-9]*", "/dev/dxg")
_DRIVER_MISMATCH = 803  # CUDA_ERROR_SYSTEM_DRIVER_MISMATCH


def _library() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def cuda_version() -> int | None:
    """The newest major version of CUDA that the driver runs; None without a driver."""
    library, version = _library(), ctypes.c_int()
    if not library or library.cuDriverGetVersion(ctypes.byref(version)):
        return None
    return version.value // 1000


def require_gpu() -> int:
    """The driver's CUDA version. Raises ProfilerError if there is no driver or no GPU."""
    library = explain.require(_library(), explain.NO_GPU)
    version = explain.require(cuda_version(), explain.NO_GPU)
    # To start the driver can take seconds, so it is asked only if no device file is in sight.
    status = 0 if any(map(glob.glob, _DEVICE_FILES)) else library.cuInit(0)
    if status:
        raise ProfilerError(
            *explain.DRIVER_MISMATCH if status == _DRIVER_MISMATCH else explain.NO_GPU
        )
    return version
