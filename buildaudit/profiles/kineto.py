"""A timeline from the trace that PyTorch's profiler, Kineto, exports as JSON."""

import functools
import gzip
import zlib
from collections.abc import Callable, Iterator, Mapping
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
                yield from filter(None, map(converter.convert, stream.items()))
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
        self._threads: dict[object, int] = {}
        # The capitalised categories are those of PyTorch before 1.12.
        self._readers: Mapping[str, Callable[[_Record, int, int], Event | None]] = {
            **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime"), self._call),
            **dict.fromkeys(("kernel", "Kernel"), self._kernel),
            **dict.fromkeys(("gpu_memcpy", "gpu_memset", "Memcpy", "Memset"), self._copy),
            **dict.fromkeys(("cpu_op", "user_annotation", "Operator"), self._range),
            "python_function": self._python_frame,
            "overhead": self._overhead,
        }

    def convert(self, record: _Record) -> Event | None:
        reader = self._readers.get(record.get("cat", ""))
        if reader is None or record.get("ph") != "X":
            return None
        # Microseconds since 1970 leave a float too few digits for nanoseconds.
        time = record["ts"]
        whole = int(time)
        start = whole * 1000 + round((time - whole) * 1000)
        return reader(record, start, start + round(float(record["dur"]) * 1000))

    def _thread(self, record: _Record) -> int:
        return self._threads.setdefault(record.get("tid"), len(self._threads))

    def _call(self, record: _Record, start: int, end: int) -> Event:
        correlation = int(record.get("args", _NO_ARGUMENTS).get("correlation", -1))
        name = str(record["name"])
        return ApiCall(name, start, end, _PROCESS, self._thread(record), correlation)

    def _kernel(self, record: _Record, start: int, end: int) -> Event:
        get = record.get("args", _NO_ARGUMENTS).get
        sizes = (*get("grid", ()), *get("block", ()))
        shape = _shape(sizes, get("registers per thread"), get("shared memory"))
        device, correlation = int(get("device", 0)), int(get("correlation", -1))
        name = kernel_name(record["name"])
        return KernelRun(name, start, end, _PROCESS, device, correlation, shape, _stream(record))

    def _copy(self, record: _Record, start: int, end: int) -> Event:
        get = record.get("args", _NO_ARGUMENTS).get
        name = record["name"]  # "Memcpy HtoD (Pageable -> Device)"
        kind = "memset" if name.startswith("Memset") else _COPY_KINDS.get(name[7:11], "other")
        device, correlation = int(get("device", 0)), int(get("correlation", -1))
        size = int(get("bytes", 0))
        return MemoryCopy(
            kind,
            start,
            end,
            _PROCESS,
            device,
            correlation,
            size,
            "Pageable" in name,
            _stream(record),
        )

    def _range(self, record: _Record, start: int, end: int) -> Event:
        return HostRange(str(record["name"]), start, end, _PROCESS, self._thread(record))

    def _python_frame(self, record: _Record, start: int, end: int) -> Event | None:
        """The user's frames, and the frames that they call, which are placed at the call."""
        get = record.get("args", _NO_ARGUMENTS).get
        site = self._frames.own_site(record["name"])
        if site:
            self._own_frames[get("Python id", "")] = site
        elif caller := self._own_frames.get(get("Python parent id")):
            site = self._frames.call_site(caller, record["name"])
        else:
            return None
        return HostRange(site.function, start, end, _PROCESS, self._thread(record), site)

    def _overhead(self, record: _Record, start: int, end: int) -> Event | None:
        kind = overhead_kind(record["name"])
        return Overhead(kind, start, end, _PROCESS) if kind else None


def _stream(record: _Record) -> int:
    stream = record.get("tid")
    return stream if isinstance(stream, int) else 0


@functools.lru_cache(maxsize=1 << 12)
def _shape(sizes: tuple[int, ...], registers: int | None, shared: int | None) -> LaunchShape | None:
    if len(sizes) != 6 or not all(1 <= size < 1 << 32 for size in sizes):
        return None
    x, y, z, width, height, depth = map(int, sizes)
    if registers is None or shared is None or min(registers, shared) < 0:
        return LaunchShape((x, y, z), (width, height, depth))
    return LaunchShape((x, y, z), (width, height, depth), int(registers), int(shared))
