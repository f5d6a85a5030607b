"""Has gdb look up the source line of sampled functions. It never starts the program."""

import os
import re
from collections import Counter, defaultdict

from buildaudit.binary.elf.verdicts import LINES_COVER
from buildaudit.model.verify import Check, FileLine, VerifyRequest
from buildaudit.profilers import explain, gdb, locate
from buildaudit.verify.results import (
    NotTested,
    missing_sources,
    short_path,
    tally,
    verdict,
)
from buildaudit.verify.target import InputFile
from buildaudit.wording import counted

MAX_FUNCTIONS = 100

_SYSTEM_SOURCE = re.compile(r"^(?:/usr/(?:include|lib)/|/rustc/|/tmp/tmpxft_)|<\w[\w -]*>$")


def check(target: InputFile, request: VerifyRequest, scratch: str) -> Check:
    target.require_linked_elf()
    program = explain.require(locate.find_gdb(), explain.NO_GDB)
    sizes = target.sample_functions(MAX_FUNCTIONS)
    if not sizes:
        raise NotTested(f"{target.name} holds no host code of its own")
    answers, debug_files = gdb.look_up(program, sizes, request)
    return _judge(answers, debug_files, target)


def _judge(answers: list[gdb.GdbAnswer], debug_files: list[str], target: InputFile) -> Check:
    places: dict[str, Counter[FileLine | None]] = defaultdict(Counter)
    for answer in answers:
        places[answer.function][answer.place] += 1
    functions = [tally(name, samples) for name, samples in places.items() if name]
    files = [answer.place[0] for answer in answers if answer.place]
    seen = (
        f"resolves {len(files):,} of {counted(len(answers), 'sampled function')} to file and line"
    )
    if files and debug_files:
        seen += f", through {short_path(debug_files[0])}"
    sources = {file for file in files if not _SYSTEM_SOURCE.search(file)}
    missing = [file for file in sources if not os.path.isfile(file)]
    if sources:
        remedy = "use `set substitute-path` in gdb and `--prefix` in perf annotate"
        seen += f"; {missing_sources(missing, len(sources), remedy)}"
    problems = []
    # By size, as `check` judges it: generated stubs have no lines, and can be many.
    if sum(a.size for a in answers if a.place) < LINES_COVER * sum(a.size for a in answers):
        lacking = [function.name for function in functions if not function.has_lines]
        problems.append(target.why_unresolved("gdb", lacking))
    problems += target.debug_problems()
    figures = {
        "samples": len(answers),
        "with_function": sum(function.samples for function in functions),
        "with_line": len(files),
        "sources": len(sources),
        "missing_sources": len(missing),
    }
    return verdict("gdb", seen, problems)._replace(figures=figures, functions=tuple(functions))
