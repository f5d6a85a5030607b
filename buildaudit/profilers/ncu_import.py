"""What `diagnose` needs of Nsight Compute: the options to collect it, and its pages."""

import re
import shlex
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from buildaudit import tools
from buildaudit.errors import InputError
from buildaudit.profilers import locate, ncu

SECTIONS = (
    "SpeedOfLight",
    "SpeedOfLight_RooflineChart",
    "ComputeWorkloadAnalysis",
    "MemoryWorkloadAnalysis_Tables",
    "SchedulerStats",
    "WarpStateStats",
    "LaunchStats",
    "Occupancy",
    "SourceCounters",
)
COLLECT_OPTIONS = (
    *(word for section in SECTIONS for word in ("--section", section)),
    *("--import-source", "yes"),
)


def kernel_filter(name: str) -> tuple[str, str]:
    """The options that select a kernel, whatever its namespace and template arguments."""
    return "--kernel-name", function_name(name)


def function_name(name: str) -> str:
    """`tile` for "void demo::tile<4>(float*)"."""
    plain = name.replace("(anonymous namespace)", "").replace("<unnamed>", "")
    words = re.findall(r"[\w$]+", re.split(r"[<(\[]", plain, maxsplit=1)[0])
    return words[-1] if words else name


def collect_command(kernel: str, program: str) -> str:
    """A command line that measures all that a diagnosis of `kernel` can use."""
    options = ("--set", "full", "--import-source", "yes", *kernel_filter(kernel), "-c", "1")
    return f"ncu {shlex.join(options)} -o counters {program}"


def print_pages(report: str, pages: Iterable[Sequence[str]]) -> list[list[str]]:
    """The lines of several pages of `report`, each given by its name and options."""
    if not locate.find_ncu():
        raise InputError(
            report,
            "reading an Nsight Compute report needs `ncu`, which was not found; put it on PATH, "
            "or pass the output of `ncu -i REPORT --page raw --csv`",
        )
    # Most of each run is ncu's start-up, so they run side by side.
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        try:
            return list(pool.map(lambda page: list(ncu.page(report, scratch, *page)), pages))
        except InputError as error:
            cause = f"truncated, damaged, or made by a newer Nsight Compute ({error.cause})"
            raise InputError(report, cause) from None
        except KeyboardInterrupt:
            tools.end_all()
            raise
