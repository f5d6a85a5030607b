"""A timeline packed into arrays, about 50 bytes an event, and put in order for each process."""

import bisect
import enum
import functools
import itertools
import operator
import re
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from buildaudit.errors import InputError
from buildaudit.model.profile import (
    ApiCall,
    HostRange,
    KernelRun,
    LaunchShape,
    MemoryCopy,
    Overhead,
    Profile,
    SourceLine,
)

SMALL_COPY_BYTES = 1 << 16  # the driver stages a pageable copy up to this size without waiting
_SLOW_CALL_NS = 100_000  # calls of no other interest are kept from this length on
_Item = TypeVar("_Item", bound=Hashable)


class CallKind(enum.IntEnum):
    OTHER = 0
    LAUNCH = 1
    GRAPH_LAUNCH = 2
    ASYNC_COPY = 3
    BLOCKING_COPY = 4
    WAIT = 5
    ALLOCATE = 6
    FREE = 7
    LOAD = 8


class WorkKind(enum.IntEnum):
    KERNEL = 0
    COPY = 1  # as fast as it can be: on the device, or large and pinned
    SMALL_UPLOAD = 2
    READ_BACK = 3  # small, to the host
    PAGEABLE = 4  # large


_CALL_KINDS = (
    (CallKind.GRAPH_LAUNCH, "GraphLaunch"),
    (CallKind.LAUNCH, r"Launch(?:Kernel|Cooperative|Grid|$)"),
    (CallKind.ASYNC_COPY, r"Memcpy.*Async|Memset"),
    (CallKind.BLOCKING_COPY, "^(?:cuda|cu|hip)Memcpy"),
    (CallKind.WAIT, "Synchronize$"),
    (CallKind.ALLOCATE, r"(?:Malloc|MemAlloc|HostAlloc|HostRegister)(?!.*Async)"),
    (CallKind.FREE, r"(?:Free|HostUnregister)(?!.*Async)"),
    (CallKind.LOAD, "ModuleLoad|LibraryLoad|LinkComplete"),
)


@functools.lru_cache(maxsize=1 << 12)
def _classify(name: str) -> tuple[str, int]:
    plain = re.sub(r"(?:_v\d+|_ptsz|_ptds)+$", "", name[:200])
    kinds = (kind for kind, pattern in _CALL_KINDS if re.search(pattern, plain))
    return plain, int(next(kinds, CallKind.OTHER))


def _copy_kind(copy: MemoryCopy) -> WorkKind:
    if copy.kind not in ("to-host", "to-device"):
        return WorkKind.COPY
    if copy.size > SMALL_COPY_BYTES:
        return WorkKind.PAGEABLE if copy.pageable else WorkKind.COPY
    return WorkKind.READ_BACK if copy.kind == "to-host" else WorkKind.SMALL_UPLOAD


class Numbering(dict[_Item, int], Generic[_Item]):
    """Gives each new key the next number, so that an array can stand for a list of them."""

    def __init__(self) -> None:
        super().__init__()
        self.by_number: list[_Item] = []

    def __missing__(self, key: _Item) -> int:
        self[key] = len(self.by_number)
        self.by_number.append(key)
        return self[key]


def _columns(rows: "array[int]", width: int) -> "list[array[int]]":
    """Rows of `width` numbers as columns, in the order of the first. Empties `rows`."""
    order = sorted(range(len(rows) // width), key=rows[::width].__getitem__)
    columns = [rows[at::width] for at in range(width)]
    del rows[:]
    if any(map(operator.ne, order, itertools.count())):
        columns = [array("q", [column[index] for index in order]) for column in columns]
    return columns


class Ranges:
    """The nested ranges of one thread."""

    def __init__(self, rows: "array[int]") -> None:
        self._start, self._end, self._label = _columns(rows, 3)
        self._parent = array("q")
        enclosing = [-1]
        for index, start in enumerate(self._start):
            while len(enclosing) > 1 and self._end[enclosing[-1]] <= start:
                enclosing.pop()
            self._parent.append(enclosing[-1])
            enclosing.append(index)

    def around(self, time: int) -> list[int]:
        """The labels of the ranges that hold `time`, innermost first."""
        labels: list[int] = []
        index = bisect.bisect_right(self._start, time) - 1
        while index >= 0 and len(labels) < 8:
            if self._end[index] >= time:
                labels.append(self._label[index])
            index = self._parent[index]
        return labels


class ProcessTimeline:
    """Calls and GPU work as columns in order of start; a call or a piece of work is an index."""

    def __init__(self) -> None:
        self.names: Numbering[str] = Numbering()
        self.sites: Numbering[SourceLine | None] = Numbering()
        self.sites[None]  # gets the number 0
        self.overheads: list[Overhead] = []
        self.call_rows = array("q")
        self.work_rows = array("q")
        self.frame_rows: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self.range_rows: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self._ranges: dict[tuple[bool, int], Ranges] = {}

    def finish(self) -> None:
        self.call_start, self.call_end, self.thread, correlations, self.call_kind, *rest = _columns(
            self.call_rows, 7
        )
        self.call_name, self._call_site = rest
        # `detail` is a kernel's name, or the bytes of a copy.
        self.start, self.end, self.device, work_correlations, self.kind, self.detail = _columns(
            self.work_rows, 6
        )
        call_of = self._outermost_calls(correlations)
        self.call = array("q", [call_of.get(each, -1) for each in work_correlations])
        if any(self._call_site):
            self._spread_sampled_sites()

    def _outermost_calls(self, correlations: Sequence[int]) -> dict[int, int]:
        """The call for each correlation id. One inside another is its wrapper's, and is blanked."""
        call_of = {}
        outer: dict[int, int] = {}
        kinds, ends, sites = self.call_kind, self.call_end, self._call_site
        for index, thread in enumerate(self.thread):
            wrapper = outer.get(thread)
            is_inside = (
                wrapper is not None and self.call_start[index] < ends[wrapper] >= ends[index]
            )
            if wrapper is not None and is_inside and kinds[wrapper]:
                sites[wrapper] = sites[wrapper] or sites[index]
                kinds[index] = -1
            else:
                outer[thread] = index
            call_of[correlations[index]] = outer[thread]
        call_of.pop(-1, None)
        return call_of

    def _spread_sampled_sites(self) -> None:
        """A call with no backtrace gets the site of the last like call that has one: the same
        function, after a launch of the same kernel."""
        launched = {
            call: name
            for call, kind, name in zip(self.call, self.kind, self.detail, strict=True)
            if kind == WorkKind.KERNEL
        }
        keys = array("q")
        last_kernel: dict[int, int] = {}
        for index, (thread, name) in enumerate(zip(self.thread, self.call_name, strict=True)):
            last_kernel[thread] = launched.get(index, last_kernel.get(thread, 0))
            keys.append(name * len(self.names) + last_kernel[thread])
        sites = self._call_site
        known = {key: site for key, site in zip(keys[::-1], sites[::-1], strict=True) if site}
        for index, key in enumerate(keys):
            known[key] = sites[index] = sites[index] or known.get(key, 0)

    def site_of(self, call: int) -> int:
        """The number of the user's own place for a call; 0 if it is not known."""
        if call < 0:
            return 0
        return self._call_site[call] or self.frame_at(self.thread[call], self.call_start[call])

    def frame_at(self, thread: int, time: int) -> int:
        if thread not in self.frame_rows:
            return 0
        return next(iter(self._ranges_of(True, thread).around(time)), 0)

    def ranges_at(self, thread: int, time: int) -> list[str]:
        """The NVTX ranges or operators that hold `time`, innermost first."""
        return [self.names.by_number[each] for each in self._ranges_of(False, thread).around(time)]

    def _ranges_of(self, frames: bool, thread: int) -> Ranges:
        if (frames, thread) not in self._ranges:
            rows = self.frame_rows if frames else self.range_rows
            self._ranges[frames, thread] = Ranges(rows[thread])
        return self._ranges[frames, thread]


# For each kernel, shape and device: the launches, and their time together.
KernelTimes = dict[tuple[str, LaunchShape | None, int], list[int]]


def pack(profile: Profile) -> tuple[list[ProcessTimeline], KernelTimes]:
    processes: dict[int, ProcessTimeline] = defaultdict(ProcessTimeline)
    times: KernelTimes = defaultdict(lambda: [0, 0])
    try:
        _add_events(profile.events, processes, times)
    except OverflowError:
        raise InputError(profile.path, "damaged: a time or an id does not fit 64 bits") from None
    working = [process for process in processes.values() if process.work_rows]
    for process in working:
        process.finish()
    return working, times


def _add_events(
    events: Iterable[ApiCall | KernelRun | MemoryCopy | Overhead | HostRange],
    processes: dict[int, ProcessTimeline],
    times: KernelTimes,
) -> None:
    for event in events:
        start, end = event.start, event.end
        if end < start:  # it had not ended when the profile did
            continue
        process = processes[event.process]
        if type(event) is ApiCall:
            name, kind = _classify(event.name)
            if kind or end - start >= _SLOW_CALL_NS:
                numbers = (process.names[name], process.sites[event.site])
                row = [start, end, event.thread, event.correlation, kind, *numbers]
                process.call_rows.fromlist(row)
        elif type(event) is KernelRun:
            number = process.names[event.name]
            process.work_rows.fromlist([start, end, event.device, event.correlation, 0, number])
            totals = times[event.name, event.shape, event.device]
            totals[0] += 1
            totals[1] += end - start
        elif type(event) is MemoryCopy:
            row = [start, end, event.device, event.correlation, _copy_kind(event), event.size]
            process.work_rows.fromlist(row)
        elif type(event) is HostRange and event.site:
            process.frame_rows[event.thread].extend((start, end, process.sites[event.site]))
        elif type(event) is HostRange:
            process.range_rows[event.thread].extend((start, end, process.names[event.name]))
        elif type(event) is Overhead:
            process.overheads.append(event)
