"""What can be said of a kernel without counters: from its launch shape, PC samples and code.

Stall reasons alone cannot name a cause, since most causes show as waiting for memory. A limiter is
named only where the instructions that are waited for leave no doubt.
"""

from buildaudit.diagnose import sass
from buildaudit.diagnose.measures import KernelMeasures, Suspect, facts
from buildaudit.report.diagnosis_wording import percent
from buildaudit.wording import counted

_LEAST_SAMPLES = 100
_MOST = 0.5  # of the samples
_LEAST_NS = 20_000  # a shorter kernel may be small because its work is


def suspect_without_counters(kernel: KernelMeasures) -> tuple[str, Suspect] | None:
    found = _by_instructions(kernel) if kernel.code.samples >= _LEAST_SAMPLES else None
    if found and found[0] == "atomics":
        return found  # more blocks would only contend more
    return _by_shape(kernel) or found


def _by_shape(kernel: KernelMeasures) -> tuple[str, Suspect] | None:
    blocks, multiprocessors = kernel["blocks"], kernel["multiprocessors"]
    mean_ns = kernel.kernel.duration_ns / max(kernel.kernel.launches, 1)
    communicates = kernel.kernel.name.startswith("nccl")  # it leaves room for others on purpose
    if not 0 < blocks <= multiprocessors / 2 or mean_ns < _LEAST_NS or communicates:
        return None
    evidence = facts(
        f"{counted(round(blocks), 'block')} of {counted(round(kernel['block_size']), 'thread')} "
        f"for {multiprocessors:.0f} multiprocessors",
        f"{percent(1 - blocks / multiprocessors)} of them get none of its work",
    )
    return "small-grid", Suspect(1, {}, evidence, kernel.code.first_line)


def _by_instructions(kernel: KernelMeasures) -> tuple[str, Suspect] | None:
    code = kernel.code
    doubles = [index for index, operation in enumerate(code.operations) if operation.is_fp64]
    candidates = (
        ("atomics", "atomics", code.having(sass.ATOMICS)),
        ("register-spills", "local memory", code.having(sass.LOCAL)),
        ("fp64", "double-precision instructions", doubles),
        ("barrier", "barriers", code.having({"BAR"})),
    )
    for limiter, noun, indexes in candidates:
        share = code.share_caused(indexes)
        if share >= _MOST:
            evidence = facts(
                f"{percent(share)} of {code.samples:,.0f} samples are in or wait for {noun}",
                kernel.stall_text(),
            )
            find_line = code.line_after if limiter == "register-spills" else code.costliest_line
            return limiter, Suspect(share, {}, evidence, find_line(indexes))
    return None
