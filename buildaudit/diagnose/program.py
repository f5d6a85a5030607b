"""The program's diagnosis: where its time goes, and one finding for each loop with a bad habit."""

import bisect
import itertools
import operator
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from buildaudit.diagnose import catalog
from buildaudit.diagnose.gaps import LEAST_REPEATS, Occurrences, charge_gaps
from buildaudit.diagnose.habits import HabitTally
from buildaudit.diagnose.intervals import Intervals
from buildaudit.diagnose.timeline import ProcessTimeline, WorkKind
from buildaudit.model.diagnosis import ProgramFinding, TimeSplit
from buildaudit.model.profile import KernelProfile, SourceLine
from buildaudit.model.report import Severity
from buildaudit.report.diagnosis_wording import duration, short_kernel_name
from buildaudit.wording import listed

_WARNING_SHARE = 0.02  # of the loop's time; below it a finding is a note
_MOST_PER_STEP = 8  # a habit that occurs more often between two of another is an inner loop's
_LITTLE_WORK = 0.1  # of the wall time, the rest being start-up


class _Habit(NamedTuple):
    """One habit over a stretch of time, at all its sites."""

    name: str
    site: SourceLine | None  # the costliest
    times: Sequence[int]  # in order
    tally: HabitTally
    inside: str  # the NVTX range or operator of the costliest occurrence


def time_split(processes: Sequence[ProcessTimeline]) -> TimeSplit | None:
    totals: Counter[str] = Counter()
    lanes = 0
    for process in processes:
        first = min(itertools.chain(process.start[:1], process.call_start[:1]))
        wall = max(itertools.chain(process.end, process.call_end)) - first
        for device in set(process.device):
            here = list(map(device.__eq__, process.device))
            starts, ends, kinds = (
                array("q", itertools.compress(column, here))
                for column in (process.start, process.end, process.kind)
            )
            is_kernel = map(operator.not_, kinds)  # its kind is 0
            in_kernels = Intervals(
                itertools.compress(zip(starts, ends, strict=True), is_kernel)
            ).total
            busy = Intervals(zip(starts, ends, strict=True)).total
            start_up = starts[0] - first
            parts = {"kernels": in_kernels, "copies": busy - in_kernels, "start-up": start_up}
            totals.update(parts, idle=wall - busy - start_up)
            lanes += 1
    if not lanes:
        return None
    means = {name: total // lanes for name, total in totals.items()}
    gpus = len({device for process in processes for device in process.device})
    return TimeSplit(sum(means.values()), means, gpus, len(processes))


def program_findings(
    processes: Sequence[ProcessTimeline], empty_kernels: Collection[str]
) -> list[ProgramFinding]:
    """Ranks that run the same code give one finding, with their counts and costs added."""
    by_process: dict[tuple[str, SourceLine | None, int], list[ProgramFinding]] = defaultdict(list)
    for process in processes:
        seen: Counter[tuple[str, SourceLine | None]] = Counter()
        for finding in _findings(process, empty_kernels):
            seen[finding.rule, finding.place] += 1
            by_process[finding.rule, finding.place, seen[finding.rule, finding.place]].append(
                finding
            )
    return list(map(_combined, by_process.values()))


def _combined(alike: Sequence[ProgramFinding]) -> ProgramFinding:
    worst = max(alike, key=lambda finding: finding.cost_ns)
    if len(alike) == 1:
        return worst
    return worst._replace(
        count=sum(finding.count for finding in alike),
        cost_ns=sum(finding.cost_ns for finding in alike),
        message=f"in each of {len(alike)} processes, {worst.message}",
    )


def _findings(process: ProcessTimeline, empty_kernels: Collection[str]) -> Iterator[ProgramFinding]:
    window = max(max(process.end) - process.start[0], 1) * len(set(process.device))
    by_name = defaultdict(list)
    for (name, site), occurrences in charge_gaps(process, empty_kernels).items():
        by_name[name].append((site, occurrences))
    habits = [
        _habit(process, name, sites, window)
        for name, everywhere in by_name.items()
        for sites in _stretches(name, everywhere)
    ]
    findings = list(filter(None, (_finding(loop, window) for loop in _loops(habits))))
    if not findings and (start_up := _start_up(process, window)) and _describe(start_up):
        findings = list(filter(None, [_finding([start_up], window)]))
    has_loop = process.kind.count(WorkKind.KERNEL) >= 10 * LEAST_REPEATS
    for finding in findings:
        # Once a loop runs, what came before it is paid once, however long the real job is.
        yield (
            finding._replace(severity="note")
            if has_loop and finding.rule == "cold-start"
            else finding
        )


_Sites = list[tuple[int, Occurrences]]


def _stretches(name: str, sites: _Sites) -> Iterator[_Sites]:
    """Sites whose occurrences overlap in time are in one loop."""
    if not catalog.habits()[name].specificity:
        yield sites
        return
    timed = [each for each in sites if each[1].times]
    stretch = [each for each in sites if not each[1].times]
    until = None
    for site, occurrences in sorted(timed, key=lambda each: min(each[1].times)):
        if until is not None and min(occurrences.times) > until:
            yield stretch
            stretch = []
        stretch.append((site, occurrences))
        until = max(occurrences.times) if until is None else max(until, max(occurrences.times))
    if timed:
        yield stretch


def _habit(process: ProcessTimeline, name: str, sites: _Sites, window: int) -> _Habit:
    parts = [occurrences for _, occurrences in sites]
    site, worst = max(sites, key=lambda each: (bool(each[1].times), bool(each[0]), each[1].cost))
    times = sorted(itertools.chain.from_iterable(part.times for part in parts))
    subjects = sum((part.subjects for part in parts), Counter())
    subject = process.names.by_number[subjects.most_common(1)[0][0]] if process.names else ""
    cost = sum(part.cost for part in parts)
    size = sum(part.size for part in parts)
    tally = HabitTally(len(times), cost, cost / window, short_kernel_name(subject), size)
    ranges = process.ranges_at(*worst.costliest[1:])
    # The outermost operator is the one that the user called, and says the most.
    operators = [each for each in ranges if each.startswith("aten::")]
    inside = operators[-1] if operators else "".join(ranges[:1])
    return _Habit(name, process.sites.by_number[site], times, tally, inside)


def _start_up(process: ProcessTimeline, window: int) -> _Habit | None:
    """Every program creates a context, so that is a finding only if it does little else."""
    first_kernel = next((i for i, kind in enumerate(process.kind) if kind == WorkKind.KERNEL), 0)
    launch = process.call[first_kernel]
    if launch < 0:
        return None
    cost = process.start[0] - process.call_start[0]
    first_launch = process.call_end[launch] - process.call_start[launch]
    has_loop = process.kind.count(WorkKind.KERNEL) >= LEAST_REPEATS
    does_little = not has_loop and window <= _LITTLE_WORK * (cost + window)
    if not does_little and first_launch < window / 2:
        return None
    site = process.sites.by_number[process.site_of(launch if first_launch > cost / 2 else 0)]
    return _Habit("cold-start", site, [0], HabitTally(1, cost, cost / window, "", 0), "")


def _loops(habits: Sequence[_Habit]) -> list[list[_Habit]]:
    """The habits of each loop, the one that names its finding first."""

    def weight(habit: _Habit) -> int:
        return habit.tally.cost * catalog.habits()[habit.name].specificity

    loops: list[list[_Habit]] = []
    for habit in sorted(filter(_describe, habits), key=weight, reverse=True):
        loop = next((each for each in loops if _in_one_loop(each[0], habit)), None)
        if loop is None:
            loops.append([habit])
        else:
            loop.append(habit)
    return loops


def _in_one_loop(first: _Habit, second: _Habit) -> bool:
    """Whether most steps of the rarer habit hold the other, and only a few times."""
    entries = catalog.habits()
    if not (entries[first.name].specificity and entries[second.name].specificity):
        return False
    rare, frequent = sorted((first.times, second.times), key=len)
    if len(rare) < 2 or rare[0] > frequent[-1] or frequent[0] > rare[-1]:
        return False
    positions = [bisect.bisect_left(frequent, time) for time in rare]
    steps = [after - before for before, after in itertools.pairwise(positions)]
    shared = sum(0 < count <= _MOST_PER_STEP for count in steps)
    return shared > len(steps) / 2


def _describe(habit: _Habit) -> str | None:
    message: str | None = catalog.predicate_of(catalog.habits()[habit.name])(habit.tally)
    return message


def _finding(loop: Sequence[_Habit], window: int) -> ProgramFinding | None:
    habit, *others = loop
    entry = catalog.habits()[habit.name]
    cost = sum(each.tally.cost for each in loop)
    # A loop is judged by its own length, so that a long run does not hide it.
    is_loop = entry.specificity and len(habit.times) >= LEAST_REPEATS
    span = max(habit.times[-1] - habit.times[0], cost, 1) if is_loop else window
    if cost < entry.least_share * max(span, window / 4):
        return None
    message = _describe(habit) or ""
    if habit.inside:
        message += f" (in `{habit.inside}`)"
    also = [
        f"{each.name} ({duration(each.tally.cost)})"
        for each in others
        if each.tally.cost > cost / 10
    ]
    if also:
        message += f"; the same loop also has {listed(also)}"
    severity: Severity = "warning" if cost >= _WARNING_SHARE * span else "note"
    advice = next(iter(entry.fix.values()))
    return ProgramFinding(habit.name, severity, habit.site, len(habit.times), cost, message, advice)


def empty_kernel_finding(kernel: KernelProfile, place: SourceLine | None) -> ProgramFinding:
    """For a kernel that is known from counters alone."""
    tally = HabitTally(kernel.launches, kernel.duration_ns, 0, short_kernel_name(kernel.name), 0)
    message = _describe(_Habit("empty-kernel", place, (), tally, "")) or ""
    advice = next(iter(catalog.habits()["empty-kernel"].fix.values()))
    return ProgramFinding(
        "empty-kernel", "warning", place, tally.times, tally.cost, message, advice
    )
