"""Running a profiler within limits, and telling how the user's command itself ended."""

import contextlib
import os
import shutil
import signal
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence

from buildaudit import tools
from buildaudit.errors import UsageError
from buildaudit.model.verify import Ending, VerifyRequest
from buildaudit.profilers.explain import ProfilerError, gist

MAX_KEPT_OUTPUT_BYTES = 1 << 16
MAX_ANALYSIS_SECONDS = 600  # for a tool to read a profile or a file's debug information
GRACE_SECONDS = 5  # for a profiler to finish its file once the time is up


def environment(request: VerifyRequest) -> dict[str, str]:
    """For the tools. With no URL, neither they nor the addr2line they start ask a server."""
    return {} if request.debuginfod else {"DEBUGINFOD_URLS": ""}


def check_runnable(command: Sequence[str]) -> None:
    if command and not shutil.which(command[0]):
        if not os.path.isfile(command[0]):
            cause = "no such program"
        elif os.sep in command[0]:
            cause = "it is not executable"
        else:
            cause = f"it is not on PATH; write ./{command[0]}"
        raise UsageError(f"cannot run `{command[0]}`: {cause}")


def run_under(profiler: Sequence[str], request: VerifyRequest) -> tools.Outcome:
    return tools.run(
        [*profiler, *request.command],
        timeout=request.timeout,
        env=environment(request),
        keep=MAX_KEPT_OUTPUT_BYTES,
        grace=GRACE_SECONDS,
    )


@contextlib.contextmanager
def printed(
    tool: str, command: Sequence[str], env: Mapping[str, str], scratch: str
) -> Iterator[tuple[tools.Outcome, Iterable[str]]]:
    """Run a tool that reads a profile. Its lines, which can be very many, wait in a file."""
    with tempfile.TemporaryFile(dir=scratch) as file:
        outcome = tools.run(
            command, timeout=MAX_ANALYSIS_SECONDS, env=env, output=file, keep=MAX_KEPT_OUTPUT_BYTES
        )
        if outcome.timed_out:
            raise ProfilerError(f"{tool} did not finish reading in {MAX_ANALYSIS_SECONDS} s")
        file.seek(0)
        yield outcome, map(os.fsdecode, file)


def out_of_time(request: VerifyRequest) -> Ending:
    return Ending(None, f"the command was stopped at the time limit of {request.timeout:g} s")


def ended(status: int, output: Sequence[str]) -> Ending:
    """`output` is the lines that the command printed; the last tends to say what went wrong."""
    if not status:
        return Ending(0)
    how = f"exit status {status}" if status > 0 else signal.strsignal(-status) or "a signal"
    last = next((line for line in reversed(output) if line.strip()), "")
    said = f': "{gist(last, 160)}"' if last else ""
    return Ending(status, f"the command itself failed ({how}{said})")
