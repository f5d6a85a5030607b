"""The wheel that scikit-build-core builds: a CMake build, then `cmake --install --strip`."""

import posixpath
import re
import sys
from collections.abc import Mapping
from typing import NamedTuple

from buildaudit.flags.interpret import interpret
from buildaudit.flags.programs import base_name
from buildaudit.flags.steps import Compilation, FileChange
from buildaudit.flags.words import split_word
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.toml import TomlValue
from buildaudit.frontends.common.traced_string import from_pieces
from buildaudit.frontends.packaging.cibuildwheel import strip_command
from buildaudit.frontends.packaging.overrides import applies, is_on
from buildaudit.model.build import Command, Project, Request, Word
from buildaudit.model.place import Location, Unknown

_STRIPPED_TYPES = ("Release", "MinSizeRel")
_FIRST_VERSION_THAT_STRIPS = (0, 5)
_FIRST_VERSION_THAT_SPARES_OTHER_TYPES = (0, 10, 6)
_UPPER_BOUND = re.compile(r"(===?|<=?|~=)\s*(\d{1,9}(?:\.\d{1,9})*)(\.\*)?")
_SETS_STRIP = re.compile(r"^[ \t]*(?:un)?set[ \t]*\(\s*CMAKE_STRIP\b", re.IGNORECASE | re.MULTILINE)


class _WheelOptions(NamedTuple):
    """`[tool.scikit-build]` under its overrides, the environment and config-settings."""

    pyproject: TomlValue
    overrides: list[TomlValue]
    env: Mapping[str, str]
    given: Mapping[str, str]

    def get(self, name: str) -> TomlValue:
        last = self.layers(name)[-1]
        variable = "SKBUILD_" + re.sub("[.-]", "_", name).upper()
        text = self.env.get(variable) or self.given.get(name) or self.given.get(f"skbuild.{name}")
        return last._replace(value=text) if text else last

    def layers(self, name: str) -> list[TomlValue]:
        """The values that make up a list or a table, the weakest first."""
        key = name.split(".")
        layers = [self.pyproject.get("tool", "scikit-build", *key)]
        for override in self.overrides:
            own = override.get(*key)
            if own.value is not None:
                joined = {"append": [*layers, own], "prepend": [own, *layers]}
                layers = joined.get(override.get("inherit", *key).text, [own])
        return layers

    def switch(self, name: str) -> bool | None:
        value = self.get(name).value
        return None if value is None else is_on(str(value))

    def build_types(self) -> list[str]:
        setting = self.get("cmake.build-type")
        if setting.value is None:
            return [self.env.get("CMAKE_BUILD_TYPE", "Release")]
        return [element.text for element in setting.elements()] or [""]

    def strips(self) -> bool:
        chosen = self.switch("install.strip")
        if chosen is not None:
            return chosen
        requires = self.pyproject.get("build-system", "requires").elements()
        requirement = next((r.text for r in requires if re.match("scikit.build.core", r.text)), "")
        minimum = self.get("minimum-version").text
        match = re.search(
            r"(\d{1,9})\.(\d{1,9})", requirement if "requires" in minimum else minimum
        )
        if match and (int(match[1]), int(match[2])) < _FIRST_VERSION_THAT_STRIPS:
            return False
        if _is_held_below(requirement, _FIRST_VERSION_THAT_SPARES_OTHER_TYPES):
            return not _is_held_below(requirement, _FIRST_VERSION_THAT_STRIPS)
        return all(name in _STRIPPED_TYPES for name in self.build_types())


def _is_held_below(requirement: str, version: tuple[int, ...]) -> bool:
    """Whether the newest release that `requirement` allows is older than `version`."""
    for operator, number, wildcard in _UPPER_BOUND.findall(requirement.partition(";")[0]):
        bound = tuple(map(int, number.split(".")))
        if operator == "~=" or wildcard:  # any release of that series
            bound = (*(bound if wildcard else bound[:-1]), sys.maxsize)
        if bound < version or (operator == "<" and bound == version):
            return True
    return False


def is_backend(pyproject: TomlValue) -> bool:
    """Also behind a backend of the project's own, which is taken to wrap it."""
    system = pyproject.get("build-system")
    wrapped = system.get("backend-path").value and pyproject.get("tool", "scikit-build").value
    return system.get("build-backend").text == "scikit_build_core.build" or bool(wrapped)


def read_wheel(pyproject: TomlValue, request: Request, given: Mapping[str, str]) -> Project | None:
    """None if CMake is not run. `given` holds the config-settings of the build."""
    from buildaudit.frontends.cmake.project import configure

    overrides = pyproject.get("tool", "scikit-build", "overrides").elements()
    verdicts = [(override, applies(override, request.env)) for override in overrides]
    if "CMAKE_BUILD_TYPE" in request.defines:
        given = {**given, "cmake.build-type": request.defines["CMAKE_BUILD_TYPE"]}
    settings = _WheelOptions(pyproject, [o for o, holds in verdicts if holds], request.env, given)
    top = posixpath.dirname(pyproject.file.path)
    source = posixpath.normpath(posixpath.join(top, settings.get("cmake.source-dir").text))
    cmakelists = posixpath.join(source, "CMakeLists.txt")
    if settings.switch("wheel.cmake") is False or not filesystem.is_file(cmakelists):
        return None
    env = _environment(settings)
    defines = {**_defines(settings, env), **request.defines}
    project = configure(cmakelists, Request(defines, env), posixpath.join(top, "build", "wheel"))
    build = project.builds[0]
    unresolved = _undecided_override(settings, verdicts)
    if (settings.strips() or unresolved) and not _does_nothing(defines.get("CMAKE_STRIP", "strip")):
        strip = _strip(settings, unresolved or _own_strip_program(project))
        build = build._replace(commands=(*build.commands, *_on_installed(strip, project)))
    return project._replace(builds=(build,))


def _on_installed(strip: Command, project: Project) -> list[Command]:
    """`--strip` reaches what install(TARGETS) copies, and nothing else."""
    build = project.builds[0]
    steps = [step for command in build.commands for step in interpret(command)]
    linked = {step.output for step in steps if isinstance(step, Compilation) and step.link}
    copies = {
        step.source: step
        for step in reversed(steps)
        if isinstance(step, FileChange) and step.command.installs and step.source in linked
    }
    if not copies:  # unless something that is not known installs one
        unknowns = (*build.unknown_flag_sources, *project.unknowns)
        return [strip._replace(unresolved_condition=unknown) for unknown in unknowns[:1]]
    program = strip.words[0]
    return [
        strip._replace(
            words=(program, program._replace(text=copy.result)),
            target=copy.command.target,
            unresolved_condition=strip.unresolved_condition or copy.command.unresolved_condition,
        )
        for copy in reversed(copies.values())
    ]


def _does_nothing(program: str) -> bool:
    return base_name(program) in ("", ":", "true", "echo")


def _own_strip_program(project: Project) -> Unknown | None:
    for path in sorted(project.files):
        text = filesystem.read_text(path) if path.endswith((".txt", ".cmake")) else ""
        if match := _SETS_STRIP.search(text):
            place = Location(path, text.count("\n", 0, match.end()) + 1)
            return Unknown(place, "whether this `CMAKE_STRIP` strips the wheel is not known", False)
    return None


def _undecided_override(
    settings: _WheelOptions, verdicts: list[tuple[TomlValue, bool | None]]
) -> Unknown | None:
    for undecided in (override for override, holds in verdicts if holds is None):
        with_it = [override for override, holds in verdicts if holds or override is undecided]
        if settings._replace(overrides=with_it).strips() != settings.strips():
            reason = "whether the wheel is stripped depends on an override for the building machine"
            return Unknown(undecided.place(), reason, could_supply_flags=False)
    return None


def _strip(settings: _WheelOptions, unresolved: Unknown | None) -> Command:
    chosen = settings.layers("install.strip")[-1]
    via = "scikit-build-core's `install.strip`"
    if chosen.value is not True:
        chosen = settings.pyproject.get("build-system", "build-backend")
        via = "scikit-build-core unless `install.strip = false`"
    return strip_command(chosen.place(), via, "wheel")._replace(unresolved_condition=unresolved)


def _environment(settings: _WheelOptions) -> dict[str, str]:
    env = dict(settings.env)
    for table in settings.layers("env"):
        for name, setting in table.entries().items():
            value = _value(setting, env)
            if value is not None and (name not in env or setting.get("force").value):
                env[name] = value
    return env


def _defines(settings: _WheelOptions, env: Mapping[str, str]) -> dict[str, str]:
    project = settings.pyproject.get("project")
    version = project.get("version").text or "0"
    defines = {
        "SKBUILD": "2",
        "SKBUILD_STATE": "wheel",
        "SKBUILD_PROJECT_NAME": re.sub("[-.]", "_", project.get("name").text) or "wheel",
        "SKBUILD_PROJECT_VERSION": re.split(r"[^\d.]", version)[0].strip(".") or "0",
        "SKBUILD_PROJECT_VERSION_FULL": version,
        "CMAKE_BUILD_TYPE": settings.build_types()[0],
    }
    if toolchain := settings.get("cmake.toolchain-file").text:
        defines["CMAKE_TOOLCHAIN_FILE"] = toolchain
    for table in settings.layers("cmake.define"):
        for name, setting in table.entries().items():
            if (value := _value(setting, env)) is not None:
                defines[name] = value
    for name, value in settings.given.items():
        if "cmake.define." in name:
            defines[name.partition("cmake.define.")[2]] = value
    arguments = [
        Word(argument.text, argument.place(argument.text))
        for layer in settings.layers("cmake.args")
        for argument in layer.elements()
    ]
    from_env = split_word(Word(env.get("CMAKE_ARGS", "")))
    arguments += [word for word in from_env if "CMAKE_BUILD_TYPE" not in word.text]  # it is refused
    for before, word in zip([Word(""), *arguments], arguments, strict=False):
        name, equals, value = word.text.removeprefix("-D").partition("=")
        if equals and (word.text.startswith("-D") or before.text == "-D"):
            defines[name.partition(":")[0]] = from_pieces([word._replace(text=value)])
    return defines


def _value(setting: TomlValue, env: Mapping[str, str]) -> str | None:
    """A string, a boolean, a list, or a table that names an environment variable."""
    if isinstance(setting.value, dict):
        if setting.get("env").text in env:
            return env[setting.get("env").text]
        setting = setting.get("default")
    if setting.value is None:
        return None
    if isinstance(setting.value, bool):
        return str(setting.value).upper()
    text = ";".join(element.text for element in setting.elements())
    return from_pieces([Word(text, setting.place())])  # so that a flag in it keeps this line
