"""Custom commands and install steps, as the programs that they run."""

import posixpath
import re
from collections.abc import Mapping

from buildaudit.frontends.cmake.commands.files import contents
from buildaudit.frontends.cmake.generator.context import ConfiguredTree
from buildaudit.frontends.cmake.generator.expressions import Expressions, GenexScope
from buildaudit.frontends.cmake.graph import (
    CMakeTarget,
    CustomCommand,
    InstallCode,
    InstalledTargets,
)
from buildaudit.frontends.cmake.language import pathnames
from buildaudit.frontends.cmake.language.text import as_word, split_list
from buildaudit.frontends.cmake.script_mode import ScriptRunner, including
from buildaudit.frontends.cmake.shell_line import commands_of, is_plain_cmake_call, shell_line
from buildaudit.frontends.common.traced_string import pieces_of, with_origin
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Unknown

_SCRIPTS = (".sh", ".bash", ".py", ".pl")


class CustomSteps:
    def __init__(
        self, context: ConfiguredTree, expressions: Expressions, environment: Mapping[str, str]
    ):
        self._context = context
        self._cm = context.cm
        self._expressions = expressions
        self._environment = environment
        self._runner = ScriptRunner(self._cm, environment)
        self._install_strips: Word | None = None  # the line that sets CMAKE_INSTALL_DO_STRIP

    def custom(self, rule: CustomCommand, target: CMakeTarget) -> list[Command]:
        scope = GenexScope(rule.directory, target)
        evaluate = self._expressions.evaluate
        directory = rule.directory.binary_path(evaluate(rule.working_directory, scope))
        commands = []
        for line in rule.lines:
            if is_plain_cmake_call(line) and not self._runner.may_run_programs(line, directory):
                continue
            arguments = [with_origin(evaluate(value, scope), as_word(value)) for value in line]
            if rule.expand_lists:
                arguments = [item for value in arguments for item in split_list(value)]
            words = [as_word(value) for value in arguments if value]
            if not words:
                continue
            if (program := self._cm.target(words[0].text)) and program.kind == "EXECUTABLE":
                words[0] = words[0]._replace(text=self._expressions.output(program))
            caller = self._caller(rule.place, words[0], directory, target.name)
            launcher = self._context.rule_launcher("RULE_LAUNCH_CUSTOM", rule.directory, target)
            pieces = [*pieces_of(evaluate(launcher, scope)), Word(" ")] if launcher else []
            inlined = self._with_generated_script(words, directory)
            pieces += shell_line(inlined, rule.verbatim or inlined is not words)
            for command in commands_of(pieces, caller, self._environment):
                commands += [command, *self._runner.called_by(command)]
                self._note_unseen_program(command, target)
        return commands

    def _note_unseen_program(self, command: Command, target: CMakeTarget) -> None:
        """A step that hands the linked file to a script or program that cannot be looked at."""
        if not target.is_compiled or len(command.words) < 2:
            return
        program = next(
            (w for w in command.words[:2] if w.text.endswith(_SCRIPTS)), command.words[0]
        )
        path = pathnames.resolved(command.directory, program.text)
        is_absent = program.text.endswith(_SCRIPTS) and contents(self._cm, path) is None
        is_unseen = is_absent or (program.unknown and program is command.words[0])
        if is_unseen and self._expressions.output(target) in (w.text for w in command.words):
            name = posixpath.basename(program.text).strip("{}")
            reason = f"`{name}` is given the linked file, and cannot be read to see if it strips"
            unknown = Unknown(command.location, reason, False, ("stripped",))
            self._cm.diagnostics.unknowns.setdefault(reason, unknown)

    def _with_generated_script(self, words: list[Word], directory: str) -> list[Word]:
        """A script that cmake itself writes is on no disk, so the shell is handed its text."""
        index = int(words[0].text.rpartition("/")[2] in ("sh", "bash") and len(words) > 1)
        path = pathnames.resolved(directory, words[index].text)
        text = contents(self._cm, path) if path in self._cm.presumed.written else None
        if not text or not (index or re.match(r"#!.*\b(?:ba|da)?sh\b", text)):
            return words
        script = words[index]._replace(text=text)
        return [Word("sh"), Word("-c"), script, *words[index:]]

    def _caller(self, place: Word, first: Word, directory: str, name: str) -> Command:
        location = first.origin or place.origin or self._cm.call.location
        return Command(
            (), directory, location, name, unresolved_condition=place.unresolved_condition
        )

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
            folder = posixpath.join(
                prefix, self._expressions.evaluate(folder, GenexScope(directory))
            )
            output = self._expressions.output(target)
            copy = pathnames.resolved(folder, posixpath.basename(output))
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
        caller = self._caller(step.place, as_word(step.code), step.directory.binary, "install")
        prefix = self._context.variable(step.directory, "CMAKE_INSTALL_PREFIX")
        cache = {"CMAKE_INSTALL_PREFIX": prefix}
        cache["CMAKE_INSTALL_CONFIG_NAME"] = self._context.config(step.directory)
        if step.is_path:
            code = including(step.directory.source_path(code))
        commands = self._runner.run(code, cache, caller)
        if self._runner.strips_on_install and not self._install_strips:
            place = step.place._replace(origin=caller.location)
            self._install_strips = place._replace(via="CMAKE_INSTALL_DO_STRIP")
        return commands
