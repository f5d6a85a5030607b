"""Runs the chosen tools' checks on one file."""

import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial

from buildaudit.binary.mapping import map_file
from buildaudit.errors import ToolError, UsageError
from buildaudit.model.verify import TOOLS, Check, VerifyRequest
from buildaudit.profilers import workload
from buildaudit.profilers.explain import ProfilerError
from buildaudit.profilers.ncu import is_report
from buildaudit.verify import cupti, gdb, ncu, perf
from buildaudit.verify.results import with_ending
from buildaudit.verify.target import InputFile

_CHECKS = {"perf": perf.check, "gdb": gdb.check, "cupti": cupti.check, "ncu": ncu.check}


def verify(request: VerifyRequest, chosen: Sequence[str] = ()) -> list[Check]:
    """One check for each of the `chosen` tools or, if there are none, for every tool."""
    if is_report(request.path, bytes(map_file(request.path)[:16])):
        if request.command or set(chosen) - {"ncu"}:
            raise UsageError("only ncu reads an Nsight Compute report, and it needs no command")
        return [_attempt("ncu", lambda scratch: ncu.check_report(request.path, scratch))]
    workload.check_runnable(request.command)
    target = InputFile(request)
    return [_attempt(tool, partial(_CHECKS[tool], target, request)) for tool in chosen or TOOLS]


def _attempt(tool: str, check: Callable[[str], Check]) -> Check:
    with tempfile.TemporaryDirectory(prefix="buildaudit-") as scratch:
        try:
            return check(os.path.abspath(scratch))
        except ProfilerError as error:
            return with_ending(Check(tool, "not-tested", *error.problem), error.ending)
        except ToolError as error:
            return Check(tool, "not-tested", str(error))
