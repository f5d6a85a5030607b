"""CMake scripts that run during a build or an install, read for the programs that they start."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from buildaudit.errors import InputError
from buildaudit.flags.programs import program_named
from buildaudit.frontends.cmake.commands.files import contents
from buildaudit.frontends.cmake.commands.keywords import by_keyword, value_after
from buildaudit.frontends.cmake.evaluate import HANDLERS, start
from buildaudit.frontends.cmake.language import pathnames
from buildaudit.frontends.cmake.language.interpreter import Interpreter
from buildaudit.frontends.cmake.language.syntax import parse
from buildaudit.frontends.cmake.language.text import as_word, join
from buildaudit.frontends.cmake.shell_line import commands_of, shell_line
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Unknown

_MAY_RUN_PROGRAMS = r"(?i)execute_process|include\s*\(|DO_STRIP"
_NAMED_FOR_STRIPPING = r"(?i)strip|symbol|debug|post.?build"
_PROCESS_KEYWORD = r"(?!CMAKE_)[A-Z]+(?:_[A-Z]+)+|TIMEOUT|ENCODING"
_DEFINITION = r"\0-D\0?(\w+)(?::\w+)?=([^\0]*)"
_BINARY_TYPES = ("EXECUTABLE", "SHARED_LIBRARY", "MODULE", "STATIC_LIBRARY", "PROGRAM")


def including(path: str) -> str:
    return f"include([==[{path}]==])"


def script_call(command: Command) -> tuple[str, dict[str, str]] | None:
    """The path and the variables of `cmake -DNAME=VALUE -P script`."""
    texts = [word.text for word in command.words]
    script = value_after(texts, "-P")
    if not script or "cmake" not in map(program_named, texts[:8]):
        return None
    variables = {
        name: value.strip('"') for name, value in re.findall(_DEFINITION, "\0".join(texts))
    }
    variables |= {f"CMAKE_ARGV{index}": text for index, text in enumerate(texts)}
    return pathnames.resolved(command.directory, script), variables


class ScriptRunner:
    """Takes the files that scripts see from `cm`, and records what was read or unknown there."""

    def __init__(self, cm: Interpreter, environment: Mapping[str, str]) -> None:
        self.strips_on_install = False  # a script has set CMAKE_INSTALL_DO_STRIP
        self._cm = cm
        self._environment = environment
        self._runs_programs: dict[str, bool] = {}  # by the path of a script

    def may_run_programs(self, arguments: Sequence[str], directory: str) -> bool:
        """For the script after `-P`. One that cannot be read may."""
        path = pathnames.resolved(directory, value_after(arguments, "-P"))
        if path not in self._runs_programs:
            text = contents(self._cm, path)
            self._runs_programs[path] = text is None or bool(re.search(_MAY_RUN_PROGRAMS, text))
        return self._runs_programs[path]

    def called_by(self, command: Command) -> list[Command]:
        call = script_call(command)
        if call is None:
            return []
        path, variables = call
        text, name = contents(self._cm, path), posixpath.basename(path)
        if text is None and re.search(_NAMED_FOR_STRIPPING, name):
            self._cannot_read(command, f"the script {name} was not found")
        if not re.search(_MAY_RUN_PROGRAMS, text or ""):
            return []
        return self.run(including(path), variables, command)

    def _cannot_read(self, caller: Command, reason: str) -> None:
        unknown = Unknown(caller.location, reason, False, ("stripped",))
        self._cm.diagnostics.unknowns.setdefault(reason, unknown)

    def run(self, code: str, variables: Mapping[str, str], caller: Command) -> list[Command]:
        if not re.search(_MAY_RUN_PROGRAMS, code):
            return []
        cm = self._cm
        script = start(cm.sources, cm.top.binary, variables, self._environment)
        run = _ScriptCommands(caller, self._environment)
        script.commands |= {"execute_process": run.execute_process, "file": run.file}
        script.presumed.written = dict(cm.presumed.written)
        script.presumed.is_built = True
        path, line = caller.location
        try:
            # The code of install(CODE) ends up in a script in the build directory.
            script.run_file(
                f"{caller.directory}/cmake_install.cmake", parse(code, path, line or 1).body
            )
        except InputError as error:  # the build may well write the script anew before it runs
            self._cannot_read(caller, f"a script that the build runs cannot be read: {error.cause}")
        for unknown in script.diagnostics.unknown_flag_sources:  # an absent include, for one
            self._cannot_read(caller, f"in a script that the build runs, {unknown.reason}")
        self.strips_on_install |= script.variables.is_on("CMAKE_INSTALL_DO_STRIP")
        cm.diagnostics.files |= script.diagnostics.files
        return run.commands


class _ScriptCommands:
    """The two CMake commands that mean something else once the build has run."""

    def __init__(self, caller: Command, environment: Mapping[str, str]) -> None:
        self.commands: list[Command] = []
        self._caller = caller
        self._environment = environment

    def execute_process(self, script: Interpreter, arguments: list[str]) -> None:
        directory = posixpath.join(
            self._caller.directory, value_after(arguments, "WORKING_DIRECTORY")
        )
        lines: list[list[Word]] = []
        current: list[Word] = []
        for value in script.located_arguments():
            if value == "COMMAND":
                lines.append(current := [])
            elif re.fullmatch(_PROCESS_KEYWORD, value):
                current = []
            else:
                current.append(as_word(value))
        for words in lines:
            self._add(script, words, pathnames.resolved(directory))
        HANDLERS["execute_process"](script, arguments)

    def file(self, script: Interpreter, arguments: list[str]) -> None:
        if arguments[0].startswith("GLOB"):  # what the build makes is not on the disk yet
            script.variables[arguments[1]] = join([a for a in arguments[2:] if "*" in a])
        elif value_after(arguments, "TYPE") in _BINARY_TYPES:
            files = by_keyword(arguments, "FILES").get("FILES", [])
            texts = ["cp", *files, value_after(arguments, "DESTINATION")]
            words = [Word(text, script.call.location) for text in texts]
            self._add(script, words, self._caller.directory)
        else:
            HANDLERS["file"](script, arguments)

    def _add(self, script: Interpreter, words: list[Word], directory: str) -> None:
        caller = self._caller._replace(
            directory=directory,
            location=script.call.location,
            unresolved_condition=script.unresolved_condition or self._caller.unresolved_condition,
        )
        self.commands += commands_of(shell_line(words, verbatim=True), caller, self._environment)
