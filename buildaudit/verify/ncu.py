"""Has Nsight Compute profile the user's command, and reads its samples back by source line."""

import os
from collections.abc import Collection, Iterator, Sequence

from buildaudit.binary.device.names import demangle, is_runtime, is_written_in_source, stable_symbol
from buildaudit.errors import InputError
from buildaudit.model.verify import Check, VerifyRequest
from buildaudit.profilers import explain, ncu, ncu_report, workload
from buildaudit.verify import results
from buildaudit.verify.results import NotTested, missing_sources, named, percent, tally, verdict
from buildaudit.verify.target import InputFile
from buildaudit.wording import counted

MAX_KERNELS = 32  # each is profiled once, at its first launch


def check(target: InputFile, request: VerifyRequest, scratch: str) -> Check:
    target.require_nvidia_code()
    target.require_command()
    own = target.kernel_symbols()
    report, log = os.path.join(scratch, "report.ncu-rep"), os.path.join(scratch, "ncu.log")
    first_launches = ("--kernel-id", f"::{ncu.kernel_pattern(own)}:1")
    options = ("--section", "SourceCounters", *first_launches, "--launch-count", str(MAX_KERNELS))
    outcome = workload.run_under(ncu.collection_command(options, report, log), request)
    ending = ncu.how_it_ended(outcome, ncu.read_log(log), os.path.exists(report), request)
    output = outcome.stdout + outcome.stderr
    try:
        if not os.path.exists(report):
            raise _nothing_launched(target, output)
        stable = set(map(stable_symbol, own))
        profiled = ncu.launches(report, scratch)
        launches = [name for name in profiled if not own or stable_symbol(name) in stable]
        if not launches:
            raise _nothing_launched(target, output)
        result = _judge_report(report, launches, scratch)
    except explain.ProfilerError as error:
        raise NotTested(*error.problem, ending) from None
    except InputError as error:  # the report is ours, and not the user's input
        raise NotTested(error.cause, ending=ending) from None
    notes = target.device_notes()
    if len(profiled) >= MAX_KERNELS:
        notes.append(f"only the first {MAX_KERNELS} kernels launched were profiled")
    return results.with_ending(result, ending)._replace(notes=tuple(notes))


def check_report(path: str, scratch: str) -> Check:
    launches = [name for name in ncu.launches(path, scratch) if not is_runtime(name)]
    if not launches:
        raise NotTested("the report holds no kernel")
    return _judge_report(path, launches, scratch)


def _judge_report(report: str, launches: Sequence[str], scratch: str) -> Check:
    """Reads no further than each kernel's first launch, as a report can hold thousands."""
    kernels = set(launches)
    count = max(map(launches.index, kernels)) + 1
    # Not --kernel-id as in collecting: here it counts the launches of all kernels as one.
    chosen = ("--kernel-name", ncu.kernel_pattern(kernels), "--launch-count", str(count))
    sass = ncu.page(report, scratch, "source", *chosen, "--print-source", "sass")
    source = ncu.page(report, scratch, "source", *chosen, "--print-source", "cuda,sass")
    return judge(kernels, sass, source)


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
    problems = results.no_device_lines(functions)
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


def _nothing_launched(target: InputFile, output: str) -> NotTested:
    cause = f"ncu saw no launch of a kernel in {target.name}"
    if problem := explain.gpu_program_error(output):
        return NotTested(f"{cause}: {problem.cause}", problem.remedy)
    return NotTested(
        cause,
        "give a command that launches one, outside any cudaProfilerStop(); if it does, "
        "`buildaudit doctor FILE` looks for MPS and for code that this GPU cannot run",
    )
