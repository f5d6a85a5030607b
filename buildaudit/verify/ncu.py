"""Has Nsight Compute profile the user's command, and reads its samples back by source line."""

import os
import re
from collections.abc import Collection, Iterator, Sequence

from buildaudit import tools
from buildaudit.binary.device.names import demangle, is_runtime, is_written_in_source, stable_symbol
from buildaudit.errors import InputError
from buildaudit.model.verify import Check, Ending, Request
from buildaudit.profilers import explain, locate, ncu_report, workload
from buildaudit.verify.results import (
    NotTested,
    missing_sources,
    named,
    no_device_lines,
    percent,
    tally,
    verdict,
    with_ending,
)
from buildaudit.verify.target import Target
from buildaudit.wording import counted

MAX_KERNELS = 32  # each is profiled once, at its first launch

_REPORT_MAGIC = b"NVR\0"
_MAX_PATTERN_BYTES = 100_000  # one argument of a command holds 128 KiB
_MAX_LOG_BYTES = 1 << 20
_COMMON = ("--config-file", "off", "--kernel-name-base", "mangled")
_COMMAND_FAILED = re.compile(r"==ERROR== The application returned an error code \((\d+)\)\.\n?")


def is_report(path: str, head: bytes) -> bool:
    return head.startswith(_REPORT_MAGIC) or path.endswith((".ncu-rep", ".ncu-repz"))


def check(target: Target, request: Request, scratch: str) -> Check:
    target.require_nvidia_code()
    workload.require_command(request)
    program = _program()
    own = target.kernel_symbols()
    report, log = os.path.join(scratch, "report.ncu-rep"), os.path.join(scratch, "ncu.log")
    outcome = workload.run_under(_collection(program, own, report, log), request)
    ending = how_it_ended(outcome, _read_log(log), os.path.exists(report), request)
    try:
        if not os.path.exists(report):
            raise _nothing_launched(target, outcome)
        reader = _Reader(program, report, scratch)
        stable = set(map(stable_symbol, own))
        profiled = reader.launches()
        launches = [name for name in profiled if not own or stable_symbol(name) in stable]
        if not launches:
            raise _nothing_launched(target, outcome)
        result = reader.judge(launches)
    except NotTested as missing:
        raise NotTested(*missing.problem, ending) from None
    except InputError as error:  # the report is ours, and not the user's input
        raise NotTested(error.cause, ending=ending) from None
    notes = target.device_notes()
    if len(profiled) >= MAX_KERNELS:
        notes.append(f"only the first {MAX_KERNELS} kernels launched were profiled")
    return with_ending(result, ending)._replace(notes=tuple(notes))


def check_report(path: str, scratch: str) -> Check:
    reader = _Reader(_program(), path, scratch)
    launches = [name for name in reader.launches() if not is_runtime(name)]
    if not launches:
        raise NotTested("the report holds no kernel")
    return reader.judge(launches)


def how_it_ended(outcome: tools.Outcome, log: str, reported: bool, request: Request) -> Ending:
    """How the command ended. Raises NotTested if it was ncu that failed."""
    if outcome.timed_out:
        return workload.out_of_time(request)
    failed = _COMMAND_FAILED.search(log)
    # The part of ncu that is loaded into the command writes to the command's output, not the log.
    said = "\n".join((_COMMAND_FAILED.sub("", log), outcome.stdout, outcome.stderr))
    errors = re.findall(r"^==ERROR==.*", said, re.MULTILINE)
    if errors and not (reported and failed):  # a command that crashes also drops the connection
        raise NotTested(*explain.ncu_error("\n".join(errors)))
    if outcome.status and not failed:
        raise NotTested(*explain.ncu_error(said))
    return workload.ended(int(failed[1]) if failed else 0, outcome.stderr.splitlines())


def judge(kernels: Collection[str], sass: Iterator[str], source: Iterator[str]) -> Check:
    """The verdict on the two views of a report's source page."""
    instructions = ncu_report.read_samples(sass)
    page = ncu_report.read_source(source)
    # Each kernel must be shown with lines or be warned of, or else its page was not understood.
    answered = page.without_lines | {function for function, _ in page.places}
    if unread := [name for name in kernels if name not in instructions or name not in answered]:
        raise NotTested(
            f"ncu shows no code for {named(sorted(map(demangle, unread)))}",
            "profile with `--section SourceCounters`, and without `--import-sass no`",
        )
    functions = [
        tally(demangle(symbol), samples, page.texts)
        for symbol, samples in ncu_report.samples_by_place(instructions, page)
        if symbol in kernels or symbol in answered or is_written_in_source(stable_symbol(symbol))
    ]
    functions.sort(key=lambda function: -function.samples)
    total = sum(function.samples for function in functions)
    resolved = sum(function.resolved for function in functions)
    problems = no_device_lines(functions)
    if not total and not problems:
        raise NotTested(
            "the kernels have line info, but ncu took no samples of them",
            "profile with `--section SourceCounters`, and a kernel that runs for some microseconds",
        )
    seen = (
        f"{counted(total, 'sample')} in {counted(len(kernels), 'kernel')}: "
        f"{percent(resolved, total)} map to a source line"
    )
    sources = {path for path, _ in page.places.values()}
    if page.unreadable:
        remedy = "give ncu `--resolve-source-file`, or profile with `--import-source yes`"
        seen += f"; {missing_sources(page.unreadable, len(sources), remedy)}"
    figures = {"samples": total, "with_line": resolved, "kernels": len(kernels)}
    return verdict("ncu", seen, problems)._replace(figures=figures, functions=tuple(functions))


def _program() -> str:
    program = locate.find_ncu()
    if not program:
        raise NotTested(*explain.NO_NCU)
    return program


def _collection(program: str, kernels: Collection[str], report: str, log: str) -> list[str]:
    return [
        program,
        *_COMMON,
        *("--clock-control", "none"),
        *("--target-processes", "all"),
        *("--section", "SourceCounters"),
        *("--apply-rules", "no"),
        *("--kernel-id", f"::{_pattern(kernels)}:1"),
        *("--launch-count", str(MAX_KERNELS)),
        *("--log-file", log.replace("%", "%%")),  # ncu expands % in both
        *("--export", report.replace("%", "%%")),
    ]


def _pattern(kernels: Collection[str]) -> str:
    """Matches `kernels`; or every kernel, if they are not known or are too many to name."""
    names = "|".join(re.sub(r"\W", ".", name) for name in sorted(kernels))
    return f"regex:^({names})$" if 0 < len(names) < _MAX_PATTERN_BYTES else "regex:."


def _read_log(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read(_MAX_LOG_BYTES)
    except FileNotFoundError:
        return ""


def _nothing_launched(target: Target, outcome: tools.Outcome) -> NotTested:
    cause = f"ncu saw no launch of a kernel in {target.name}"
    if problem := explain.gpu_program_error(outcome.stdout + outcome.stderr):
        return NotTested(f"{cause}: {problem.cause}", problem.remedy)
    return NotTested(
        cause,
        "give a command that launches one, outside any cudaProfilerStop(); if it does, "
        "`buildaudit doctor FILE` looks for MPS and for code that this GPU cannot run",
    )


class _Reader:
    def __init__(self, program: str, report: str, scratch: str) -> None:
        self._program, self._report, self._scratch = program, report, scratch

    def launches(self) -> list[str]:
        return ncu_report.read_launches(self._page("raw", "--metrics", "launch__grid_size"))

    def judge(self, launches: Sequence[str]) -> Check:
        """Reads no further than each kernel's first launch, as a report can hold thousands."""
        kernels = set(launches)
        count = max(map(launches.index, kernels)) + 1
        # Not --kernel-id as in collecting: here it counts the launches of all kernels as one.
        view = ("--kernel-name", _pattern(kernels), "--launch-count", str(count), "--print-source")
        sass, source = (self._page("source", *view, name) for name in ("sass", "cuda,sass"))
        return judge(kernels, sass, source)

    def _page(self, page: str, *options: str) -> Iterator[str]:
        command = [self._program, *_COMMON, "--import", self._report, "--page", page, *options]
        command += ["--csv", "--print-kernel-base", "mangled"]
        with workload.printed("ncu", command, {"LC_ALL": "C"}, self._scratch) as (outcome, lines):
            if outcome.status:
                said = "".join(line for line in lines if line.startswith("=="))
                raise InputError(self._report, explain.ncu_error(said + outcome.stderr).cause)
            yield from lines
