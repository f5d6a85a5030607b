"""How fast `check` reads source trees: python -m benchmarks.sources [PROJECT_DIRECTORY...].

Times are ratios to `python -c "import click"`, the least that any click program can take.
"""

import argparse
import json
import pathlib
import shlex
import sys
import tempfile

from benchmarks.measure import BUILDAUDIT, time_together

SMALL_PROJECTS = sorted(pathlib.Path(__file__).parent.parent.glob("sample_projects/*/"))


def cmake_tree(root, size):
    lines = ["cmake_minimum_required(VERSION 3.25)", "project(p C)"]
    for number in range(size):
        lines.append(f"add_subdirectory(d{number})")
        (root / f"d{number}").mkdir()
        (root / f"d{number}/CMakeLists.txt").write_text(
            f"add_executable(t{number} a.c b.c)\n"
            f"target_compile_options(t{number} PRIVATE -DN={number})\n"
        )
    (root / "CMakeLists.txt").write_text("\n".join(lines))


def make_tree(root, size):
    for number in range(size):
        (root / f"d{number}").mkdir()
        (root / f"d{number}/a.c").touch()
        (root / f"d{number}/Makefile").write_text("CFLAGS = -O2\napp: a.o\n\t$(CC) $^ -o $@\n")
    recipe = "".join(f"\t$(MAKE) -C d{number}\n" for number in range(size))
    (root / "Makefile").write_text(f"all:\n{recipe}")


def database(root, size):
    entries = [
        {
            "directory": str(root),
            "file": f"s{number}.cpp",
            "command": f"g++ -DT={number // 50} -Ia -Ib -O3 -Wall -o s{number}.o -c s{number}.cpp",
        }
        for number in range(size * 20)
    ]
    (root / "compile_commands.json").write_text(json.dumps(entries, indent=2))


def check(path):
    return [BUILDAUDIT, "check", str(path)]


def against_click(projects, cached, runs):
    commands = {
        "click": [sys.executable, "-c", "import click"],
        "--version": [BUILDAUDIT, "--version"],
    }
    commands |= {path.name: check(path) for path in projects}
    commands |= {f"{path.name} --cache": [*check(path), "--cache"] for path in cached}
    timings = time_together(commands, runs)
    unit = timings.pop("click").seconds
    print(f"import click: {unit * 1000:.0f} ms")
    for name, timing in timings.items():
        print(f"{name:40} {timing.seconds * 1000:6.0f} ms {timing.seconds / unit:5.1f}x")


def scaling(runs):
    for write in (cmake_tree, make_tree, database):
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
            write(pathlib.Path(small), 200)
            write(pathlib.Path(large), 2000)
            timings = time_together({"small": check(small), "large": check(large)}, runs)
        ratio = timings["large"].seconds / timings["small"].seconds
        print(f"{write.__name__}, ten times larger: {ratio:.1f}x")


def against_configure(project, runs):
    ours = {"the whole tree": check(project), "its CMake build": check(project / "CMakeLists.txt")}
    with tempfile.TemporaryDirectory() as build:
        source = shlex.quote(str(project))
        configure = f"rm -rf {build}/b && cmake -S {source} -B {build}/b || exit 2"
        timings = time_together({**ours, "cmake": ["sh", "-c", configure]}, runs)
    theirs = timings.pop("cmake").seconds
    for name, timing in timings.items():
        print(f"{project.name}, {name}: cmake takes {theirs / timing.seconds:.1f}x as long")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", type=pathlib.Path)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--configure", type=pathlib.Path, help="also time cmake on this project")
    arguments = parser.parse_args()
    against_click([*SMALL_PROJECTS, *arguments.projects], arguments.projects, arguments.runs)
    scaling(min(arguments.runs, 3))
    if arguments.configure:
        against_configure(arguments.configure, min(arguments.runs, 3))


if __name__ == "__main__":
    main()
