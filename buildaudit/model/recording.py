"""What `profile` is asked to record, and the names of the files that it records into."""

from typing import NamedTuple

FORMAT_VERSION = 1
MANIFEST = "recording.json"
SYMBOLS = "symbols.json"
COUNTERS = "counters.ncu-rep"
CUBINS = "cubins"
EVENTS_SUFFIX = ".events"


class RecordRequest(NamedTuple):
    command: tuple[str, ...]
    delay: float = 0  # seconds from the command's start
    duration: float | None = None
    period: int = 18  # a sample every 2**period cycles; 0 for no samples
    serialize: bool = False
    max_mebibytes: int = 256  # for each process's events, and again for its cubins
    jit_lines: bool = True
    debug_dirs: tuple[str, ...] = ()
