"""Reads a build directory that CMake configured for make or for Ninja."""

import posixpath
import re

from buildaudit.flags.programs import program_named
from buildaudit.frontends.build_dir import makefiles, ninja_steps
from buildaudit.frontends.build_dir.arguments import is_windows_path
from buildaudit.frontends.build_dir.cache import Cache, read_cache
from buildaudit.frontends.build_dir.cmake_origins import CMakeTracer
from buildaudit.frontends.build_dir.cmake_steps import StepExpander
from buildaudit.frontends.build_dir.directories import skipped_targets, source_directory, unread
from buildaudit.frontends.build_dir.ninja import NinjaFile
from buildaudit.frontends.build_dir.origins import placed
from buildaudit.frontends.build_dir.steps import StepReader
from buildaudit.frontends.cmake.toolchain import configuration_name
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Build, Command, Family, Project, Request
from buildaudit.model.place import Location
from buildaudit.roles import role_of_name

_MULTI_CONFIG = "Ninja Multi-Config"
_ENTRY_FILES = {"Unix Makefiles": makefiles.TOP_MAKEFILE, "Ninja": "build.ninja"}
_FAMILIES: dict[str, Family] = {"GNU": "gcc", "Clang": "clang", "NVIDIA": "nvcc"}


def read_cmake_directory(directory: str, request: Request) -> Project:
    cache = read_cache(directory)
    generator = cache.value("CMAKE_GENERATOR")
    recorded = cache.value("CMAKE_CACHEFILE_DIR")
    entry_files = _entry_files(directory, cache)
    if generator not in (*_ENTRY_FILES, _MULTI_CONFIG, "") or is_windows_path(recorded):
        where = " on Windows" if is_windows_path(recorded) else ""
        return unread(cache.path, "cmake", f"builds for {generator}{where} are not read", request)
    if not entry_files:
        return unread(cache.path, "cmake", "CMake did not finish configuring this build", request)
    source = source_directory(directory, recorded, cache.value("CMAKE_HOME_DIRECTORY"))
    reader = StepReader(directory, recorded, request.env)
    expander = StepExpander(reader, directory, request.env)
    families = _wrapper_families(directory, cache)
    name = posixpath.basename(directory)
    default = cache.value("CMAKE_DEFAULT_BUILD_TYPE") or next(iter(entry_files))
    builds = []
    files = [cache.path]
    left_out: list[str] = []
    for configuration, entry_file in entry_files.items():
        if entry_file.endswith(".ninja"):
            manifest = NinjaFile(entry_file)
            files += manifest.files
            steps, left_out = ninja_steps.default_steps(manifest)
        else:
            steps, left_out = makefiles.default_steps(directory, files)
        commands = [inner for outer in reader.commands(steps) for inner in expander.expand(outer)]
        commands += expander.installing(configuration, cache.value("CMAKE_INSTALL_PREFIX"))
        tracer = CMakeTracer(cache, configuration)
        forced = False
        if source:
            tracer.evaluate(source, request.env)
        if role_of_name(configuration) == "debug" and generator != _MULTI_CONFIG:
            forced = configuration.upper() != cache.value("CMAKE_BUILD_TYPE").upper()
            forced = forced or bool(source and tracer.is_default_type(source, request.env))
        if source == directory:  # built among its sources, whose name says nothing about a build
            name = configuration or "default"
        builds.append(
            Build(
                configuration_name(name, configuration) if generator == _MULTI_CONFIG else name,
                Location(cache.path),
                placed((_with_family(command, families) for command in commands), tracer.traced),
                default=generator != _MULTI_CONFIG or configuration == default,
                build_type=configuration,
                lost=tracer.lost,
                forced=forced,
            )
        )
    return Project(
        directory,
        "cmake",
        tuple(builds),
        tuple(expander.diagnostics.unknowns.values()),
        skipped=skipped_targets(cache.path, left_out),
        files=frozenset({*files, *expander.diagnostics.files}),
        referenced_files=_generated_roots(directory, expander.diagnostics.files),
    )


def _generated_roots(directory: str, scripts: set[str]) -> frozenset[str]:
    """Generated files that a walk would take for projects. Each folder has an install script."""
    folders = {posixpath.dirname(path) for path in scripts if path.endswith("/cmake_install.cmake")}
    generated = (posixpath.join(folder, "Makefile") for folder in folders)
    database = posixpath.join(directory, "compile_commands.json")
    is_make = filesystem.is_file(posixpath.join(directory, makefiles.TOP_MAKEFILE))
    return frozenset([database, *(generated if is_make else ())])


def _entry_files(directory: str, cache: Cache) -> dict[str, str]:
    """For each configuration that was generated, the file that its build starts from."""
    generator = cache.value("CMAKE_GENERATOR")
    if generator == _MULTI_CONFIG:  # a project may set its own list, which the cache never sees
        found = (
            re.fullmatch(r"build-(.+)\.ninja", name) for name in filesystem.list_dir(directory)
        )
        names = {match[1]: match[0] for match in found if match}
    else:
        names = {_build_type(directory, cache): _ENTRY_FILES.get(generator, "")}
    paths = {
        configuration: posixpath.join(directory, name) for configuration, name in names.items()
    }
    return {
        configuration: path for configuration, path in paths.items() if filesystem.is_file(path)
    }


def _build_type(directory: str, cache: Cache) -> str:
    """A plain `set(CMAKE_BUILD_TYPE ...)` beats the cache, and shows in the install script."""
    path = posixpath.join(directory, "cmake_install.cmake")
    script = filesystem.read_text(path) if filesystem.is_file(path) else ""
    match = re.search(r'set\(CMAKE_INSTALL_CONFIG_NAME "([^"]*)"\)', script)
    return match[1] if match else cache.value("CMAKE_BUILD_TYPE")


def _wrapper_families(directory: str, cache: Cache) -> dict[str, Family]:
    """What CMake found behind compilers with names of their own, such as a cluster's wrappers."""
    version = ".".join(
        cache.value(f"CMAKE_CACHE_{part}_VERSION") for part in ("MAJOR", "MINOR", "PATCH")
    )
    families = {}
    for language in ("C", "CXX", "CUDA", "HIP", "Fortran"):
        path = posixpath.join(directory, "CMakeFiles", version, f"CMake{language}Compiler.cmake")
        text = filesystem.read_text(path) if filesystem.is_file(path) else ""
        facts = dict(re.findall(rf'set\(CMAKE_{language}_(COMPILER(?:_ID)?) "(.*)"\)', text))
        compiler, family = facts.get("COMPILER", ""), _FAMILIES.get(facts.get("COMPILER_ID", ""))
        if family and program_named(compiler) == "unknown":
            families[compiler] = family
    return families


def _with_family(command: Command, families: dict[str, Family]) -> Command:
    for index, word in enumerate(command.words[:2] if families else ()):
        if word.text in families and (
            not index or program_named(command.words[0].text) == "launcher"
        ):
            return command._replace(words=command.words[index:], family=families[word.text])
    return command
