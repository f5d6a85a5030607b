"""Reads a CMake source tree into the builds that are worth auditing."""

import re

from buildaudit import roles
from buildaudit.errors import InputError, UsageError
from buildaudit.frontends.cmake import accounting, toolchain, variants
from buildaudit.frontends.cmake.configuration import (
    BUILD_TYPE,
    CommandLine,
    Configured,
    Configurer,
    command_line_of,
)
from buildaudit.frontends.cmake.language.interpreter import Interpreter
from buildaudit.frontends.cmake.presets import Preset, PresetSet
from buildaudit.frontends.cmake.switches import switch_between
from buildaudit.model.build import Build, Project, Request, Role, Switch
from buildaudit.model.place import Location, Skipped, Unknown
from buildaudit.wording import suggestion

# In evaluation steps: past this, only what the user or a profiling build needs is configured.
OPTIONAL_WORK = 48_000
_ERROR_FLAG = r"(?<![\w-])-[sG]\b|--strip|--device-debug"
_MOST_GPU_TRIES = 3
_MOST_SWITCHES = 4
_FOREIGN_GENERATORS = ("Visual Studio", "Xcode", "NMake", "MinGW", "MSYS")


def configure(cmakelists: str, request: Request, binary_dir: str) -> Project:
    """The one build that cmake would generate in `binary_dir` for this command line."""
    reader = _BuildSelection(cmakelists, request, with_presets=request.preset is not None)
    reader.add_exact_build(binary_dir)
    return reader.project()


def read_project(cmakelists: str, request: Request) -> Project:
    reader = _BuildSelection(cmakelists, request)
    if preset := reader.requested_preset():
        reader.add_requested_preset(preset)
    else:
        reader.add_every_build()
    return reader.project()


class _BuildSelection:
    def __init__(self, cmakelists: str, request: Request, with_presets: bool = True) -> None:
        self._configurer = Configurer(cmakelists, exhaustive=request.every_build)
        self._source = self._configurer.sources.top
        self._preset_set = PresetSet(self._source, request.env) if with_presets else None
        self._presets = self._preset_set.by_name if self._preset_set else {}
        self._builds: list[Build] = []
        self._request = request
        self._assumptions = list(toolchain.ASSUMPTIONS)
        self._switches: list[Switch] = []
        self._unknowns: list[Unknown] = []
        self._skipped: list[Skipped] = []
        self._audited: list[Configured] = []

    def project(self) -> Project:
        configurer = self._configurer
        evaluations = list(dict.fromkeys(configured.cm for configured in self._audited))
        unknowns = [*self._unknowns, *configurer.unknowns]
        unknowns += [unknown for cm in evaluations for unknown in accounting.unknowns_of(cm)]
        files = _files_read(evaluations)
        if self._preset_set:
            unknowns += self._preset_set.unknowns
            files |= set(self._preset_set.files.values())
        skipped, referenced = accounting.skipped_parts(evaluations)
        return Project(
            configurer.sources.cmakelists,
            "cmake",
            tuple(self._builds),
            tuple(dict.fromkeys(unknowns)),
            tuple(dict.fromkeys(self._assumptions)),
            tuple(self._switches),
            frozenset(files),
            frozenset((referenced | _files_read(configurer.evaluations)) - files),
            skipped=tuple(dict.fromkeys([*self._skipped, *configurer.skipped, *skipped])),
        )

    def requested_preset(self) -> Preset | None:
        name = self._request.preset
        if name is None:
            return None
        visible = {name: preset for name, preset in self._presets.items() if not preset.hidden}
        if name not in visible:
            raise UsageError(f"there is no configure preset `{name}`; {suggestion(name, visible)}")
        return visible[name]

    def _add(
        self,
        configured: Configured,
        settings: tuple[str, ...] = (),
        *,
        default: bool = False,
        inherits: str = "",
        with_goals: bool = False,
    ) -> None:
        self._audited.append(configured)
        main = configured.main._replace(settings=settings, default=default, inherits=inherits)
        goals = configured.goals if with_goals else []
        self._builds += [main, *(goal._replace(settings=settings) for goal in goals)]

    def _typed(self, command_line: CommandLine) -> CommandLine:
        """A project that sets no build type is taken to be built as Release."""
        if BUILD_TYPE in command_line.cache or command_line.environment.get(BUILD_TYPE):
            return command_line
        cm = self._configurer.evaluate(command_line)
        chosen = cm.top.variables.get(BUILD_TYPE, cm.variables.cache.get(BUILD_TYPE))
        # An evaluation that never touched the type may be another command line's, with its type.
        if chosen and BUILD_TYPE in cm.variables.read and not command_line.is_multi_config:
            return command_line
        self._assumptions.append("a CMake project that sets no build type is built as Release")
        return command_line.with_setting(BUILD_TYPE, "Release")

    def add_exact_build(self, binary: str) -> None:
        preset = self.requested_preset()
        command_line = command_line_of(self._source, self._request, preset)._replace(binary=binary)
        self._add(
            self._configurer.configure(command_line, preset.name if preset else ""), default=True
        )

    def add_requested_preset(self, preset: Preset) -> None:
        """The preset, and for a profiling one the release build that it is to be compared with."""
        self._add_preset(preset, default=True)
        if self._role(preset.name) == "profile":
            if parent := _visible_parent(preset, self._presets):
                self._add_preset(self._presets[parent])
            else:
                release = self._typed(command_line_of(self._source, self._request))
                self._add(self._configurer.configure(release))

    def add_every_build(self) -> None:
        asked = command_line_of(self._source, self._request)
        base = self._configurer.configure(self._typed(asked))
        type_is_open = BUILD_TYPE not in asked.cache
        self._add(base, default=True, with_goals=True)
        if type_is_open and self._role(base.main.build_type) == "debug":
            base = self._add_build_type(base, "Release", base.main.location, ()) or base
        gpu_variants = self._add_gpu_build(base, "CUDA") + self._add_gpu_build(base, "HIP")
        waiting = [each for each in self._presets.values() if self._is_wanted(each, base)]
        profiling = [preset for preset in waiting if self._preset_role(preset) == "profile"]
        parents = {_visible_parent(preset, self._presets) for preset in profiling}
        for preset in [each for each in waiting if each in profiling or each.name in parents]:
            waiting.remove(preset)
            self._add_preset(preset)
        self._find_switches(gpu_variants[0][0] if gpu_variants else base)
        for configured, settings in [(base, ()), *gpu_variants] if type_is_open else ():
            self._add_build_types(configured, settings)
        for preset in sorted(waiting, key=lambda each: self._preset_role(each) == "debug"):
            if self._can_afford() or self._spells_an_error(preset):
                self._add_preset(preset)
            else:
                self._skip_for_time(preset.name, f"--preset {preset.name}", preset.location)

    def _spells_an_error(self, preset: Preset) -> bool:
        """`-s` or `-G` in a release preset is worth a configure, however large the project."""
        flags = " ".join(value for name, value in preset.cache.items() if "_FLAGS" in name)
        return self._preset_role(preset) == "release" and bool(re.search(_ERROR_FLAG, flags))

    def _skip_for_time(self, name: str, option: str, location: Location) -> None:
        reason = f"to stay quick in a large project, `{name}` is audited only with `{option}`"
        self._skipped.append(Skipped(location, reason))

    def _can_afford(self) -> bool:
        configurer = self._configurer
        next_cost = configurer.evaluations[-1].budget.steps
        return self._request.every_build or configurer.cost + next_cost < OPTIONAL_WORK

    def _add_build_types(self, base: Configured, settings: tuple[str, ...]) -> None:
        types = variants.build_types(base.cm)
        if self._request.every_build:
            types.setdefault("Debug", base.main.location)
        for name in sorted(types, key=lambda name: self._role(name) == "debug"):
            role, location = self._role(name), types[name]
            if self._has(name, settings) or self._skips(name, role, location, base):
                continue
            if role == "profile" or self._can_afford():
                self._add_build_type(base, name, location, settings)
            else:
                self._skip_for_time(name, f"-D {BUILD_TYPE}={name}", location)

    def _has(self, name: str, settings: tuple[str, ...]) -> bool:
        return any(b.name.upper() == name.upper() and b.settings == settings for b in self._builds)

    def _add_build_type(
        self, base: Configured, name: str, location: Location, settings: tuple[str, ...]
    ) -> Configured | None:
        """Adds nothing where the project refuses the type, or overrides it with a plain set()."""
        if self._has(name, settings):
            return None
        configured = self._configurer.configure(
            base.command_line.with_setting(BUILD_TYPE, name), "", location
        )
        refused = _is_refused(configured, base)
        if refused or configured.main.forced:
            how = "refuses" if refused else f"sets `{configured.main.build_type}` in place of"
            self._skipped.append(Skipped(location, f"the project {how} the build type `{name}`"))
            return None
        self._add(configured, settings)
        return configured

    def _add_gpu_build(
        self, base: Configured, language: str
    ) -> list[tuple[Configured, tuple[str, ...]]]:
        if _compiles(base.main, language):
            return []
        candidates = [
            s
            for s in variants.gpu_settings(base.cm, language)
            if s[0] not in base.command_line.cache
        ]
        has_other = _compiles(base.main, "CUDA") or _compiles(base.main, "HIP")
        for name, value in candidates[:_MOST_GPU_TRIES]:
            configured = self._attempt(base.command_line.with_setting(name, value))
            if configured and _compiles(configured.main, language):
                if has_other and _is_refused(configured, base):
                    break  # the project takes one or the other
                settings = (f"{name.removeprefix('ENV{').removesuffix('}')}={value}",)
                self._add(configured, settings, with_goals=True)
                return [(configured, settings)]
        if candidates and language == "CUDA" and not has_other:
            name, value = candidates[0]
            place = base.cm.diagnostics.options.get(name, base.main.location)
            reason = f"`{name}={value}` may turn on GPU code, but no CUDA command was found with it"
            self._skipped.append(Skipped(place, reason))
        return []

    def _attempt(self, command_line: CommandLine) -> Configured | None:
        """A guess of ours must not stop the audit, even if it reaches a file that is broken."""
        try:
            return self._configurer.configure(command_line)
        except InputError as error:
            self._unknowns.append(Unknown(Location(error.path, error.line), error.cause, False))
            return None

    def _find_switches(self, base: Configured) -> None:
        for name, location in list(variants.profiling_options(base.cm).items())[:_MOST_SWITCHES]:
            if name in base.command_line.cache or not self._can_afford():
                continue
            configured = self._attempt(base.command_line.with_setting(name, "ON"))
            switch = configured and switch_between(base.main, configured.main, name, location)
            if switch:
                self._switches.append(switch)

    def _role(self, name: str, build_type: str = "") -> Role:
        configured = roles.configured_role(name, self._request.roles)
        return configured or roles.role_of_name(name, build_type)

    def _preset_role(self, preset: Preset) -> Role:
        return self._role(preset.name, preset.cache.get(BUILD_TYPE, ""))

    def _skips(
        self, name: str, purpose: roles.Purpose | Role, location: Location, base: Configured
    ) -> bool:
        """All that is asked of a debug build is that it keeps its symbols."""
        reason = roles.reason_to_skip(name, purpose, self._request)
        if reason is None or (purpose == "debug" and self._may_strip(base, name)):
            return False
        self._skipped.append(Skipped(location, reason))
        return True

    def _may_strip(self, base: Configured, name: str) -> bool:
        preset = self._presets.get(name)
        words = {word.text for command in base.main.commands for word in command.words}
        words |= {*base.command_line.cache.values(), *(preset.cache.values() if preset else ())}
        return variants.may_strip_when_debugging(base.cm, words)

    def _is_wanted(self, preset: Preset, base: Configured) -> bool:
        if preset.hidden:
            return False
        compiler = toolchain.compiler_id(preset.cache.get("CMAKE_CXX_COMPILER", ""))
        obstacle = preset.unusable
        if preset.generator.startswith(_FOREIGN_GENERATORS) or compiler == "MSVC":
            obstacle = "its generator or compiler is not for Linux"
        if obstacle:
            self._skipped.append(
                Skipped(preset.location, f"the preset `{preset.name}`: {obstacle}")
            )
            return False
        words = roles.name_parts(preset.name)
        is_foreign = "linux" not in words and "foreign" in map(roles.purpose_of_goal, words)
        purpose: roles.Purpose | Role = "foreign" if is_foreign else self._preset_role(preset)
        return not self._skips(preset.name, purpose, preset.location, base)

    def _add_preset(self, preset: Preset, default: bool = False) -> None:
        command_line = command_line_of(self._source, self._request, preset)
        is_multi_config = command_line.is_multi_config and BUILD_TYPE not in self._request.defines
        types = sorted(preset.configurations, key=lambda name: self._role(name) == "debug")
        if is_multi_config:  # the preset's own name goes to a configuration of its role
            wants_debug = self._role(preset.name) == "debug"
            fitting = [name for name in types if (self._role(name) == "debug") == wants_debug]
            first = next(iter(fitting), "Debug" if wants_debug else "Release")
            command_line = command_line.with_setting(BUILD_TYPE, first)
        main = self._configurer.configure(command_line, preset.name, preset.location)
        if self._role(preset.name) == "debug":  # the user asks for it by that name
            main = main._replace(main=main.main._replace(forced=False))
        parent = _visible_parent(preset, self._presets)
        self._add(main, default=default, inherits=parent, with_goals=default)
        for build_type in (types or ["Debug"]) if is_multi_config else ():
            name = toolchain.configuration_name(preset.name, build_type)
            is_done = build_type == command_line.cache[BUILD_TYPE]
            if not is_done and not self._skips(name, self._role(build_type), preset.location, main):
                other = command_line.with_setting(BUILD_TYPE, build_type)
                self._add(
                    self._configurer.configure(other, name, preset.location), inherits=preset.name
                )


def _is_refused(configured: Configured, base: Configured) -> bool:
    """Whether the project stops cmake with an error that `base` does not get."""
    return (
        not configured.cm.diagnostics.fatal_errors.keys() <= base.cm.diagnostics.fatal_errors.keys()
    )


def _files_read(evaluations: list[Interpreter]) -> set[str]:
    return {path for cm in evaluations for path in cm.diagnostics.files}


def _visible_parent(preset: Preset, presets: dict[str, Preset]) -> str:
    return next((name for name in preset.ancestors if not presets[name].hidden), "")


def _compiles(build: Build, language: str) -> bool:
    family = "nvcc" if language == "CUDA" else "hipcc"
    return any(
        language == command.language
        or family in (command.family, command.words[0].text[-len(family) :])
        or (language == "HIP" and any(word.text == "hip" for word in command.words))
        for command in build.commands
    )
