"""Having CUPTI turn offsets in cubins into source lines. It needs no GPU."""

import contextlib
import json
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from buildaudit import tools
from buildaudit.model.verify import FileLine
from buildaudit.profilers import explain, workload

_CHILD = os.path.join(os.path.dirname(__file__), "cupti_child.py")


class CubinQuery(NamedTuple):
    path: str
    offsets: dict[str, list[int]]  # by function
    arch: str = ""
    kernels: frozenset[str] = frozenset()


class CuptiRun(NamedTuple):
    """One library's attempt at a list of cubins."""

    library: str
    version: str | None  # None if it did not load
    answers: list[dict[str, list[FileLine | None]] | str]  # see cupti_child; fewer if it crashed
    failure: str


def ask_each(libraries: Sequence[str], jobs: Sequence[CubinQuery]) -> CuptiRun:
    """The best attempt: an old library may not read new code, nor a new one old code."""
    runs = []
    for library in libraries:
        runs.append(ask(library, jobs))
        if _read_count(runs[-1]) == len(jobs):
            break
    return max(runs, key=lambda run: (_read_count(run), bool(run.version)))


def ask(library: str, jobs: Sequence[CubinQuery] = ()) -> CuptiRun:
    outcome = tools.run(
        [sys.executable, "-I", "-S", _CHILD, library],
        stdin=json.dumps([(job.path, job.offsets) for job in jobs]),
        timeout=workload.MAX_ANALYSIS_SECONDS,
    )
    version, *answers = list(_json_lines(outcome.stdout)) or [None]
    if outcome.timed_out:
        failure = f"did not answer in {workload.MAX_ANALYSIS_SECONDS} s"
    elif outcome.status < 0:
        failure = f"crashed ({signal.strsignal(-outcome.status)})"
    else:
        failure = f"stopped ({explain.gist(outcome.stderr)})"
    return CuptiRun(
        library, _version_name(version) if isinstance(version, int) else None, answers, failure
    )


def _json_lines(text: str) -> Iterator[Any]:
    for line in text.splitlines():
        with contextlib.suppress(ValueError):  # the library may print too
            yield json.loads(line)


def _version_name(number: int) -> str:
    """From 13.0 on CUPTI goes by CUDA's version; before, it counted its own."""
    return f"{number // 10000}.{number // 100 % 100}" if number >= 10000 else f"API {number}"


def _read_count(run: CuptiRun) -> int:
    return sum(isinstance(answer, dict) for answer in run.answers)
