"""Has perf record the user's command, and judges what it can say about the samples."""

import os
import re
import shlex
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from buildaudit.binary import debuginfod
from buildaudit.errors import InputError, UsageError
from buildaudit.model.verify import Check, FileLine, FunctionSamples, Problem, VerifyRequest
from buildaudit.profilers import explain
from buildaudit.profilers.explain import ProfilerError
from buildaudit.profilers.perf_record import CALLERS, STACKS, Perf
from buildaudit.profilers.perf_script import PerfFrame, PerfSample, PerfScript
from buildaudit.verify import results, stacks
from buildaudit.verify.results import TOLERATED_SHARE, NotTested, percent, short_path
from buildaudit.verify.target import InputFile
from buildaudit.wording import counted, listed

MAX_RESOLVED_SAMPLES = 1000  # perf looks up a line for every frame of every sample, slowly
FEWEST_SAMPLES = 5

_MENTIONED_SHARE = 0.01
_NVCC_TEMPORARY = ".cudafe1.cpp"
_NO_FILE = re.compile(r"<[\w -]+>")


class _TargetSamples(NamedTuple):
    """The samples of the processes that loaded the target."""

    stacks: Counter[stacks.Stack]
    unwound: Counter[stacks.Stack]
    times: list[str]  # of the samples that are in the target's own code, or in a call from it


def check(target: InputFile, request: VerifyRequest, scratch: str) -> Check:
    target.require_linked_elf()
    target.require_command()
    perf = Perf(explain.require(shutil.which("perf"), explain.NO_PERF), scratch)
    perf_mode = perf.probe()
    if isinstance(perf_mode, Problem):
        raise NotTested(*perf_mode)
    if not perf.can_find_lines():
        raise NotTested(*explain.NO_ADDR2LINE)
    notes = _offer_debug_file(perf, target, request)
    if request.debuginfod and not target.host.lines:
        target, note = _with_downloaded_debug_file(perf, target, request, scratch)
        notes.append(note)
    ending = perf.record(perf_mode, request)
    try:
        recording = _read(perf.script(request), target)
        functions = _resolve(perf, recording.times, target, request)
        result = _judge(functions, recording, target, perf_mode.event)
    except ProfilerError as error:
        raise NotTested(*error.problem, ending) from None
    notes += _remarks(functions, len(recording.times))
    if untyped := target.host.untyped_symbols:
        cause = f"there is no `.type` or `.size` for {results.named(untyped)}"
        notes.append(f"{cause}, so perf may give its time to a label inside it")
    return results.with_ending(result, ending)._replace(notes=tuple(notes))


def _remarks(functions: list[FunctionSamples], recorded: int) -> Iterator[str]:
    if recorded > MAX_RESOLVED_SAMPLES:
        yield f"the samples were picked evenly from {recorded:,}"
    merged = sum(f.samples - f.resolved for f in functions if f.has_lines)
    if merged > TOLERATED_SHARE * sum(function.samples for function in functions):
        yield f"{counted(merged, 'sample')} fell on instructions that the compiler gave no line"
    if any(_NVCC_TEMPORARY in line.path for function in functions for line in function.lines):
        yield "this addr2line names nvcc's temporary file, which `-Xcompiler -gdwarf-4` avoids"


def _offer_debug_file(perf: Perf, target: InputFile, request: VerifyRequest) -> list[str]:
    """perf has no option for a debug directory: such a file must be in its cache beforehand."""
    path = target.debug_path
    if not path or not request.debug_dirs or target.debug_file_is_beside:
        return []
    perf.add_debug_file(path)
    command = f"perf buildid-cache -u {shlex.quote(short_path(path))}"
    return [f"perf searches no debug directory: run `{command}` before you record"]


def _with_downloaded_debug_file(
    perf: Perf, target: InputFile, request: VerifyRequest, scratch: str
) -> tuple[InputFile, str]:
    """Many builds of perf have no debuginfod client, so the file is fetched for it. Also a note."""
    if not target.host.build_id:
        return target, "it has no build-id, so no debuginfod server can be asked for its debug file"
    directory = tempfile.mkdtemp(dir=scratch)
    try:
        found = debuginfod.download(target.host.build_id, directory)
    except UsageError as error:
        return target, str(error)
    except InputError as error:
        raise NotTested(str(error), "check DEBUGINFOD_URLS") from None
    if not found:
        return target, "no server in DEBUGINFOD_URLS has its debug file"
    perf.add_debug_file(found.path)
    command = f'perf buildid-cache -u "$(debuginfod-find debuginfo {target.host.build_id})"'
    note = f"its debug file came from {found.url}; if your perf does not ask, first run `{command}`"
    return InputFile(request._replace(debug_dirs=(directory,))), note


def _read(lines: Iterable[str], target: InputFile) -> _TargetSamples:
    script = PerfScript()
    by_process: Counter[tuple[int, str, stacks.Stack]] = Counter()
    times = []
    users = set()  # a forked child maps nothing itself, and shows only by its samples
    for sample in script.samples(lines):
        by_process[sample.pid, sample.event, sample.frames] += 1
        if sample.event == STACKS and _site(sample, target):
            times.append(sample.time)
            users.add(sample.pid)
    users.update(*(pids for path, pids in script.mapped.items() if target.is_at(path)))
    if not users:
        raise _never_loaded(script.mapped, target)
    events: dict[str, Counter[stacks.Stack]] = defaultdict(Counter)
    for (pid, event, frames), count in by_process.items():
        if pid in users:
            events[event][frames] += count
    return _TargetSamples(events[STACKS], events[CALLERS], sorted(set(times), key=_nanoseconds))


def _nanoseconds(time: str) -> int:
    return int(time.replace(".", ""))


def _never_loaded(mapped: Iterable[str], target: InputFile) -> NotTested:
    twins = [path for path in mapped if os.path.basename(path) == target.name]
    instead = f" (it loaded {short_path(twins[0])})" if twins else ""
    return NotTested(
        f"the command never loaded {short_path(target.path)}{instead}",
        "give a command that runs this very file",
    )


def _site(sample: PerfSample, target: InputFile) -> PerfFrame | None:
    """The innermost frame in the target's own code."""
    own = (f for f in sample.frames if target.is_at(f.file) and target.is_users_code(f.offset))
    return next(own, None)


def _resolve(
    perf: Perf, times: Sequence[str], target: InputFile, request: VerifyRequest
) -> list[FunctionSamples]:
    """The target's functions, the hottest first. Samples with no function have the name ""."""
    places: dict[str, Counter[FileLine | None]] = defaultdict(Counter)
    lines = perf.script(request, results.spread(times, MAX_RESOLVED_SAMPLES)) if times else ()
    for sample in PerfScript().samples(lines):
        if sample.event == STACKS and (site := _site(sample, target)):
            leaf = sample.frames[0]  # in a library's template, say, compiled with the user's flags
            shown = leaf if leaf.place and target.is_at(leaf.file) and target.host.lines else site
            places[shown.function][shown.place] += 1
    functions = (results.tally(name, samples) for name, samples in places.items())
    return sorted(functions, key=lambda function: -function.samples)


def _judge(
    functions: list[FunctionSamples], recording: _TargetSamples, target: InputFile, event: str
) -> Check:
    stats = stacks.measure(recording.stacks, recording.unwound, target)
    total = sum(function.samples for function in functions)
    named = [function for function in functions if function.name]
    with_function = sum(function.samples for function in named)
    with_line = sum(function.resolved for function in functions)
    stack_problems = _stack_problems(stats, target) if stats.total >= FEWEST_SAMPLES else []
    seen = f"{counted(total, event + ' sample')} in {target.name}"
    problems = []
    if total >= FEWEST_SAMPLES:
        seen += (
            f": {percent(with_function, total)} resolve to a function, "
            f"{percent(with_line, total)} to a line"
        )
        # Optimised code has instructions that belong to no line, so whole functions are judged.
        lacking = [function for function in functions if not function.has_lines]
        if sum(function.samples for function in lacking) > TOLERATED_SHARE * total:
            problems.append(target.why_unresolved("perf", [f.name for f in lacking if f.name]))
        problems += target.debug_problems() or _unreal_lines(functions)
    elif not stack_problems:
        cause = f"{seen}, too few to judge{_elsewhere(recording, target)}"
        raise NotTested(cause, "give a command that spends longer in it")
    figures = {
        "samples": total,
        "with_function": with_function,
        "with_line": with_line,
        "stacks": stats.total,
        "complete_stacks": stats.complete,
    }
    result = results.verdict("perf", f"{seen}; {_describe(stats)}", problems + stack_problems)
    return result._replace(figures=figures, functions=tuple(named))


def _unreal_lines(functions: list[FunctionSamples]) -> list[Problem]:
    """Lines in a file such as <artificial>, which is GCC's name for the output of LTO."""
    lines = [line for function in functions for line in function.lines]
    unreal = [line for line in lines if _NO_FILE.fullmatch(os.path.basename(line.path))]
    if sum(line.samples for line in unreal) <= TOLERATED_SHARE * sum(
        line.samples for line in lines
    ):
        return []
    name = os.path.basename(unreal[0].path)
    return [
        Problem(
            f"perf puts the samples in `{name}`, which is no source file",
            "compile and link with -gdwarf-4, or give perf an addr2line newer than binutils 2.40",
        )
    ]


def _elsewhere(recording: _TargetSamples, target: InputFile) -> str:
    files = Counter(stack[0].file for stack in recording.stacks.elements() if stack)
    for file, count in files.most_common(1):
        if count >= FEWEST_SAMPLES and not target.is_at(file):
            return f" ({count:,} fell in {os.path.basename(file)})"
    return ""


def _describe(stats: stacks.StackStats) -> str:
    truncated = [
        f"{module.name} cuts {percent(count, stats.total)} short"
        for module, count in stats.cut.most_common()
        if count > 1 and count >= _MENTIONED_SHARE * stats.total
    ]
    whole = f"{percent(stats.complete, stats.total)} of stacks reach the thread's entry"
    return f"{whole} ({listed(truncated)})" if truncated else whole


def _stack_problems(stats: stacks.StackStats, target: InputFile) -> list[Problem]:
    """What the system's libraries cut is reported, and is no fault of the build."""
    cut = {module.name: count for module, count in stats.cut.most_common() if module.rebuildable}
    if sum(cut.values()) > TOLERATED_SHARE * stats.total:
        names = [name for name, count in cut.items() if count >= _MENTIONED_SHARE * stats.total]
        culprits = listed(names or list(cut))
        if names == [target.name] and target.host.frame_pointers == "kept" and stats.own_functions:
            return [_overwritten_frame_pointer(stats, target)]
        cause = f"frame pointers are missing in {culprits}"
    elif stats.skipping > TOLERATED_SHARE:
        culprits = target.name
        cause = (
            f"{percent(stats.skipping, 1)} of stacks leave out callers, "
            f"as frame pointers are missing in {culprits}"
        )
    else:
        return []
    remedy = f"build {culprits} with -fno-omit-frame-pointer"
    if not target.host.not_unwindable_share:
        remedy += ", or record with `--call-graph dwarf`"
    return [Problem(cause, remedy)]


def _overwritten_frame_pointer(stats: stacks.StackStats, target: InputFile) -> Problem:
    """The compiler already keeps frame pointers in this file, so its flag is no remedy."""
    functions = results.named([name for name, _ in stats.own_functions.most_common()])
    return Problem(
        f"stacks end in {functions}, where {target.name} does not keep the frame pointer",
        "in assembly, leave the frame pointer register alone or set up a frame, and add `.cfi` "
        "directives for `--call-graph dwarf`; compile any other code with -fno-omit-frame-pointer",
    )
