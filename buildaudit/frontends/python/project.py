"""The build that a setup.py describes."""

import ast
import posixpath
import re
from collections.abc import Iterator
from functools import partial

from buildaudit.frontends.common import filesystem
from buildaudit.frontends.python import tools
from buildaudit.frontends.python.commands import lost_flags
from buildaudit.frontends.python.evaluation import ScriptRun, evaluate_script
from buildaudit.frontends.python.library import PYTHON_FLAGS
from buildaudit.frontends.python.switches import profiling_switches, run_with_gpu_code
from buildaudit.frontends.python.syntax import last_name, parse_source, read_source
from buildaudit.model.build import Build, Project, Request
from buildaudit.model.place import Location, Skipped, Unknown

BUILD_NAME = "wheel"

_ASSUMPTIONS = (
    "Python builds are read for Linux with CUDA, a GPU, and current setuptools and torch",
    f"Python's own flags, which setuptools passes to C and C++, are taken to be `{PYTHON_FLAGS}`",
)
_EXTENSION_CALL = re.compile(r"(?!Build|Rust)\w*Extension|add_extension|cythonize|set_source")
_NATIVE_CMAKE_MODULE = re.compile(r"(?i)find_package\s*\(\s*(Torch|pybind11|nanobind|Python)")


def read_setup_script(path: str, request: Request) -> Project:
    evaluate = partial(evaluate_script, path, request)
    runs = [evaluate(())]
    calls = list(_extension_calls(runs[0]))
    if not runs[0].compiles_cuda and _may_build_more(runs[0], calls):
        runs += filter(None, [run_with_gpu_code(runs[0], evaluate)])
    as_project = partial(project_of_run, request=request)
    parts = list(map(as_project, runs))
    builds = tuple(build for part in parts for build in part.builds)
    made = {each.location for run in runs for each in run.script.objects}
    not_made = [call for call, name in calls if call not in made and name.endswith("Extension")]
    unknowns = [unknown for part in parts for unknown in part.unknowns]
    if not builds and not unknowns:
        reason = "how this extension comes to be built could not be followed"
        unknowns += [Unknown(call, reason) for call, _ in calls[:1]]
    reason = "this extension is not built on Linux with CUDA, or needs a switch: see `--env`"
    return parts[-1]._replace(
        builds=builds,
        unknowns=tuple(dict.fromkeys(unknowns)),
        switches=tuple(profiling_switches(runs[-1], parts[-1], evaluate, as_project)),
        files=frozenset().union(*(part.files for part in parts)),
        skipped=tuple(Skipped(call, reason) for call in not_made if builds),
    )


def project_of_run(run: ScriptRun, request: Request) -> Project:
    """Its one build, if it has any, with the CMake projects that it configures."""
    script, path = run.script, run.script.main.path
    configured = [tools.read_cmake(command, path, request) for command in run.cmake_commands[:4]]
    cmake = list({project.root: project for project in configured if project}.values())
    inner = [build for project in cmake for build in project.builds]
    build = Build(
        " ".join((BUILD_NAME, *run.settings[:1])),
        Location(path),
        (*(command for each in inner for command in each.commands), *run.commands),
        default=not run.settings,
        build_type=inner[0].build_type if inner else "",
        settings=run.settings,
        lost=(*lost_flags(script, run.commands), *(flag for each in inner for flag in each.lost))
        if run.commands
        else tuple(flag for each in inner for flag in each.lost),
        unknown_flag_sources=tuple(u for each in inner for u in each.unknown_flag_sources),
        forced=not request.env and not request.defines,
    )
    unknowns = [*script.library.unknowns, *(u for project in cmake for u in project.unknowns)]
    if not cmake and not run.compiles_cuda:
        unknowns += list(tools.unread_tools(script.library.processes))[:1]
    files = {each.path for each in script.modules.values() if each.was_run}
    return Project(
        path,
        "setuptools",
        (build,) if build.commands else (),
        tuple(unknowns),
        (*_ASSUMPTIONS[: 2 if run.commands else 1], *(a for p in cmake for a in p.assumptions)),
        files=frozenset(files.union(*(project.files for project in cmake))),
        secondary=tuple(_secondary_cmake(run, cmake)),
    )


def _extension_calls(run: ScriptRun) -> Iterator[tuple[Location, str]]:
    """Where the script spells an extension, whether or not it gets there."""
    path = run.script.main.path
    for node in ast.walk(parse_source(read_source(path), path)):
        if isinstance(node, ast.Call) and _EXTENSION_CALL.fullmatch(name := last_name(node)):
            yield Location(path, node.lineno), name


def _may_build_more(run: ScriptRun, calls: list[tuple[Location, str]]) -> bool:
    if not run.commands and not run.cmake_commands:
        return bool(calls)
    paths = (each.path for each in run.script.modules.values() if each.was_run)
    return any(re.search(r"CUDAExtension|\.cu\b", read_source(path)) for path in paths)


def _secondary_cmake(run: ScriptRun, configured: list[Project]) -> Iterator[Skipped]:
    """A CMakeLists.txt that only builds this Python package is no second product."""
    name = posixpath.basename(run.script.main.path)
    for project in configured:
        text = filesystem.read_text(project.root)
        commands = [command for build in project.builds for command in build.commands]
        misses_cuda = "CUDA" in text and not any(c.language == "CUDA" for c in commands)
        if _NATIVE_CMAKE_MODULE.search(text) and commands and not misses_cuda:
            yield Skipped(Location(project.root), f"{name} configures it with options of its own")
    beside = posixpath.join(posixpath.dirname(run.script.main.path), "CMakeLists.txt")
    if run.commands and not run.cmake_commands and filesystem.is_file(beside):
        text = filesystem.read_text(beside)
        if _NATIVE_CMAKE_MODULE.search(text) and not re.search(r"(?im)^\s*install\s*\(", text):
            yield Skipped(
                Location(beside), f"pip builds the package with {name}, and never uses it"
            )
