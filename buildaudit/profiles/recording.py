"""Reading the directory that `buildaudit profile` writes, with all its processes merged."""

import glob
import os
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any

from buildaudit import files
from buildaudit.binary.mapping import map_file
from buildaudit.errors import InputError
from buildaudit.model import profile as model
from buildaudit.model.recording import EVENTS_SUFFIX, MANIFEST, SYMBOLS
from buildaudit.profiles import recording_notes, recording_sites, recording_symbols
from buildaudit.profiles.names import kernel_name
from buildaudit.profiles.recording_format import Chunk, ProcessFile
from buildaudit.profiles.recording_kernels import CodeTools, most_sampled, read_samples
from buildaudit.profiles.recording_symbols import RecordingSymbols

_PID_LIMIT = 1 << 22  # Linux gives no process a higher id
# By CUpti_ActivityMemcpyKind, in which an array is on the device.
_COPY_KINDS: dict[int, model.CopyKind] = {
    **dict.fromkeys((1, 3), "to-device"),
    **dict.fromkeys((2, 4), "to-host"),
    **dict.fromkeys((5, 6, 7, 8, 10), "on-device"),
}
_OVERHEAD_KINDS: dict[int, model.OverheadKind] = {0: "jit", 1: "module-load"}


def is_recording(path: str) -> bool:
    return os.path.isfile(os.path.join(path, MANIFEST))


def event_paths(directory: str) -> list[str]:
    """A process that found the disk full leaves an empty file, which is left out."""
    paths = glob.glob(os.path.join(glob.escape(directory), f"*{EVENTS_SUFFIX}"))
    return sorted(filter(os.path.getsize, paths))


def open_processes(directory: str) -> list[ProcessFile]:
    return [ProcessFile(map_file(path), path) for path in event_paths(directory)]


def read_recording(path: str) -> model.Profile:
    manifest_path, symbols_path = os.path.join(path, MANIFEST), os.path.join(path, SYMBOLS)
    manifest = recording_symbols.versioned_json(files.read_text(manifest_path), manifest_path)
    command = manifest.get("command")
    if not isinstance(command, list):
        raise InputError(manifest_path, "damaged: it names no command")
    processes = open_processes(path)
    if not processes:
        raise InputError(path, "holds no events: no process of the command used CUDA")
    if os.path.exists(symbols_path):
        symbols = recording_symbols.load(symbols_path)
    else:  # `profile` itself was killed, or is still running
        symbols = recording_symbols.resolve(path, processes, CodeTools.find())
    profile = merge(path, processes, symbols)
    settings = {"kernels": "serialised"} if manifest.get("serialize") else {}
    return profile._replace(command=shlex.join(map(str, command)), settings=settings)


def merge(path: str, processes: Sequence[ProcessFile], symbols: RecordingSymbols) -> model.Profile:
    launched = recording_symbols.launched_kernels(processes)
    gpus, devices = _number_gpus(processes)
    names = set(map(recording_sites.plain_name, launched))
    timelines = [
        _events(file, number, its_devices, _site_finder(file, symbols, names))
        for file, number, its_devices in zip(
            processes, _number_processes(processes), devices, strict=True
        )
    ]
    dropped = [record for file in processes for record in file.records(Chunk.DROPPED)]
    return model.Profile(
        path,
        "buildaudit",
        gpus,
        chain.from_iterable(timelines),
        tuple(_kernel_profiles(processes, symbols, launched)),
        symbols.sources,
        dropped_events=sum(events for events, _ in dropped),
        dropped_samples=sum(samples for _, samples in dropped),
        notes=(*recording_notes.describe(processes), *symbols.notes),
    )


def _number_processes(processes: Sequence[ProcessFile]) -> Iterator[int]:
    """Each one's own id, unless a process on another host or at another time had it too."""
    repeats: dict[int, int] = defaultdict(int)
    for file in processes:
        yield file.pid + _PID_LIMIT * repeats[file.pid]
        repeats[file.pid] += 1


def _number_gpus(
    processes: Sequence[ProcessFile],
) -> tuple[dict[int, model.Gpu], list[dict[int, int]]]:
    """The GPUs, and each process's numbers for them: ranks often each call their own GPU 0."""
    numbers: dict[bytes, int] = {}
    gpus: dict[int, model.Gpu] = {}
    devices: list[dict[int, int]] = [{} for _ in processes]
    for file, its_devices in zip(processes, devices, strict=True):
        for uuid, device, name, major, minor, multiprocessors in file.records(Chunk.DEVICES):
            number = its_devices[device] = numbers.setdefault(uuid, len(numbers))
            gpus[number] = model.Gpu(
                file.strings[name], f"sm_{major}{minor}", multiprocessors or None
            )
    return gpus, devices


def _site_finder(
    file: ProcessFile, symbols: RecordingSymbols, kernels: Collection[str]
) -> Callable[[int], model.SourceLine | None]:
    @cache
    def site(stack: int) -> model.SourceLine | None:
        return recording_sites.call_site(file.stacks.get(stack, ()), symbols.frames, kernels)

    return site


def _events(
    file: ProcessFile,
    process: int,
    devices: Mapping[int, int],
    site: Callable[[int], model.SourceLine | None],
) -> Iterator[model.Event]:
    strings = file.strings
    for start, end, thread, correlation, name, stack in _spans(file, Chunk.CALLS):
        yield model.ApiCall(strings[name], start, end, process, thread, correlation, site(stack))
    for record in _spans(file, Chunk.KERNELS):
        start, end, device, stream, correlation, name = record[:6]
        kernel, gpu = kernel_name(strings[name]), devices.get(device, device)
        shape = model.LaunchShape(record[6:9], record[9:12], record[12], record[13])
        yield model.KernelRun(kernel, start, end, process, gpu, correlation, shape, stream)
    for record in _spans(file, Chunk.COPIES):
        start, end, size, device, stream, correlation, direction, is_memset, pageable = record
        kind = "memset" if is_memset else _COPY_KINDS.get(direction, "other")
        gpu = devices.get(device, device)
        yield model.MemoryCopy(kind, start, end, process, gpu, correlation, size, pageable, stream)
    for start, end, cause in _spans(file, Chunk.OVERHEADS):
        yield model.Overhead(_OVERHEAD_KINDS.get(cause, "profiler"), start, end, process)
    yield from _ranges(file, process)


def _spans(file: ProcessFile, chunk: Chunk) -> Iterator[tuple[Any, ...]]:
    """Leaves out what ends before it starts, as when the clock was set back."""
    return (record for record in file.records(chunk) if record[0] <= record[1] < 1 << 63)


def _ranges(file: ProcessFile, process: int) -> Iterator[model.HostRange]:
    """Pairs each NVTX range's two markers, which two threads' buffers may deliver in any order."""
    unpaired = {}
    for time, number, thread, name, is_end in file.records(Chunk.MARKERS):
        if number not in unpaired:
            unpaired[number] = (is_end, time, thread, name)
            continue
        first, last = sorted([unpaired.pop(number), (is_end, time, thread, name)])
        _, start, thread, name = first
        if start <= last[1] < 1 << 63:
            yield model.HostRange(file.strings[name], start, last[1], process, thread)


def _kernel_profiles(
    processes: Sequence[ProcessFile], symbols: RecordingSymbols, launched: Collection[str]
) -> Iterator[model.KernelProfile]:
    samples = read_samples(processes)
    cubins = most_sampled(samples)
    codes = {kernel.facts.symbol: kernel for kernel in symbols.kernels}
    for symbol in sorted((cubins.keys() | codes.keys()) & set(launched)):
        stalls: dict[int | None, dict[str, float]] = defaultdict(dict)
        counts = samples[cubins[symbol], symbol] if symbol in cubins else {}
        for (offset, reason), count in counts.items():
            stalls[offset][reason] = count
        code = codes.get(symbol)
        listed = {each.offset: each for each in code.instructions} if code else {}
        instructions = tuple(
            listed.get(at, model.Instruction(None, offset=at))._replace(stalls=stalls.get(at, {}))
            for at in sorted(listed.keys() | stalls.keys(), key=lambda at: at or 0)
        )
        facts = code.facts if code else None
        yield model.KernelProfile(kernel_name(symbol), instructions=instructions, code=facts)
