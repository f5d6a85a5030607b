"""Gives each word of a generated build an origin: the source line, or else a generated one."""

from collections.abc import Callable, Iterable

from buildaudit.flags.compiler import source_language
from buildaudit.flags.programs import COMPILERS, find_program
from buildaudit.frontends.build_dir.arguments import COMPILE_ONLY
from buildaudit.frontends.build_dir.shared_origins import SharedOrigins
from buildaudit.model.build import Command, Language
from buildaudit.model.place import Location, Unknown

_BUILDERS = {*COMPILERS, "linker"} - {"msvc", "other-compiler"}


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


def unseen_link(commands: Iterable[Command], place: Location, what: str) -> tuple[Unknown, ...]:
    """Where objects are compiled and never linked, nothing shows whether they are stripped."""
    builders = [command for command in commands if builds_code(command)]
    if not builders or any(COMPILE_ONLY.isdisjoint(w.text for w in c.words) for c in builders):
        return ()
    reason = f"{what} holds no link command, so whether symbols are stripped is not visible"
    return (Unknown(place, reason, False, ("stripped",)),)
