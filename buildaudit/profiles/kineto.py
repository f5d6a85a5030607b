"""A timeline from the trace that PyTorch's profiler, Kineto, exports as JSON."""

import functools
import gzip
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TextIO

from buildaudit.errors import InputError
from buildaudit.model.profile import (
    ApiCall,
    CopyKind,
    Event,
    Gpu,
    HostRange,
    KernelRun,
    LaunchShape,
    MemoryCopy,
    Overhead,
    Profile,
    SourceLine,
)
from buildaudit.profiles.json_stream import JsonStream
from buildaudit.profiles.names import kernel_name, overhead_kind
from buildaudit.profiles.python_frames import PythonFrames

TOOL = "PyTorch"

_COPY_KINDS: Mapping[str, CopyKind] = {
    "HtoD": "to-device",
    "DtoH": "to-host",
    "DtoD": "on-device",
    "PtoP": "on-device",
}
_PROCESS = 0  # a trace is of one process, and its GPU events hold the device in place of a pid
_NO_ARGUMENTS: Mapping[str, Any] = {}

_Record = Mapping[str, Any]
_Arguments = Callable[..., Any]  # the `get` of an event's `args`


def read_trace(path: str, compressed: bool) -> Profile:
    gpus: dict[int, Gpu] = {}  # filled as the events are read, since it may come after them
    return Profile(path, TOOL, gpus, _events(path, compressed, gpus))


def _events(path: str, compressed: bool, gpus: dict[int, Gpu]) -> Iterator[Event]:
    opener = gzip.open if compressed else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            yield from read_events(path, file, gpus)
            file.read(1)  # makes gzip check the length and the checksum
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(path, f"truncated or damaged gzip file: {error}") from None
    except OSError as error:
        raise InputError.from_os_error(path, error) from None


def read_events(path: str, file: TextIO, gpus: dict[int, Gpu]) -> Iterator[Event]:
    stream, converter = JsonStream(file), _Converter(path)
    has_events = False
    try:
        keys = ["traceEvents"] if stream.peek() == "[" else stream.keys()
        for key in keys:
            if key == "traceEvents":
                has_events = True
                yield from converter.convert(itertools.chain.from_iterable(stream.batches()))
            elif key == "deviceProperties":
                gpus.update((int(each["id"]), _gpu(each)) for each in stream.value())
            else:
                stream.value()
    except ValueError as error:
        raise InputError(path, f"truncated or damaged JSON: {error}") from None
    except (KeyError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(path, f"not a PyTorch trace: an entry is malformed ({error!r})") from None
    if not has_events:
        raise InputError(path, "JSON, but not a PyTorch trace: it has no `traceEvents`")


def _gpu(properties: _Record) -> Gpu:
    name = str(properties.get("name", ""))
    is_nvidia = "computeMajor" in properties and not name.startswith("AMD")
    arch = f"sm_{properties['computeMajor']}{properties['computeMinor']}" if is_nvidia else ""
    return Gpu(name, arch, max(int(properties.get("numSms", 0)), 0) or None)


class _Converter:
    def __init__(self, path: str) -> None:
        self._frames = PythonFrames(path)
        self._own_frames: dict[object, SourceLine] = {}  # by the trace's id of each
        self._threads: dict[object, int] = {}  # numbers for those that have names
        # The capitalised categories are those of PyTorch before 1.12.
        self._readers: Mapping[str, Callable[[str, int, int, int, _Arguments], Event | None]] = {
            **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime"), self._call),
            **dict.fromkeys(("kernel", "Kernel"), self._kernel),
            **dict.fromkeys(("gpu_memcpy", "gpu_memset", "Memcpy", "Memset"), self._copy),
            **dict.fromkeys(("cpu_op", "user_annotation", "Operator"), self._range),
            "python_function": self._frame,
            "overhead": self._overhead,
        }

    def convert(self, records: Iterable[_Record]) -> Iterator[Event]:
        readers, threads = self._readers, self._threads
        for record in records:
            reader = readers.get(record.get("cat", ""))
            if reader is None or record.get("ph") != "X":
                continue
            # Microseconds since 1970 leave a float too few digits for nanoseconds.
            time = record["ts"]
            whole = int(time)
            start = whole * 1000 + int((time - whole) * 1000 + 0.5)
            end = start + int(float(record["dur"]) * 1000 + 0.5)
            thread = record.get("tid")
            if type(thread) is not int:
                thread = threads.setdefault(thread, -1 - len(threads))
            get = record.get("args", _NO_ARGUMENTS).get
            if event := reader(str(record["name"]), start, end, thread, get):
                yield event

    def _call(self, name: str, start: int, end: int, thread: int, get: _Arguments) -> Event:
        return ApiCall(name, start, end, _PROCESS, thread, int(get("correlation", -1)))

    def _kernel(self, name: str, start: int, end: int, stream: int, get: _Arguments) -> Event:
        sizes = (*get("grid", ()), *get("block", ()))
        shape = _shape(sizes, get("registers per thread"), get("shared memory"))
        device, correlation = int(get("device", 0)), int(get("correlation", -1))
        return KernelRun(
            kernel_name(name), start, end, _PROCESS, device, correlation, shape, stream
        )

    def _copy(self, name: str, start: int, end: int, stream: int, get: _Arguments) -> Event:
        """Its name is like "Memcpy HtoD (Pageable -> Device)"."""
        kind = "memset" if name.startswith("Memset") else _COPY_KINDS.get(name[7:11], "other")
        device, correlation = int(get("device", 0)), int(get("correlation", -1))
        size, pageable = int(get("bytes", 0)), "Pageable" in name
        return MemoryCopy(kind, start, end, _PROCESS, device, correlation, size, pageable, stream)

    def _range(self, name: str, start: int, end: int, thread: int, _get: _Arguments) -> Event:
        return HostRange(name, start, end, _PROCESS, thread)

    def _frame(self, name: str, start: int, end: int, thread: int, get: _Arguments) -> Event | None:
        """The user's frames, and the frames that they call, which are placed at the call."""
        site = self._frames.own_site(name)
        if site:
            self._own_frames[get("Python id", "")] = site
        elif caller := self._own_frames.get(get("Python parent id")):
            site = self._frames.call_site(caller, name)
        else:
            return None
        return HostRange(site.function, start, end, _PROCESS, thread, site)

    def _overhead(self, name: str, start: int, end: int, *_rest: object) -> Event | None:
        kind = overhead_kind(name)
        return Overhead(kind, start, end, _PROCESS) if kind else None


@functools.lru_cache(maxsize=1 << 12)
def _shape(sizes: tuple[int, ...], registers: int | None, shared: int | None) -> LaunchShape | None:
    if len(sizes) != 6 or not all(1 <= size < 1 << 32 for size in sizes):
        return None
    x, y, z, width, height, depth = map(int, sizes)
    if registers is None or shared is None or min(registers, shared) < 0:
        return LaunchShape((x, y, z), (width, height, depth))
    return LaunchShape((x, y, z), (width, height, depth), int(registers), int(shared))
