"""How long `diagnose` takes, and how much memory, on long timelines and on a report.

Usage: python -m benchmarks.diagnose [--events N...]
"""

import argparse
import lzma
import shutil
import sqlite3
import tempfile
from pathlib import Path

from benchmarks.measure import BUILDAUDIT, time_once, time_together
from buildaudit.wording import table

REPORT = Path(__file__).resolve().parent.parent / "tests/diagnose/recordings/limiters.ncu-rep.xz"
KERNELS = [f"void layer_{number}<float>(float const*, float*, int)" for number in range(50)]
CALLS = ["cudaLaunchKernel_v7000", "cudaMemcpyAsync_v3020", "cudaStreamSynchronize_v3020"]


def operations(events):
    """A loop of 50 kernels of 3 to 50 us, then a read-back and a wait. Yields each call's name,
    start and end, and the kernel, start and end of its GPU work, in nanoseconds."""
    host = gpu = 0
    for _ in range(events // 103 + 1):
        for number in range(50):
            start = max(gpu + 1000, host + 7000)
            gpu = start + 3000 + number % 7 * 8000
            yield 0, host, host + 5000, number, start, gpu
            host += 9000
        yield 1, host, host + 5000, None, gpu + 2000, gpu + 4000
        yield 2, host + 6000, gpu + 8000, None, None, None
        host = gpu + 30000


def write_sqlite(path, events):
    database = sqlite3.connect(path)
    database.executescript("""
        CREATE TABLE StringIds (id, value);
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, correlationId, demangledName,
            globalPid DEFAULT 0, deviceId DEFAULT 0, gridX DEFAULT 512, gridY DEFAULT 1,
            gridZ DEFAULT 1, blockX DEFAULT 256, blockY DEFAULT 1, blockZ DEFAULT 1);
        CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, correlationId,
            globalPid DEFAULT 0, deviceId DEFAULT 0, bytes DEFAULT 4, copyKind DEFAULT 2);
    """)
    database.executemany("INSERT INTO StringIds VALUES (?, ?)", enumerate(CALLS + KERNELS))
    insert = "INSERT INTO CUPTI_ACTIVITY_KIND_"
    for number, (call, start, end, kernel, *work) in enumerate(operations(events)):
        database.execute(insert + "RUNTIME VALUES (?, ?, 1, ?, ?)", (start, end, number, call))
        if kernel is not None:
            database.execute(
                insert + "KERNEL (start, end, correlationId, demangledName) VALUES (?, ?, ?, ?)",
                (*work, number, len(CALLS) + kernel),
            )
        elif call == 1:
            database.execute(
                insert + "MEMCPY (start, end, correlationId) VALUES (?, ?, ?)", (*work, number)
            )
    database.commit()
    database.close()


def write_trace(path, events):
    """With all the fields that PyTorch writes."""
    launch = (
        '"queued": 0, "device": 0, "context": 1, "stream": 7, "registers per thread": 32, '
        '"shared memory": 0, "blocks per SM": 3.878788, "warps per SM": 31.030304, '
        '"grid": [512, 1, 1], "block": [256, 1, 1], "est. achieved occupancy %": 48'
    )
    with path.open("w") as file:

        def event(category, name, start, end, number, arguments):
            file.write(
                f'\n  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", "pid": 1, '
                f'"tid": 1,\n    "ts": {7e12 + start / 1000:.3f}, "dur": {(end - start) / 1000},\n'
                f'    "args": {{"External id": {number}, "correlation": {number}, '
                f"{arguments}}}\n  }},"
            )

        file.write('{"traceEvents": [')
        for number, (call, start, end, kernel, *work) in enumerate(operations(events)):
            event("cuda_runtime", CALLS[call], start, end, number, '"cbid": 211')
            if kernel is not None:
                event("kernel", KERNELS[kernel], *work, number, launch)
            elif call == 1:
                event("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", *work, number, '"bytes": 4')
        file.write('{"ph": "i"}]}')


def row(name, timing):
    return name, f"{timing.seconds:.2f}", f"{timing.cpu_seconds:.2f}", f"{timing.peak_mib:.0f}"


def report_rows(scratch):
    report = scratch / "limiters.ncu-rep"
    report.write_bytes(lzma.decompress(REPORT.read_bytes()))
    ncu = ("ncu", "-i", str(report), "--csv", "--page")
    commands = {
        "14 kernels: ncu's raw page": (*ncu, "raw"),
        "14 kernels: ncu's source page": (*ncu, "source", "--print-source", "cuda,sass"),
        "14 kernels: diagnose": (BUILDAUDIT, "diagnose", str(report)),
    }
    return [row(*item) for item in time_together(commands, runs=3).items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="+", default=[1_000_000, 10_000_000])
    sizes = parser.parse_args().events
    with tempfile.TemporaryDirectory() as scratch:
        rows = report_rows(Path(scratch)) if shutil.which("ncu") else []
        for events in sizes:
            for name, write in (("SQLite", write_sqlite), ("PyTorch trace", write_trace)):
                path = Path(scratch, "timeline")
                write(path, events)
                timing = time_once((BUILDAUDIT, "diagnose", str(path)), accept=(0,))
                rows.append(row(f"{events:,} events: {name}", timing))
                path.unlink()
    print(table(("input", "seconds", "CPU seconds", "MiB"), rows, right=(1, 2, 3)))


if __name__ == "__main__":
    main()
