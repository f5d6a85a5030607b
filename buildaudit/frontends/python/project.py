"""The build that a setup.py describes."""

import ast
import contextlib
import posixpath
import re
from collections.abc import Iterator
from functools import partial

from buildaudit.errors import InputError
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.python import tools
from buildaudit.frontends.python.evaluation import ScriptRun, evaluate_script
from buildaudit.frontends.python.library import PYTHON_FLAGS
from buildaudit.frontends.python.lost_flags import lost_flags
from buildaudit.frontends.python.switches import profiling_switches, run_with_gpu_code
from buildaudit.frontends.python.syntax import last_name, parse_source, read_source
from buildaudit.model.build import Build, Project, Request
from buildaudit.model.place import Location, Skipped, Unknown

_BUILD_NAME = "wheel"
_ASSUMPTIONS = (
    "Python builds are read for Linux with CUDA, a GPU, and current setuptools and torch",
    f"Python's own flags, which setuptools passes to C and C++, are taken to be `{PYTHON_FLAGS}`",
)
_EXTENSION_CALL = re.compile(r"\b((?!Build)\w{0,40}Extension|add_extension|cythonize|set_source)\(")
_NATIVE_CMAKE_MODULE = re.compile(r"(?i)find_package\s*\(\s*(Torch|pybind11|nanobind|Python)")


def read_setup_script(path: str, request: Request) -> Project:
    evaluate = partial(evaluate_script, path, request)
    as_project = partial(project_of_run, request=request)
    runs = [evaluate(())]
    calls = dict(_extension_calls(runs[0]))
    if not runs[0].compiles_cuda and _may_build_more(runs[0], calls):
        runs += filter(None, [run_with_gpu_code(runs[0], evaluate)])
    parts = list(map(as_project, runs))
    project = parts[-1]._replace(
        builds=tuple(build for part in parts for build in part.builds),
        unknowns=tuple(dict.fromkeys(unknown for part in parts for unknown in part.unknowns)),
        switches=tuple(profiling_switches(runs[-1], parts[-1], evaluate, as_project)),
        files=frozenset().union(*(part.files for part in parts)),
    )
    made = {each.location for run in runs for each in run.script.objects}
    return _with_unbuilt(project, {call: name for call, name in calls.items() if call not in made})


def _with_unbuilt(project: Project, calls: dict[Location, str]) -> Project:
    """Every extension that is spelled and not built is accounted for."""
    skipped, unknowns = [], list(project.unknowns)
    for call, name in calls.items():
        if name == "RustExtension":
            skipped.append(Skipped(call, "this Rust extension is audited with its Cargo.toml"))
        elif project.builds and name.endswith("Extension"):
            reason = (
                "this extension is not built on Linux with CUDA, or needs a switch: see `--env`"
            )
            skipped.append(Skipped(call, reason))
        elif not project.builds and not unknowns:
            unknowns.append(Unknown(call, "how this extension is built could not be followed"))
    return project._replace(skipped=tuple(skipped), unknowns=tuple(unknowns))


def project_of_run(run: ScriptRun, request: Request) -> Project:
    """Its one build, if it has any, with the CMake projects that it configures."""
    script, path = run.script, run.script.main.path
    configured = [tools.read_cmake(command, path, request) for command in run.cmake_commands[:4]]
    cmake = list({project.root: project for project in configured if project}.values())
    inner = [build for project in cmake for build in project.builds]
    build = Build(
        " ".join((_BUILD_NAME, *run.settings[:1])),
        Location(path),
        (*(command for each in inner for command in each.commands), *run.commands),
        default=not run.settings,
        build_type=inner[0].build_type if inner else "",
        settings=run.settings,
        lost=(*lost_flags(script, run.commands), *(flag for each in inner for flag in each.lost)),
        unknown_flag_sources=tuple(u for each in inner for u in each.unknown_flag_sources),
        forced=not request.env and not request.defines,
    )
    unknowns = [*script.library.unknowns, *(u for project in cmake for u in project.unknowns)]
    files = {each.path for each in script.modules.values() if each.was_run}
    if not cmake and not run.compiles_cuda:
        unread = (*tools.unread_tools(script.library.processes), *_unfollowed_cuda(run, files))
        unknowns += unread[:1]
    return Project(
        path,
        "setuptools",
        (build,) if build.commands else (),
        tuple(unknowns),
        (*_ASSUMPTIONS[: 2 if run.commands else 1], *(a for p in cmake for a in p.assumptions)),
        files=frozenset(files.union(*(project.files for project in cmake))),
        secondary=tuple(_secondary_cmake(run, cmake)),
    )


def _unfollowed_cuda(run: ScriptRun, files: set[str]) -> Iterator[Unknown]:
    """Sources that are not known are taken for C or C++, which is wrong if some are CUDA."""
    if any(word.text.startswith("<sources>") for each in run.commands for word in each.words):
        for path in sorted(files):
            text = filesystem.read_text(path)
            if named := re.search(r"""\.cu["']""", text):
                place = Location(path, text.count("\n", 0, named.start()) + 1)
                reason = "how the `.cu` files are compiled could not be followed"
                yield Unknown(place, f"{reason}; `buildaudit build --observe` audits what runs")


def _extension_calls(run: ScriptRun) -> Iterator[tuple[Location, str]]:
    """Where the script, or a module that it imports, spells an extension."""
    for path in filter(filesystem.is_file, run.script.modules):
        with contextlib.suppress(InputError):  # a module that was not needed
            text = read_source(path)
            for node in ast.walk(parse_source(text, path)) if _EXTENSION_CALL.search(text) else ():
                if isinstance(node, ast.Call) and _EXTENSION_CALL.match(f"{last_name(node)}("):
                    yield Location(path, node.lineno), last_name(node)


def _may_build_more(run: ScriptRun, calls: dict[Location, str]) -> bool:
    if not run.commands and not run.cmake_commands:
        return bool(calls)
    paths = {run.script.main.path, *(call.path for call in calls)}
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
            yield Skipped(Location(beside), f"pip builds with {name}, and never uses it")
