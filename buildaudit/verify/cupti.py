"""Has CUPTI turn offsets in each kernel into source lines, as it does with its own PC samples."""

import contextlib
import json
import os
import signal
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from buildaudit import tools
from buildaudit.binary.device.names import demangle, is_runtime
from buildaudit.model.verify import Check, Function, Problem, Request
from buildaudit.profilers import explain, locate, workload
from buildaudit.verify.results import (
    NotTested,
    Place,
    no_device_lines,
    short_path,
    spread,
    tally,
    verdict,
)
from buildaudit.verify.target import Target
from buildaudit.wording import counted, listed

MAX_CUBIN_BYTES = 64 << 20  # of the cubins with line info, and again of those without
OFFSETS_PER_KERNEL = 16

_INSTRUCTION_BYTES = 16
_CHILD = os.path.join(os.path.dirname(locate.__file__), "cupti_child.py")

_Answer = dict[str, list[Place | None]] | str  # see cupti_child


class _Job(NamedTuple):
    path: str
    arch: str
    offsets: dict[str, list[int]]  # by function
    kernels: frozenset[str]


class Run(NamedTuple):
    """One library's attempt at a list of cubins."""

    library: str
    version: str | None  # None if it did not load
    answers: list[_Answer]  # fewer than the cubins, if it died
    death: str


def check(target: Target, request: Request, scratch: str) -> Check:
    target.require_nvidia_code()
    libraries = locate.find_cupti()
    if not libraries:
        raise NotTested(*explain.NO_CUPTI)
    jobs, left_out = _write_jobs(target, scratch)
    if not jobs:
        raise NotTested(
            f"{target.name} holds no machine code for a GPU, only what is compiled later",
            "check it with `--with ncu` on a GPU, or build for a real architecture (-arch=sm_90)",
        )
    runs = []
    for library in libraries:  # an old one may not read new code, nor a new one old code
        runs.append(ask(library, jobs))
        if _read_count(runs[-1]) == len(jobs):
            break
    result = _judge(max(runs, key=lambda run: (_read_count(run), bool(run.version))), jobs, target)
    notes = target.device_notes()
    if left_out:
        limit = f"the limit of {MAX_CUBIN_BYTES >> 20} MiB"
        notes.append(f"{counted(left_out, 'more cubin')} past {limit} were not asked about")
    return result._replace(notes=tuple(notes))


def ask(library: str, jobs: Sequence[_Job] = ()) -> Run:
    outcome = tools.run(
        [sys.executable, "-I", "-S", _CHILD, library],
        stdin=json.dumps([(job.path, job.offsets) for job in jobs]),
        timeout=workload.MAX_ANALYSIS_SECONDS,
    )
    version, *answers = list(_json_lines(outcome.stdout)) or [None]
    if outcome.timed_out:
        death = f"did not answer in {workload.MAX_ANALYSIS_SECONDS} s"
    elif outcome.status < 0:
        death = f"crashed ({signal.strsignal(-outcome.status)})"
    else:
        death = f"stopped ({explain.gist(outcome.stderr)})"
    return Run(
        library, _version_name(version) if isinstance(version, int) else None, answers, death
    )


def _json_lines(text: str) -> Iterator[Any]:
    for line in text.splitlines():
        with contextlib.suppress(ValueError):  # the library may print too
            yield json.loads(line)


def _version_name(number: int) -> str:
    """From 13.0 on CUPTI goes by CUDA's version; before, it counted its own."""
    return f"{number // 10000}.{number // 100 % 100}" if number >= 10000 else f"API {number}"


def _read_count(run: Run) -> int:
    return sum(isinstance(answer, dict) for answer in run.answers)


def _write_jobs(target: Target, scratch: str) -> tuple[list[_Job], int]:
    """Cubins that seem to lack lines have room of their own, so the limit hides no failure."""
    jobs: list[_Job] = []
    spent: Counter[bool] = Counter()
    left_out = 0
    for image, data in target.cubins():
        kernels = [kernel for kernel in image.kernels or () if not is_runtime(kernel.symbol)]
        offsets = {kernel.symbol: _offsets(kernel.code_size or 1) for kernel in kernels}
        offsets |= {symbol: [0] for symbol in image.functions_without_lines}
        if offsets and spent[bool(image.lineinfo)] > MAX_CUBIN_BYTES:
            left_out += 1
        elif offsets:
            spent[bool(image.lineinfo)] += len(data)
            path = os.path.join(scratch, f"{len(jobs)}.cubin")
            with open(path, "wb") as file:
                file.write(data)
            jobs.append(_Job(path, image.arch, offsets, frozenset(k.symbol for k in kernels)))
    return jobs, left_out


def _offsets(code_size: int) -> list[int]:
    return spread(range(0, code_size, _INSTRUCTION_BYTES), OFFSETS_PER_KERNEL)


def _judge(run: Run, jobs: list[_Job], target: Target) -> Check:
    if not run.version:
        raise NotTested(
            f"{short_path(run.library)} {run.death} while loading", explain.NO_CUPTI.remedy
        )
    name = f"CUPTI {run.version}"
    newer = "try the CUPTI of the toolkit that built the file, by setting CUDA_HOME"
    functions = _functions(run, jobs)
    total = sum(function.samples for function in functions)
    resolved = sum(function.resolved for function in functions)
    problems = no_device_lines(functions)
    if len(run.answers) < len(jobs):
        where = f"the {jobs[len(run.answers)].arch} code"
        problems.append(Problem(f"{short_path(run.library)} {run.death} on {where}", newer))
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
    figures = {"samples": total, "with_line": resolved, "kernels": len(kernels)}
    return verdict("cupti", seen, problems)._replace(figures=figures, functions=tuple(functions))


def _functions(run: Run, jobs: list[_Job]) -> list[Function]:
    """A function has lines only if it has them for every architecture."""
    places: dict[str, Counter[Place | None]] = defaultdict(Counter)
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
