"""Kernel names, which each profiler spells in its own way, and the names of overheads."""

import functools
import re

from buildaudit.binary.device.names import demangle
from buildaudit.model.profile import OverheadKind

_CONST_FIRST = re.compile(r"\bconst ([\w: ]{1,80}?)(?=[*&])")
# Kernels that come built in NVIDIA's libraries and PyTorch's wheels.
_LIBRARY_KERNEL = re.compile(
    r"(?:void |std::enable_if<.{0,200}?>::type )?"
    r"(?:at::|at_cuda_detail::|c10::|pytorch_flash::|fmha_cutlass|nccl|cudnn|cublas|cusparse|"
    r"cusolver|cutlass::Kernel|nvjet_|sm\d+_xmma|xmma_|internal::gemvx|gemv\w*_kernel|gemmSN_|"
    r"splitKreduce_kernel|implicit_convolve|(?:regular|vector)_fft|magma_|"
    r"(?:maxwell|volta|turing|ampere|hopper)_\w*(?:gemm|cudnn))"
)


@functools.lru_cache(maxsize=1 << 14)
def kernel_name(spelling: str) -> str:
    """As the demangler writes it: "tile(float const*)", for ncu's "tile(const float *)" too."""
    if spelling.startswith("_Z"):
        return demangle(spelling)
    return _CONST_FIRST.sub(r"\1 const", spelling.replace(" *", "*").replace(" &", "&"))


def is_library_kernel(name: str) -> bool:
    return bool(_LIBRARY_KERNEL.match(name))


def is_communication_kernel(name: str) -> bool:
    """Such a kernel waits for other ranks, so it hangs when a profiler replays it."""
    return kernel_name(name).removeprefix("void ").startswith("nccl")


def overhead_kind(name: str) -> OverheadKind | None:
    """What CUPTI's name for an overhead means. None for a full command buffer, which is a wait."""
    words = name.lower()
    if "jit" in words or "compil" in words:
        return "jit"
    if "loading" in words:
        return "module-load"
    return "profiler" if re.search("cupti|activity|flush|instrument|resource", words) else None
