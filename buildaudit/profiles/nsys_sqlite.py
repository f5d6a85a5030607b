"""A timeline from Nsight Systems' SQLite export. Which tables and columns it has varies."""

import bisect
import contextlib
import functools
import os
import pathlib
import re
import shlex
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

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
from buildaudit.profilers import nsys
from buildaudit.profilers.ncu_import import function_name
from buildaudit.profiles.names import kernel_name, overhead_kind

MAGIC = b"SQLite format 3\0"
TOOL = "Nsight Systems"

_ACTIVITY = "CUPTI_ACTIVITY_KIND_"
_COPY_KINDS: Mapping[int, CopyKind] = {
    1: "to-device",
    2: "to-host",
    3: "to-device",
    4: "to-host",
    8: "on-device",
    10: "on-device",
}
_PAGEABLE = 0
_ID_BITS = 24  # a global id holds the machine, the process and the thread, in that order
_LIBRARY_MODULE = re.compile(
    r"lib(?:cu|nv|nccl|Tools|torch|c10|python|c\.|c-|pthread|stdc\+\+|gomp|dl)|python[\d.]*$|\["
)
_LIBRARY_FUNCTION = re.compile(
    r"(?:\w+ )?(?:_*cuda[A-Z]|cu[A-Z]|cudart|libcudart|__device_stub|0x)"
)


def read_report(path: str) -> Profile:
    scratch = tempfile.TemporaryDirectory()
    database = os.path.join(scratch.name, "report.sqlite")
    with scratch:
        nsys.export(path, database)
        return read_database(path, database)  # an open file outlives its name


def read_database(path: str, database: str | None = None) -> Profile:
    with _damage_reported(path):
        tables = _Export(database or path)
        if os.path.getsize(database or path) % tables.page_size:
            raise InputError(path, "truncated: it ends in the middle of an SQLite page")
        if not tables.has("StringIds"):
            raise InputError(path, "an SQLite file, but not an export of Nsight Systems")
        notes = []
        if tables.has(_ACTIVITY + "GRAPH_TRACE"):
            notes.append(
                "each CUDA graph is shown as one kernel; record with `--cuda-graph-trace=node`"
            )
        return Profile(
            path,
            TOOL,
            gpus=tables.gpus(),
            events=_events(path, tables),
            command=tables.command(),
            notes=tuple(notes),
        )


@contextlib.contextmanager
def _damage_reported(path: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise InputError(path, f"truncated or damaged SQLite file: {error}") from None
    except MemoryError:  # how SQLite refuses a record whose size is damaged
        raise InputError(path, "damaged SQLite file: a record is too large to read") from None


def _events(path: str, tables: "_Export") -> Iterator[Event]:
    with _damage_reported(path), contextlib.closing(tables.connection):
        yield from tables.kernels()
        yield from tables.copies()
        yield from tables.calls()
        yield from tables.overheads()
        yield from tables.ranges()


class _Export:
    def __init__(self, path: str) -> None:
        # Immutable, so that SQLite neither locks the file nor writes a journal beside it.
        address = pathlib.Path(path).absolute().as_uri() + "?immutable=1"
        self.connection = sqlite3.connect(address, uri=True)
        self.connection.text_factory = lambda data: data.decode(errors="replace")
        listed = self.connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self._tables = {name for (name,) in listed}
        [self.page_size] = self.connection.execute("PRAGMA page_size").fetchone()
        self._strings = defaultdict(str, self._select("StringIds", "id", texts="value"))
        self._kernel_functions: set[str] = set()

    def has(self, table: str) -> bool:
        return table in self._tables

    def _select(self, table: str, integers: str, texts: str = "") -> Iterator[tuple[Any, ...]]:
        """The rows of `table`, if it exists. A missing integer is -1, and a missing text empty."""
        if not self.has(table):
            return iter(())
        present = {row[1] for row in self.connection.execute(f"PRAGMA table_info({table})")}
        columns = [
            f'ifnull(CAST("{name}" AS {kind}), {missing})' if name in present else missing
            for names, kind, missing in ((integers, "INTEGER", "-1"), (texts, "TEXT", "''"))
            for name in names.split()
        ]
        return self.connection.execute(f"SELECT {', '.join(columns)} FROM {table}")

    def gpus(self) -> dict[int, Gpu]:
        described = {
            number: Gpu(name, f"sm_{major}{minor}" if major > 0 else "", max(count, 0) or None)
            for number, major, minor, count, name in self._select(
                "TARGET_INFO_GPU", "id computeMajor computeMinor smCount", "name"
            )
        }
        # With CUDA_VISIBLE_DEVICES, CUDA numbers the GPUs otherwise than the machine does.
        visible = self._select("TARGET_INFO_CUDA_DEVICE", "cudaId gpuId")
        return described | {cuda: described[gpu] for cuda, gpu in visible if gpu in described}

    def command(self) -> str:
        rows = self._select("META_DATA_CAPTURE", "", "name value")
        starts = ("PROCESS_0:COMMAND", "PROCESS_0:ARGUMENT_")
        return shlex.join(value for name, value in rows if name.startswith(starts))

    def kernels(self) -> Iterator[KernelRun]:
        @functools.lru_cache(maxsize=1 << 14)
        def described(numbers: tuple[int, ...]) -> tuple[str, LaunchShape | None]:
            spellings = filter(None, map(self._strings.get, numbers[:3]))
            name = kernel_name(next(spellings, "unnamed kernel"))
            self._kernel_functions.add(function_name(name))
            return name, _shape(*numbers[3:])

        rows = self._select(
            _ACTIVITY + "KERNEL",
            "start end globalPid deviceId correlationId streamId "
            "mangledName demangledName shortName gridX gridY gridZ blockX blockY blockZ "
            "registersPerThread staticSharedMemory dynamicSharedMemory",
        )
        for row in rows:
            start, end, process, device, correlation, stream = row[:6]
            name, shape = described(row[6:])
            process >>= _ID_BITS
            yield KernelRun(name, start, end, process, device, correlation, shape, stream)
        for start, end, process, device, correlation, graph in self._select(
            _ACTIVITY + "GRAPH_TRACE", "start end globalPid deviceId correlationId graphId"
        ):
            name = f"CUDA graph {graph}"
            yield KernelRun(name, start, end, process >> _ID_BITS, device, correlation)

    def copies(self) -> Iterator[MemoryCopy]:
        columns = "start end globalPid deviceId correlationId bytes copyKind srcKind dstKind"
        for table in ("MEMCPY", "MEMSET"):
            rows = self._select(_ACTIVITY + table, columns)
            for start, end, process, device, correlation, size, code, source, target in rows:
                kind = "memset" if table == "MEMSET" else _COPY_KINDS.get(code, "other")
                pageable = _PAGEABLE in (source, target)
                process >>= _ID_BITS
                yield MemoryCopy(kind, start, end, process, device, correlation, size, pageable)

    def calls(self) -> Iterator[ApiCall | Overhead]:
        sites = self._call_sites()
        names = self._strings
        # Some exports do not say which process a kernel is of. There is then only one.
        kernels = self._select(_ACTIVITY + "KERNEL", "globalPid")
        one_process = next(kernels, None) == (-1,)
        compiling = self._samples_in_compiler()
        for table in ("RUNTIME", "DRIVER"):
            for start, end, thread, correlation, name, chain in self._select(
                _ACTIVITY + table, "start end globalTid correlationId nameId callchainId"
            ):
                process = -1 if one_process else thread >> _ID_BITS
                yield ApiCall(
                    names[name], start, end, process, thread, correlation, sites.get(chain)
                )
                if compiling and bisect.bisect(compiling, start) < bisect.bisect(compiling, end):
                    yield Overhead("jit", start, end, process)

    def _samples_in_compiler(self) -> list[int]:
        """The times of CPU samples in the driver's PTX compiler; nsys keeps no other record."""
        modules = {number for number, text in self._strings.items() if "ptxjitcompiler" in text}
        frames = self._select("SAMPLING_CALLCHAINS", "id module") if modules else ()
        samples = {sample for sample, module in frames if module in modules}
        times = self._select("COMPOSITE_EVENTS", "id start") if samples else ()
        return sorted(time for sample, time in times if sample in samples)

    def _call_sites(self) -> dict[int, SourceLine]:
        """The innermost frame of the user's own, by backtrace. nsys records no lines."""
        innermost: dict[int, tuple[int, SourceLine]] = {}
        own_frame = functools.cache(self._own_frame)
        for chain, depth, symbol, module in self._select(
            "CUDA_CALLCHAINS", "id stackDepth symbol module"
        ):
            site = own_frame(symbol, module)
            if site and (chain not in innermost or depth < innermost[chain][0]):
                innermost[chain] = (depth, site)
        return {chain: site for chain, (_, site) in innermost.items()}

    def _own_frame(self, symbol: int, module: int) -> SourceLine | None:
        function, path = self._strings[symbol], self._strings[module]
        if not function or _LIBRARY_MODULE.match(os.path.basename(path)):
            return None
        if _LIBRARY_FUNCTION.match(function) or function_name(function) in self._kernel_functions:
            return (
                None  # the runtime, linked in statically, or the stub that nvcc makes of a kernel
            )
        return SourceLine(path, None, function)

    def overheads(self) -> Iterator[Overhead]:
        columns = "start end globalTid nameId"
        for start, end, thread, name in self._select(_ACTIVITY + "OVERHEAD", columns):
            if kind := overhead_kind(self._strings[name]):
                yield Overhead(kind, start, end, thread >> _ID_BITS)
        for start, end, thread, name in self._select("PROFILER_OVERHEAD", columns):
            kind = overhead_kind(self._strings[name]) or "profiler"
            yield Overhead(kind, start, end, thread >> _ID_BITS)

    def ranges(self) -> Iterator[HostRange]:
        rows = self._select("NVTX_EVENTS", "start end globalTid textId", "text")
        for start, end, thread, text_id, text in rows:
            name = (text or self._strings[text_id]).partition(", ")[0]  # PyTorch appends ids
            if end > start and end != -1:
                yield HostRange(name, start, end, thread >> _ID_BITS, thread)


def _shape(*numbers: int) -> LaunchShape | None:
    x, y, z, width, height, depth, registers, static, dynamic = numbers
    if min(numbers[:6]) < 1:
        return None
    if min(registers, static, dynamic) < 0:
        return LaunchShape((x, y, z), (width, height, depth))
    return LaunchShape((x, y, z), (width, height, depth), registers, static + dynamic)
