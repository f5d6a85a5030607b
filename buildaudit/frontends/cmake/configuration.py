"""One cmake command line, and the builds that it gives."""

import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from buildaudit.frontends.cmake.evaluate import evaluate
from buildaudit.frontends.cmake.generator.builds import Generator
from buildaudit.frontends.cmake.language.interpreter import Interpreter
from buildaudit.frontends.cmake.language.text import FLAG
from buildaudit.frontends.cmake.presets import Preset
from buildaudit.frontends.cmake.sources import Sources
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.traced_string import TracedString, from_pieces
from buildaudit.model.build import Build, Request, Word
from buildaudit.model.place import Location, Skipped, Unknown

BUILD_TYPE = "CMAKE_BUILD_TYPE"
_STEPS_PER_COMMAND = 15  # what generating and judging one command costs, in evaluation steps


class CommandLine(NamedTuple):
    cache: Mapping[str, str]
    environment: Mapping[str, str]
    binary: str

    @property
    def is_multi_config(self) -> bool:
        return "Multi-Config" in self.cache.get("CMAKE_GENERATOR", "")

    def with_setting(self, name: str, value: str) -> "CommandLine":
        if name.startswith("ENV{"):
            return self._replace(environment={**self.environment, name[4:-1]: value})
        return self._replace(cache={**self.cache, name: value})


class Configured(NamedTuple):
    command_line: CommandLine
    cm: Interpreter
    main: Build
    goals: list[Build]  # targets that have a role of their own


def command_line_of(source: str, request: Request, preset: Preset | None = None) -> CommandLine:
    """As on cmake's command line, -D beats a preset."""
    cache: dict[str, str] = {}
    environment = {name: _traced(name, value, None, name) for name, value in request.env.items()}
    binary = posixpath.join(source, "build")
    if filesystem.exists(f"{binary}/CMakeLists.txt") or filesystem.is_dir(f"{binary}/cmake"):
        binary = posixpath.join(source, "cmake-build")  # build/ holds the project's own files
    if preset:
        for name, value in preset.cache.items():
            cache[name] = _traced(name, value, preset.origins.get(name, preset.location))
        environment = {k: v for k, v in environment.items() if k in preset.environment}
        for name, value in preset.environment.items():
            if name in preset.origins:
                environment[name] = _traced(name, value, preset.origins[name])
        cache |= {"CMAKE_GENERATOR": preset.generator} if preset.generator else {}
        binary = preset.binary_dir or binary
    for key, value in request.defines.items():
        name = key.partition(":")[0]
        cache[name] = _traced(name, value, None, f"-D{name}")
    return CommandLine(cache, environment, binary)


def _traced(name: str, value: str, origin: Location | None, via: str = "") -> str:
    makes_flags = FLAG.search(value) or (origin and name.endswith("_ARCHITECTURES"))
    if isinstance(value, TracedString) or not makes_flags:  # the caller may know its origin
        return value
    return from_pieces([Word(value, origin, via=via)])


class Configurer:
    """Configures one source tree in many ways, and counts what that has cost."""

    def __init__(self, cmakelists: str, exhaustive: bool) -> None:
        """Unless `exhaustive`, a large project's repetitive tests and examples are sampled."""
        self._exhaustive = exhaustive
        self.sources = Sources(cmakelists)
        self.evaluations: list[Interpreter] = []
        self.unknowns: list[Unknown] = []
        self.skipped: list[Skipped] = []
        self.cost = 0
        self._reusable: dict[str, Interpreter] = {}

    def evaluate(self, command_line: CommandLine) -> Interpreter:
        """A configure that never looks at the build type serves for every one."""
        cache = dict(command_line.cache)
        if command_line.is_multi_config:  # the configuration is chosen only when building
            cache.pop(BUILD_TYPE, None)
        others = sorted((name, value) for name, value in cache.items() if name != BUILD_TYPE)
        general = repr((others, sorted(command_line.environment.items()), command_line.binary))
        exact = repr((general, cache.get(BUILD_TYPE)))
        cm = self._reusable.get(general) or self._reusable.get(exact)
        if cm is None:
            cm = evaluate(
                self.sources, command_line.binary, cache, command_line.environment, self._exhaustive
            )
            self.evaluations.append(cm)
            self.cost += cm.budget.steps
            self._reusable[exact if BUILD_TYPE in cm.variables.read else general] = cm
        return cm

    def configure(
        self, command_line: CommandLine, name: str = "", location: Location | None = None
    ) -> Configured:
        """Without a `name`, the main build is named for its build type."""
        cm = self.evaluate(command_line)
        asked = command_line.cache.get(BUILD_TYPE, command_line.environment.get(BUILD_TYPE, ""))
        free = command_line.is_multi_config or BUILD_TYPE not in cm.variables.read
        generator = Generator(
            cm, command_line.cache, command_line.environment, asked if free else None
        )
        location = location or cm.graph.project_location or Location(self.sources.cmakelists, 1)
        main, *goals = generator.builds(Build(name, location, ()))
        name = name or main.build_type or "default"
        self.unknowns += generator.unknowns()
        self.skipped += generator.skipped
        forced = main.build_type.upper() != asked.upper()
        self.cost += _STEPS_PER_COMMAND * len(main.commands)
        goals = [goal._replace(inherits=name) for goal in goals]
        return Configured(command_line, cm, main._replace(name=name, forced=forced), goals)
