"""Each habit's predicate: whether its occurrences amount to a finding, and in what words."""

from typing import NamedTuple

from buildaudit.diagnose.gaps import LEAST_REPEATS, TINY_KERNEL_NS
from buildaudit.report.diagnosis_wording import duration
from buildaudit.wording import byte_size, counted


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
    if tally.times < LEAST_REPEATS / 2:  # a trace of a training loop often has only a few steps
        return None
    each = byte_size(tally.size / tally.times)
    return f"the host waits {tally.times:,} times for a small copy back ({each} on average)"


def pageable_copy(tally: HabitTally) -> str | None:
    if tally.times < LEAST_REPEATS / 2 and tally.share < 0.25:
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
    if tally.cost < 1e6:
        return None
    return f"the GPU waits for the host's own work {counted(tally.times, 'time')}"


def empty_kernel(tally: HabitTally) -> str | None:
    return f"`{tally.subject}` does nothing, and is launched {counted(tally.times, 'time')}"


def jit_at_startup(tally: HabitTally) -> str | None:
    if tally.cost < 1e6:
        return None
    return f"the driver compiles PTX {counted(tally.times, 'time')}"


def cold_start(tally: HabitTally) -> str | None:
    if tally.cost < 1e7:
        return None
    return "the GPU waits while first calls create the context, load code and set up libraries"
