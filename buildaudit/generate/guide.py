"""The section of the project's contributor guide that says which build is for what."""

import os
import re
import shlex
from collections.abc import Sequence

from buildaudit.errors import InputError
from buildaudit.generate.draft import Draft, TextFile
from buildaudit.generate.stamp import may_replace, stamp_of
from buildaudit.model.generation import ProfilingBuild
from buildaudit.wording import printable

_PLACES = ("", ".github", "docs")  # where GitHub looks for the guide
_MARKER = re.compile(r"^<!-- buildaudit:(begin|end)\b.*-->(?=[ \t\r]*$)", re.MULTILINE)

_WHY = """\
The profiling build is the release build plus line tables, `-lineinfo`, frame pointers and a
build-id, without stripping and without `-G`. It takes its flags from the release build as it runs,
so the two cannot drift apart. A release build leaves a profiler with bare addresses, and a debug
build has it measure code that never ships."""
_WHY_SPLIT = """\
What ships is that same build with its symbols moved into debug files. Keep those with each
release: they give names and lines to profiles and crashes of the very binaries that users run."""
_UNCHANGED = "That is the release build, which none of this changes."
_IN_PLACE = """\
`buildaudit build` builds where the command always does. Clean the build before you make a release,
or that would reuse the profiling objects."""
_PYTHON_HINTS = """\
From Python 3.12, `-X perf` shows Python's functions among the callers. Give `ncu` a kernel's name,
as in `-k regex:NAME`, to skip the kernels of the libraries that the script also uses."""


def add(draft: Draft) -> None:
    file = TextFile(_guide_path(draft.directory))
    fresh = "\n" + _section(draft.builds) + "\n"
    marked = f"<!-- buildaudit:begin {stamp_of(fresh)} -->{fresh}<!-- buildaudit:end -->"
    markers = list(_MARKER.finditer(file.text))
    if not markers:
        title = "# Contributing\n\n" if file.data is None else ""
        draft.edit(file, file.with_paragraph(f"{title}{marked}\n"))
        return
    if [marker[1] for marker in markers] != ["begin", "end"]:
        line = file.text.count("\n", 0, markers[-1].start()) + 1
        raise InputError(
            file.path, "needs one buildaudit:begin and one buildaudit:end after it", line
        )
    begin, end = markers
    current = file.text[begin.end() : end.start()]
    what = "the profiling section"
    if not current.strip() or may_replace(draft, file.path, what, begin[0], current, fresh):
        marked = marked.replace("\n", file.newline)
        draft.edit(file, file.text[: begin.start()] + marked + file.text[end.end() :])


def _guide_path(directory: str) -> str:
    for place in _PLACES:
        folder = os.path.join(directory, place)
        for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
            if name.lower() == "contributing.md":
                return os.path.join(folder, name)
    return os.path.join(directory, "CONTRIBUTING.md")


def _section(builds: Sequence[ProfilingBuild]) -> str:
    wheels = [build.wheel_command for build in builds if build.wheel_command]
    paragraphs = [
        "## Profiling and shipping",
        "For profiling, build this:",
        _code([_with_directory(build.command, build.directory) for build in builds]),
        _WHY,
        "For shipping, build this:",
        _code([_shipping(build) for build in builds]),
        _shipping_remark(builds),
        *_how_to_profile(builds),
        *(["For a wheel that can be profiled:", _code(wheels)] if wheels else []),
    ]
    return "\n\n".join(paragraphs)


def _with_directory(command: str, directory: str) -> str:
    return f"{command}  # into {directory}/" if directory else command


def _shipping_remark(builds: Sequence[ProfilingBuild]) -> str:
    if any(build.split_command for build in builds):
        return _WHY_SPLIT
    return _UNCHANGED if all(build.directory for build in builds) else _IN_PLACE


def _how_to_profile(builds: Sequence[ProfilingBuild]) -> list[str]:
    is_extension = any(build.system == "python" or build.wheel_command for build in builds)
    program = next((shlex.quote(build.program) for build in builds if build.program), "")
    gpu_program = next((shlex.quote(b.gpu_program) for b in builds if b.gpu_program), "")
    if is_extension and not program:
        commands = [*_cpu_commands("python -X perf SCRIPT.py"), *_gpu_commands("python SCRIPT.py")]
        return ["To profile a script that uses the extension:", _code(commands), _PYTHON_HINTS]
    commands = _cpu_commands(program or "PROGRAM")
    if gpu_program:
        return ["To profile:", _code([*commands, *_gpu_commands(gpu_program)])]
    gpu_commands = _code(_gpu_commands("PROGRAM"))
    return ["To profile:", _code(commands), "For a program that has GPU code:", gpu_commands]


def _cpu_commands(program: str) -> list[str]:
    return [
        f"perf record -g --user-callchains -o perf.data -- {program}",
        "perf report -i perf.data  # CPU functions and their callers",
    ]


def _gpu_commands(program: str) -> list[str]:
    return [
        f"buildaudit profile -- {program}  # what limits each kernel, and its line",
        f"nsys profile --backtrace fp -o timeline {program}  # CPU and GPU timeline",
        f"ncu --set full --import-source yes -c 5 -o kernels {program}  # GPU lines",
    ]


def _shipping(build: ProfilingBuild) -> str:
    if build.split_command:
        return f"{build.split_command}  # into {build.directory}/ship/; needs buildaudit"
    return build.release_command


def _code(commands: Sequence[str]) -> str:
    return "\n".join(["```sh", *map(printable, commands), "```"])
