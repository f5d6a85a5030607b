"""Running perf: finding out what it can record here, recording, and printing the samples."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from buildaudit import tools
from buildaudit.model.verify import Ending, Problem, VerifyRequest
from buildaudit.profilers import explain, workload
from buildaudit.profilers.explain import ProfilerError
from buildaudit.profilers.locate import MAX_PROBE_SECONDS
from buildaudit.profilers.perf_script import FIELDS

MAX_RECORDING_MIB = 32

STACKS, CALLERS = "stacks", "callers"  # our names for the two events

_STACKS = f"/call-graph=fp,freq=999,name={STACKS}/u"
# A few samples also copy the top of the stack, from which perf unwinds the true callers. Those
# show what the frame-pointer stacks miss. perf unwinds reliably only if this event comes first.
_CALLERS = f"/call-graph=dwarf,stack-size=1024,freq=99,name={CALLERS}/u"
_IDLE_PROGRAM = (sys.executable, "-ISc", "")
# perf dies of that signal when addr2line refuses a frame's file, such as anonymous memory.
_IGNORING_SIGPIPE = ("/bin/sh", "-c", 'trap "" PIPE; exec "$@"', "sh")
_OWN_LINE = re.compile(r"\[ perf record: .*\]")
_NOT_STARTED = re.compile(r"^(?:Workload failed|Failed to collect .* workload): (.*)", re.MULTILINE)


class PerfMode(NamedTuple):
    event: str
    options: tuple[str, ...]


class Perf:
    """Keeps its files, and its build-id cache, in `scratch`.

    The user's own cache could hold the file as it was before it was stripped, and hide the fault.
    """

    def __init__(self, program: str, scratch: str) -> None:
        self._scratch = scratch
        self._perf = (program, "--buildid-dir", os.path.join(scratch, "cache"))
        self._data = os.path.join(scratch, "perf.data")

    def probe(self) -> PerfMode | Problem:
        """The best way to record that works here, found by recording a program of ours."""
        event = "cycles" if self._counts_cycles() else "cpu-clock"
        stacks = ("-e", event + _STACKS)
        bounded = (*stacks, "--user-callchains", "--max-size", f"{MAX_RECORDING_MIB}M")
        # Not every perf has an unwinder, and before 5.5 none has both of these options.
        for options in (("-e", event + _CALLERS, *bounded), bounded, stacks):
            outcome = self._try(options)
            if outcome.status == 0:
                return PerfMode(event, options)
        return explain.perf_error(outcome.stderr + outcome.stdout)

    def records_plain_stacks(self) -> bool:
        """Some kernels refuse a user the kernel's part of a stack, which plain -g asks for."""
        return self._try(("-e", "cpu-clock:u", "-g")).status == 0

    def can_find_lines(self) -> bool:
        if shutil.which("addr2line"):
            return True
        built = tools.run([*self._perf, "version", "--build-options"], timeout=MAX_PROBE_SECONDS)
        return bool(re.search(r"lib(?:bfd|LLVM): \[ on", built.stdout))

    def add_debug_file(self, path: str) -> None:
        command = [*self._perf, "buildid-cache", "-u", path]
        tools.run(command, timeout=workload.MAX_ANALYSIS_SECONDS, env={"DEBUGINFOD_URLS": ""})

    def record(self, perf_mode: PerfMode, request: VerifyRequest) -> Ending:
        """perf ends as the command did, and its own failures were ruled out by `probe`."""
        outcome = workload.run_under(self._record(perf_mode.options, self._data), request)
        if not_started := _NOT_STARTED.search(outcome.stderr):
            summary = f"the command itself could not be started ({not_started[1]})"
            raise ProfilerError("perf recorded nothing", ending=Ending(outcome.status, summary))
        if outcome.timed_out:
            return workload.out_of_time(request)
        if "perf size limit reached" in outcome.stderr:
            return Ending(None, f"the command was stopped at {MAX_RECORDING_MIB} MiB of samples")
        if "Captured and wrote" not in outcome.stderr:
            raise ProfilerError(*explain.perf_error(outcome.stderr[-2000:]))
        return workload.ended(outcome.status, _OWN_LINE.sub("", outcome.stderr).splitlines())

    def script(self, request: VerifyRequest, times: Sequence[str] = ()) -> Iterator[str]:
        """Every sample; or only those taken at `times`, and then with their source lines."""
        fields = f"{FIELDS},srcline" if times else FIELDS
        command = [*_IGNORING_SIGPIPE, *self._perf, "script", "-i", self._data, "-F", fields]
        command += ["--ns", "--no-inline", "--show-mmap-events", "--full-source-path"]
        if times:
            command += ["--time", " ".join(f"{time},{time}" for time in times)]
        env = workload.environment(request)
        with workload.printed("perf", command, env, self._scratch) as (outcome, lines):
            if outcome.status:
                raise ProfilerError(*explain.perf_error(outcome.stderr))
            yield from lines

    def _counts_cycles(self) -> bool:
        """A virtual machine may have no counters, or ones that open and never interrupt."""
        command = [*self._perf, "stat", "-x", ",", "-e", "cycles:u", "--", *_IDLE_PROGRAM]
        counts = tools.run(command, timeout=MAX_PROBE_SECONDS).stderr
        if not re.search(r"^[1-9]\d*,", counts, re.MULTILINE):
            return False
        return bool(re.search(r"\([1-9]\d* samples\)", self._try(("-e", "cycles:u")).stderr))

    def _try(self, options: Sequence[str]) -> tools.Outcome:
        command = [*self._record(options, self._data + ".probe"), *_IDLE_PROGRAM]
        return tools.run(command, timeout=MAX_PROBE_SECONDS)

    def _record(self, options: Sequence[str], data: str) -> list[str]:
        return [*self._perf, "record", "--no-buildid-cache", *options, "-o", data, "--"]
