"""A profile's timeline in the Trace Event format, which Perfetto and chrome://tracing open."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

from buildaudit.model.profile import (
    ApiCall,
    Event,
    HostRange,
    KernelRun,
    MemoryCopy,
    Overhead,
    Profile,
)

_FIRST_OWN_TRACK = 1 << 30  # above every thread's id
_TIME_BEFORE_FIRST_EVENT = 86_400 * 10**9  # events come in any order, and none may start below 0


def trace_events(profiles: Iterable[Profile]) -> Iterator[bytes]:
    """The document, a piece at a time: a timeline can be larger than memory."""
    yield b'{"displayTimeUnit": "ns", "traceEvents": ['
    separator = b"\n"
    for profile in profiles:
        writer = _TraceWriter(profile)
        for event in profile.events:
            for entry in writer.entries(event):
                yield separator + _encode(entry)
                separator = b",\n"
    yield b"\n]}\n"


def _encode(entry: dict[str, object]) -> bytes:
    """Perfetto's reader loses its place at a lone surrogate, or a backslash that ends a string."""
    text = json.dumps(entry, ensure_ascii=False).replace(r"\\", r"\u005c")
    return text.encode(errors="replace")


class _TraceWriter:
    def __init__(self, profile: Profile) -> None:
        self._gpus = profile.gpus
        self._origin: int | None = None
        self._lane_ends: dict[tuple[int, str], list[int]] = defaultdict(list)
        self._tracks: dict[tuple[int, str, int], int] = {}
        self._ranges = 0

    def entries(self, event: Event) -> Iterator[dict[str, object]]:
        if self._origin is None:
            # Microseconds since 1970 would lose their fractions, as JSON's numbers are doubles.
            self._origin = max(0, event.start - _TIME_BEFORE_FIRST_EVENT)
        start = (event.start - self._origin) / 1000
        entry: dict[str, object] = {"pid": event.process, "ts": start}
        if isinstance(event, HostRange):  # these need not nest, and asynchronous events may overlap
            self._ranges += 1
            entry |= {"name": event.name, "cat": "range", "id": self._ranges, "tid": event.thread}
            yield entry | {"ph": "b"}
            yield entry | {"ph": "e", "ts": (event.end - self._origin) / 1000}
            return
        entry |= {"ph": "X", "dur": (event.end - event.start) / 1000, **_description(event)}
        if isinstance(event, ApiCall):
            yield entry | {"tid": event.thread}
            return
        title = self._track_title(event)
        key = (event.process, title, self._free_lane(event, title))
        if key not in self._tracks:
            self._tracks[key] = _FIRST_OWN_TRACK + len(self._tracks)
            naming = {"ph": "M", "name": "thread_name", "args": {"name": title}}
            yield naming | {"pid": event.process, "tid": self._tracks[key]}
        yield entry | {"tid": self._tracks[key]}

    def _track_title(self, event: KernelRun | MemoryCopy | Overhead) -> str:
        if isinstance(event, Overhead):
            return "Overhead"
        gpu = self._gpus.get(event.device)
        name = f" ({gpu.name})" if gpu and gpu.name else ""
        return f"GPU {event.device}{name}, stream {event.stream}"

    def _free_lane(self, event: Event, title: str) -> int:
        """Perfetto drops a slice that partly overlaps another on its track, as a graph's can."""
        ends = self._lane_ends[event.process, title]
        lane = next((lane for lane, end in enumerate(ends) if end <= event.start), len(ends))
        ends[lane : lane + 1] = [event.end]
        return lane


def _description(event: ApiCall | KernelRun | MemoryCopy | Overhead) -> dict[str, object]:
    if isinstance(event, Overhead):
        return {"name": event.kind, "cat": "overhead"}
    details: dict[str, object] = {"correlation": event.correlation}
    if isinstance(event, MemoryCopy):
        details |= {"bytes": event.size, "pageable": event.pageable}
        name = "memset" if event.kind == "memset" else f"copy {event.kind}"
        return {"name": name, "cat": "copy", "args": details}
    if isinstance(event, KernelRun):
        details |= event.shape._asdict() if event.shape else {}
        return {"name": event.name, "cat": "kernel", "args": details}
    if event.site:
        details["site"] = f"{event.site.path}:{event.site.line or event.site.function}"
    return {"name": event.name, "cat": "call", "args": details}
