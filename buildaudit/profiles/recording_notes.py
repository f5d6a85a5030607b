"""Saying what a recording lacks, and why."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from buildaudit.profilers import explain
from buildaudit.profiles.recording_format import Chunk, ProcessFile, StopReason
from buildaudit.wording import listed

# By `enum note` of record/c/recorder.h.
_CONSEQUENCES = {
    0: "there is no timeline",
    1: "PC samples are missing, and with them the kernels' lines and stall reasons",
    2: "some PC samples were lost",
    3: "call sites in Python are missing, as the recorder does not know this version",
}
_COUNTERS_HELD = ": ".join(explain.COUNTERS_HELD)
_CAUSES = {
    "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES": ": ".join(explain.COUNTERS_RESTRICTED),
    "CUPTI_ERROR_HARDWARE_BUSY": _COUNTERS_HELD,
    "CUPTI_ERROR_UNKNOWN": f"CUPTI gave no cause, but {_COUNTERS_HELD}",
    "CUPTI_ERROR_NOT_INITIALIZED": ": ".join(explain.CUPTI_MISMATCH),
    "CUPTI_ERROR_NOT_SUPPORTED": "CUPTI does not support it on this GPU, or under MIG or MPS",
    "CUPTI_ERROR_INVALID_DEVICE": "this CUPTI does not know the GPU: install a newer one",
    "CUPTI_ERROR_OUT_OF_MEMORY": "a buffer was full, or could not be allocated: raise --period",
    "END_BUFFER_FULL": "too many arrived as the program ended: raise --period",
    "SECOND_CONTEXT": "only the first context on each GPU is sampled",
    "SECOND_PROCESS": "another process was sampling the same GPU, and only one can",
    "NO_THREAD": "the recorder could not start its thread",
}
_EARLY_STOPS = {
    StopReason.NONE: "the process was killed, crashed, called _exit or still runs, so its last "
    "moments are missing",
    StopReason.SIZE: "the recording stopped at its size limit: raise --max-size, or choose a part "
    "with --delay and --duration",
    StopReason.RIVAL: "the recorder stepped aside for another profiler, such as torch.profiler or "
    "Nsight Systems, and recorded nothing while or after it ran",
}


def describe(processes: Sequence[ProcessFile]) -> list[str]:
    """One sentence for each cause, with the processes that it concerns if it is not all."""
    concerned = defaultdict(list)
    for file in processes:
        for note in dict.fromkeys(_notes(file)):
            concerned[note].append(str(file.pid))
    return [
        note if len(pids) == len(processes) else f"in process {listed(pids)}, {note}"
        for note, pids in concerned.items()
    ]


def _notes(file: ProcessFile) -> Iterator[str]:
    for kind, detail in file.records(Chunk.NOTES):
        cause = file.strings[detail]
        yield f"{_CONSEQUENCES.get(kind, 'something is missing')}: {_CAUSES.get(cause, cause)}"
    if file.stop_reason == StopReason.WRITE:
        cause = os.strerror(file.error & 0xFFFF).lower()
        yield f"the recording stopped early, as its file could not be written: {cause}"
    elif file.stop_reason in _EARLY_STOPS:
        yield _EARLY_STOPS[file.stop_reason]
