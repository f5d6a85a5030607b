"""Charges each gap in a GPU's work to what the host was doing, under a habit and a call site."""

import bisect
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from buildaudit.diagnose.intervals import Intervals
from buildaudit.diagnose.timeline import CallKind, ProcessTimeline, WorkKind

TINY_KERNEL_NS = 10_000
LEAST_REPEATS = 10  # fewer are not a loop

_LAUNCH_NS = 100_000  # a longer wait for the next launch is the host's own work
_WARM_UP = 0.1  # the share of the work, from its start, in which one-time set-up is expected
_QUEUED_NS = 5_000  # the most that a GPU takes between two kernels that are both queued
# The habit that a blocking call stands for, most specific first.
_BLOCKING_HABITS = ("alloc-in-loop", "pageable-copy", "ping-pong", "sync-in-loop")


class Occurrences:
    """One habit at one call site."""

    def __init__(self) -> None:
        self.times = array("q")
        self.cost = 0
        self.size = 0  # bytes copied
        self.subjects: Counter[int] = Counter()  # the numbers of the calls' or kernels' names
        self.costliest = (-1, -1, 0)  # the cost, thread and time of the worst one

    def add(self, time: int, cost: int, subject: int, thread: int) -> None:
        self.times.append(time)
        self.cost += cost
        self.subjects[subject] += 1
        if cost > self.costliest[0]:
            self.costliest = (cost, thread, time)


Charges = dict[tuple[str, int], Occurrences]  # by habit and the number of a site


def charge_gaps(process: ProcessTimeline, empty_kernels: Collection[str]) -> Charges:
    charges: Charges = defaultdict(Occurrences)
    by_device: dict[int, array[int]] = defaultdict(lambda: array("q"))
    for index, device in enumerate(process.device):
        by_device[device].append(index)
    for work in by_device.values():
        _DeviceGaps(process, work, empty_kernels, charges).charge_all()
    _charge_compiling(process, charges)
    return charges


def _charge_compiling(process: ProcessTimeline, charges: Charges) -> None:
    """The site is that of the launch that needed the code."""
    launches = [i for i, kind in enumerate(process.call_kind) if kind == CallKind.LAUNCH]
    compiling = sorted(each[1:3] for each in process.overheads if each.kind == "jit")
    for start, end in Intervals(compiling):
        at = bisect.bisect_left(launches, start, key=process.call_end.__getitem__)
        call = launches[at] if at < len(launches) else -1
        thread = process.thread[call] if call >= 0 else 0
        charges["jit-at-startup", process.site_of(call)].add(start, end - start, 0, thread)


class _DeviceGaps:
    def __init__(
        self,
        process: ProcessTimeline,
        work: Sequence[int],
        empty_kernels: Collection[str],
        charges: Charges,
    ) -> None:
        self._process, self._work, self._charges = process, work, charges
        self._empty = {process.names[name] for name in empty_kernels if name in process.names}
        self._copy_of = {
            process.call[index]: index for index in work if process.kind[index] > WorkKind.COPY
        }
        threads = {process.thread[process.call[i]] for i in work if process.call[i] >= 0}
        calls = [
            call
            for call, kind in enumerate(process.call_kind)
            if kind not in (-1, CallKind.LAUNCH) and process.thread[call] in threads
        ]
        self._allocates_in_loop = self._has_allocation_loop(calls)
        self._blocking = sorted(filter(self._habit_of, calls), key=self._end_of)
        self._blocking_ends = array("q", map(self._end_of, self._blocking))
        self._next_blocking = 0
        self._excused = Intervals(
            sorted(each[1:3] for each in process.overheads if each.kind != "module-load")
        )
        self._one_time = Intervals(sorted(self._one_time_intervals(calls)))

    def _has_allocation_loop(self, calls: Sequence[int]) -> bool:
        """A caching allocator only allocates until it is warm, and does not free."""
        process = self._process
        first, last = process.start[self._work[0]], process.start[self._work[-1]]
        kinds = Counter(process.call_kind[c] for c in calls if first < process.call_start[c] < last)
        leaks = kinds[CallKind.ALLOCATE] >= len(self._work) / 4
        frees = kinds[CallKind.FREE] >= kinds[CallKind.ALLOCATE] / 2
        return kinds[CallKind.ALLOCATE] >= LEAST_REPEATS - 1 and (frees or leaks)

    def _habit_of(self, call: int) -> str | None:
        kind = self._process.call_kind[call]
        if kind in (CallKind.ALLOCATE, CallKind.FREE):
            return "alloc-in-loop" if self._allocates_in_loop else None
        copy = self._process.kind[self._copy_of[call]] if call in self._copy_of else None
        if copy == WorkKind.PAGEABLE:
            return "pageable-copy"
        if copy == WorkKind.READ_BACK:
            return "ping-pong"
        return "sync-in-loop" if kind in (CallKind.WAIT, CallKind.BLOCKING_COPY) else None

    def _end_of(self, call: int) -> int:
        """A pageable copy can outlast its call."""
        process, copy = self._process, self._copy_of.get(call)
        if copy is not None and process.kind[copy] == WorkKind.PAGEABLE:
            return max(process.call_end[call], process.end[copy])
        return process.call_end[call]

    def _one_time_intervals(self, calls: Sequence[int]) -> Iterator[tuple[int, int]]:
        process = self._process
        yield from (each[1:3] for each in process.overheads if each.kind == "module-load")
        kernels = (i for i in reversed(self._work) if process.kind[i] == WorkKind.KERNEL)
        first_launches = {process.detail[index]: process.call[index] for index in kernels}
        first_calls = {process.call_name[call]: call for call in reversed(calls)}
        setting_up = (CallKind.LOAD, CallKind.ALLOCATE, CallKind.FREE)
        for call in (*first_launches.values(), *calls):
            if call < 0 or self._habit_of(call):
                continue
            kind = process.call_kind[call]
            is_first = kind == CallKind.LAUNCH or first_calls[process.call_name[call]] == call
            start, end = process.call_start[call], process.call_end[call]
            if (is_first or kind in setting_up) and end - start >= _LAUNCH_NS:
                yield start, end

    def charge_all(self) -> None:
        process = self._process
        starts, ends, kinds, calls = process.start, process.end, process.kind, process.call
        first = self._work[0]
        busy_until = starts[first]
        self._charge_start(first)
        previous_call = -1
        launched: set[int] = set()
        for position, index in enumerate(self._work):
            if kinds[index] > WorkKind.COPY:
                continue  # these copies are part of the gap that they lie in
            start, call = starts[index], calls[index]
            gap = max(start - busy_until, 0)
            # Work that was already queued waits for other work, not for the host.
            is_queued = call >= 0 and (call == previous_call or process.call_end[call] < busy_until)
            if is_queued:
                gap = gap if gap <= _QUEUED_NS else 0
            elif gap:
                gap = self._charge_blocking(busy_until, start, call)
            if position <= len(self._work) * _WARM_UP and kinds[index] == WorkKind.KERNEL:
                # Before a kernel's first run, frameworks import, compile and tune on the host.
                if process.detail[index] not in launched and gap > _LAUNCH_NS:
                    self._add("cold-start", call, gap)
                    gap = 0
                launched.add(process.detail[index])
            self._charge_launch(index, gap, is_queued)
            busy_until, previous_call = max(busy_until, ends[index]), call
        last = max(busy_until, max(ends[index] for index in self._work))
        self._charge_blocking(busy_until, last, -1, is_last=True)

    def _charge_start(self, first: int) -> None:
        """Of what comes before any work, only the last allocation can belong to a loop."""
        process = self._process
        self._next_blocking = bisect.bisect_left(self._blocking_ends, process.start[first])
        before = self._blocking[: self._next_blocking]
        for call in [c for c in before if process.call_kind[c] == CallKind.ALLOCATE][-1:]:
            self._add("alloc-in-loop", call, 0)

    def _take_blocking(self, start: int, end: int | None) -> dict[str, list[int]]:
        """The blocking calls that end in a gap, by habit. An asynchronous read-back counts only
        with a wait after it."""
        first = self._next_blocking
        ends = self._blocking_ends
        last = len(ends) if end is None else bisect.bisect_right(ends, end, first)
        self._next_blocking = last
        found = defaultdict(list)
        for at in range(first, last):
            call = self._blocking[at]
            copy = self._copy_of.get(call)
            done = ends[at] if copy is None else max(ends[at], self._process.end[copy])
            if done >= start - _QUEUED_NS:  # the two clocks differ a little
                found[self._habit_of(call) or ""].append(call)
        if list(found) == ["ping-pong"] and not any(map(self._waited, found["ping-pong"])):
            return {}
        return found

    def _waited(self, read_back: int) -> bool:
        copy_end = self._process.end[self._copy_of[read_back]]
        return self._process.call_end[read_back] >= copy_end - _QUEUED_NS // 5

    def _charge_blocking(self, start: int, end: int, launch: int, is_last: bool = False) -> int:
        """Returns the part of the gap that is left."""
        left = end - start
        if left > _QUEUED_NS:
            left -= self._excused.overlap(start, end)
            loading = min(self._one_time.overlap(start, end), left)
            if loading:
                # A library that loads code also does set-up work that no CUDA call shows.
                loading = left if loading >= (end - start) / 4 else loading
                self._add("cold-start", launch, loading)
                left -= loading
        next_end = self._blocking_ends[self._next_blocking : self._next_blocking + 1]
        if not next_end or (next_end[0] > end and not is_last):
            return left
        found = self._take_blocking(start, None if is_last else end)
        if not found:
            return left
        process = self._process
        calls = [call for each in found.values() for call in each]
        # Without its waits, the host would have been ahead by as long as they took, at most.
        blocked = sum(self._end_of(call) - process.call_start[call] for call in calls)
        cost = left if left <= blocked + _LAUNCH_NS else blocked
        self._share_among(found, cost, start, end)
        return left - cost

    def _share_among(self, found: dict[str, list[int]], cost: int, start: int, end: int) -> None:
        """Pageable copies bear their own time, and the most specific habit bears the rest."""
        process = self._process
        habit = next(name for name in _BLOCKING_HABITS if name in found)
        for call in found.get("pageable-copy", ()):
            own = min(self._end_of(call), end) - max(process.call_start[call], start)
            own = max(0, min(own, cost))
            self._add("pageable-copy", call, own)
            cost -= own
        calls = found[habit]
        if habit == "pageable-copy":
            self._charges[habit, process.site_of(calls[-1])].cost += cost
            return
        if habit == "alloc-in-loop":
            allocations = [call for call in calls if process.call_kind[call] == CallKind.ALLOCATE]
            if not allocations:  # the allocation comes after other work, in a gap of its own
                self._charges[habit, process.site_of(calls[0])].cost += cost
            calls = allocations
        elif habit == "sync-in-loop":
            calls = calls[:1]  # the others found nothing to wait for
        for call in calls:
            self._add(habit, call, cost // len(calls))

    def _charge_launch(self, index: int, gap: int, is_queued: bool) -> None:
        process = self._process
        call, start = process.call[index], process.start[index]
        duration = process.end[index] - start
        thread = process.thread[call] if call >= 0 else 0
        is_graph = call >= 0 and process.call_kind[call] == CallKind.GRAPH_LAUNCH
        if process.kind[index] == WorkKind.KERNEL:
            name = process.detail[index]
            own = gap if gap <= _LAUNCH_NS else 0
            if name in self._empty:
                self._charges["empty-kernel", process.site_of(call)].add(
                    start, own + duration, name, thread
                )
                gap -= own
            elif duration < TINY_KERNEL_NS and not is_graph:
                self._charges["tiny-kernels", process.site_of(call)].add(start, own, name, thread)
                gap -= own
        if gap and not is_queued:
            middle = start - gap // 2
            site = process.frame_at(thread, middle) or process.site_of(call)
            self._charges["gpu-idle", site].add(middle, gap, 0, thread)

    def _add(self, habit: str, call: int, cost: int) -> None:
        process = self._process
        if call < 0:
            return
        occurrences = self._charges[habit, process.site_of(call)]
        occurrences.add(
            process.call_start[call], cost, process.call_name[call], process.thread[call]
        )
        if call in self._copy_of:
            occurrences.size += process.detail[self._copy_of[call]]
