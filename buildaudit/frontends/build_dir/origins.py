"""Gives each word of a generated build an origin: the source line, or else a generated one."""

from collections.abc import Callable, Iterable

from buildaudit.flags.compiler import source_language
from buildaudit.flags.programs import find_program
from buildaudit.frontends.build_dir.shared_origins import SharedOrigins
from buildaudit.model.build import Command, Language

_BUILDERS = ("gcc", "clang", "nvcc", "hipcc", "linker")


def placed(
    commands: Iterable[Command], traced: Callable[[Command], Command]
) -> tuple[Command, ...]:
    """`traced` moves what it can to the line of its author. All else keeps a generated line."""
    compiles, links = SharedOrigins(), SharedOrigins()
    result = []
    for command in commands:
        if builds_code(command):
            command = (compiles if sources(command) else links).shared(command)
        result.append(traced(command))
    return tuple(result)


def builds_code(command: Command) -> bool:
    return find_program(command).program in _BUILDERS


def sources(command: Command) -> list[str]:
    return [w.text for w in command.words[1:] if w.text[:1] != "-" and source_language(w.text)]


def compiled_language(command: Command) -> Language | None:
    """None for a link."""
    return command.language or next(map(source_language, sources(command)), None)
