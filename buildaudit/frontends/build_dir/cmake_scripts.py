"""The programs that a CMake script runs: cmake_install.cmake, or one that a build step names.

The conditions that CMake writes into an install script are decided; others are left unresolved.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping

from buildaudit.errors import InputError
from buildaudit.frontends.cmake.language.arguments import expand
from buildaudit.frontends.cmake.language.syntax import CMakeCall, ListFile, parse
from buildaudit.frontends.cmake.language.text import is_false, split_list
from buildaudit.frontends.cmake.limits import MAX_FILE_BYTES
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location, Unknown

MAX_SCRIPT_DEPTH = 100  # blocks and includes together

_ANY_FILE = "*"  # stands for a value that is only known when the script runs
_CONFIGURATION_TEST = re.compile(r'CONFIG_NAME\}?"? MATCHES "\^\((.*)\)\$"')
_EITHER_CASE = re.compile(r"\[(\w)\w\]")
_OTHER_KEYWORD = re.compile(r"[A-Z]+(?:_[A-Z]+)+|TIMEOUT|ENCODING")
_BINARY_TYPES = frozenset(("EXECUTABLE", "SHARED_LIBRARY", "MODULE", "STATIC_LIBRARY", "PROGRAM"))
_UNSET = {"DESTDIR": "", "CMAKE_INSTALL_DO_STRIP": "", "CMAKE_INSTALL_COMPONENT": ""}


def load_script(path: str) -> ListFile:
    return parse(filesystem.read_text(path, MAX_FILE_BYTES), path)


@contextlib.contextmanager
def errors_at(call: CMakeCall) -> Iterator[None]:
    """A call's arguments are parsed only when they are used, so that is when they can be wrong."""
    try:
        yield
    except (ValueError, LimitExceeded) as error:
        raise InputError(call.location.path, str(error), call.location.line) from None


class ScriptRun:
    """One run of `cmake -P`. Its `commands` are copies of `template` with other words."""

    def __init__(
        self, template: Command, variables: Mapping[str, str], local: Callable[[str], str]
    ) -> None:
        self.commands: list[Command] = []
        self.files: list[str] = []
        self._template = template
        self._variables = {**_UNSET, "CMAKE_COMMAND": "cmake", **variables}
        self._local = local

    def include(self, path: str, unresolved: Unknown | None = None, depth: int = 0) -> None:
        if path not in self.files and filesystem.is_file(path):
            self.files.append(path)
            self._walk(load_script(path).body, unresolved, depth)

    def _walk(self, body: list[CMakeCall], unresolved: Unknown | None, depth: int) -> None:
        for call in body:
            with errors_at(call):
                if depth > MAX_SCRIPT_DEPTH:
                    raise LimitExceeded(f"nests deeper than the limit of {MAX_SCRIPT_DEPTH}")
                self._call(call, unresolved, depth + 1)

    def _call(self, call: CMakeCall, unresolved: Unknown | None, depth: int) -> None:
        if call.name == "if":
            self._branch(call, unresolved, depth)
        elif call.body:
            uncalled = _undecided(call) if call.name in ("function", "macro") else None
            self._walk(call.body, unresolved or uncalled, depth)
        elif call.name == "set" and (values := self._values(call)):
            self._variables[values[0]] = ";".join(values[1:])
        elif call.name == "include" and (values := self._values(call)):
            self.include(os.path.normpath(values[0]), unresolved, depth)
        elif call.name == "execute_process":
            self._execute(self._values(call), call.location, unresolved)
        elif call.name == "file" and call.source.startswith("INSTALL DESTINATION"):
            _, _, destination, *rest = [*self._values(call), ""]
            if "FILES" in rest and not _BINARY_TYPES.isdisjoint(rest):
                files = rest[rest.index("FILES") + 1 : -1]
                self._add(["cp", *files, destination], call.location, unresolved)

    def _branch(self, call: CMakeCall, unresolved: Unknown | None, depth: int) -> None:
        for arm in (call, *call.arms):
            holds = arm.name == "else" or self._holds(" ".join(arm.source.split()))
            if holds is None:
                unresolved = unresolved or _undecided(arm)
            if holds is not False:
                self._walk(arm.body, unresolved, depth)
            if holds:
                return

    def _holds(self, condition: str) -> bool | None:
        if condition in self._variables:
            return not is_false(self._variables[condition])
        if condition.startswith("NOT DEFINED CMAKE_"):
            return condition.split()[2] not in self._variables
        if "CMAKE_INSTALL_COMPONENT" in condition:  # one that must be asked for has no `NOT`
            return "NOT CMAKE_INSTALL_COMPONENT" in condition
        if match := _CONFIGURATION_TEST.search(condition):
            names = _EITHER_CASE.sub(r"\1", match[1]).upper().split("|")
            return self._variables.get("CMAKE_INSTALL_CONFIG_NAME", "").upper() in names
        if condition.startswith(("EXISTS ", "NOT CMAKE_INSTALL_LOCAL_ONLY")):
            return True
        return None

    def _values(self, call: CMakeCall) -> list[str]:
        def lookup(_kind: str, name: str) -> str:
            return self._variables.get(name, _ANY_FILE)

        values = []
        for argument in call.arguments:
            value = str(expand(argument.parts, lookup, {}))
            values += [value] if argument.quoted else split_list(value)
        return [self._local(value) for value in values]

    def _execute(self, values: list[str], place: Location, unresolved: Unknown | None) -> None:
        lines: list[list[str]] = []
        current: list[str] = []
        directory: list[str] = []
        for value in values:
            if value == "COMMAND":
                lines.append(current := [])
            elif _OTHER_KEYWORD.fullmatch(value):
                current = directory if value == "WORKING_DIRECTORY" else []
            else:
                current.append(value)
        for line in filter(None, lines):
            self._add(line, place, unresolved, "".join(directory[:1]))

    def _add(
        self, texts: list[str], place: Location, unresolved: Unknown | None, cwd: str = ""
    ) -> None:
        self.commands.append(
            self._template._replace(
                words=tuple(Word(text, place) for text in texts),
                directory=os.path.normpath(os.path.join(self._template.directory, cwd)),
                location=place,
                unresolved_condition=self._template.unresolved_condition or unresolved,
            )
        )


def _undecided(call: CMakeCall) -> Unknown:
    reason = f"whether the script reaches the body of `{call.written()}` is not known"
    return Unknown(call.location, reason, could_supply_flags=False)
