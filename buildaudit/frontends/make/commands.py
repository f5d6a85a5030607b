"""Quick tests of commands, which decide whether a goal is a build of its own."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from buildaudit.flags.programs import ProgramKind, base_name, find_program
from buildaudit.frontends.shell.machine import compiler_name
from buildaudit.model.build import Command

FOR_ANOTHER_SYSTEM = "this builds for another operating system"

_INSTRUMENTS = ("-pg", "--coverage", "-fprofile-arcs", "-fprofile-generate", "-fsanitize=address")
_FOREIGN_TOOL = r"mingw|w64-|djgpp|cygwin|bsd[0-9.]*-|-apple-|android|^(?:emcc|em\+\+|cl|xcrun)$"
_NOT_BUILD_TOOLS: tuple[ProgramKind, ...] = (
    "inert",
    "copy",
    "install",
    "launcher",
    "cmake",
    "unknown",
)
_MATERIAL_FLAG = re.compile(r" -(?![DILMU]|l(?!ineinfo)|W[^l]|m32|m64|std|static|fPIC|pedantic)\S+")


def is_foreign(command: Command) -> bool:
    """Whether it builds for another operating system."""
    return _is_foreign_tool(command.words[0].text)


@lru_cache(maxsize=256)
def _is_foreign_tool(program: str) -> bool:
    return bool(re.search(_FOREIGN_TOOL, base_name(program)))


def is_instrumented(command: Command) -> bool:
    texts = (word.text for word in command.words if not word.unresolved_condition)
    return not set(_INSTRUMENTS).isdisjoint(texts)


def builds_only_for_others(commands: Sequence[Command]) -> bool:
    ours = (each for each in commands if compiler_name(each.words[0].text) and not is_foreign(each))
    return not any(ours) and any(map(is_foreign, commands))


def is_build_command(command: Command) -> bool:
    """Whether it compiles, links, strips or profiles, or might."""
    program = find_program(command).program
    if program not in _NOT_BUILD_TOOLS or command.family or command.words[0].unknown:
        return True
    texts = {word.text for word in command.words}
    if program == "unknown":
        return "-c" in texts and any(text.endswith((".c", ".cc", ".cpp", ".cu")) for text in texts)
    return program in ("install", "cmake") and not texts.isdisjoint(("-s", "--strip"))


def gpu_compilers(commands: Iterable[Command]) -> set[ProgramKind]:
    """Those that certainly run."""
    certain = (command for command in commands if not command.unresolved_condition)
    return {find_program(command).program for command in certain} & {"nvcc", "hipcc"}


class SeenCommands:
    """Remembers the commands seen so far, by all that could change a verdict on them."""

    def __init__(self) -> None:
        self._signatures: set[tuple[object, ...]] = set()
        self._identities: set[int] = set()  # goals share most commands, and this is quicker

    def adds_anything(self, commands: Sequence[Command]) -> bool:
        fresh = {_signature(each): each for each in commands if id(each) not in self._identities}
        new = [command for signature, command in fresh.items() if signature not in self._signatures]
        self._identities.update(map(id, commands))
        self._signatures.update(fresh)
        return any(map(is_build_command, new))


def _signature(command: Command) -> tuple[object, ...]:
    texts = [word.text for word in command.prepend_flags + command.words + command.append_flags]
    return command.location, command.words[0].text, *_MATERIAL_FLAG.findall(" " + " ".join(texts))
