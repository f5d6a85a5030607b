"""Follows recipes that configure a CMake project and then build it."""

import posixpath
from types import MappingProxyType
from typing import NamedTuple

from buildaudit.errors import BuildauditError
from buildaudit.frontends.make.invocation import MakeRun
from buildaudit.frontends.shell.text import PLACEHOLDER, uncertainty
from buildaudit.frontends.shell.tree import Tree, resolve
from buildaudit.model.build import Build, Command, Request
from buildaudit.model.place import Unknown

_TAKE_A_VALUE = ("-D", "-S", "-B", "-G", "-C", "-U", "-T", "-A", "-t")
_LONG = ("--build", "--install", "--preset", "--toolchain", "--config", "--target")
_OTHER_MODES = ("-E", "-P", "--version", "--help")


class CMakeResult(NamedTuple):
    commands: tuple[Command, ...] = ()
    unknown_flag_sources: tuple[Unknown, ...] = ()
    notes: tuple[Unknown, ...] = ()


class _CMakeRun(NamedTuple):
    cmakelists: str
    binary_directory: str
    defines: tuple[tuple[str, str], ...]
    preset: str | None
    unknown: Unknown | None  # an argument that is not known


CMakeBuilds = dict[_CMakeRun, Build | Unknown]  # shared by a project's goals


class CMakeSteps:
    """The build directories that one goal has configured so far."""

    def __init__(self, tree: Tree, request: Request, configured: CMakeBuilds) -> None:
        self._tree = tree
        self._request = request
        self._configured = configured
        self._directories: dict[str, _CMakeRun] = {}

    def follow(self, command: Command, submake: MakeRun | None) -> CMakeResult | None:
        """What `command` builds through CMake; None if it has nothing to do with that."""
        if submake:
            return self._build(submake.directory, list(submake.goals), command)
        program = command.words[0].text.rpartition("/")[2]
        if program not in ("cmake", "cmake3", "ninja"):
            return None
        options, operands = _arguments(command)
        if program == "ninja":
            directory = resolve(command.directory, options.get("-C", ["."])[-1])
            return self._build(directory, operands, command)
        for mode, goals in (("--build", operands), ("--install", ["install"])):
            if mode in options:
                goals = [*goals, *options.get("--target", ()), *options.get("-t", ())]
                directory = resolve(command.directory, options[mode][-1])
                if "--preset" in options and self._directories:
                    directory = list(self._directories)[-1]
                built = self._build(directory, goals, command)
                if built and "--strip" in options:
                    return built._replace(commands=(*built.commands, command))
                return built
        if options.keys().isdisjoint(_OTHER_MODES):
            self._configure(command, options, operands)
        return None

    def _configure(
        self, command: Command, options: dict[str, list[str]], operands: list[str]
    ) -> None:
        source = resolve(command.directory, [".", *operands, *options.get("-S", ())][-1])
        binary = resolve(command.directory, options.get("-B", ["."])[-1])
        settings = [text.partition("=") for text in options.get("-D", ())]
        defines = [(name.partition(":")[0], value) for name, _, value in settings]
        defines += [("CMAKE_TOOLCHAIN_FILE", path) for path in options.get("--toolchain", ())]
        unknown = uncertainty(
            [w for w in command.words if w.text == PLACEHOLDER or "FLAGS" in w.text]
        )
        cmakelists = posixpath.join(source, "CMakeLists.txt")
        if self._tree.has(cmakelists):
            preset = options.get("--preset", [""])[-1] or None
            self._directories[binary] = _CMakeRun(
                cmakelists, binary, tuple(defines), preset, unknown
            )

    def _build(self, directory: str, goals: list[str], command: Command) -> CMakeResult | None:
        configuration = self._directories.get(directory)
        if configuration is None:
            return None
        if goals and set(goals) <= {"clean", "test"}:
            return CMakeResult()
        if configuration not in self._configured:
            self._configured[configuration] = self._evaluate(configuration, command)
        build = self._configured[configuration]
        if isinstance(build, Unknown):
            return CMakeResult(notes=(build,))
        installs = any(goal.startswith("install") for goal in goals)
        commands = tuple(each for each in build.commands if installs or not each.installs)
        unknown = configuration.unknown
        unknowns = (unknown,) if unknown and unknown.could_supply_flags else ()
        return CMakeResult(commands, build.unknown_flag_sources + unknowns)

    def _evaluate(self, configuration: _CMakeRun, command: Command) -> Build | Unknown:
        from buildaudit.frontends.cmake.project import configure

        defines = MappingProxyType(dict(configuration.defines))
        request = Request(defines, self._request.env, configuration.preset, every_build=True)
        reason = "it gives no build"
        try:
            project = configure(configuration.cmakelists, request, configuration.binary_directory)
            if project.builds:
                return project.builds[0]
        except BuildauditError as error:
            reason = getattr(error, "cause", str(error))
        return Unknown(
            command.location, f"the CMake project built here was not read: {reason}", False
        )


def _arguments(command: Command) -> tuple[dict[str, list[str]], list[str]]:
    options: dict[str, list[str]] = {}
    operands = []
    texts = [word.text for word in command.words[1:]]
    for index, text in enumerate(texts):
        name, _, value = text.partition("=") if text.startswith("--") else (text[:2], "", text[2:])
        if text.startswith("-"):
            following = "".join(texts[index + 1 : index + 2])
            options.setdefault(name, []).append(value or following)
        elif not (index and texts[index - 1] in _TAKE_A_VALUE + _LONG) and text != PLACEHOLDER:
            operands.append(text)
    return options, operands
