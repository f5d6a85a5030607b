"""Custom commands and install steps, as the programs that they run."""

import os
import re
from collections.abc import Mapping

from buildaudit.errors import InputError
from buildaudit.frontends.cmake.commands.files import contents
from buildaudit.frontends.cmake.commands.keywords import by_keyword, value_after
from buildaudit.frontends.cmake.evaluate import start
from buildaudit.frontends.cmake.generator.context import Generation
from buildaudit.frontends.cmake.generator.expressions import Expressions, GenexScope
from buildaudit.frontends.cmake.graph import (
    CMakeTarget,
    CustomCommand,
    InstallCode,
    InstalledTargets,
)
from buildaudit.frontends.cmake.language.interpreter import Interpreter
from buildaudit.frontends.cmake.language.syntax import parse
from buildaudit.frontends.cmake.language.text import as_word, split_list
from buildaudit.frontends.common.traced_string import pieces_of, with_origin
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Unknown

_SHELL_OPERATORS = frozenset(
    ("<", ">", "<<", ">>", "|", "||", "&&", "&>", "1>", "2>", "2>&1", "1>&2")
)
_NEEDS_QUOTES = r"""[\s;&|<>()$`"'\\*?\[#]"""
_CODE_KEYWORDS = "WORKING_DIRECTORY RESULT_VARIABLE OUTPUT_VARIABLE ERROR_VARIABLE OUTPUT_QUIET"
_CODE_KEYWORDS += (
    " ERROR_QUIET COMMAND_ERROR_IS_FATAL COMMAND_ECHO OUTPUT_STRIP_TRAILING_WHITESPACE"
)
_CAN_CHANGE_BINARIES = r"(?i)strip|objcopy|split|include\s*\("


class CustomSteps:
    def __init__(
        self, context: Generation, expressions: Expressions, environment: Mapping[str, str]
    ):
        self._context = context
        self._cm = context.cm
        self._expressions = expressions
        self._environment = environment
        self._install_strips: Word | None = None  # the line that sets CMAKE_INSTALL_DO_STRIP

    def custom(self, rule: CustomCommand, target: CMakeTarget) -> list[Command]:
        scope = GenexScope(rule.directory, target)
        evaluate = self._expressions.evaluate
        directory = rule.directory.binary_path(evaluate(rule.working_directory, scope))
        launcher = self._context.rule_launcher("RULE_LAUNCH_CUSTOM", rule.directory, target)
        commands = []
        for line in rule.lines:
            arguments = [with_origin(evaluate(value, scope), as_word(value)) for value in line]
            if rule.expand_lists:
                arguments = [item for value in arguments for item in split_list(value)]
            words = [as_word(value) for value in arguments if value]
            if not words:
                continue
            if (program := self._cm.target(words[0].text)) and program.kind == "EXECUTABLE":
                words[0] = words[0]._replace(text=self._expressions.output(program))
            pieces = [*pieces_of(evaluate(launcher, scope)), Word(" ")] if launcher else []
            pieces += _spaced([_for_shell(word, rule.verbatim) for word in words])
            place = rule.place._replace(origin=words[0].origin or rule.place.origin)
            commands += self._run(pieces, directory, place, target.name)
            commands += self._called_script(words, directory, place, target.name)
        return commands

    def _run(self, pieces: list[Word], directory: str, place: Word, name: str) -> list[Command]:
        from buildaudit.frontends.shell.script import read_script  # slow to import, seldom needed

        location = place.origin or self._cm.call.location
        commands = read_script(pieces, directory, location, name, self._environment)
        return [
            command._replace(
                unresolved_condition=command.unresolved_condition or place.unresolved_condition
            )
            for command in commands
        ]

    def installs(self) -> list[Command]:
        commands = []
        for step in self._cm.graph.installs:
            found = self._code(step) if isinstance(step, InstallCode) else self._copies(step)
            commands += [command._replace(installs=True) for command in found]
        return commands

    def _copies(self, step: InstalledTargets) -> list[Command]:
        commands = []
        for target in filter(None, map(self._cm.target, step.names)):
            directory = target.directory
            config = self._context.config(directory).upper()
            linked = target.kind in ("EXECUTABLE", "SHARED_LIBRARY", "MODULE_LIBRARY")
            if not linked or config not in (step.configurations or [config]):
                continue
            kind, usual = ("RUNTIME", "bin") if target.kind == "EXECUTABLE" else ("LIBRARY", "lib")
            folder = step.destinations.get(kind) or step.destinations.get("", usual)
            prefix = self._context.variable(directory, "CMAKE_INSTALL_PREFIX")
            folder = os.path.join(prefix, self._expressions.evaluate(folder, GenexScope(directory)))
            output = self._expressions.output(target)
            copy = os.path.normpath(os.path.join(folder, os.path.basename(output)))
            lines = [[step.place._replace(text=text) for text in ("install", output, copy)]]
            strip = self._context.variable(directory, "CMAKE_STRIP")
            if self._install_strips and strip:
                lines.append([self._install_strips._replace(text=text) for text in (strip, copy)])
            location = step.place.origin or target.location
            commands += [
                Command(
                    tuple(words),
                    directory.binary,
                    location,
                    target.name,
                    unresolved_condition=step.place.unresolved_condition,
                )
                for words in lines
            ]
        return commands

    def _code(self, step: InstallCode) -> list[Command]:
        code = self._expressions.evaluate(step.code, GenexScope(step.directory))
        place = step.place._replace(origin=as_word(step.code).origin or step.place.origin)
        prefix = self._context.variable(step.directory, "CMAKE_INSTALL_PREFIX")
        cache = {"CMAKE_INSTALL_PREFIX": prefix}
        cache["CMAKE_INSTALL_CONFIG_NAME"] = self._context.config(step.directory)
        if step.is_path:
            code = _including(step.directory.source_path(code))
        return self._script(code, cache, step.directory.binary, place, "install")

    def _called_script(
        self, words: list[Word], directory: str, place: Word, name: str
    ) -> list[Command]:
        """What `cmake -DNAME=VALUE -P script` would run."""
        texts = [word.text for word in words]
        if os.path.basename(texts[0]) != "cmake" or not (script := value_after(texts, "-P")):
            return []
        path = os.path.normpath(os.path.join(directory, script))
        if not re.search(_CAN_CHANGE_BINARIES, contents(self._cm, path) or ""):
            return []
        settings = re.findall(r"\0-D\0?(\w+)(?::\w+)?=([^\0]*)", "\0".join(texts))
        cache = {key: value.strip('"') for key, value in settings}
        cache |= {f"CMAKE_ARGV{index}": text for index, text in enumerate(texts)}
        return self._script(_including(path), cache, directory, place, name)

    def _script(
        self, code: str, cache: dict[str, str], directory: str, place: Word, name: str
    ) -> list[Command]:
        """Evaluate CMake code for the programs that it would run."""
        if not re.search(_CAN_CHANGE_BINARIES, code):
            return []
        commands: list[Command] = []

        def execute_process(cm: Interpreter, _: list[str]) -> None:
            groups = by_keyword(cm.located_arguments(), _CODE_KEYWORDS)
            where = os.path.join(directory, *groups.get("WORKING_DIRECTORY", [])[:1])
            words = [
                Word("|") if value == "COMMAND" else _for_shell(as_word(value), verbatim=True)
                for value in groups[""][1:]
            ]
            here = cm.place()._replace(
                unresolved_condition=cm.unresolved_condition or place.unresolved_condition
            )
            commands.extend(self._run(_spaced(words), where, here, name))
            for result in groups.get("RESULT_VARIABLE", [])[:1]:
                cm.variables[result] = "0"

        location = place.origin or self._cm.call.location
        script = start(self._cm.sources, self._cm.top.binary, cache, self._environment)
        script.commands["execute_process"] = execute_process
        script.presumed.written = dict(self._cm.presumed.written)
        script.presumed.found = {value for value in cache.values() if os.path.isabs(value)}
        try:
            script.run_file(location.path, parse(code, location.path, location.line or 1).body)
        except InputError as error:
            reason = f"a script that the build runs cannot be read: {error.cause}"
            self._cm.diagnostics.unknowns[reason] = Unknown(location, reason, False)
        if script.variables.is_on("CMAKE_INSTALL_DO_STRIP"):
            self._install_strips = place._replace(via="CMAKE_INSTALL_DO_STRIP")
        self._cm.diagnostics.files |= script.diagnostics.files
        return commands


def _including(path: str) -> str:
    return f"include([==[{path}]==])"


def _spaced(words: list[Word]) -> list[Word]:
    return [piece for word in words for piece in (word, Word(" "))]


def _for_shell(word: Word, verbatim: bool) -> Word:
    """Without VERBATIM, cmake protects only spaces, and the shell reads the rest."""
    if word.unknown or word.text in _SHELL_OPERATORS:
        return word
    if not verbatim:
        quoted = word.text[:1] + word.text[-1:] == '""'
        return word if quoted else word._replace(text=word.text.replace(" ", "\\ "))
    if re.search(_NEEDS_QUOTES, word.text):
        return word._replace(text="'" + word.text.replace("'", "'\\''") + "'")
    return word
