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

PROGRAMS = Path(__file__).resolve().parent.parent / "tests/record/programs"
PYTHON = (sys.executable, PROGRAMS / "frameworks.py")
PROFILE = (sys.executable, "-m", "buildaudit", "profile")
NATIVE_LOOPS = {
    "3,000 kernels of 0.2 ms": ("bound", "3000"),
    "100,000 tiny launches": ("tiny", "100000"),
}
TORCH_LOOPS = {"50 training steps": ("train", "50"), "10,000 tiny operations": ("tiny", "10000")}


class Measurement(NamedTuple):
    loop_ms: float
    peak_mib: float
    seconds_until_done: float  # from the command's start to the end of the program's loop


def measure(command, env=None):
    """A measurement for each loop that the command runs."""
    start = time.monotonic()
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(command, cwd=scratch, env=os.environ | (env or {}), **options) as process,
    ):
        results = [
            Measurement(float(found[1]), int(found[2] or 0) / 1024, time.monotonic() - start)
            for line in process.stderr
            if (found := re.match(r"loop_ms (\S+)(?: peak_kib (\d+))?", line))
        ]
    if process.returncode:
        sys.exit(f"{command} exited with {process.returncode}")
    return results


def bare_and_profiled(command, runs, field):
    """The two take turns, so that a drift in the machine's speed touches both alike."""
    ways = (command, (*PROFILE, "--", *command))
    rounds = [[getattr(measure(way)[0], field) for way in ways] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def report_native(loops, runs):
    once = (loops, "bound", "1")
    measure((*PROFILE, "--", *once))  # builds the recorder
    bare, profiled = bare_and_profiled(once, runs, "seconds_until_done")
    print(f"start-up: {bare:.2f} s bare, {profiled:.2f} s under profile")
    for name, arguments in NATIVE_LOOPS.items():
        bare, profiled = bare_and_profiled((loops, *arguments), runs, "loop_ms")
        print(f"C++, {name}: {bare:.0f} ms bare, profile {profiled / bare:.3f}x")


def report_torch(runs):
    """One process repeats the loops, since importing torch takes longer than they do."""
    command = (*PYTHON, *(word for loop in TORCH_LOOPS.values() for word in loop * runs))
    ways = [(command,), ((*PROFILE, "--", *command),), (command, {"TORCH_PROFILER": "1"})]
    times = [[each.loop_ms for each in measure(*way)] for way in ways]
    for number, name in enumerate(TORCH_LOOPS):
        bare, ours, theirs = (statistics.median(t[number * runs :][:runs]) for t in times)
        ratios = f"profile {ours / bare:.3f}x, torch.profiler {theirs / bare:.3f}x"
        print(f"PyTorch, {name}: {bare:.0f} ms bare, {ratios}")


def report_memory(loops):
    for launches in (50_000, 500_000):
        (result,) = measure((*PROFILE, "--", loops, "tiny", str(launches)))
        print(f"the program's peak memory after {launches:,} launches: {result.peak_mib:.0f} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        loops = f"{scratch}/loops"
        flags = ("-O2", "-g", "-lineinfo", "-arch=native", "-lcuda", "-ldl")
        subprocess.run(["nvcc", PROGRAMS / "loops.cu", "-o", loops, *flags], check=True)
        report_native(loops, runs)
        report_torch(runs)
        report_memory(loops)


if __name__ == "__main__":
    main()
