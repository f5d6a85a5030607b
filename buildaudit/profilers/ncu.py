"""Running Nsight Compute: profiling a command, and printing the pages of a report."""

import re
from collections.abc import Collection, Iterator, Sequence

from buildaudit import tools
from buildaudit.errors import InputError
from buildaudit.model.verify import Ending, VerifyRequest
from buildaudit.profilers import explain, locate, ncu_report, workload
from buildaudit.profilers.explain import ProfilerError

_REPORT_MAGIC = b"NVR\0"
_MAX_PATTERN_BYTES = 100_000  # one argument of a command holds 128 KiB
_MAX_LOG_BYTES = 1 << 20
_COMMON = ("--config-file", "off", "--kernel-name-base", "mangled")
_COMMAND_FAILED = re.compile(r"==ERROR== The application returned an error code \((\d+)\)\.\n?")


def is_report(path: str, head: bytes) -> bool:
    return head.startswith(_REPORT_MAGIC) or path.endswith((".ncu-rep", ".ncu-repz"))


def find_program() -> str:
    return explain.require(locate.find_ncu(), explain.NO_NCU)


def collection_command(options: Sequence[str], report: str, log: str) -> list[str]:
    """What goes before the user's command. It leaves the GPU's clocks alone."""
    return [
        find_program(),
        *_COMMON,
        *("--clock-control", "none"),
        *("--target-processes", "all"),
        *("--apply-rules", "no"),
        *options,
        *("--log-file", log.replace("%", "%%")),  # ncu expands % in both
        *("--export", report.replace("%", "%%")),
    ]


def how_it_ended(
    outcome: tools.Outcome, log: str, reported: bool, request: VerifyRequest
) -> Ending:
    """How the command ended. Raises ProfilerError if it was ncu that failed."""
    if outcome.timed_out:
        return workload.out_of_time(request)
    failed = _COMMAND_FAILED.search(log)
    # The part of ncu that is loaded into the command writes to the command's output, not the log.
    said = "\n".join((_COMMAND_FAILED.sub("", log), outcome.stdout, outcome.stderr))
    errors = re.findall(r"^==ERROR==.*", said, re.MULTILINE)
    if errors and not (reported and failed):  # a command that crashes also drops the connection
        raise ProfilerError(*explain.ncu_error("\n".join(errors)))
    if outcome.status and not failed:
        raise ProfilerError(*explain.ncu_error(said))
    return workload.ended(int(failed[1]) if failed else 0, outcome.stderr.splitlines())


def kernel_pattern(kernels: Collection[str]) -> str:
    """Matches `kernels`; or every kernel, if they are not known or are too many to name."""
    names = "|".join(re.sub(r"\W", ".", name) for name in sorted(kernels))
    return f"regex:^({names})$" if 0 < len(names) < _MAX_PATTERN_BYTES else "regex:."


def read_log(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read(_MAX_LOG_BYTES)
    except FileNotFoundError:
        return ""


def launches(report: str, scratch: str) -> list[str]:
    """The mangled kernel name of each launch in `report`."""
    return ncu_report.read_launches(page(report, scratch, "raw", "--metrics", "launch__grid_size"))


def page(report: str, scratch: str, name: str, *options: str) -> Iterator[str]:
    """The lines of one page of `report`, as CSV."""
    command = [find_program(), *_COMMON, "--import", report, "--page", name, *options]
    command += ["--csv", "--print-kernel-base", "mangled"]
    with workload.printed("ncu", command, {"LC_ALL": "C"}, scratch) as (outcome, lines):
        if outcome.status:
            said = "".join(line for line in lines if line.startswith("=="))
            raise InputError(report, explain.ncu_error(said + outcome.stderr).cause)
        yield from lines
