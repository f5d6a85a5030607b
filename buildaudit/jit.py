"""The systems that compile GPU kernels while a program runs, and their environment variables."""

from collections.abc import Mapping
from typing import NamedTuple

_OFF = ("", "0", "false", "off", "no", "n")


class JitVariable(NamedTuple):
    """An environment variable that spoils a profile when it is on."""

    name: str
    rule: str  # "device-debug" or "no-lineinfo"
    effect: str  # completes "NAME=1 ..."
    unless_set: str = ""  # a variable that, when set at all, takes precedence over this one
    flag: str = "--device-debug"  # the nvcc flag that has the same effect

    def is_active(self, env: Mapping[str, str]) -> bool:
        return is_on(env.get(self.name, "")) and self.unless_set not in env


class JitSystem(NamedTuple):
    name: str
    advice: str = ""  # how to get line info; empty where kernels have it by default
    lineinfo_variable: str = ""  # set to 1, it turns line info on; empty if there is none
    cache_variable: str = ""  # moves the cache of compiled kernels
    cache_directory: str = ""  # where that cache is by default
    harmful_variables: tuple[JitVariable, ...] = ()


def is_on(value: str) -> bool:
    return value.strip().lower() not in _OFF


def _switched(name: str, variable: str, cache_variable: str, cache_directory: str) -> JitSystem:
    """A system whose line info is turned on by one environment variable."""
    return JitSystem(name, f"run with `{variable}=1`", variable, cache_variable, cache_directory)


TRITON = JitSystem(
    "Triton",
    cache_variable="TRITON_CACHE_DIR",
    cache_directory="~/.triton/cache",
    harmful_variables=(
        JitVariable(
            "TRITON_DISABLE_LINE_INFO",
            "no-lineinfo",
            "removes the kernels' line info",
            flag="-Xptxas=-suppress-debug-info",
        ),
        JitVariable(
            "DISABLE_PTXAS_OPT",
            "device-debug",
            "runs ptxas with `-g` and no optimisation",
            flag="-Xptxas=-O0",
        ),
    ),
)
# nvcc reads NVCC_APPEND_FLAGS, but ninja does not see it change, so the cache must be a new one.
TORCH_LOAD = JitSystem(
    "torch.utils.cpp_extension",
    'pass `extra_cuda_cflags=["-lineinfo"]`',
    cache_variable="TORCH_EXTENSIONS_DIR",
    cache_directory="~/.cache/torch_extensions",
)
CUPY = JitSystem(
    "CuPy",
    'pass `options=("-lineinfo",)`, and set `CUPY_CACHE_SAVE_CUDA_SOURCE=1` to keep the source',
    cache_variable="CUPY_CACHE_DIR",
    cache_directory="~/.cupy/kernel_cache",
    harmful_variables=(
        JitVariable("CUPY_CUDA_COMPILE_WITH_DEBUG", "device-debug", "adds `--device-debug`"),
    ),
)
NVRTC = JitSystem("NVRTC", "add `-lineinfo` to the options; NVRTC ignores NVCC_APPEND_FLAGS")
NVCC = JitSystem("nvcc", "add `-lineinfo` to the command, or set `NVCC_APPEND_FLAGS=-lineinfo`")
CUDA_CORE = JitSystem("cuda.core", "pass `ProgramOptions(lineinfo=True)`")
PYCUDA = JitSystem(
    "PyCUDA",
    'pass `options=["-lineinfo"]`, and `keep=True` to keep the source',
    cache_variable="PYCUDA_CACHE_DIR",
    cache_directory="~/.cache/pycuda",
)
NUMBA = JitSystem(
    "Numba",
    "pass `lineinfo=True` to `cuda.jit`",
    cache_variable="NUMBA_CACHE_DIR",  # by default beside each source, in __pycache__
    harmful_variables=(
        JitVariable("NUMBA_CUDA_DEBUGINFO", "device-debug", "compiles every kernel for a debugger"),
    ),
)
WARP = JitSystem(
    "Warp",
    "set `warp.config.lineinfo = True` before any kernel is defined",
    cache_variable="WARP_CACHE_PATH",
    cache_directory="~/.cache/warp",
)
FLASHINFER = _switched(
    "FlashInfer", "FLASHINFER_JIT_LINEINFO", "FLASHINFER_WORKSPACE_BASE", "~/.cache/flashinfer"
)._replace(
    harmful_variables=(
        JitVariable("FLASHINFER_JIT_DEBUG", "device-debug", "adds `-O0 --device-debug`"),
        JitVariable(
            "FLASHINFER_JIT_VERBOSE",
            "device-debug",
            "adds `-O0 --device-debug` unless FLASHINFER_JIT_DEBUG=0 is set",
            unless_set="FLASHINFER_JIT_DEBUG",
        ),
    )
)
DEEP_GEMM = _switched("DeepGEMM", "DG_JIT_WITH_LINEINFO", "DG_JIT_CACHE_DIR", "~/.deep_gemm")
DEEP_EP = _switched("DeepEP", "EP_JIT_WITH_LINEINFO", "EP_JIT_CACHE_DIR", "")
CUTE_DSL = _switched("CuTe DSL", "CUTE_DSL_LINEINFO", "CUTE_DSL_CACHE_DIR", "")
TILELANG = JitSystem(
    "TileLang", cache_variable="TILELANG_CACHE_DIR", cache_directory="~/.tilelang/cache"
)

JIT_SYSTEMS = (
    TRITON,
    TORCH_LOAD,
    CUPY,
    NVRTC,
    NVCC,
    CUDA_CORE,
    PYCUDA,
    NUMBA,
    WARP,
    FLASHINFER,
    DEEP_GEMM,
    DEEP_EP,
    CUTE_DSL,
    TILELANG,
)


def harmful_settings(env: Mapping[str, str]) -> list[tuple[JitSystem, JitVariable]]:
    """The variables in `env` that make a system's kernels unoptimised, or drop their lines."""
    return [
        (system, variable)
        for system in JIT_SYSTEMS
        for variable in system.harmful_variables
        if variable.is_active(env)
    ]
