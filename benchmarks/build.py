"""Times a build under `buildaudit build` beside the bare build.

    python -m benchmarks.build [--runs N] [--project DIR --command COMMAND]

Line tables cost the compiler time of their own, so the profiling build is also compared with the
same flags given by hand. Without --project it writes a CMake project of 12 C++ files. With it,
COMMAND must take its flags from CFLAGS and CXXFLAGS, and runs in a fresh copy of DIR each time.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from benchmarks.measure import BUILDAUDIT, time_together

FILES = 12
FLAGS = "-g1 -fno-omit-frame-pointer"
CMAKE_BUILD = "cmake -B b -DCMAKE_BUILD_TYPE=Release && cmake --build b"
CMAKELISTS = """\
cmake_minimum_required(VERSION 3.20)
project(words CXX)
file(GLOB sources *.cpp)
add_executable(words ${sources})
"""
SOURCE = """\
#include <algorithm>
#include <map>
#include <string>
#include <vector>
std::vector<std::string> commonest{n}(std::vector<std::string> words) {{
  std::map<std::string, int> counts;
  for (const auto& word : words) counts[word] += {n};
  std::sort(words.begin(), words.end(), [&](auto& a, auto& b) {{ return counts[a] > counts[b]; }});
  return words;
}}
"""


def write_project(directory: Path) -> Path:
    directory.mkdir()
    (directory / "CMakeLists.txt").write_text(CMAKELISTS)
    (directory / "main.cpp").write_text("int main() {}\n")
    for number in range(1, FILES):
        (directory / f"part{number}.cpp").write_text(SOURCE.format(n=number))
    return directory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--project", type=lambda text: Path(text).resolve())
    parser.add_argument("--command", default=CMAKE_BUILD)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project = options.project or write_project(Path(scratch, "project"))
        copy = Path(scratch, "copy")

        def start_afresh() -> None:
            os.chdir(scratch)
            shutil.rmtree(copy, ignore_errors=True)
            os.chdir(shutil.copytree(project, copy, symlinks=True))

        shell = ["sh", "-ec", f"{options.command} || exit 2"]
        commands = {
            "bare": shell,
            "build --observe": [BUILDAUDIT, "build", "--observe", "--", *shell],
            "flags by hand": ["env", f"CFLAGS={FLAGS}", f"CXXFLAGS={FLAGS}", *shell],
            "build": [BUILDAUDIT, "build", "--", *shell],
        }
        timings = time_together(commands, options.runs, start_afresh)
    for name, timing in timings.items():
        print(f"{name:16} {timing.seconds:7.2f} s {timing.cpu_seconds:7.2f} s of CPU")
    for name, base in (("build --observe", "bare"), ("build", "flags by hand"), ("build", "bare")):
        print(f"{name} / {base}: {timings[name].cpu_seconds / timings[base].cpu_seconds:.3f} (CPU)")


if __name__ == "__main__":
    main()
