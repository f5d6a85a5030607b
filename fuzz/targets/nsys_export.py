"""Nsight Systems' SQLite export, through to every report of the diagnosis."""

import contextlib
import sqlite3
import tempfile
from pathlib import Path

from buildaudit.diagnose.run import diagnose_profiles
from buildaudit.profiles import nsys_sqlite
from fuzz.targets.ncu_pages import render_all

ACTIVITY = "CUPTI_ACTIVITY_KIND_"
NAMES = ["cudaLaunchKernel_v7000", "cudaMemcpy_v3020", "_Z1kPf", "main", "/app", "JIT", "cudaFree"]
STEPS = [(number, number * 90_000) for number in range(12)]
TABLES = {
    "StringIds (id, value)": list(enumerate(NAMES)),
    ACTIVITY + "RUNTIME (start, end, globalTid, correlationId, nameId, callchainId)": [
        row
        for n, at in STEPS
        for row in ((at, at + 4000, 1, n, 0, None), (at + 5000, at + 40_000, 1, 99 + n, 1, 0))
    ],
    ACTIVITY + "KERNEL (start, end, globalPid, correlationId, mangledName, gridX)": [
        (at + 5000, at + 30_000, 0, n, 2, 8) for n, at in STEPS
    ],
    ACTIVITY + "MEMCPY (start, end, globalPid, correlationId, bytes, copyKind, dstKind)": [
        (at + 32_000, at + 34_000, 0, 99 + n, 4, 2, 0) for n, at in STEPS
    ],
    ACTIVITY + "OVERHEAD (start, end, globalTid, nameId)": [(0, 3_000_000, 1, 5)],
    "CUDA_CALLCHAINS (id, stackDepth, symbol, module)": [(0, 0, 3, 4)],
    "NVTX_EVENTS (start, end, globalTid, text)": [(0, 900_000, 1, "loop")],
    "TARGET_INFO_GPU (id, name, computeMajor, computeMinor, smCount)": [(0, "G", 9, 0, 99)],
}


def seeds():
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "seed")
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA page_size = 512")
            for table, rows in TABLES.items():
                database.execute(f"CREATE TABLE {table}")
                marks = ", ".join("?" * len(rows[0]))
                database.executemany(f"INSERT INTO {table.split()[0]} VALUES ({marks})", rows)
        return [path.read_bytes()]


def run(data):
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        render_all(diagnose_profiles([nsys_sqlite.read_database(file.name)]))
