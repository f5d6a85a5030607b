"""Expands the build steps that call cmake: link scripts, FindCUDA and `cmake -P`."""

import posixpath
from collections.abc import Mapping

from buildaudit.flags.compiler import resolve
from buildaudit.flags.programs import base_name, program_named
from buildaudit.frontends.build_dir.findcuda import nvcc_words
from buildaudit.frontends.build_dir.steps import ShellStep, StepReader
from buildaudit.frontends.cmake.evaluate import start
from buildaudit.frontends.cmake.script_mode import ScriptRunner, including, script_call
from buildaudit.frontends.cmake.sources import Sources
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location, Unknown

_BUILD_TOOLS = ("make", "gmake", "ninja")


class StepExpander:
    def __init__(self, reader: StepReader, directory: str, env: Mapping[str, str]) -> None:
        self._reader = reader
        self._install_script = posixpath.join(directory, "cmake_install.cmake")
        sources = Sources(self._install_script, checkout="/", relocate=reader.local)
        self._cm = start(sources, sources.top, {}, env)
        self._runner = ScriptRunner(self._cm, env)
        self.diagnostics = self._cm.diagnostics

    def expand(self, command: Command) -> list[Command]:
        """The commands that `command` comes down to."""
        texts = [word.text for word in command.words]
        cmake = next(
            (i for i, text in enumerate(texts[:8]) if program_named(text) == "cmake"), None
        )
        arguments = [] if cmake is None else texts[cmake + 1 :]
        if arguments[:1] == ["--build"] or base_name(texts[0]) in _BUILD_TOOLS:
            self._unread(command, f"the separate build that `{command.target}` runs is not read")
        elif arguments[:2] == ["-E", "cmake_link_script"] and arguments[2:]:
            return self._link_script(resolve(command, arguments[2]), command)
        elif arguments[:2] == ["-E", "__run_co_compile"] and "--" in arguments[:-1]:
            compiler = command.words[texts.index("--") + 1 :]  # after clang-tidy and the like
            return [command._replace(words=command.words[:cmake] + compiler)]
        elif call := script_call(command):
            return self._script(*call, command, command.words[:cmake])
        return [command]

    def installing(self, configuration: str, prefix: str) -> list[Command]:
        """What `cmake --install` does, if that is more than copying."""
        path = self._install_script
        caller = Command((), posixpath.dirname(path), Location(path), "install", installs=True)
        variables = {"CMAKE_INSTALL_CONFIG_NAME": configuration, "CMAKE_INSTALL_PREFIX": prefix}
        commands = self._runner.run(including(path), variables, caller)
        return commands if any(c.words[0].text != "cp" for c in commands) else []

    def _script(
        self, path: str, defines: dict[str, str], command: Command, launcher: tuple[Word, ...]
    ) -> list[Command]:
        if not filesystem.is_file(path):
            self._unread(command, f"the script {base_name(path)} was not found")
            return []
        if "generated_file" not in defines:
            return self._runner.called_by(command)
        self.diagnostics.files.add(path)
        words = nvcc_words(self._cm.sources.script(path), defines)
        if words is None:
            self._unread(command, f"the compile command inside {base_name(path)} is not read")
            return []
        return [command._replace(words=(*launcher, *words), language="CUDA", family="nvcc")]

    def _link_script(self, path: str, command: Command) -> list[Command]:
        self.diagnostics.files.add(path)
        commands = []
        for number, line in enumerate(filesystem.read_text(path).split("\n"), 1):
            place = Location(path, number)
            step = ShellStep([Word(line, place)], place, command.target)
            commands += self._reader.run(step, command.directory)
        return commands

    def _unread(self, command: Command, reason: str) -> None:
        self.diagnostics.unknowns.setdefault(reason, Unknown(command.location, reason, False))
