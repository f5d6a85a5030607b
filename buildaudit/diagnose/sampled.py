"""What can be said of a kernel without counters: from its launch shape, PC samples and code.

Stall reasons alone cannot name a cause, since most causes show as waiting for memory. A limiter is
named only where the instructions that are waited for leave no doubt.
"""

from buildaudit.diagnose import sass
from buildaudit.diagnose.measures import MOST, KernelMeasures, Suspect, facts
from buildaudit.report.diagnosis_wording import percent

_LEAST_SAMPLES = 100
_LEAST_NS = 20_000  # a shorter kernel may be small because its work is


def suspect_without_counters(kernel: KernelMeasures) -> tuple[str, Suspect] | None:
    found = _by_instructions(kernel) if kernel.code.samples >= _LEAST_SAMPLES else None
    if found and found[0] == "atomics":
        return found  # more blocks would only contend more
    return _by_shape(kernel) or found


def _by_shape(kernel: KernelMeasures) -> tuple[str, Suspect] | None:
    blocks, multiprocessors = kernel["blocks"], kernel["multiprocessors"]
    mean_ns = kernel.kernel.duration_ns / max(kernel.kernel.launches, 1)
    if not 0 < blocks <= multiprocessors / 2 or mean_ns < _LEAST_NS:
        return None
    evidence = facts(
        kernel.grid_text,
        f"{percent(1 - blocks / multiprocessors)} of them get none of its work",
    )
    return "small-grid", Suspect(1, {}, evidence, kernel.code.first_line)


def _by_instructions(kernel: KernelMeasures) -> tuple[str, Suspect] | None:
    code = kernel.code
    candidates = (
        ("atomics", "atomics", code.having(sass.ATOMICS)),
        ("register-spills", "local memory", code.having(sass.LOCAL)),
        ("fp64", "double-precision instructions", code.doubles),
        ("barrier", "barriers", code.having({"BAR"})),
    )
    for limiter, noun, indexes in candidates:
        share = code.share_caused(indexes)
        if share >= MOST:
            evidence = facts(
                f"{percent(share)} of {code.samples:,.0f} samples are in or wait for {noun}",
                kernel.stall_text(),
            )
            find_line = code.line_after if limiter == "register-spills" else code.costliest_line
            return limiter, Suspect(share, {}, evidence, find_line(indexes))
    return None
