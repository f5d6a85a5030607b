"""Has CUPTI turn offsets in each kernel into source lines, as it does with its own PC samples."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator

from buildaudit.binary.device.names import demangle, is_runtime
from buildaudit.model.verify import Check, FileLine, FunctionSamples, Problem, VerifyRequest
from buildaudit.profilers import cupti, explain, locate
from buildaudit.profilers.cupti import CubinQuery, CuptiRun
from buildaudit.profilers.paths import is_installed
from buildaudit.verify.results import (
    NotTested,
    missing_sources,
    no_device_lines,
    short_path,
    spread,
    tally,
    verdict,
)
from buildaudit.verify.target import InputFile
from buildaudit.wording import counted, listed

MAX_CUBIN_BYTES = 64 << 20  # of the cubins with line info, and again of those without
OFFSETS_PER_KERNEL = 16

_INSTRUCTION_BYTES = 16


def check(target: InputFile, request: VerifyRequest, scratch: str) -> Check:
    target.require_nvidia_code()
    libraries = explain.require(locate.find_cupti(), explain.NO_CUPTI)
    jobs, skipped = _write_jobs(target, scratch)
    if not jobs:
        raise NotTested(
            f"{target.name} holds no machine code for a GPU, only what is compiled later",
            "check it with `--with ncu` on a GPU, or build for a real architecture (-arch=sm_90)",
        )
    result = _judge(cupti.ask_each(libraries, jobs), jobs, target)
    notes = target.device_notes()
    if skipped:
        limit = f"the limit of {MAX_CUBIN_BYTES >> 20} MiB"
        notes.append(f"{counted(skipped, 'more cubin')} past {limit} were not asked about")
    return result._replace(notes=tuple(notes))


def _write_jobs(target: InputFile, scratch: str) -> tuple[list[CubinQuery], int]:
    """Cubins that seem to lack lines have room of their own, so the limit hides no failure."""
    jobs: list[CubinQuery] = []
    spent: Counter[bool] = Counter()
    skipped = 0
    for image, data in target.cubins():
        kernels = [kernel for kernel in image.kernels or () if not is_runtime(kernel.symbol)]
        offsets = {kernel.symbol: _offsets(kernel.code_size or 1) for kernel in kernels}
        offsets |= {symbol: [0] for symbol in image.functions_without_lines}
        if offsets and spent[bool(image.lineinfo)] > MAX_CUBIN_BYTES:
            skipped += 1
        elif offsets:
            spent[bool(image.lineinfo)] += len(data)
            path = os.path.join(scratch, f"{len(jobs)}.cubin")
            with open(path, "wb") as file:
                file.write(data)
            jobs.append(CubinQuery(path, offsets, image.arch, frozenset(k.symbol for k in kernels)))
    return jobs, skipped


def _offsets(code_size: int) -> list[int]:
    return spread(range(0, code_size, _INSTRUCTION_BYTES), OFFSETS_PER_KERNEL)


def _judge(run: CuptiRun, jobs: list[CubinQuery], target: InputFile) -> Check:
    if not run.version:
        raise NotTested(
            f"{short_path(run.library)} {run.failure} while loading", explain.NO_CUPTI.remedy
        )
    name = f"CUPTI {run.version}"
    newer = "try the CUPTI of the toolkit that built the file, by setting CUDA_HOME"
    functions = _functions(run, jobs)
    total = sum(function.samples for function in functions)
    resolved = sum(function.resolved for function in functions)
    problems = no_device_lines(functions)
    if len(run.answers) < len(jobs):
        where = f"the {jobs[len(run.answers)].arch} code"
        problems.append(Problem(f"{short_path(run.library)} {run.failure} on {where}", newer))
    refused = {
        job.arch: answer
        for job, answer in zip(jobs, run.answers, strict=False)
        if isinstance(answer, str)
    }
    if refused and not problems:
        errors = listed(sorted(set(refused.values())))
        raise NotTested(f"{name} cannot read the {listed(list(refused))} code ({errors})", newer)
    kernels = frozenset().union(*(job.kernels for job in jobs))
    archs = listed(list(dict.fromkeys(job.arch for job in jobs)))
    seen = (
        f"{name} resolves {resolved:,} of {counted(total, 'sampled offset')} "
        f"in {counted(len(kernels), 'kernel')} ({archs}) to a line"
    )
    sources = {place[0] for place in _places(run) if not is_installed(place[0])}
    if missing := [path for path in sources if not os.path.isfile(path)]:
        remedy = "keep the source at that path, and for JIT code give the program its file's name"
        seen += f"; {missing_sources(missing, len(sources), remedy)}"
    figures = {"samples": total, "with_line": resolved, "kernels": len(kernels)}
    return verdict("cupti", seen, problems)._replace(figures=figures, functions=tuple(functions))


def _places(run: CuptiRun) -> Iterator[FileLine]:
    for answer in run.answers:
        for places in answer.values() if isinstance(answer, dict) else ():
            yield from filter(None, places)


def _functions(run: CuptiRun, jobs: list[CubinQuery]) -> list[FunctionSamples]:
    """A function has lines only if it has them for every architecture."""
    places: dict[str, Counter[FileLine | None]] = defaultdict(Counter)
    lacking = set()
    for answer in run.answers[: len(jobs)]:
        for symbol, found in answer.items() if isinstance(answer, dict) else ():
            places[symbol].update(place and (place[0], place[1]) for place in found)
            if not any(found):
                lacking.add(symbol)
    return [
        tally(demangle(symbol), samples)._replace(has_lines=symbol not in lacking)
        for symbol, samples in places.items()
    ]
