"""The compilers and build systems that a script starts by itself, CMake above all."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from buildaudit.flags.programs import base_name
from buildaudit.frontends.common import filesystem, traced_string
from buildaudit.frontends.python.commands import environment_words, pieces_under, words_of
from buildaudit.frontends.python.library import Process, is_build_tool
from buildaudit.frontends.python.paths import ScriptPaths
from buildaudit.frontends.python.values import flattened, unknown_within
from buildaudit.model.build import Command, Project, Request, Word
from buildaudit.model.place import Unknown

_CMAKE_MODES = {"--build", "--install", "-E", "-P", "--version", "--help", "--target"}
_CMAKE_OPTIONS_WITH_VALUE = {"-B", "-G", "-A", "-T", "-C", "-D", "-U", "--preset"}
_COMPILERS = re.compile(r"nvcc|gcc|g\+\+|c\+\+|cc|clang(\+\+)?|strip")


def tool_commands(processes: Sequence[Process], paths: ScriptPaths) -> list[Command]:
    """The command lines, with those of a shell's text taken apart."""
    commands = []
    for process in processes:
        if process.extension:
            continue
        is_known = not unknown_within(process.directory)
        directory = paths.on_disk(process.directory) if is_known else paths.top
        target = posixpath.basename(process.location.path)
        if isinstance(process.arguments, str):
            from buildaudit.frontends.shell.script import read_script

            pieces = pieces_under(process.arguments, process.assumed)
            found = read_script(pieces, directory, process.location, target, {})
        else:
            words = tuple(words_of(process.arguments, process.assumed))
            found = [Command(words, directory, process.location, target)] if words else []
        names = [name for name, value in process.env.items() if isinstance(value, str)]
        environment = tuple((name, environment_words(process, name)) for name in names)
        commands += [
            command._replace(
                environment=environment,
                prepend_flags=environment_words(process, "NVCC_PREPEND_FLAGS"),
                append_flags=environment_words(process, "NVCC_APPEND_FLAGS"),
            )
            for command in found
        ]
    return commands


def is_compiler(command: Command) -> bool:
    """Feature probes compile too, but only nvcc, `-shared` and `strip` make what ships."""
    program = base_name(command.words[0].text)
    if not _COMPILERS.fullmatch(program):
        return False
    texts = {word.text for word in command.words}
    return (
        program == "strip"
        or bool(texts & {"-shared", "--shared", "-lib", "-fatbin", "-cubin", "-ptx", "-dc"})
        or (program == "nvcc" and "-c" in texts)
    )


def configures_cmake(command: Command) -> bool:
    texts = [word.text for word in command.words]
    defines_cmake_variable = any(text.startswith("-DCMAKE_") for text in texts)
    is_cmake = base_name(texts[0]) in ("cmake", "cmake3") or defines_cmake_variable
    return is_cmake and len(texts) > 1 and not _CMAKE_MODES.intersection(texts)


def unread_tools(processes: Sequence[Process]) -> Iterator[Unknown]:
    for process in filter(is_build_tool, processes):
        words = [word for word in flattened(process.arguments) if isinstance(word, str)]
        shown = " ".join(" ".join(words).split()[:2])
        reason = f"the script builds with `{shown}`, which is not followed from here"
        yield Unknown(
            process.location, f"{reason}; `buildaudit build --observe` audits what it runs"
        )


def read_cmake(command: Command, script: str, request: Request) -> Project | None:
    """The CMake build that `command` configures, or None if its sources cannot be found."""
    from buildaudit.frontends.cmake.project import configure

    cmakelists = _cmakelists(command, posixpath.dirname(script))
    if not cmakelists:
        return None
    defines: dict[str, str] = {}
    unknowns = []
    for before, word in zip(command.words, command.words[1:], strict=False):
        name, equals, value = word.text.removeprefix("-D").partition("=")
        if equals and (word.text.startswith("-D") or before.text == "-D"):
            name = name.partition(":")[0]
            if name != "CMAKE_BUILD_TYPE":
                defines[name] = traced_string.from_pieces([word._replace(text=value)])
            elif word.unknown:
                unknowns.append(Unknown(command.location, "the build type is not known"))
            elif not (word.unresolved_condition and value == "Debug"):
                defines[name] = value
        elif word.unknown and word.unknown.could_supply_flags and word.text == "{unknown}":
            unknowns.append(word.unknown)
    env = {name: _joined(words) for name, words in command.environment}
    project = configure(
        cmakelists,
        request._replace(defines={**defines, **request.defines}, env=env, preset=None),
        posixpath.join(posixpath.dirname(script), "build", "temp"),
    )
    builds = (
        build._replace(unknown_flag_sources=(*build.unknown_flag_sources, *unknowns))
        for build in project.builds
    )
    return project._replace(builds=tuple(builds))


def _joined(words: Sequence[Word]) -> str:
    return traced_string.join([traced_string.from_pieces([word]) for word in words], " ")


def _cmakelists(command: Command, script_directory: str) -> str | None:
    """The one that the command names or, if that is not known, the one beside the script."""
    named = []
    for before, word in zip(command.words, command.words[1:], strict=False):
        if before.text not in _CMAKE_OPTIONS_WITH_VALUE and not word.unknown:
            named.append(posixpath.join(command.directory, word.text.removeprefix("-S")))
    for directory in (*named, script_directory):
        path = posixpath.normpath(posixpath.join(directory, "CMakeLists.txt"))
        if filesystem.is_file(path):
            return path
    return None
