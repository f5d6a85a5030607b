"""Has gdb look up the source line of sampled functions. It never starts the program."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from buildaudit import tools
from buildaudit.binary.elf.verdicts import LINES_COVER
from buildaudit.model.verify import Check, Request
from buildaudit.profilers import explain, locate, workload
from buildaudit.verify.results import (
    NotTested,
    Place,
    missing_sources,
    short_path,
    tally,
    verdict,
)
from buildaudit.verify.target import Target
from buildaudit.wording import counted

MAX_FUNCTIONS = 100

_MARK = "@buildaudit "
_READING = re.compile(r"^Reading symbols from (.*)\.\.\.$", re.MULTILINE)
_LINE = re.compile(r'^Line (\d{1,9}) of "(.*)" (?:starts|is) at address', re.MULTILINE)
_FUNCTION = re.compile(r"^(.+?)(?: \+ \d+)? in section \S+", re.MULTILINE)
_SYSTEM_SOURCE = re.compile(r"^(?:/usr/(?:include|lib)/|/rustc/|/tmp/tmpxft_)|<\w[\w -]*>$")


class _Answer(NamedTuple):
    function: str  # empty if gdb has no name for it
    size: int
    place: Place | None


def check(target: Target, request: Request, scratch: str) -> Check:
    target.require_linked_elf()
    program = locate.find_gdb()
    if not program:
        raise NotTested(*explain.NO_GDB)
    sizes = target.sample_functions(MAX_FUNCTIONS)
    if not sizes:
        raise NotTested(f"{target.name} holds no host code of its own")
    outcome = tools.run(
        [program, *_arguments(sizes, target, request)],
        timeout=workload.MAX_ANALYSIS_SECONDS,
        env={**workload.environment(request), "LC_ALL": "C"},
    )
    if outcome.timed_out:
        raise NotTested(f"gdb did not read {target.name} in {workload.MAX_ANALYSIS_SECONDS} s")
    opening, *answers = outcome.stdout.split(_MARK)
    loaded = _READING.findall(opening)
    if not loaded or len(answers) != len(sizes) + 1:
        raise NotTested(f"gdb cannot read {target.name}: {explain.gist(outcome.stderr)}")
    return _judge(list(map(_read, answers, sizes.values())), loaded[1:], target)


def _arguments(addresses: Iterable[int], target: Target, request: Request) -> Iterator[str]:
    yield from ("-nx", "-batch", f"--se={target.path}")
    settings = [
        "auto-load off",  # a binary can name scripts for gdb to run
        f"debuginfod enabled {'on' if request.debuginfod else 'off'}",
        "filename-display absolute",
        "verbose on",  # which names the debug file
    ]
    if request.debug_dirs:
        directories = os.pathsep.join([*request.debug_dirs, "/usr/lib/debug"])
        settings.append(f"debug-file-directory {directories}")
    for setting in settings:
        yield from ("-iex", f"set {setting}")
    mark = ("-ex", f"echo {_MARK}\\n")
    yield from ("-ex", "set verbose off", *mark)
    for address in addresses:
        yield from ("-ex", f"info symbol {address:#x}", "-ex", f"info line *{address:#x}", *mark)


def _read(printed: str, size: int) -> _Answer:
    function, line = _FUNCTION.search(printed), _LINE.search(printed)
    place = (line[2], int(line[1])) if line and int(line[1]) else None
    return _Answer(function[1] if function else "", size, place)


def _judge(answers: list[_Answer], debug_files: list[str], target: Target) -> Check:
    places: dict[str, Counter[Place | None]] = defaultdict(Counter)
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
    figures = {
        "samples": len(answers),
        "with_function": sum(function.samples for function in functions),
        "with_line": len(files),
        "sources": len(sources),
        "missing_sources": len(missing),
    }
    return verdict("gdb", seen, problems)._replace(figures=figures, functions=tuple(functions))
