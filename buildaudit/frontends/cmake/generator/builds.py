"""Gathers targets into builds: all that is built by default, and each goal for a profiler."""

import posixpath
import re
from collections.abc import Iterable, Mapping

from buildaudit.flags.programs import find_program
from buildaudit.frontends.cmake.generator.compiling import TargetCommands
from buildaudit.frontends.cmake.generator.context import ConfiguredTree
from buildaudit.frontends.cmake.generator.expressions import GenexScope
from buildaudit.frontends.cmake.generator.legacy import legacy_compile
from buildaudit.frontends.cmake.generator.losses import cxx_only_flags, lost_flags
from buildaudit.frontends.cmake.generator.scripts import CustomSteps
from buildaudit.frontends.cmake.generator.usage import UsageRequirements
from buildaudit.frontends.cmake.graph import CMakeTarget, CustomCommand, NvccRule
from buildaudit.frontends.cmake.language.interpreter import Interpreter
from buildaudit.frontends.cmake.language.text import is_false, split_list
from buildaudit.frontends.cmake.shell_line import with_environment
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.model.build import Build, Command
from buildaudit.model.place import Location, Skipped, Unknown
from buildaudit.roles import is_extra_name, role_of_name

_EXTRAS = "optional tests and examples"  # the name of their build
_TARGET_FILE = re.compile(r"\$<TARGET_\w*FILE\w*:([^>]+)>")
_FLAG_FOR_A_ROLE = (
    r"(?<![\w-])-(?:[gG]\d?|O0|pg|lineinfo|fsanitize|-coverage|fno-omit-frame-pointer)\b"
)


class Generator:
    def __init__(
        self,
        cm: Interpreter,
        cache: Mapping[str, str],
        environment: Mapping[str, str],
        build_type: str | None,
    ):
        """`cache` and `environment` are as the user gave them."""
        self.skipped: list[Skipped] = []
        self._cm = cm
        self._given = {**environment, **cache}
        self._context = ConfiguredTree(cm, build_type)
        self._usage = UsageRequirements(self._context)
        self._compiling = TargetCommands(self._context, self._usage)
        self._scripts = CustomSteps(self._context, self._usage.expressions, environment)
        self._environment = environment
        self._commands: dict[CMakeTarget, list[Command]] = {}
        self._needs: dict[CMakeTarget, list[CMakeTarget]] = {}
        self._rule_owners: dict[int, CMakeTarget] = {}
        self._nvcc_rules: dict[CMakeTarget | None, list[NvccRule]] = {}  # None for cuda_compile()
        for rule in cm.graph.nvcc_rules:
            self._nvcc_rules.setdefault(cm.graph.targets.get(rule.target), []).append(rule)

    def builds(self, template: Build) -> list[Build]:
        """The main build, then one for each goal that has a role of its own."""
        cm = self._cm
        targets = [target for target in cm.graph.targets.values() if not target.imported]
        for target in targets:
            try:
                self._commands[target] = self._generate(target)
            except LimitExceeded as error:
                raise cm.budget.error(str(error), target.location) from None
            except RecursionError:
                raise cm.budget.error("expressions nest too deeply", target.location) from None
        optional = [target for target in targets if _is_optional(target)]
        profilers = [target for target in optional if self._runs_profiler(target)]
        named = [target for target in optional if _is_built_for_a_role(target)]
        aside = [target for target in optional if _is_aside(target) and target not in profilers]
        left_out = {*profilers, *named, *aside}
        extras = [
            target for target in optional if target not in left_out and self._is_extra(target)
        ]
        left_out.update(extras)
        self._account_for(aside)
        commands = self._commands_for(target for target in targets if target not in left_out)
        commands += self._legacy_compiles(None)
        try:
            commands += self._scripts.installs()
        except LimitExceeded as error:
            raise cm.budget.error(str(error)) from None
        config = str(self._context.config(cm.top))
        every = [*commands, *(c for each in self._commands.values() for c in each)]
        lost = lost_flags(cm, self._given, every, config)
        if not any(command.language == "CXX" for command in commands):
            lost += cxx_only_flags(self._context.flags(cm.top, "CMAKE_CXX_FLAGS"))
        main = template._replace(
            commands=tuple(with_environment(commands, self._environment)),
            build_type=config,
            lost=(*lost, *dict.fromkeys(self._compiling.dropped)),
            unknown_flag_sources=tuple(dict.fromkeys(cm.diagnostics.unknown_flag_sources)),
        )
        goals = [
            self._goal(main, goal.name, goal.location, self._commands_for([goal]))
            for goal in (*profilers, *named)
        ]
        in_main = set(map(id, commands))
        if own := [command for command in self._commands_for(extras) if id(command) not in in_main]:
            goals.append(self._goal(main, _EXTRAS, extras[0].location, own))
        return [main, *goals]

    def _goal(self, main: Build, name: str, location: Location, commands: list[Command]) -> Build:
        commands = with_environment(commands, self._environment)
        return main._replace(name=name, location=location, commands=tuple(commands), lost=())

    def _is_extra(self, target: CMakeTarget) -> bool:
        """An example, test or tool, going by its name and its directory."""
        folders = posixpath.relpath(target.directory.source, self._cm.top.source).split("/")
        return target.is_compiled and any(map(is_extra_name, (target.name, *folders)))

    def _account_for(self, aside: list[CMakeTarget]) -> None:
        for target in aside:
            reason = f"the custom target `{target.name}` runs only when it is asked for"
            self.skipped.append(Skipped(target.location, reason))
        for target, path in self._usage.other_sources.items():
            reason = f"the `.{path.rpartition('.')[2]}` sources of {target.name} are not audited"
            self.skipped.append(Skipped(target.location, reason))

    def unknowns(self) -> list[Unknown]:
        return [
            Unknown(
                target.location,
                f"the sources of {target.name} are not known: {unknown.reason}",
                False,
            )
            for target, unknown in self._usage.unseen_sources.items()
            if not self._usage.sources(target) and target.is_compiled
        ]

    def _generate(self, target: CMakeTarget) -> list[Command]:
        usage = self._usage
        linked = [library for library, _ in usage.linked(target)]
        needs = self._needs[target] = [*linked, *usage.objects(target)]
        needs += filter(None, map(self._cm.target, target.dependencies))
        commands = self._rule_commands(target, split_list(target.properties.get("SOURCES", "")))
        if target.is_compiled:
            commands += self._compiling.compiles(target) + self._legacy_compiles(target)
        for rule in target.before_link:
            commands += self._custom(rule, target)
        commands += self._compiling.link(target)
        for rule in (*self._compiling.after_link(target), *target.after_link):
            commands += self._rule_commands(target, list(rule.depends)) + self._custom(rule, target)
        return commands

    def _legacy_compiles(self, target: CMakeTarget | None) -> list[Command]:
        rules = self._nvcc_rules.get(target, ())
        return [legacy_compile(self._context, self._usage, rule) for rule in rules]

    def _custom(self, rule: CustomCommand, target: CMakeTarget) -> list[Command]:
        for word in (*rule.depends, *(word for line in rule.lines for word in line)):
            for name in _TARGET_FILE.findall(word) if "$<" in word else (word,):
                if needed := self._cm.target(name):
                    self._needs[target].append(needed)
        return self._scripts.custom(rule, target)

    def _rule_commands(self, target: CMakeTarget, wanted: list[str]) -> list[Command]:
        """The commands that make the files in `wanted`. Each rule runs for one target only."""
        directory, rules = target.directory, []
        while wanted and self._cm.graph.rules:
            for name in self._usage.expressions.items(wanted.pop(), GenexScope(directory, target)):
                rule = self._cm.graph.rules.get(directory.binary_path(name))
                if rule and id(rule) in self._rule_owners:
                    self._needs[target].append(self._rule_owners[id(rule)])
                elif rule:
                    self._rule_owners[id(rule)] = target
                    rules.append(rule)
                    wanted += rule.depends
        return [command for rule in reversed(rules) for command in self._custom(rule, target)]

    def _runs_profiler(self, target: CMakeTarget) -> bool:
        """A goal that names a target's file by its path needs that target just as much."""
        runs = [c for c in self._commands[target] if find_program(c).program == "profiler"]
        if target.kind != "UTILITY" or not runs:
            return False
        names = {word.text.rpartition("/")[2] for command in runs for word in command.words}
        self._needs[target] += [
            other
            for other in self._commands
            if other.kind == "EXECUTABLE"
            and self._usage.expressions.output(other).rpartition("/")[2] in names
        ]
        return True

    def _commands_for(self, goals: Iterable[CMakeTarget]) -> list[Command]:
        """The commands of `goals` and of all that they need, each after what it needs."""
        commands: list[Command] = []
        pending = [(goal, False) for goal in goals][::-1]
        seen = set()
        while pending:
            target, ready = pending.pop()
            if ready:
                commands += self._commands.get(target, ())
            elif target not in seen:
                seen.add(target)
                pending += [(target, True), *((n, False) for n in self._needs.get(target, ()))]
        return commands


def _is_optional(target: CMakeTarget) -> bool:
    return not is_false(target.properties.get("EXCLUDE_FROM_ALL", ""))


def _is_built_for_a_role(target: CMakeTarget) -> bool:
    flags = (target.properties.get(name, "") for name in ("COMPILE_OPTIONS", "COMPILE_FLAGS"))
    has_flags = re.search(_FLAG_FOR_A_ROLE, " ".join(flags))
    return bool(has_flags) and role_of_name(target.name) != "release"


def _is_aside(target: CMakeTarget) -> bool:
    """A goal that strips, or makes a debug build, only when asked to."""
    says_so = "strip" in target.name.lower() or role_of_name(target.name) != "release"
    return target.kind == "UTILITY" and says_so
