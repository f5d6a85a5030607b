"""Expands the build steps that call cmake: link scripts, FindCUDA and `cmake -P`."""

import os

from buildaudit.errors import InputError
from buildaudit.flags.compiler import resolve
from buildaudit.flags.programs import base_name, program_named
from buildaudit.frontends.build_dir.cmake_scripts import ScriptRun, load_script
from buildaudit.frontends.build_dir.findcuda import nvcc_words
from buildaudit.frontends.build_dir.steps import ShellStep, StepReader
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location, Unknown

_BUILD_TOOLS = ("make", "gmake", "ninja")


class StepExpander:
    def __init__(self, reader: StepReader) -> None:
        self.files: list[str] = []
        self.unknowns: list[Unknown] = []
        self._reader = reader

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
        elif "-P" in arguments[:-1]:
            path = resolve(command, arguments[arguments.index("-P") + 1])
            return self._script(path, _defines(arguments), command, command.words[:cmake])
        return [command]

    def installing(self, directory: str, configuration: str, prefix: str) -> list[Command]:
        """What `cmake --install` does, if that is more than copying."""
        path = os.path.join(directory, "cmake_install.cmake")
        template = Command((), directory, Location(path), "install", installs=True)
        variables = {"CMAKE_INSTALL_CONFIG_NAME": configuration, "CMAKE_INSTALL_PREFIX": prefix}
        commands = self._run(path, variables, template)
        return commands if any(c.words[0].text != "cp" for c in commands) else []

    def _link_script(self, path: str, command: Command) -> list[Command]:
        self.files.append(path)
        commands = []
        for number, line in enumerate(filesystem.read_text(path).split("\n"), 1):
            place = Location(path, number)
            step = ShellStep([Word(line, place)], place, command.target)
            commands += self._reader.run(step, command.directory)
        return commands

    def _script(
        self, path: str, defines: dict[str, str], command: Command, launcher: tuple[Word, ...]
    ) -> list[Command]:
        if not filesystem.is_file(path):
            self._unread(command, f"the script {base_name(path)} is not there to be read")
            return []
        if "generated_file" not in defines:
            return self._run(path, defines, command)
        self.files.append(path)
        words = nvcc_words(load_script(path), defines)
        if words is None:
            self._unread(command, f"the compile command inside {base_name(path)} is not read")
            return []
        return [command._replace(words=(*launcher, *words), language="CUDA", family="nvcc")]

    def _run(self, path: str, variables: dict[str, str], template: Command) -> list[Command]:
        run = ScriptRun(template, variables, self._reader.local)
        try:
            run.include(path)
        except InputError as error:  # the build may well write or mend the script before it runs
            place = Location(error.path, error.line)
            self.unknowns.append(Unknown(place, f"the script is not read: {error.cause}", False))
        self.files += run.files
        return run.commands

    def _unread(self, command: Command, reason: str) -> None:
        self.unknowns.append(Unknown(command.location, reason, could_supply_flags=False))


def _defines(arguments: list[str]) -> dict[str, str]:
    """Of `-D NAME:TYPE=VALUE` and `-DNAME=VALUE`."""
    settings = (
        text.removeprefix("-D").partition("=")
        for before, text in zip(["", *arguments], arguments, strict=False)
        if before == "-D" or text.startswith("-D")
    )
    return {name.partition(":")[0]: value for name, equals, value in settings if equals}
