"""What `buildaudit profile` costs the program that it records. Needs an NVIDIA GPU, nvcc and torch.

Usage: python -m benchmarks.recorder [--runs N]

Each program times its own loop, so neither start-up nor the diagnosis afterwards is counted there.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from buildaudit.wording import table

PROGRAMS = Path(__file__).resolve().parent.parent / "tests/record/programs"
PYTHON = (sys.executable, PROGRAMS / "frameworks.py")
PROFILE = (sys.executable, "-m", "buildaudit", "profile")


class Measurement(NamedTuple):
    loop_ms: float
    peak_mib: float
    seconds_until_done: float  # from the command's start to the end of the program's loop


def measure(command, env=None):
    start = time.monotonic()
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            command,
            cwd=scratch,
            env={**os.environ, **(env or {})},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        for line in process.stderr:
            if found := re.match(r"loop_ms (\S+)(?: peak_kib (\d+))?", line):
                seconds = time.monotonic() - start
                result = Measurement(float(found[1]), int(found[2] or 0) / 1024, seconds)
    if process.returncode:
        sys.exit(f"{command} exited with {process.returncode}")
    return result


def medians(ways, runs, field):
    """The ways take turns, so that a drift in the machine's speed touches them all alike."""
    rounds = [[getattr(measure(*way), field) for way in ways] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def loop_rows(loops, runs):
    workloads = {
        "C++, 3,000 kernels of 0.2 ms": (loops, "bound", "3000"),
        "C++, 100,000 tiny launches": (loops, "tiny", "100000"),
        "PyTorch, 50 training steps": (*PYTHON, "train", "50"),
        "PyTorch, 20,000 tiny operations": (*PYTHON, "tiny", "20000"),
    }
    for name, command in workloads.items():
        ways = [(command,), ((*PROFILE, "--", *command),)]
        if name.startswith("PyTorch"):
            ways.append((command, {"TORCH_PROFILER": "1"}))
        bare, *profiled = medians(ways, runs, "loop_ms")
        ratios = [f"{each / bare:.3f}" for each in profiled]
        yield name, f"{bare:.0f}", *(*ratios, "")[:2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        loops = f"{scratch}/loops"
        flags = ("-O2", "-g", "-lineinfo", "-arch=native", "-lcuda", "-ldl")
        subprocess.run(["nvcc", PROGRAMS / "loops.cu", "-o", loops, *flags], check=True)
        once = (loops, "bound", "1")
        measure((*PROFILE, "--", *once))  # builds the recorder

        bare, profiled = medians([(once,), ((*PROFILE, "--", *once),)], runs, "seconds_until_done")
        print(f"start-up: {bare:.2f} s bare, {profiled:.2f} s under profile", flush=True)
        for launches in (50_000, 500_000):
            peak = measure((*PROFILE, "--", loops, "tiny", str(launches))).peak_mib
            print(
                f"the program's peak memory after {launches:,} launches: {peak:.0f} MiB", flush=True
            )
        header = ("Loop", "Bare, ms", "profile", "torch.profiler")
        print(table(header, loop_rows(loops, runs), right=(1, 2, 3)))


if __name__ == "__main__":
    main()
