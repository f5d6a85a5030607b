"""Running a command again under Nsight Compute, for the counters of its costliest kernels."""

import os
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence

from buildaudit import tools
from buildaudit.model.recording import COUNTERS, RecordRequest
from buildaudit.model.verify import VerifyRequest
from buildaudit.profile.record import jit_variables
from buildaudit.profilers import explain, ncu
from buildaudit.profilers.ncu_import import COLLECT_OPTIONS
from buildaudit.profiles.names import is_communication_kernel
from buildaudit.profiles.recording_format import Chunk, ProcessFile


def costliest_kernels(processes: Sequence[ProcessFile], count: int) -> dict[str, int]:
    """The symbols of the kernels with the most time, each with its most launches in one process."""
    times: Counter[str] = Counter()
    launches: Counter[str] = Counter()
    for file in processes:
        in_process: Counter[str] = Counter()
        for start, end, _, _, _, name, *_ in file.records(Chunk.KERNELS):
            times[file.strings[name]] += end - start
            in_process[file.strings[name]] += 1
        launches |= in_process
    ranked = [symbol for symbol, _ in times.most_common() if not is_communication_kernel(symbol)]
    return {symbol: launches[symbol] for symbol in ranked[:count]}


def launch_filter(launches: Mapping[str, int]) -> tuple[str, str]:
    """Selects each kernel's second launch, since the first one loads its code.

    ncu takes one rule for all, so a kernel that runs only once brings in the others' first too.
    """
    wanted = sorted({min(count, 2) for count in launches.values()})
    return "--kernel-id", f"::{ncu.kernel_pattern(launches)}:{'|'.join(map(str, wanted))}"


def measure(
    directory: str, request: RecordRequest, launches: Mapping[str, int]
) -> tools.AttachedOutcome:
    """Writes a report into the recording. Raises ProfilerError if there is none."""
    report = os.path.join(os.path.abspath(directory), COUNTERS)
    with tempfile.TemporaryDirectory(prefix="buildaudit-") as scratch:
        log = os.path.join(scratch, "ncu.log")
        profiler = ncu.collection_command((*COLLECT_OPTIONS, *launch_filter(launches)), report, log)
        outcome = tools.run_attached([*profiler, *request.command], jit_variables(request))
        said = ncu.read_log(log)
    if not outcome.stop_signal and not os.path.exists(report):
        ending = ncu.how_it_ended(
            tools.Outcome(outcome.status, "", ""), said, False, VerifyRequest("")
        )
        raise explain.ProfilerError(ending.summary or "ncu saw no launch of those kernels")
    return outcome
