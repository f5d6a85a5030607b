"""What a compiler's options make of GPU code."""

import re

from buildaudit.flags.drivers import Driver
from buildaudit.flags.facts import NO, YES, Fact, all_of, any_of, decide, optimizes, votes
from buildaudit.flags.routing import Routed
from buildaudit.flags.steps import GpuSettings, HostSettings
from buildaudit.flags.tokenizer import Option
from buildaudit.model.build import Command, Language
from buildaudit.model.place import Unknown

_DEVICE_DEBUG = votes(device_debug=False, device_optimize=True)
_OFFLOADS = re.compile(r"-fopenmp-targets=|-foffload=(?!disable)|-fsycl$")


def gpu_settings(
    driver: Driver, options: Routed, language: Language | None, from_ptx: bool
) -> GpuSettings:
    """For nvcc, ptxas and clang. The lines of PTX input are judged where it is compiled."""
    device = options.device
    if driver.family == "ptxas":
        optimized = lineinfo = YES
    elif driver.family == "nvcc":
        without_g = decide(device, votes(device_debug=False), YES, unknown_may_help=False)
        dopt = decide(device, votes(device_optimize=True), NO, unknown_may_help=False)
        optimized = all_of(any_of(without_g, dopt), _not_fast_compiled(device))
        lineinfo = decide(device, votes(lineinfo=True, device_debug=True), YES if from_ptx else NO)
    else:
        lineinfo = decide(device, votes(debug_info=True, lineinfo=True, no_debug_info=False), NO)
        optimized = decide(device, optimizes, YES if driver.optimizes else NO)
        if lineinfo.holds and language == "CUDA":  # else clang ignores --cuda-noopt-device-debug
            optimized = all_of(
                optimized, decide(device, _DEVICE_DEBUG, YES, unknown_may_help=False)
            )
    ptxas = options.ptxas
    for by_ptxas in (
        decide(ptxas, optimizes, YES),
        decide(ptxas, votes(device_debug=False), YES, unknown_may_help=False),
        _not_fast_compiled(ptxas),
    ):
        optimized = all_of(optimized, by_ptxas)
    kept = decide(ptxas, votes(no_lineinfo=False), YES, unknown_may_help=False)
    return GpuSettings(optimized, all_of(lineinfo, kept))


def nvhpc_settings(options: list[Option], host: HostSettings, command: Command) -> GpuSettings:
    """The host's level applies to GPU code too. Only -gpu=... settles the rest."""
    lineinfo, not_debug = NO, YES
    for option in options:
        if option.meaning in ("debug-info", "maybe-lineinfo"):
            reason = f"what `{option.spelling}` does to GPU code is not known; check the built file"
            maybe = _not_known(option, command, reason)
            lineinfo = maybe
            if option.meaning == "debug-info" and option.spelling != "-gopt":
                not_debug = maybe
    not_debug = decide(options, _DEVICE_DEBUG, not_debug, unknown_may_help=False)
    lineinfo = decide(options, votes(lineinfo=True, no_lineinfo=False, device_debug=True), lineinfo)
    return GpuSettings(all_of(not_debug, host.optimized), lineinfo)


def offload_settings(options: list[Option], command: Command) -> GpuSettings | None:
    """OpenMP offloading and SYCL make GPU code by rules that no table here has."""
    texts = [option.word.text for option in options]
    has_openmp = any(text.startswith("-fopenmp") for text in texts)
    for option, text in zip(options, texts, strict=True):
        if _OFFLOADS.match(text) or (has_openmp and option.meaning == "offload-arch"):
            reason = f"the GPU code that `{text}` makes is not judged from flags"
            maybe = _not_known(option, command, reason)
            return GpuSettings(maybe, maybe)
    return None


def _not_known(option: Option, command: Command, reason: str) -> Fact:
    return Fact(None, unknown=Unknown(option.place or command.location, reason, False))


def _not_fast_compiled(options: list[Option]) -> Fact:
    def vote(option: Option) -> bool | None:
        return option.value != "max" if option.meaning == "fast-compile" else None

    return decide(options, vote, YES, unknown_may_help=False)
