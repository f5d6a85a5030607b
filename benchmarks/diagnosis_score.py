"""Scores `diagnose` on sample_projects/planted-causes, as its record.sh recorded it.

Usage: python -m benchmarks.diagnosis_score DIRECTORY...
"""

import argparse
import re
import statistics
from pathlib import Path
from typing import NamedTuple

from buildaudit.diagnose.run import diagnose
from buildaudit.profilers.ncu_import import function_name
from buildaudit.wording import table

SAMPLE = Path(__file__).resolve().parent.parent / "sample_projects" / "planted-causes"
# Their fixes do less work, which a bound for the same work does not cover.
LESS_WORK = ("memory-bandwidth", "compute")


class PlantedCause(NamedTuple):
    limiter: str
    file: str
    lines: set


def planted_causes():
    """By kernel, from the marks in the sources."""
    causes = {}
    for path in sorted(SAMPLE.glob("kernels/*.cu")):
        for number, line in enumerate(path.read_text().split("\n"), 1):
            if start := re.match(r"__global__ void (?:__launch_bounds__\(.*?\) )?(\w+)", line):
                kernel = start[1]
            if mark := re.search(r"// cause: (\S+)", line):
                causes.setdefault(kernel, PlantedCause(mark[1], path.name, set())).lines.add(number)
    return causes


def measured_speedups(directory):
    def times(version):
        rows = (line.split(",") for line in (directory / f"{version}.times").read_text().split())
        return {name: float(nanoseconds) for name, nanoseconds in rows}

    fixed = times("fixed")
    return {name: planted / fixed[name] for name, planted in times("planted").items()}


def score(directory):
    causes, speedups = planted_causes(), measured_speedups(directory)
    rows, limiters, lines, errors = [], 0, 0, []
    kernels = diagnose([str(directory / "planted.ncu-rep")], link=False).kernels
    for kernel in sorted(kernels, key=lambda each: causes[function_name(each.name)].limiter):
        name = function_name(kernel.name)
        cause, line = causes[name], kernel.place and kernel.place.line
        limiters += kernel.limiter == cause.limiter
        lines += line in cause.lines
        if cause.limiter not in LESS_WORK and kernel.max_speedup:
            errors.append(kernel.max_speedup / speedups[name])
        named = "right" if kernel.limiter == cause.limiter else str(kernel.limiter)
        placed = "right" if line in cause.lines else str(line)
        rows.append(
            (name, cause.limiter, named, placed, str(kernel.max_speedup), f"{speedups[name]:.2f}")
        )
    print(table(("kernel", "planted", "limiter", "line", "bound", "measured"), rows, right=(4, 5)))
    print(f"\n{directory}: {limiters} limiters and {lines} lines of {len(rows)} are right.")
    print(
        f"{sum(error >= 1 for error in errors)} of {len(errors)} bounds hold. Bound over measured "
        f"gain: median {statistics.median(errors):.2f}, {min(errors):.2f} to {max(errors):.1f}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    for directory in parser.parse_args().directories:
        score(directory)


if __name__ == "__main__":
    main()
