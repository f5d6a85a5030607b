"""Each habit's predicate: whether its occurrences amount to a finding, and in what words."""

from typing import NamedTuple

from buildaudit.diagnose.gaps import LEAST_REPEATS, TINY_KERNEL_NS
from buildaudit.report.diagnosis_wording import duration
from buildaudit.wording import byte_size, counted

_FEW_STEPS = LEAST_REPEATS / 2  # a trace of a training loop often has no more
_LARGE_SHARE = 0.25
_MILLISECOND = 1_000_000


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


class HabitTally(NamedTuple):
    """All of one habit in one loop."""

    times: int
    cost: int
    share: float  # of the time from the process's first GPU work to its last
    subject: str  # the commonest call or kernel
    size: int  # bytes copied


def sync_in_loop(tally: HabitTally) -> str | None:
    if tally.times < LEAST_REPEATS:
        return None
    return f"`{tally.subject}` waits for the GPU {tally.times:,} times, which leaves it idle"


def alloc_in_loop(tally: HabitTally) -> str | None:
    if tally.times < LEAST_REPEATS:
        return None
    return f"`{tally.subject}` is called {tally.times:,} times between launches"


def ping_pong(tally: HabitTally) -> str | None:
    if tally.times < _FEW_STEPS:
        return None
    each = byte_size(tally.size / tally.times)
    return f"the host waits {tally.times:,} times for a small copy back ({each} on average)"


def pageable_copy(tally: HabitTally) -> str | None:
    if tally.times < _FEW_STEPS and tally.share < _LARGE_SHARE:
        return None
    copies = counted(tally.times, "copy", "copies")
    return f"{byte_size(tally.size)} of pageable memory is moved in {copies}"


def tiny_kernels(tally: HabitTally) -> str | None:
    if tally.times < 10 * LEAST_REPEATS:
        return None
    return (
        f"{tally.times:,} kernels run for less than {duration(TINY_KERNEL_NS)} each; "
        f"the commonest is `{tally.subject}`"
    )


def gpu_idle(tally: HabitTally) -> str | None:
    if tally.cost < _MILLISECOND:
        return None
    return f"the GPU waits for the host's own work {_times(tally.times)}"


def empty_kernel(tally: HabitTally) -> str | None:
    return f"`{tally.subject}` does nothing, and is launched {_times(tally.times)}"


def jit_at_startup(tally: HabitTally) -> str | None:
    if tally.cost < _MILLISECOND:
        return None
    return f"the driver compiles PTX {_times(tally.times)}"


def cold_start(tally: HabitTally) -> str | None:
    if tally.cost < 10 * _MILLISECOND:
        return None
    return "the GPU waits while first calls create the context, load code and set up libraries"
