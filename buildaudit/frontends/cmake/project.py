"""Reads a CMake source tree into the builds that are worth auditing."""

from buildaudit import roles
from buildaudit.errors import InputError, UsageError
from buildaudit.frontends.cmake import toolchain, variants
from buildaudit.frontends.cmake.configuration import (
    BUILD_TYPE,
    CommandLine,
    Configured,
    Configurer,
    command_line_of,
)
from buildaudit.frontends.cmake.presets import Preset, preset_files, read_presets
from buildaudit.frontends.cmake.switches import switch_between
from buildaudit.model.build import Build, Project, Request, Role, Switch
from buildaudit.model.place import Location, Skipped, Unknown
from buildaudit.wording import listed, shortened, suggestion

# In evaluation steps: past this, only what the user or a profiling build needs is configured.
OPTIONAL_WORK = 40_000
_MOST_GPU_TRIES = 3
_MOST_SWITCHES = 4
_WENT_ON = "cmake would stop here, yet the audit went on"
_FOREIGN_GENERATORS = ("Visual Studio", "Xcode", "NMake", "MinGW", "MSYS")


def configure(cmakelists: str, request: Request, binary_dir: str) -> Project:
    """The one build that cmake would generate in `binary_dir` for this command line."""
    reader = _BuildSelection(cmakelists, request)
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
    def __init__(self, cmakelists: str, request: Request) -> None:
        self._configurer = Configurer(cmakelists)
        self._source = self._configurer.sources.top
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
        for cm in evaluations:
            unknowns += cm.diagnostics.unknowns.values()
            unknowns += [
                Unknown(place, f"{_WENT_ON}: {shortened(text, 120)}", False)
                for place, text in list(cm.diagnostics.fatal_errors.items())[:1]
            ]
        files = {path for cm in evaluations for path in cm.diagnostics.files}
        referenced = variants.reachable_files(evaluations)
        referenced |= {path for cm in configurer.evaluations for path in cm.diagnostics.files}
        return Project(
            configurer.sources.cmakelists,
            "cmake",
            tuple(self._builds),
            tuple(dict.fromkeys(unknowns)),
            tuple(self._assumptions),
            tuple(self._switches),
            frozenset(files | set(preset_files(self._source))),
            frozenset(referenced - files),
            skipped=tuple(dict.fromkeys(self._skipped)),
        )

    def requested_preset(self) -> Preset | None:
        name = self._request.preset
        if name is None:
            return None
        visible = {
            preset.name: preset
            for preset in read_presets(self._source, self._request.env)
            if not preset.hidden
        }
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
        # An evaluation that never touched the type may be another command_line's, with its type.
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
        presets = {each.name: each for each in read_presets(self._source, self._request.env)}
        self._add_preset(preset, presets, default=True)
        if self._role(preset.name) == "profile":
            if parent := _visible_parent(preset, presets):
                self._add_preset(presets[parent], presets)
            else:
                release = self._typed(command_line_of(self._source, self._request))
                self._add(self._configurer.configure(release))

    def add_every_build(self) -> None:
        configure = self._configurer.configure
        asked = command_line_of(self._source, self._request)
        base = configure(self._typed(asked))
        type_is_open = BUILD_TYPE not in asked.cache
        self._add(base, default=True, with_goals=True)
        if type_is_open and self._role(base.main.build_type) == "debug":
            base = self._add_build_type(base, "Release", None, ()) or base
        gpu_variants = self._add_gpu_build(base, "CUDA") + self._add_gpu_build(base, "HIP")
        presets = {preset.name: preset for preset in read_presets(self._source, self._request.env)}
        waiting = [each for each in presets.values() if not each.hidden and self._is_wanted(each)]
        profiling = [preset for preset in waiting if self._role(preset.name) == "profile"]
        parents = {_visible_parent(preset, presets) for preset in profiling}
        for preset in [each for each in waiting if each in profiling or each.name in parents]:
            waiting.remove(preset)
            self._add_preset(preset, presets)
        self._find_switches(gpu_variants[0][0] if gpu_variants else base)
        for configured, settings in [(base, ()), *gpu_variants] if type_is_open else ():
            self._add_build_types(configured, settings)
        while waiting and self._can_afford():
            self._add_preset(waiting.pop(0), presets)
        if waiting:
            names = listed([preset.name for preset in waiting])
            reason = f"to stay quick, these presets were not audited (use --preset): {names}"
            self._unknowns.append(Unknown(waiting[0].location, reason, False))

    def _can_afford(self) -> bool:
        return self._request.every_build or self._configurer.cost < OPTIONAL_WORK

    def _add_build_types(self, base: Configured, settings: tuple[str, ...]) -> None:
        types = variants.build_types(base.cm)
        if self._request.every_build:
            types.setdefault("Debug", base.main.location)
        for name, location in types.items():
            if self._has(name, settings) or self._skips(name, self._role(name), location):
                continue
            if self._role(name) == "profile" or self._can_afford():
                self._add_build_type(base, name, location, settings)
            else:
                reason = f"to stay quick, {name} was not audited (use -D {BUILD_TYPE}={name})"
                self._unknowns.append(Unknown(location, reason, False))

    def _has(self, name: str, settings: tuple[str, ...]) -> bool:
        return any(b.name.upper() == name.upper() and b.settings == settings for b in self._builds)

    def _add_build_type(
        self, base: Configured, name: str, location: Location | None, settings: tuple[str, ...]
    ) -> Configured | None:
        """Adds nothing where the project refuses the type, or overrides it with a plain set()."""
        if self._has(name, settings):
            return None
        configured = self._configurer.configure(
            base.command_line.with_setting(BUILD_TYPE, name), "", location
        )
        refused = (
            configured.cm.diagnostics.fatal_errors.keys() - base.cm.diagnostics.fatal_errors.keys()
        )
        if refused or configured.main.build_type.upper() != name.upper():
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
                if (
                    has_other
                    and configured.cm.diagnostics.fatal_errors.keys()
                    - base.cm.diagnostics.fatal_errors.keys()
                ):
                    break  # the project takes one or the other
                settings = (f"{name.removeprefix('ENV{').removesuffix('}')}={value}",)
                self._add(configured, settings, with_goals=True)
                return [(configured, settings)]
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

    def _skips(self, name: str, purpose: roles.Purpose | Role, location: Location) -> bool:
        if reason := roles.reason_to_skip(name, purpose, self._request):
            self._skipped.append(Skipped(location, reason))
        return reason is not None

    def _is_wanted(self, preset: Preset) -> bool:
        compiler = toolchain.compiler_id(preset.cache.get("CMAKE_CXX_COMPILER", ""))
        needs_other_host = preset.generator.startswith(_FOREIGN_GENERATORS) or compiler == "MSVC"
        if needs_other_host or not preset.enabled:
            self._skipped.append(Skipped(preset.location, f"`{preset.name}` is not for Linux"))
            return False
        if "foreign" in map(roles.purpose_of_goal, roles.name_parts(preset.name)):
            return not self._skips(preset.name, "foreign", preset.location)
        role = self._role(preset.name, preset.cache.get(BUILD_TYPE, ""))
        return not self._skips(preset.name, role, preset.location)

    def _add_preset(
        self, preset: Preset, presets: dict[str, Preset], default: bool = False
    ) -> None:
        command_line = command_line_of(self._source, self._request, preset)
        ways = [command_line]
        if command_line.is_multi_config and BUILD_TYPE not in self._request.defines:
            types = [name for name in preset.configurations if self._role(name) != "debug"]
            ways = [command_line.with_setting(BUILD_TYPE, name) for name in types or ["Release"]]
        configured = self._configurer.configure(ways[0], preset.name, preset.location)
        parent = _visible_parent(preset, presets)
        self._add(configured, default=default, inherits=parent, with_goals=default)
        for way in ways[1:]:
            name = f"{preset.name}:{way.cache[BUILD_TYPE]}"
            self._add(self._configurer.configure(way, name, preset.location), inherits=preset.name)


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
