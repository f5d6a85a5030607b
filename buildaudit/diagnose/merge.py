"""One record for each kernel, from the timelines, samples and counters of one program."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from buildaudit.diagnose.timeline import KernelTimes
from buildaudit.model.profile import Gpu, KernelProfile, Profile
from buildaudit.profilers.ncu_import import function_name


def merge_kernels(profiles: Sequence[Profile], times: Sequence[KernelTimes]) -> list[KernelProfile]:
    """By total time, largest first. A timeline gives the time, since it saw every launch."""
    timed: dict[str, KernelProfile] = {}
    for profile, each in zip(profiles, times, strict=True):
        for kernel in _timed_kernels(each, profile.gpus):
            timed[kernel.name] = _added(timed.get(kernel.name), kernel)
    measured: dict[str, KernelProfile] = {}
    for profile in profiles:
        for kernel in profile.kernels:
            measured[kernel.name] = _added(measured.get(kernel.name), kernel)
    same = match_names(measured, timed)
    kernels = dict(timed)
    for name, kernel in measured.items():
        if name in same:
            run = timed[same[name]]
            kernels[run.name] = _with_details(run, kernel)
        elif kernel.launches:
            kernels[name] = kernel
    return sorted(kernels.values(), key=lambda kernel: (-kernel.duration_ns, kernel.name))


def match_names(first: Iterable[str], second: Iterable[str]) -> dict[str, str]:
    """Pairs equal names, and then those whose function has one unpaired kernel on each side: tools
    spell types differently, and a change can alter parameters and template arguments."""
    left, right = set(first), set(second)
    pairs = {name: name for name in left & right}
    by_function: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((left - right, right - left)):
        for name in names:
            by_function[function_name(name)][side].append(name)
    pairs.update((a[0], b[0]) for a, b in by_function.values() if len(a) == len(b) == 1)
    return pairs


def _timed_kernels(times: KernelTimes, gpus: Mapping[int, Gpu]) -> Iterator[KernelProfile]:
    """Largest first, so that a kernel keeps the shape in which it spends the most time."""
    for (name, shape, device), (launches, total) in sorted(times.items(), key=lambda i: -i[1][1]):
        yield KernelProfile(name, launches, total, shape, gpu=gpus.get(device))


def _added(earlier: KernelProfile | None, kernel: KernelProfile) -> KernelProfile:
    if earlier is None:
        return kernel
    return _with_details(earlier, kernel)._replace(
        launches=earlier.launches + kernel.launches,
        duration_ns=earlier.duration_ns + kernel.duration_ns,
    )


def _with_details(kernel: KernelProfile, other: KernelProfile) -> KernelProfile:
    """`kernel`, with the counters and instructions of whichever of the two has more counters."""
    best, rest = (other, kernel) if len(other.counters) > len(kernel.counters) else (kernel, other)
    codes = filter(None, (kernel.code, other.code))  # one that was read from a cubin says more
    return kernel._replace(
        shape=best.shape or rest.shape,
        counters=best.counters,
        instructions=best.instructions or rest.instructions,
        code=max(codes, key=lambda code: code.registers is not None, default=None),
        gpu=best.gpu or rest.gpu,
    )
