"""From a command's words to the steps that it takes."""

import re
from collections.abc import Callable, Sequence
from typing import cast

from buildaudit.flags import file_tools
from buildaudit.flags.compiler import (
    read_compilation,
    read_link,
    read_rustc,
    resolve,
    source_language,
)
from buildaudit.flags.drivers import driver_of
from buildaudit.flags.programs import (
    COMPILERS,
    Launched,
    ProgramKind,
    base_name,
    find_program,
    is_windows_nvcc,
)
from buildaudit.flags.routing import route
from buildaudit.flags.steps import FileChange, Opaque, Profiling, Step
from buildaudit.model.build import Command, Family, Word
from buildaudit.model.place import Unknown

_FILE_TOOLS: dict[ProgramKind, Callable[[Launched, Command], list[FileChange]]] = {
    "strip": file_tools.read_strip,
    "objcopy": file_tools.read_objcopy,
    "install": file_tools.read_install,
    "copy": file_tools.read_copy,
    "splitter": file_tools.read_splitter,
    "cmake": file_tools.read_cmake,
}
# These profilers do other things too: only the named subcommands take a profile.
_PROFILING_SUBCOMMANDS = {"perf": {"record"}, "nsys": {"profile", "launch", "nvprof"}}
_NOT_LINUX = r"^(?:wasm|bpf)|windows|mingw|none-e(?:abi|lf)"  # in a target triple
_NOT_PROFILING = {"-i", "--import", "--version", "--help"}


def interpret(command: Command) -> Sequence[Step]:
    if not command.words:
        return ()
    launched = find_program(command)
    program = launched.program
    if program == "cmake" and [word.text for word in launched.arguments[:2]] == ["-E", "chdir"]:
        directory = resolve(command, launched.arguments[2].text) if launched.arguments[2:] else ""
        return interpret(command._replace(words=launched.arguments[3:], directory=directory))
    if program in _FILE_TOOLS:
        return _FILE_TOOLS[program](launched, command)
    if program == "profiler":
        return _profiling(launched, command)
    if program == "inert":
        return ()
    if program == "linker":
        step = read_link(launched, command)
        return [step] if step else ()
    if (
        program in COMPILERS
        and program not in ("msvc", "other-compiler")
        and command.family != "msvc"
    ):
        return _compilation(_wrapped(launched, command), command)
    return [Opaque(command, _files(launched, command), _unaudited(launched, command))]


def _compilation(launched: Launched, command: Command) -> Sequence[Step]:
    driver = driver_of(command.family or cast(Family, launched.program), launched.word.text)
    options = route(driver, launched.arguments, command)
    for option in options.driver:
        if option.meaning == "msvc-mode":
            return [Opaque(command, (), _msvc(command))]
        if option.meaning == "target" and re.search(_NOT_LINUX, option.value):
            reason = f"code for {option.value} is not audited"
            return [Opaque(command, (), Unknown(option.place or command.location, reason, False))]
    read = read_rustc if driver.family == "rustc" else read_compilation
    step = read(driver, launched, options, command)
    if step and is_windows_nvcc(launched):
        return [step, Opaque(command, (), _msvc(command))]
    return [step] if step else ()


def _files(launched: Launched, command: Command) -> tuple[str, ...]:
    return tuple(resolve(command, w.text) for w in launched.arguments if not w.text.startswith("-"))


def _profiling(launched: Launched, command: Command) -> list[Profiling]:
    texts = {word.text for word in launched.arguments}
    subcommands = _PROFILING_SUBCOMMANDS.get(base_name(launched.word.text))
    profiles = texts & subcommands if subcommands else texts and not texts & _NOT_PROFILING
    return [Profiling(command, _files(launched, command))] if profiles else []


def _wrapped(launched: Launched, command: Command) -> Launched:
    """A script in front of the compiler could add any flag."""
    wrapper = launched.wrapper
    if not wrapper:
        return launched
    reason = f"the compiler is run through `{base_name(wrapper.text)}`, which may change its flags"
    unknown = wrapper.unknown or Unknown(wrapper.origin or command.location, reason)
    return launched._replace(arguments=(*launched.arguments, Word("<wrapper>", unknown=unknown)))


def _msvc(command: Command) -> Unknown:
    return Unknown(command.fix_location or command.location, "MSVC commands are not audited", False)


def _unaudited(launched: Launched, command: Command) -> Unknown | None:
    name = base_name(launched.word.text)
    place = command.fix_location or command.location
    if "msvc" in (launched.program, command.family):
        return _msvc(command)
    if launched.program == "other-compiler":
        return Unknown(place, f"`{name}` commands are not audited", False)
    unknown = launched.word.unknown
    if unknown and unknown.could_supply_flags and not launched.arguments:  # a whole command line
        return unknown
    texts = [word.text for word in launched.arguments]
    compiles = "-c" in texts or ("-o" in texts and (launched.word.unknown or "-O2" in texts))
    inputs = [text for before, text in zip(["", *texts], texts, strict=False) if before != "-o"]
    if not compiles or not any(map(source_language, inputs)):
        return None
    if unknown:
        return Unknown(unknown.location, f"the compiler is not known: {unknown.reason}")
    return Unknown(command.location, f"`{name}` seems to compile, but is not a known compiler")
